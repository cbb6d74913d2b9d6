"""The estimator for numbers."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import RegressorMixin
from sklearn.metrics import r2_score
from sklearn.utils import Tags, check_array

from minnow._columns import in_order, target_names
from minnow._data import Data
from minnow._estimators import Estimator
from minnow._model import Model
from minnow._parameters import Parameters, Precision
from minnow._streaming import Batch
from minnow._truth import listed, refuse_sentinels


def _targets_of(y: Any) -> NDArray[Any]:
    dtypes = [np.float64, np.uint8]
    return np.asarray(check_array(y, ensure_2d=False, allow_nd=True, dtype=dtypes, input_name="y"))


@dataclass(eq=False, repr=False)
class MinnowRegressor(RegressorMixin, Estimator):
    """A neural net that predicts one or several numbers."""

    def partial_fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "MinnowRegressor":
        """One pass over these rows. The first 1,000 rows fix the scaling and the categories."""
        return self._take_one_pass(Batch(X, y, sample_weight))

    def predict(self, X: Any, *, precision: Precision | None = None) -> NDArray[np.float64]:
        """[rows, targets, quantile levels], without either of the last two if there is just one."""
        return self._by_target(self._outputs(X, precision))

    def predict_spread(self, X: Any) -> NDArray[np.float64]:
        """The standard deviation of an ensemble's nets, for each number of predict."""
        return self._by_target(self._spreads(X))

    def _arrange_derivatives(self, derivatives: NDArray[np.float64], X: Any) -> NDArray[np.float64]:
        return self._by_target(derivatives)

    def _by_target(self, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        levels = len(self._model.quantiles) or 1
        outputs = outputs.reshape(len(outputs), -1, levels, *outputs.shape[2:])
        return outputs.squeeze(tuple(axis for axis in (1, 2) if outputs.shape[axis] == 1))

    def score(self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> float:
        """R² of the predictions, or for quantiles of the level nearest the median."""
        predictions = self.predict(X)
        if len(levels := self._model.quantiles) > 1:
            predictions = predictions[..., np.abs(np.subtract(levels, 0.5)).round(12).argmin()]
        y = in_order(y, self._target_names)
        return float(r2_score(y, predictions, sample_weight=sample_weight))

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _take_truth(self, data: Data, y: Any, weights: Any, classes: Any) -> dict[str, Any]:
        data.set_targets(_targets_of(y))
        if weights is not None:
            data.set_weights(weights)
        return {}

    def _check_truth(self, y: Any, weights: Any, model: Model | None, whole: bool) -> None:
        settings = self._settings()
        real = {"y", *target_names(y)} & set(listed(settings.get("numbers")))
        if not (real or settings.get("resume")):
            missing = listed(settings.get("missing")) + (model.missing if model else [])
            refuse_sentinels(_targets_of(y), weights, missing, whole)


MinnowRegressor.__module__ = "minnow"
MinnowRegressor.__doc__ = f"{MinnowRegressor.__doc__}{Parameters.__doc__}"
