"""What scikit-learn's estimators share, over the library's models."""

import os
from collections.abc import Sequence
from ctypes import c_double
from typing import Any, NamedTuple, TypeVar

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from minnow._columns import has_gaps, in_order, is_frame, names_of, refuse_misplaced, target_names
from minnow._data import Data
from minnow._library import COLUMN_OPTIONS, lib
from minnow._model import Model, Path, make_options
from minnow._parameters import Parameters, Precision, changeable, for_one_pass
from minnow._streaming import Batch, FirstCalls
from minnow._truth import listed
from minnow._watch import Watch, warn

Self = TypeVar("Self", bound="Estimator")


class Split(NamedTuple):
    """Which rows to hold out: the arguments of fit of those names."""

    groups: Any = None
    time: Any = None
    eval_set: Any = None

    def validation(self) -> tuple[Any, Any] | None:
        pair = self.eval_set
        if pair is None:
            return None
        if isinstance(pair, list) and len(pair) == 1:
            pair = pair[0]
        if not isinstance(pair, tuple | list) or len(pair) != 2 or isinstance(pair[1], tuple):
            raise TypeError("eval_set is one pair (X, y), or a list of just that pair")
        return pair[0], pair[1]


class Estimator(Parameters, BaseEstimator):
    """The base of the classifier, the regressor and the autoencoder."""

    _model: Model
    _target_names: Sequence[Any] = ()  # a model of an array does not keep them itself
    _is_autoencoder = False
    estimate_: dict[str, float]  # of a search's model

    def fit(
        self: Self,
        X: Any,
        y: ArrayLike,
        sample_weight: ArrayLike | None = None,
        *,
        groups: ArrayLike | str | None = None,
        time: ArrayLike | str | None = None,
        eval_set: tuple[Any, ArrayLike] | list[tuple[Any, ArrayLike]] | None = None,
    ) -> Self:
        """Trains a new net. After Ctrl-C it holds the weights that it had reached.

        groups : each row's group, or a column's name. A group stays on one side of the split.
        time : each row's time, a column's name or "rows". The latest rows are held out.
        eval_set : (X, y) to steer by, in place of holding rows out.
        """
        split = self._split(groups, time, eval_set)
        data, settings = self._prepare(Batch(X, y, sample_weight), split)
        return self._train(self._create(data, settings), data, Watch(self.verbose))

    def predict_derivatives(self, X: Any) -> NDArray[np.float64]:
        """d output / d input in the data's units: the shape of predict, or for classes that of
        predict_proba, and then that of a row of X. Text, dates and missing cells get 0."""
        data = self._rows(X)
        return self._arrange_derivatives(self._model.derivatives(data), X)

    def _arrange_derivatives(self, derivatives: NDArray[np.float64], X: Any) -> NDArray[np.float64]:
        """From [rows, the model's outputs, ...]."""
        return derivatives

    def save(self, path: Path, *, overwrite: bool = False) -> None:
        """Writes the model file that the command and the C library read too."""
        check_is_fitted(self)
        self._model.save(path, overwrite)

    def export(self, path: Path, *, int8: Any = None, overwrite: bool = False) -> dict[str, float]:
        """Writes a .onnx file, or a .c file with its header, as `minnow export` does.

        int8 : rows like X, on which to calibrate a quantised export.

        Returns the figures of that command's `done` event, such as `flash_bytes`.
        """
        check_is_fitted(self)
        if isinstance(int8, bool | str | os.PathLike):
            raise TypeError(f"int8 takes the rows to calibrate on, as in int8=X, not {int8!r}")
        return self._model.export(path, overwrite, None if int8 is None else self._rows(int8))

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_model")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.three_d_array = True
        return tags

    def _split(self, groups: Any, time: Any, eval_set: Any) -> Split:
        return Split(groups, time, eval_set)

    def _take_truth(self, data: Data, y: Any, weights: Any, classes: Any) -> dict[str, Any]:
        """Gives the data its labels or targets and its weights. Returns any settings they need."""
        raise NotImplementedError

    def _validation_truth(self, data: Data, y: Any) -> None:
        """Gives a validation set its labels or targets."""
        self._take_truth(data, y, None, None)

    def _check_truth(self, y: Any, weights: Any, model: Model | None, whole: bool) -> None:
        """Looks for sentinels in a y that has been taken. Unless `whole`, it is one batch."""
        raise NotImplementedError

    def _labelled(self, y: Any, *others: Any) -> list[Any]:
        """Without any rows that the library could not tell to have no truth."""
        return [y, *others]

    @property
    def _init_is_file(self) -> bool:
        return self.init not in (None, "auto", "identity", "zeros")

    def _model_of_init(self) -> Model | None:
        """A model of a table keeps its columns. What is wrong with a file is for _create to say."""
        if not self._init_is_file:
            return None
        try:
            model = Model(lib.minnow_model_load, os.fsencode(str(self.init)))
        except ValueError:
            return None
        return model if model.inputs.kinds else None

    def _forget(self) -> None:
        for key in list(vars(self)):
            if key.endswith("_") or key in ("_model", "_first_calls"):
                delattr(self, key)

    def _name_targets(self, y: Any, init: Model | None) -> None:
        """Predictions follow both the first y and the model of init, so those two must agree."""
        inherited = init.target_names if init else []
        refuse_misplaced(y, inherited)
        self._target_names = target_names(y) if any(target_names(y)) else inherited

    def _prepare(
        self,
        batch: Batch,
        split: Split | None = None,
        classes: Any = None,
        *,
        anew: bool = True,
        search: int | None = None,
    ) -> tuple[Data, dict[str, Any]]:
        name = type(self).__name__
        whole = split is not None
        first_y = whole or not self.__sklearn_is_fitted__()
        if anew:
            self._forget()
        if batch.y is None and not self._is_autoencoder:
            raise ValueError(f"{name} requires y to be passed, but the target y is None")
        settings = self._settings() if whole else for_one_pass(self._settings())
        groups, time, _ = split = split or Split()
        y, X, weights, groups, time = self._labelled(batch.y, batch.X, batch.weights, groups, time)
        named = {"group": groups, "time": time}
        settings |= {option: key for option, key in named.items() if isinstance(key, str)}
        columns = {key: settings[key] for key in COLUMN_OPTIONS if settings.get(key) is not None}
        only_in_y = {"y", *target_names(y)} - set(names_of(X) if is_frame(X) else ())
        if inputs := [
            name for name in listed(columns.pop("numbers", None)) if name not in only_in_y
        ]:
            columns["numbers"] = ",".join(inputs)
        if columns.get("time") == "rows" and not is_frame(X):
            del columns["time"]
        model = self._model_of_init() if anew else self._model
        if first_y:
            self._name_targets(y, model)
        validation = split.validation()
        data = Data(
            X,
            name,
            model.inputs if model else None,
            as_table=bool(columns) or (validation is not None and has_gaps(validation[0])),
            keys=[columns[key] for key in named if columns.get(key, "rows") != "rows"],
            exact=[
                name
                for key in ("group", "text")
                if key in columns
                for name in str(columns[key]).split(",")
            ],
        )
        settings |= self._take_truth(data, y, weights, classes)
        self._check_truth(y, weights, model, whole)
        if not self._is_autoencoder:
            data.name_targets(self._target_names)
        if groups is not None and not isinstance(groups, str):
            data.set_groups(groups)
        if time is not None and not isinstance(time, str):
            data.set_times(time)
        if data.shape and settings["shape"] is None:
            settings["shape"] = "x".join(map(str, data.shape))
        self._interpret(data, model, columns, settings | {"search": search})
        if validation:
            if validation[0] is batch.X:
                warn("eval_set is the training set, so its scores say nothing of new rows")
            y, X = self._labelled(in_order(validation[1], self._target_names), validation[0])
            rows = Data(X, name, data.inputs())
            self._validation_truth(rows, y)
            self._check_truth(y, None, model, whole=False)
            lib.minnow_data_set_validation(data.handle, rows.handle)
        return data, settings

    def _interpret(
        self, data: Data, model: Model | None, columns: dict[str, Any], settings: dict[str, Any]
    ) -> None:
        """An array's columns are all inputs, unless an option asks for the rules of a table."""
        if model:
            kept = {key: columns[key] for key in columns if key in ("missing", "group", "time")}
            Watch().run(lambda: model.interpret(data, kept))
        elif data.names or columns:
            deciding = "resume", "preset", "layers", "init", "shape", "search", "autoencoder"
            options = make_options(
                data.with_targets_as_given(columns) | {key: settings.get(key) for key in deciding}
            )
            Watch().run(lambda: data.interpret(None, options))

    def _create(self, data: Data, settings: dict[str, Any]) -> Model:
        options = make_options(settings)
        return Watch().run(lambda: Model(lib.minnow_model_create, options, data.handle))

    def _adopt(self, model: Model, data: Data | None = None) -> None:
        """`data` is what it was just made from, whose columns scikit-learn wants to see."""
        if model.is_autoencoder != self._is_autoencoder:
            raise ValueError("an autoencoder is a MinnowAutoencoder, and no other estimator")
        if bool(model.classes) != isinstance(self, ClassifierMixin):
            loss = model.option("loss")
            raise ValueError(f"the loss {loss} does not suit a {type(self).__name__}")
        self._model = model
        if not data:
            self._target_names = model.target_names
        self.n_features_in_ = data.width if data else model.inputs.width
        self.layers_ = model.option("layers")
        self.history_: list[dict[str, float]] = []
        names = data.names if data else [kind.name for kind in model.inputs.kinds]
        if names and None not in names:
            self.feature_names_in_ = np.array(names, object)

    def _train(self: Self, model: Model, data: Data, watch: Watch) -> Self:
        anew = not self.__sklearn_is_fitted__()
        if anew:
            self._adopt(model, data)
        try:
            model.train(data, watch)
        except Exception:
            if anew:
                del self._model
            raise
        finally:
            self.device_, self.precision_ = watch.device, watch.precision
            self.best_epoch_ = watch.best_epoch
            self.history_ += watch.epochs
            self.n_iter_ = len(self.history_)
        return self

    def _one_pass(self, data: Data, settings: dict[str, Any], model: Model) -> None:
        if (settings["schedule"] not in (None, "constant") or settings["warmup"]) and self.epochs:
            rates, rate = {}, c_double()
            for name in ["lr"] if settings["muon-lr"] is None else ["lr", "muon-lr"]:
                options = make_options(settings | {"epochs": self.epochs, "lr": settings[name]})
                lib.minnow_scheduled_rate(options, model.metadata()["epochs_done"], rate)
                rates[name] = rate.value
            settings = settings | {"schedule": None, "warmup": None} | rates
        model.steer(changeable(settings))
        unwanted = b"no-better-than-a-guess", b"never-predicted"
        self._train(model, data, Watch(self.verbose, unwanted))

    def _take_one_pass(self: Self, batch: Batch, classes: Any = None) -> Self:
        anew = not self.__sklearn_is_fitted__()
        if not anew and self._model.is_ensemble:
            raise ValueError("an ensemble cannot be trained further; fit trains one new net")
        if not anew:
            batch = batch._replace(y=in_order(batch.y, self._target_names))
        data, settings = self._prepare(batch, None, classes, anew=anew)
        first = (
            FirstCalls() if anew and not self._init_is_file else getattr(self, "_first_calls", None)
        )
        first = first if first and first.accepts(batch) else None
        sample = first.add(batch) if first else None
        if anew or not (first and sample):
            self._one_pass(data, settings, self._create(data, settings) if anew else self._model)
        else:
            data, settings = self._prepare(sample, None, classes)
            self._adopt(self._create(data, settings), data)
            for call in first.calls:
                self._one_pass(*self._prepare(call, None, classes, anew=False), self._model)
        self._first_calls = first
        return self

    def _rows(self, X: Any) -> Data:
        check_is_fitted(self)
        self._model.steer(self._placement())
        return Data(X, type(self).__name__, self._model.inputs)

    def _outputs(self, X: Any, precision: Precision | None) -> NDArray[np.float64]:
        data = self._rows(X)
        return self._model.at_precision(precision).predict(data)

    def _spreads(self, X: Any) -> NDArray[np.float64]:
        data = self._rows(X)
        return self._model.spread(data)
