"""Estimators for the models that a file or a sweep holds."""

import os
import warnings
from collections.abc import Iterable
from dataclasses import fields
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from minnow._autoencoder import MinnowAutoencoder
from minnow._classifier import MinnowClassifier
from minnow._errors import MinnowWarning
from minnow._library import lib, option_name, parameter_name
from minnow._model import Model, Path, make_options
from minnow._parameters import Parameters
from minnow._regressor import MinnowRegressor
from minnow._watch import Watch


def is_known(name: str, value: Any) -> bool:
    try:
        make_options({name: value})
    except ValueError:
        words = f"the model was trained with {name}={value!r}, which this release lacks"
        warnings.warn(f"{words}; further training goes without it", MinnowWarning, stacklevel=2)
        return False
    return True


def parameters_of(model: Model) -> dict[str, Any]:
    """Those that would train its first net again, but for what tied it to a file or to one fold."""
    metadata = model.metadata()
    net = metadata["members"][0] if model.is_ensemble else metadata
    stored = {name: value for name, value in net["options"].items() if is_known(name, value)}
    stored |= {"layers": net["layers"], "loss": net["loss"]}
    stored |= {"no-bias": not net["bias"], "shape": model.inputs.shape or None}
    balanced = stored.get("class-weight") == "balanced" and model.classes
    for name in "init", "folds", "fold", "class-weight", "autoencoder":
        stored.pop(name, None)
    own = {option_name(field.name) for field in fields(Parameters)}
    others = {
        name: value for name, value in stored.items() if name not in own and value is not False
    }
    chosen = {parameter_name(name): value for name, value in stored.items() if name in own}
    return chosen | {"options": others or None} | ({"class_weight": "balanced"} if balanced else {})


def estimator_of(model: Model) -> MinnowClassifier | MinnowRegressor | MinnowAutoencoder:
    kind = MinnowClassifier if model.classes else MinnowRegressor
    estimator = (MinnowAutoencoder if model.is_autoencoder else kind)(**parameters_of(model))
    estimator._adopt(model)
    return estimator


def load(path: Path) -> MinnowClassifier | MinnowRegressor | MinnowAutoencoder:
    """Opens a model file, whatever trained it, as the estimator that suits it."""
    os.stat(path)  # raises FileNotFoundError, as open does
    return estimator_of(Model(lib.minnow_model_load, os.fsencode(path)))


def import_model(
    path: Path,
    layers: str | None = None,
    *,
    loss: str | None = None,
    classes: Iterable[Any] | None = None,
    divide: float | None = None,
    mean: ArrayLike | None = None,
    deviation: ArrayLike | None = None,
    shape: str | Iterable[int] | None = None,
    no_bias: bool = False,
    autoencoder: bool = False,
) -> MinnowClassifier | MinnowRegressor | MinnowAutoencoder:
    """The net of an ONNX file, or with `layers` of bare weights, as the estimator that suits it.

    The other arguments are the options of `minnow import`, and add what the file does not say.
    """

    def joined(values: Any, mark: str = ",") -> str | None:
        if values is None or isinstance(values, str):
            return values
        words = [str(value) for value in (values if np.iterable(values) else [values])]
        if any(mark in word for word in words):
            raise ValueError(f'"{mark}" separates the items of {values!r}, so none may hold it')
        return mark.join(words)

    os.stat(path)
    lists = {"classes": classes, "mean": mean, "deviation": deviation}
    settings = {"layers": layers, "loss": loss, "divide": divide, "shape": joined(shape, "x")}
    settings |= {name: joined(values) for name, values in lists.items()}
    options = make_options({**settings, "no-bias": no_bias, "autoencoder": autoencoder or None})
    model = Watch().run(lambda: Model(lib.minnow_model_import, os.fsencode(path), options))
    return estimator_of(model)
