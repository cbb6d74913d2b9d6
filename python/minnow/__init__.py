"""Trains and runs small neural nets at the limit of the hardware.

from minnow import MinnowClassifier

model = MinnowClassifier("dense(64) relu dense").fit(X, y)
model.predict(X)
"""

import minnow_command as _command  # first, before scikit-learn loads OpenMP

# isort: split
from minnow._autoencoder import MinnowAutoencoder
from minnow._classifier import MinnowClassifier
from minnow._errors import DeviceError, DivergedError, MinnowWarning
from minnow._library import version as _version
from minnow._loading import import_model, load
from minnow._regressor import MinnowRegressor
from minnow._sweep import SweepResult, sweep

_command.point_to_nvrtc()
__version__ = _version()
__all__ = [
    "DeviceError",
    "DivergedError",
    "MinnowAutoencoder",
    "MinnowClassifier",
    "MinnowRegressor",
    "MinnowWarning",
    "SweepResult",
    "import_model",
    "load",
    "sweep",
]
