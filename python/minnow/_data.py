"""Hands arrays and data frames to the library, with their classes, targets, weights and groups."""

import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from minnow._columns import (
    Kind,
    find_by_name,
    group_numbers,
    is_frame,
    names_of,
    read_column,
    refuse_repeats,
    time_numbers,
)
from minnow._library import FLOAT32, FLOAT64, UINT8, Handle, each, lib, text, texts

# An array of any other type becomes the first.
_ELEMENTS: dict[Any, int] = {np.float64: FLOAT64, np.float32: FLOAT32, np.uint8: UINT8}


class Inputs(NamedTuple):
    """What a model takes."""

    width: int  # of a table's columns, or of an array's numbers in a row
    kinds: Sequence[Kind]  # of those columns; none for an array
    shape: tuple[int, ...]  # of an image: channels, height and width
    full_width: int = 0  # of the training table, with the columns that were left out
    channels_last: bool = False  # its arrays come as N,H,W,C or N,T,C


def kinds_of(getter: Callable[..., Any], owner: Handle, targets: Sequence[int] = ()) -> list[Kind]:
    """The input columns of a model or a table. `targets` are the positions of its other ones."""
    return [
        Kind(
            None if column[0].name is None else column[0].name.decode(),
            column[0].categorical,
            column[0].position - 1 - sum(target < column[0].position for target in targets),
        )
        for column in each(getter, owner)
    ]


def _squeezed(shape: Sequence[int]) -> list[int]:
    return [length for length in shape if length > 1]


def _has_channels_last(shape: tuple[int, ...], inputs: Inputs | None) -> bool:
    """Whether the model remembers that layout, and a row of that shape has it.

    The library is handed only flat rows. For every shape that a model takes, this agrees with
    follows_channels_last in src/data/roles.c, which decides for a file.
    """
    if not (inputs and inputs.channels_last and inputs.shape):
        return False
    channels, height, width = inputs.shape
    return shape == (height, width, channels) or (height == 1 and shape == (width, channels))


def _check_images(shape: tuple[int, ...], inputs: Inputs | None) -> None:
    if len(shape) > 3:
        raise ValueError(f"X has {len(shape) + 1} axes; images are N,H,W or N,C,H,W")
    if inputs and inputs.shape and _squeezed(shape) != _squeezed(inputs.shape):
        raise ValueError(f"X has images of {shape}, but the model takes {inputs.shape}")
    if not inputs and len(shape) == 3 and shape[2] in (1, 3, 4) and shape[0] > 4:
        raise ValueError(
            f"X has images of {shape}, whose channels seem to come last; "
            "pass X.transpose(0, 3, 1, 2), or flat rows and their shape"
        )


