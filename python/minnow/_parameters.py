"""The estimators' parameters, and the library's options that they stand for."""

import os
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, fields
from numbers import Integral
from typing import Any, Literal

import numpy as np
from sklearn.utils import check_random_state

from minnow._library import (
    COLUMN_OPTIONS,
    GROUP_CHECKPOINT,
    GROUP_NET,
    GROUP_SWEEP,
    GROUP_TRAINING,
    OPTIONS,
    option_name,
    parameter_name,
)

Precision = Literal["float32", "bfloat16"]

_USABLE = GROUP_NET | GROUP_TRAINING | GROUP_CHECKPOINT
_EARLY_STOPPING = ("validation", "patience", "min-gain", "folds", "fold", "group", "time")


@dataclass(eq=False, repr=False)
class Parameters:
    """
    Each means what the option of that name does in `minnow train --help`, and None is its default.

    layers : such as "dense(64) relu dense". A last dense with no number is sized by y.
    loss : such as "mae", "huber(0.5)", "poisson" or "quantile(0.05,0.5,0.95)".
    epochs : exactly that many. Without it, rows are held out, and training stops when their loss
        stops falling.
    random_state : the command's seed, which decides the starting weights, the shuffles and dropout.
        None is 0, so every fit is the same.
    precision : that of training. A prediction is in float32 unless it is given its own.
    threads : defaults to OMP_NUM_THREADS, which joblib sets for its workers, or else to all cores.
    verbose : print the device and each epoch's scores to stderr.
    options : any others, by name: {"no-bias": True}; for a data frame also "drop", "text",
        "numbers" and "missing", each with one value or a list, and "dates".
    """

    layers: str | None = None
    _: KW_ONLY
    loss: str | None = None
    preset: Literal["table", "images", "none"] | None = None
    scale: Literal["auto", "none", "standard", "robust"] | None = None
    bins: int | None = None
    embed: int | None = None
    indicators: bool | Literal["yes", "no"] | None = None
    target_scale: Literal["auto", "log"] | None = None
    shape: str | tuple[int, ...] | None = None
    init: str | os.PathLike[str] | None = None
    optimizer: Literal["adam", "adamw", "muon", "sgd"] | None = None
    lr: float | None = None
    muon_lr: float | None = None
    momentum: float | None = None
    nesterov: bool | None = None
    beta1: float | None = None
    beta2: float | None = None
    weight_decay: float | None = None
    l1: float | None = None
    average: float | None = None
    schedule: Literal["constant", "cosine", "linear", "one-cycle"] | None = None
    warmup: float | None = None
    label_smoothing: float | None = None
    batch: int | Literal["all"] | None = None
    epochs: int | None = None
    validation: float | None = None
    patience: int | None = None
    random_state: int | np.random.RandomState | None = None
    device: str | None = None
    precision: Precision | None = None
    threads: int | None = None
    verbose: bool = False
    options: Mapping[str, Any] | None = None

    def _placement(self) -> dict[str, Any]:
        allowed = os.environ.get("OMP_NUM_THREADS", "")
        threads = int(allowed) or None if allowed.isdecimal() else None
        return {"device": self.device, "threads": threads if self.threads is None else self.threads}

    def _settings(self) -> dict[str, Any]:
        if not isinstance(self.layers, str | None):
            raise TypeError(f'layers is text, as in "dense(64) relu dense", not {self.layers!r}')
        named = {option_name(field.name): getattr(self, field.name) for field in fields(Parameters)}
        settings = {name: value for name, value in named.items() if name in OPTIONS}
        if not isinstance(self.random_state, Integral | None):
            settings["seed"] = check_random_state(self.random_state).randint(2**31)
        for name, value in (self.options or {}).items():
            if option_name(name) in settings or option_name(name) == "class-weight":
                own = parameter_name(option_name(name))
                raise ValueError(f"{own} is a parameter of its own; take {name} out of options")
            if OPTIONS.get(option_name(name)) == GROUP_SWEEP:
                raise ValueError(f"{name} is no option of an estimator; see minnow.sweep")
            if name in COLUMN_OPTIONS:
                value = ",".join(map(str, value)) if isinstance(value, list | tuple) else value
            elif not OPTIONS.get(option_name(name), _USABLE) & _USABLE:
                raise ValueError(f"the option {name} has no use on arrays and data frames")
            settings[option_name(name)] = value
        for name in "indicators", "dates":
            if isinstance(settings.get(name), bool | np.bool_):
                settings[name] = "yes" if settings[name] else "no"
        if isinstance(settings["shape"], tuple | list):
            settings["shape"] = "x".join(map(str, settings["shape"]))
        return settings | self._placement()


def for_one_pass(settings: dict[str, Any]) -> dict[str, Any]:
    return settings | dict.fromkeys(_EARLY_STOPPING) | {"epochs": 1}


def changeable(settings: dict[str, Any]) -> dict[str, Any]:
    """Those that a model takes once it exists."""
    return {name: value for name, value in settings.items() if OPTIONS.get(name) != GROUP_NET}
