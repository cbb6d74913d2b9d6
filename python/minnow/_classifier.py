"""The estimator for classes."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import ClassifierMixin
from sklearn.utils import check_array, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets

from minnow._columns import gaps_in, spelled
from minnow._data import Data
from minnow._estimators import Estimator
from minnow._model import Model
from minnow._parameters import Parameters, Precision
from minnow._streaming import Batch
from minnow._truth import are_missing, labelled_rows, note_sentinel_class


def _integers(values: list[int]) -> NDArray[Any]:
    """NumPy would round a mixture of int64 and uint64 to floats."""
    for dtype in np.int64, np.uint64:
        if np.iinfo(dtype).min <= min(values) and max(values) <= np.iinfo(dtype).max:
            return np.array(values, dtype)
    return np.array(values, object)


def _labels_of(y: Any) -> tuple[NDArray[Any], NDArray[Any]]:
    """The classes that occur, and each row's index among them."""
    if (gaps := np.flatnonzero(gaps_in(np.asarray(y)))).size:
        raise ValueError(f"y has NaN or a missing label at position {gaps[0]}; drop such rows")
    y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
    check_classification_targets(y)
    return np.unique(y, return_inverse=True)


def _parse_classes(names: Sequence[str]) -> NDArray[Any]:
    """A model file has only their spelling. They are numbers or truths if that gives it back."""
    kinds: list[Callable[[str], Any]] = [int, float, {"False": False, "True": True}.__getitem__]
    for kind in kinds:
        try:
            values = [kind(name) for name in names]
        except (ValueError, KeyError):
            continue
        if list(map(str, values)) == list(names) and np.isfinite(np.array(values, float)).all():
            return _integers(values) if kind is int else np.array(values)
    return np.array(names, object)


@dataclass(eq=False, repr=False)
class MinnowClassifier(ClassifierMixin, Estimator):
    """A neural net that tells classes apart.

    class_weight : "balanced", or a weight for each class.
    """

    _: KW_ONLY
    class_weight: Literal["balanced"] | Mapping[Any, float] | None = None

    def partial_fit(
        self,
        X: Any,
        y: ArrayLike,
        classes: ArrayLike | None = None,
        sample_weight: ArrayLike | None = None,
    ) -> "MinnowClassifier":
        """One pass over these rows. The first call fixes the classes, and the first 1,000 rows
        the scaling and the categories."""
        if classes is not None:
            classes = np.asarray(classes)[~are_missing(classes, self._settings().get("missing"))]
        if self.__sklearn_is_fitted__():
            if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
                raise ValueError(f"classes is not {self.classes_}, as it was in the first call")
            classes = self.classes_
        return self._take_one_pass(Batch(X, y, sample_weight), classes)

    def predict_proba(self, X: Any, *, precision: Precision | None = None) -> NDArray[np.float64]:
        """A column for each of classes_."""
        outputs = self._outputs(X, precision)
        if outputs.shape[1] == 1:
            outputs = np.hstack([1 - outputs, outputs])
        outputs += np.finfo(float).tiny  # sigmoids can all be 0
        return np.asarray(outputs[:, self._order] / outputs.sum(axis=1, keepdims=True))

    def predict(self, X: Any, *, precision: Precision | None = None) -> NDArray[Any]:
        best = self.predict_proba(X, precision=precision).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def predict_spread(self, X: Any) -> NDArray[np.float64]:
        """The standard deviation of an ensemble's nets, for each number of predict_proba."""
        spreads = self._spreads(X)
        return np.asarray(
            np.broadcast_to(spreads, (len(spreads), len(self._order)))[:, self._order]
        )

    def _arrange_derivatives(self, derivatives: NDArray[np.float64], X: Any) -> NDArray[np.float64]:
        if derivatives.shape[1] == 1:
            derivatives = np.hstack([-derivatives, derivatives])
        elif self._model.option("loss") != "cross-entropy":  # predict_proba normalises sigmoids
            outputs = self._outputs(X, None) + np.finfo(float).tiny
            outputs = np.expand_dims(outputs, tuple(range(2, derivatives.ndim)))
            total = outputs.sum(axis=1, keepdims=True)
            derivatives -= outputs / total * derivatives.sum(axis=1, keepdims=True)
            derivatives /= total
        return np.asarray(derivatives[:, self._order])

    def _labelled(self, y: Any, *others: Any) -> list[Any]:
        return labelled_rows(y, self._settings().get("missing"), *others)

    def _check_truth(self, y: Any, weights: Any, model: Model | None, whole: bool) -> None:
        if not self.__sklearn_is_fitted__():
            note_sentinel_class(np.asarray(y).ravel(), weights)

    def _take_truth(self, data: Data, y: Any, weights: Any, classes: Any) -> dict[str, Any]:
        if self.target_scale == "log":
            raise ValueError('target_scale="log" is for a MinnowRegressor; leave it out')
        found, labels = _labels_of(y)
        known = found if classes is None else np.unique(classes)
        if strangers := set(found.tolist()) - set(known.tolist()):
            raise ValueError(f"y has {strangers.pop()!r}, which is not among the classes {known}")
        if len(known) < 2:
            raise ValueError(
                f"y has only one class, {known[0]}, and a classifier needs two; "
                "partial_fit takes any that come later as classes="
            )
        labels = np.searchsorted(known, found)[labels]
        fitted = self.__sklearn_is_fitted__()
        names = [self._model.classes[i] for i in self._order] if fitted else map(spelled, known)
        data.set_classes(labels, list(names))
        self.classes_: NDArray[Any] = known
        if weights is not None:
            data.set_weights(weights)
        if not isinstance(self.class_weight, Mapping):
            return {"class-weight": self.class_weight}
        shares = compute_class_weight(dict(self.class_weight), classes=known, y=known[labels])[
            labels
        ]
        data.set_weights(shares if weights is None else shares * np.asarray(weights))
        return {"class-weight": None}

    def _validation_truth(self, data: Data, y: Any) -> None:
        found, labels = _labels_of(y)
        data.set_classes(labels, list(map(spelled, found)))
        if isinstance(self.class_weight, Mapping):
            data.set_weights(
                np.array([self.class_weight.get(c, 1) for c in found.tolist()])[labels]
            )

    def _adopt(self, model: Model, data: Data | None = None) -> None:
        """The model has its own order, and may have more classes than y: see dense(N) and init."""
        super()._adopt(model, data)
        names = [spelled(name) for name in getattr(self, "classes_", ())]
        if set(names) == set(model.classes):
            places = {name: place for place, name in enumerate(model.classes)}
            self._order = np.array([places[name] for name in names])
        else:
            self.classes_, self._order = np.unique(_parse_classes(model.classes), return_index=True)


MinnowClassifier.__module__ = "minnow"
MinnowClassifier.__doc__ = f"{MinnowClassifier.__doc__}{Parameters.__doc__}"
