"""scikit-learn's estimators, over the library's models."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import Tags, check_array, column_or_1d
from sklearn.utils.class_weight import compute_class_weight
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted

from minnow._columns import gaps_in, spelled
from minnow._data import Data, Inputs
from minnow._library import lib
from minnow._model import Model, Path, make_options
from minnow._parameters import Parameters, changeable, for_one_pass
from minnow._watch import Watch

Self = TypeVar("Self", bound="Estimator")


class Estimator(Parameters, BaseEstimator):
    """What the classifier and the regressor share."""

    _model: Model

    def fit(self: Self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Trains a new net. After Ctrl-C it holds the weights that it had reached."""
        data, settings = self._prepare(X, y, sample_weight)
        return self._train(self._create(data, settings), data, Watch(self.verbose))

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Writes the model file that the command and the C library read too."""
        check_is_fitted(self)
        self._model.save(path, overwrite)

    def export(self, path: Path, *, overwrite: bool = False) -> None:
        """Writes a .onnx file, or a .c file with its header, as `minnow export` does."""
        check_is_fitted(self)
        self._model.export(path, overwrite)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _take_truth(self, data: Data, y: Any, weights: Any, classes: Any) -> dict[str, Any]:
        """Gives the data its labels or targets and its weights. Returns any settings they need."""
        raise NotImplementedError

    def _inputs_of_init(self) -> Inputs | None:
        """A model of a table keeps its columns. What is wrong with a file is for _create to say."""
        if self.init in (None, "auto", "zeros"):
            return None
        try:
            inputs = Model(lib.minnow_model_load, os.fsencode(str(self.init))).inputs
        except ValueError:
            return None
        return inputs if inputs.kinds else None

    def _prepare(
        self, X: Any, y: Any, weights: Any, classes: Any = None, *, anew: bool = True
    ) -> tuple[Data, dict[str, Any]]:
        name = type(self).__name__
        if anew:
            for fitted in [key for key in vars(self) if key.endswith("_") or key == "_model"]:
                delattr(self, fitted)
        if y is None:
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        settings = self._settings()
        data = Data(X, name, self._inputs_of_init() if anew else self._model.inputs)
        settings |= self._take_truth(data, y, weights, classes)
        data.name_targets(y)
        if data.shape and settings["shape"] is None:
            settings["shape"] = "x".join(map(str, data.shape))
        return data, settings

    def _create(self, data: Data, settings: dict[str, Any]) -> Model:
        options = make_options(settings)
        return Watch().run(lambda: Model(lib.minnow_model_create, options, data.handle))

    def _adopt(self, model: Model) -> None:
        if bool(model.classes) != isinstance(self, MinnowClassifier):
            loss = model.option("loss")
            raise ValueError(f"the loss {loss} does not suit a {type(self).__name__}")
        self._model = model
        self.n_features_in_ = model.inputs.width
        self.layers_ = model.option("layers")
        self.history_: list[dict[str, float]] = []
        names = [kind.name for kind in model.inputs.kinds]
        if names and None not in names:
            self.feature_names_in_ = np.array(names, object)

    def _train(self: Self, model: Model, data: Data, watch: Watch) -> Self:
        anew = not self.__sklearn_is_fitted__()
        if anew:
            self._adopt(model)
        try:
            model.train(data, watch)
        except Exception:
            if anew:
                del self._model
            raise
        finally:
            self.device_ = watch.device
            self.best_epoch_ = watch.best_epoch
            self.history_ += watch.epochs
            self.n_iter_ = len(self.history_)
        return self

    def _take_one_pass(self: Self, X: Any, y: Any, weights: Any, classes: Any = None) -> Self:
        anew = not self.__sklearn_is_fitted__()
        if not anew and self._model.is_ensemble:
            raise ValueError("an ensemble cannot be trained further; fit trains one new net")
        data, settings = self._prepare(X, y, weights, classes, anew=anew)
        settings = for_one_pass(settings)
        model = self._create(data, settings) if anew else self._model
        model.steer(changeable(settings))
        return self._train(model, data, Watch(self.verbose, unwanted=b"no-better-than-a-guess"))

    def _outputs(self, X: Any) -> NDArray[np.float64]:
        check_is_fitted(self)
        self._model.steer(self._placement())
        data = Data(X, type(self).__name__, self._model.inputs)
        return self._model.predict(data).astype(np.float64)


def _parse_classes(names: Sequence[str]) -> NDArray[Any]:
    """A model file has only their spelling. They are numbers or truths if that gives it back."""
    kinds: list[Callable[[str], Any]] = [int, float, {"False": False, "True": True}.__getitem__]
    for kind in kinds:
        try:
            values = [kind(name) for name in names]
        except (ValueError, KeyError):
            continue
        if list(map(str, values)) == list(names) and np.isfinite(np.array(values, float)).all():
            return np.array(values)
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
        """One pass over these rows. The first call fixes the scaling, categories and classes."""
        if self.__sklearn_is_fitted__():
            if classes is not None and not np.array_equal(np.unique(classes), self.classes_):
                raise ValueError(f"classes is not {self.classes_}, as it was in the first call")
            classes = self.classes_
        return self._take_one_pass(X, y, sample_weight, classes)

    def predict_proba(self, X: Any) -> NDArray[np.float64]:
        """A column for each of classes_."""
        outputs = self._outputs(X)
        if outputs.shape[1] == 1:
            outputs = np.hstack([1 - outputs, outputs])
        outputs += np.finfo(float).tiny  # sigmoids can all be 0
        return np.asarray(outputs[:, self._order] / outputs.sum(axis=1, keepdims=True))

    def predict(self, X: Any) -> NDArray[Any]:
        best = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[best])

    def _take_truth(self, data: Data, y: Any, weights: Any, classes: Any) -> dict[str, Any]:
        if (gaps := np.flatnonzero(gaps_in(np.asarray(y)))).size:
            raise ValueError(f"y has NaN or a missing label at position {gaps[0]}; drop such rows")
        y = check_array(column_or_1d(y, warn=True), ensure_2d=False, dtype=None, input_name="y")
        check_classification_targets(y)
        found, labels = np.unique(y, return_inverse=True)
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
        shares = compute_class_weight(dict(self.class_weight), classes=known, y=y)[labels]
        data.set_weights(shares if weights is None else shares * np.asarray(weights))
        return {"class-weight": None}

    def _adopt(self, model: Model) -> None:
        """The model has its own order, and may have more classes than y: see dense(N) and init."""
        super()._adopt(model)
        names = [spelled(name) for name in getattr(self, "classes_", ())]
        if set(names) == set(model.classes):
            places = {name: place for place, name in enumerate(model.classes)}
            self._order = np.array([places[name] for name in names])
        else:
            self.classes_, self._order = np.unique(_parse_classes(model.classes), return_index=True)


@dataclass(eq=False, repr=False)
class MinnowRegressor(RegressorMixin, Estimator):
    """A neural net that predicts one or several numbers."""

    def partial_fit(
        self, X: Any, y: ArrayLike, sample_weight: ArrayLike | None = None
    ) -> "MinnowRegressor":
        """One pass over these rows. The first call fixes the scaling and the categories."""
        return self._take_one_pass(X, y, sample_weight)

    def predict(self, X: Any) -> NDArray[np.float64]:
        """A column for each target, or a flat array if there is one."""
        outputs = self._outputs(X)
        return outputs.ravel() if outputs.shape[1] == 1 else outputs

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags

    def _take_truth(self, data: Data, y: Any, weights: Any, classes: Any) -> dict[str, Any]:
        data.set_targets(
            check_array(y, ensure_2d=False, allow_nd=True, dtype=float, input_name="y")
        )
        if weights is not None:
            data.set_weights(weights)
        return {}


for _public in MinnowClassifier, MinnowRegressor:
    _public.__module__ = "minnow"
    _public.__doc__ = f"{_public.__doc__}{Parameters.__doc__}"
