"""Hands arrays and data frames to the library, with their classes, targets and weights."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import check_array

from minnow._columns import Kind, find_by_name, is_frame, names_of, read_column, refuse_repeats
from minnow._library import FLOAT32, FLOAT64, UINT8, Handle, lib, text, texts

# An array of any other type becomes the first.
_ELEMENTS: dict[Any, int] = {np.float64: FLOAT64, np.float32: FLOAT32, np.uint8: UINT8}


class Inputs(NamedTuple):
    """What a model takes."""

    width: int  # of a table's columns, or of an array's numbers in a row
    kinds: Sequence[Kind]  # of those columns; none for an array
    shape: tuple[int, ...]  # of an image: channels, height and width


def _squeezed(shape: Sequence[int]) -> list[int]:
    return [length for length in shape if length > 1]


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
    """The rows of X: for a new model, or for one that takes `inputs`. `owner` is for messages."""

    def __init__(self, X: Any, owner: str, inputs: Inputs | None = None):
        self.shape: tuple[int, ...] = ()  # of a row, if it is an image
        self.is_table = False
        kinds = inputs.kinds if inputs else ()
        if hasattr(type(X), "collect") and not hasattr(type(X), "shape"):
            raise TypeError(f"X is a {type(X).__name__}; collect() it first")
        names = names_of(X) if is_frame(X) else []
        if any(names) and kinds and all(kind.name is not None for kind in kinds):
            self._take_table(X, find_by_name(names, kinds), kinds)
            return
        if not names:
            X = self._as_array(X, owner, inputs)
        count = X.shape[1]
        if inputs and count != inputs.width:
            raise ValueError(
                f"X has {count} features, but {owner} is expecting {inputs.width} features as input"
            )
        if not names and X.dtype != object and not np.isnan(X.min()):
            self._borrow(X)
        elif inputs:
            self._take_table(X, range(count), kinds or [Kind(None, False)] * count)
        else:
            refuse_repeats(names, names)
            self._take_table(X, range(count), [(name, None) for name in names or [None] * count])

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

    def _take_table(
        self, X: Any, places: Sequence[int], kinds: Sequence[tuple[str | None, bool | None]]
    ) -> None:
        self.rows, self.is_table = len(X), True
        self.handle = Handle(lib.minnow_data_free, lib.minnow_data_create_table, len(X), len(kinds))
        for index, (place, (name, categorical)) in enumerate(zip(places, kinds, strict=True)):
            cells = read_column(X, place, name, categorical)
            categories = None if cells.categories is None else texts(cells.categories)
            count = len(cells.categories or ())
            lib.minnow_data_set_column(
                self.handle, index, text(name), cells.values.ctypes.data, categories, count
            )

    def _for_each_row(self, what: str, values: Any, dtype: type) -> NDArray[Any]:
        array: NDArray[Any] = np.ascontiguousarray(values, dtype)
        if len(array) != self.rows:
            raise ValueError(f"X has {self.rows} rows, but {what} has {len(array)}")
        return array

    def set_classes(self, labels: NDArray[Any], classes: Sequence[str]) -> None:
        labels = self._for_each_row("y", labels, np.int32)
        lib.minnow_data_set_classes(self.handle, labels.ctypes.data, texts(classes), len(classes))

    def set_targets(self, targets: NDArray[Any]) -> None:
        targets = self._for_each_row("y", targets, np.float64)
        lib.minnow_data_set_targets(self.handle, targets.ctypes.data, FLOAT64, targets[0].size)

    def name_targets(self, y: Any) -> None:
        """So that the command finds them in a file."""
        names = names_of(y) if is_frame(y) else [getattr(y, "name", None)]
        if self.is_table and all(isinstance(name, str) and name for name in names):
            lib.minnow_data_name_targets(self.handle, texts(names), len(names))

    def set_weights(self, weights: Any) -> None:
        weights = self._for_each_row("sample_weight", weights, np.float32)
        if weights.ndim != 1:
            raise ValueError("sample_weight must have one number for each row")
        lib.minnow_data_set_row_weights(self.handle, weights.ctypes.data)
