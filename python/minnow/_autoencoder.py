"""The estimator whose rows are their own targets."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.utils import Tags

from minnow._data import Data
from minnow._estimators import Estimator, Split
from minnow._model import Model
from minnow._parameters import Parameters


@dataclass(eq=False, repr=False)
class MinnowAutoencoder(Estimator):
    """A neural net that rebuilds its rows through a bottleneck. Anomalies come out worst."""

    _is_autoencoder = True

    def fit(
        self,
        X: Any,
        y: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | str | None = None,
        time: ArrayLike | str | None = None,
        eval_set: Any = None,
    ) -> "MinnowAutoencoder":
        """Trains a new net, as the other estimators do. y is ignored, and eval_set is rows."""
        return super().fit(X, (), sample_weight, groups=groups, time=time, eval_set=eval_set)

    def predict(self, X: Any) -> NDArray[np.float64]:
        """The reconstruction, [rows, features]: a text column has one for each category."""
        return self._outputs(X, None)

    def reconstruction_error(self, X: Any) -> NDArray[np.float64]:
        """Each row's mean squared error, on the scale that the net learnt its columns on."""
        data = self._rows(X)
        return self._model.errors(data)

    def score(self, X: Any, y: ArrayLike | None = None) -> float:
        """The mean reconstruction error, negated so that higher is better."""
        return -float(np.nanmean(self.reconstruction_error(X)))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.required = False
        return tags

    def _settings(self) -> dict[str, Any]:
        return super()._settings() | {"autoencoder": True}

    def _split(self, groups: Any, time: Any, eval_set: Any) -> Split:
        return Split(groups, time, None if eval_set is None else (eval_set, None))

    def _take_truth(self, data: Data, y: Any, weights: Any, classes: Any) -> dict[str, Any]:
        if weights is not None:
            data.set_weights(weights)
        return {}

    def _check_truth(self, y: Any, weights: Any, model: Model | None, whole: bool) -> None:
        """There is no y to look through."""


MinnowAutoencoder.__module__ = "minnow"
MinnowAutoencoder.__doc__ = f"{MinnowAutoencoder.__doc__}{Parameters.__doc__}"
