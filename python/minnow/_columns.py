"""Reads the columns of a pandas or Polars data frame, or of an array, as numbers or as text."""

import sys
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from enum import Enum
from numbers import Real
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
    """Columns that pandas has only numbered have no names."""
    names = list(frame.columns)
    return [None] * len(names) if names == list(range(len(names))) else list(map(str, names))


def spelled(value: Any) -> str:
    """A class or category as a table spells it. A missing cell turns whole numbers into floats."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value)


def gaps_in(values: NDArray[Any]) -> NDArray[np.bool_]:
    if pandas := sys.modules.get("pandas"):  # it has missing values of its own
        return np.asarray(pandas.isna(values))
    return np.asarray((values != values) | (values == None))  # noqa: E711


def _is_missing(value: Any) -> bool:
    return value is None or value == "" or value != value


def _as_text(values: NDArray[Any]) -> Cells:
    seen: dict[Any, int] = {}
    codes = np.fromiter((seen.setdefault(v, len(seen)) for v in values.tolist()), np.intp)
    categories: dict[str, int] = {}
    places = [
        np.nan if _is_missing(v) else categories.setdefault(spelled(v), len(categories))
        for v in seen
    ]
    return Cells(np.array(places, np.float64)[codes], list(categories))


def _holds_text(values: NDArray[Any], dtype: Any, title: str) -> bool:
    """Refuses what is neither text nor numbers, such as dates."""
    if type(dtype).__name__ in ("CategoricalDtype", "Categorical", "Enum"):
        return True
    kinds = {values.dtype.type} if values.dtype != object else set(map(type, values.tolist()))
    kinds -= {type(None)}
    words = str | bytes | bool | np.bool_ | Enum
    for kind in kinds:
        if not issubclass(kind, words | Real | Decimal) or issubclass(kind, np.timedelta64):
            raise TypeError(f"{title} holds {kind.__name__}; turn it into numbers, or leave it out")
    return any(issubclass(kind, words) for kind in kinds)


def read_column(X: Any, place: int, name: str | None, categorical: bool | None) -> Cells:
    """`categorical` is what a model takes there, or None to go by the column itself."""
    column = X.iloc[:, place] if hasattr(X, "iloc") else X[:, place]
    values = np.asarray(column)
    title = f"column {place + 1}" if name is None else f"column {name!r}"
    if values.ndim != 1:
        raise TypeError(f"{title} holds {column.dtype}; give each number a column of its own")
    if values.dtype == object:
        values = np.where(gaps_in(values), None, values)  # type: ignore[call-overload]
    holds_text = _holds_text(values, column.dtype, title)
    if holds_text if categorical is None else categorical:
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
