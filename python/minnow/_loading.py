"""Estimators for the models that a file or a sweep holds."""

import os
import warnings
from dataclasses import fields
from typing import Any

from minnow._autoencoder import MinnowAutoencoder
from minnow._errors import MinnowWarning
from minnow._estimators import MinnowClassifier, MinnowRegressor
from minnow._library import lib, option_name, parameter_name
from minnow._model import Model, Path, make_options
from minnow._parameters import Parameters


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


def load(path: Path) -> MinnowClassifier | MinnowRegressor | MinnowAutoencoder:
    """Opens a model file, whatever trained it, as the estimator that suits it."""
    os.stat(path)  # raises FileNotFoundError, as open does
    model = Model(lib.minnow_model_load, os.fsencode(path))
    kind = MinnowClassifier if model.classes else MinnowRegressor
    estimator = (MinnowAutoencoder if model.is_autoencoder else kind)(**parameters_of(model))
    estimator._adopt(model)
    return estimator
