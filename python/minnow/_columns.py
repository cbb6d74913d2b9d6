"""Reads the columns of a pandas or Polars data frame, or of an array, as numbers or as text."""

import math
import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Number, Real
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray


class Kind(NamedTuple):
    """An input column of a model."""

    name: str | None
    categorical: bool


@dataclass
class Cells:
    values: NDArray[np.float64]  # numbers, or indices into the categories; NaN is missing
    categories: list[str] | None = None


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def names_of(frame: Any) -> list[str | None]:
    return [name if isinstance(name, str) else None for name in frame.columns]


def spelled(value: Any) -> str:
    """A class or category as a table spells it. A missing cell turns whole numbers into floats."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value)


def _is_missing(value: Any) -> bool:
    return value is None or value == "" or (isinstance(value, Real) and math.isnan(value))


def _as_text(values: NDArray[Any]) -> Cells:
    seen: dict[Any, int] = {}
    codes = np.fromiter((seen.setdefault(v, len(seen)) for v in values.tolist()), np.intp)
    categories: dict[str, int] = {}
    places = [
        np.nan if _is_missing(v) else categories.setdefault(spelled(v), len(categories))
        for v in seen
    ]
    return Cells(np.array(places, np.float64)[codes], list(categories))


def _holds_text(values: NDArray[Any], dtype: Any) -> bool:
    if values.dtype == object and not any(word in str(dtype) for word in ("ategor", "Enum")):
        kinds = set(map(type, values.tolist())) - {type(None)}
        return bool in kinds or not all(issubclass(kind, Number) for kind in kinds)
    return values.dtype.kind not in "iuf" or "ategor" in str(dtype)


def read_column(X: Any, place: int, name: str | None, categorical: bool | None) -> Cells:
    """`categorical` is what a model takes there, or None to go by the column itself."""
    column = X.iloc[:, place] if hasattr(X, "iloc") else X[:, place]
    values = np.asarray(column)
    title = f"column {place + 1}" if name is None else f"column {name!r}"
    if values.ndim != 1 or values.dtype.kind in "mMcV" or "date" in str(column.dtype).lower():
        raise TypeError(f"{title} holds {column.dtype}; turn it into numbers, or leave it out")
    if values.dtype == object and (pandas := sys.modules.get("pandas")):  # it has its own NA
        values = np.where(pandas.isna(values), None, values)  # type: ignore[call-overload]
    if _holds_text(values, column.dtype) if categorical is None else categorical:
        return _as_text(values)
    try:
        return Cells(np.ascontiguousarray(values, np.float64))
    except (TypeError, ValueError) as error:
        raise ValueError(f"{title} held numbers in training: {error}") from None


def refuse_repeats(names: Sequence[str | None], used: Sequence[str | None]) -> None:
    counts = Counter(names)
    for name in used:
        if name is not None and counts[name] > 1:
            raise ValueError(f"X has {counts[name]} columns named {name!r}; rename or drop one")


def find_by_name(names: list[str | None], kinds: Sequence[Kind]) -> list[int]:
    """Where each of a model's columns is in a frame, which may have others too."""
    places = {name: place for place, name in enumerate(names)}
    if lacking := [kind.name for kind in kinds if kind.name not in places]:
        shown = ", ".join(map(repr, lacking[:8])) + (", ..." if len(lacking) > 8 else "")
        raise ValueError(f"X lacks columns that the model was trained on: {shown}")
    refuse_repeats(names, [kind.name for kind in kinds])
    return [places[kind.name] for kind in kinds]