class Data:
    """The rows of X: for a new model, or for one that takes `inputs`. `owner` is for messages.

    `as_table` makes a table of an array too. `keys` name columns of a frame that are wanted beside
    the model's. Those in `exact` keep every digit of their integers.
    """

    def __init__(
        self,
        X: Any,
        owner: str,
        inputs: Inputs | None = None,
        *,
        as_table: bool = False,
        keys: Sequence[str] = (),
        exact: Sequence[str] = (),
    ):
        self.shape: tuple[int, ...] = ()  # of a row, if it is an image
        self.channels_last = False  # X has them so, and `shape` has them first
        self.is_table = False
        self.places: Sequence[int] | slice = slice(None)  # in X, of the columns that are taken
        self._columns = 0  # of that table
        self._targets = 0  # in a row, to regress on
        kinds = inputs.kinds if inputs else ()
        if hasattr(type(X), "collect") and not hasattr(type(X), "shape"):
            raise TypeError(f"X is a {type(X).__name__}; collect() it first")
        self.names = names = names_of(X) if is_frame(X) else []
        if not names:
            X = self._as_array(X, owner, inputs)
        self.width = count = X.shape[1]
        if any(names) and kinds and all(kind.name is not None for kind in kinds):
            known = {kind.name for kind in kinds}
            kinds = [*kinds, *(Kind(key, key in exact) for key in keys if key not in known)]
            self._take_table(X, find_by_name(names, kinds), kinds)
        elif inputs and count != inputs.width:
            if count != inputs.full_width:
                wanted = inputs.full_width or inputs.width
                raise ValueError(
                    f"X has {count} features, but {owner} is expecting {wanted} features as input"
                )
            self._take_table(X, [kind.place for kind in kinds], kinds)
        elif not (names or kinds or as_table or X.dtype == object or np.isnan(X.min())):
            self._borrow(X)
        elif inputs:
            self._take_table(X, range(count), kinds or [Kind(None, False)] * count)
        else:
            refuse_repeats(names, names)
            kinds = [Kind(name, name in exact) for name in names or [None] * count]
            self._take_table(X, range(count), kinds)

    def _as_array(self, X: Any, owner: str, inputs: Inputs | None) -> NDArray[Any]:
        has_text = inputs and any(kind.categorical for kind in inputs.kinds)
        try:
            array: NDArray[Any] = check_array(
                X,
                dtype=object if has_text else list(_ELEMENTS),
                order="C",
                ensure_all_finite=False,
                allow_nd=True,
                estimator=owner,
                input_name="X",
            )
        except ValueError as error:
            if inputs or "string to float" not in str(error):
                raise
            raise ValueError(f"{error}; to train on text columns, pass a data frame") from None
        self.channels_last = _has_channels_last(array.shape[1:], inputs)
        if self.channels_last:
            array = np.ascontiguousarray(np.moveaxis(array, -1, 1))
        if array.ndim > 2:
            self.shape = array.shape[1:]
            _check_images(self.shape, inputs)
        return array.reshape(len(array), math.prod(array.shape[1:]))

    def _borrow(self, array: NDArray[Any]) -> None:
        self.rows = len(array)
        self._array = array
        element = _ELEMENTS[array.dtype.type]
        self.handle = Handle(
            lib.minnow_data_free, lib.minnow_data_wrap, array.ctypes.data, element, *array.shape
        )

    def _take_table(self, X: Any, places: Sequence[int], kinds: Sequence[Kind]) -> None:
        self.rows, self.is_table, self._columns = len(X), True, len(kinds)
        self.places = places
        self.handle = Handle(lib.minnow_data_free, lib.minnow_data_create_table, len(X), len(kinds))
        for index, (place, (name, categorical, _)) in enumerate(zip(places, kinds, strict=True)):
            cells = read_column(X, place, name, categorical)
            categories = None if cells.categories is None else texts(cells.categories)
            count = len(cells.categories or ())
            lib.minnow_data_set_column(
                self.handle, index, text(name), cells.values.ctypes.data, categories, count
            )
            if cells.declared:
                lib.minnow_data_keep_categories(self.handle, index)

    def _for_each_row(self, what: str, values: Any, dtype: type) -> NDArray[Any]:
        array: NDArray[Any] = np.ascontiguousarray(values, dtype)
        if len(array) != self.rows:
            raise ValueError(f"X has {self.rows} rows, but {what} has {len(array)}")
        return array

    def set_classes(self, labels: NDArray[Any], classes: Sequence[str]) -> None:
        labels = self._for_each_row("y", labels, np.int32)
        lib.minnow_data_set_classes(self.handle, labels.ctypes.data, texts(classes), len(classes))

    def set_targets(self, targets: NDArray[Any]) -> None:
        """Those with as many axes as X have their channels where it has them, as in a file."""
        if self.channels_last and targets.ndim == 1 + len(self.shape):
            targets = np.moveaxis(targets, -1, 1)
        targets = self._for_each_row("y", targets, targets.dtype.type)
        element = _ELEMENTS[targets.dtype.type]
        self._targets = targets[0].size
        lib.minnow_data_set_targets(self.handle, targets.ctypes.data, element, self._targets)

    def with_targets_as_given(self, options: dict[str, Any]) -> dict[str, Any]:
        """Spares the targets a second search for sentinels. A leading 0 marks a column's number."""
        named = [str(options["numbers"])] if options.get("numbers") else []
        named += [f"0{self._columns + i + 1}" for i in range(self._targets)]
        return options | {"numbers": ",".join(named) or None}

    def name_targets(self, names: Sequence[Any]) -> None:
        """So that the command finds them in a file."""
        named = len(names) == (self._targets or 1)
        if self.is_table and named and all(isinstance(name, str) and name for name in names):
            lib.minnow_data_name_targets(self.handle, texts(names), len(names))

    def set_weights(self, weights: Any) -> None:
        weights = self._for_each_row("sample_weight", weights, np.float32)
        if weights.ndim != 1:
            raise ValueError("sample_weight must have one number for each row")
        lib.minnow_data_set_row_weights(self.handle, weights.ctypes.data)

    def set_groups(self, groups: Any) -> None:
        numbers = self._for_each_row("groups", group_numbers(groups), np.int64)
        lib.minnow_data_set_groups(self.handle, numbers.ctypes.data)

    def set_times(self, times: Any) -> None:
        numbers = self._for_each_row("time", time_numbers(times), np.float64)
        lib.minnow_data_set_times(self.handle, numbers.ctypes.data)

    def interpret(self, model: Handle | None, options: Handle) -> None:
        """Applies the rules for a file's columns, which may leave out columns and rows."""
        self.handle = Handle(
            lib.minnow_data_free, lib.minnow_data_interpret, self.handle, model, options
        )

    def inputs(self) -> Inputs:
        """What a validation set must have."""
        kinds = kinds_of(lib.minnow_data_input, self.handle)
        return Inputs(len(kinds) or self.width, kinds, self.shape, self.width, self.channels_last)
