"""Reads the columns of a pandas or Polars data frame, or of an array, as numbers or as text."""

import re
import sys
import warnings
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, time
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
    place: int = 0  # among the training table's columns but for its targets, counted from 0


@dataclass
class Cells:
    values: NDArray[np.float64]  # numbers, or indices into the categories; NaN is missing
    categories: list[str] | None = None
    declared: bool = False  # the column's type says that it holds categories


def is_frame(X: Any) -> bool:
    return hasattr(X, "columns") and hasattr(X, "dtypes")


def names_of(frame: Any) -> list[str | None]:
    """Columns that pandas has only numbered have no names."""
    names = list(frame.columns)
    return [None] * len(names) if names == list(range(len(names))) else list(map(str, names))


def target_names(y: Any) -> list[Any]:
    return names_of(y) if is_frame(y) else [getattr(y, "name", None)]


def refuse_misplaced(y: Any, own: Sequence[Any]) -> None:
    """Before y's columns are paired by place with a model's targets, whose names are `own`."""
    given = target_names(y)
    if len(given) != len(own):
        return
    for name, expected in zip(given, own, strict=True):
        if name is not None and name != expected and name in own:
            raise ValueError(
                f"{name!r} is target {own.index(name) + 1} of the model; "
                f"give y its columns in the model's order, {own}"
            )


def in_order(y: Any, own: Sequence[Any]) -> Any:
    """y with its columns in the order of a model's targets, if it has just their names."""
    given = target_names(y)
    if given != own and set(given) == set(own) and len(given) == len(own) == len(set(own)) > 1:
        return y[[y.columns[given.index(name)] for name in own]]
    refuse_misplaced(y, own)
    return y


def spelled(value: Any) -> str:
    """A class or category as a table spells it. A missing cell turns whole numbers into floats."""
    whole = isinstance(value, float | np.floating) and float(value).is_integer()
    return str(int(value) if whole else value)


def gaps_in(values: NDArray[Any]) -> NDArray[np.bool_]:
    if pandas := sys.modules.get("pandas"):  # it has missing values of its own
        return np.asarray(pandas.isna(values))
    return np.asarray((values != values) | (values == None))  # noqa: E711


def has_gaps(X: Any) -> bool:
    return is_frame(X) or bool(gaps_in(np.asarray(X)).any())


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


def _is_categorical(dtype: Any) -> bool:
    return type(dtype).__name__ in ("CategoricalDtype", "Categorical", "Enum")


def _holds_text(values: NDArray[Any], title: str) -> bool:
    """Dates count as text, as they are in a file. Refuses what is neither that nor numbers."""
    kinds = {values.dtype.type} if values.dtype != object else set(map(type, values.tolist()))
    kinds -= {type(None)}
    words = str | bytes | bool | np.bool_ | Enum | date | time
    texts = {kind for kind in kinds if issubclass(kind, words) or kind.__name__ == "Period"}
    for kind in kinds - texts:
        if not issubclass(kind, Real | Decimal) or issubclass(kind, np.timedelta64):
            raise TypeError(f"{title} holds {kind.__name__}; turn it into numbers, or leave it out")
    return bool(texts)


def values_of(column: Any, exact: bool) -> NDArray[Any]:
    """None is a missing object. Unless `exact`, one missing cell may round large integers."""
    values = np.asarray(column)
    if exact and values.dtype.kind == "f" and np.isnan(values).any() and hasattr(column, "to_list"):
        values = np.array(column.to_list(), object)
    if values.dtype.kind == "M":
        values = np.where(np.isnat(values), "", np.datetime_as_string(values))
    if values.dtype == object:
        values = np.where(gaps_in(values), None, values)  # type: ignore[call-overload]
    return values


def read_column(X: Any, place: int, name: str | None, as_text: bool) -> Cells:
    """Numbers become text only `as_text`. The library decides whether text is numbers."""
    column = X.iloc[:, place] if hasattr(X, "iloc") else X[:, place]
    if getattr(column.dtype, "time_zone", None):  # Polars would hand NumPy its times in UTC
        column = column.dt.strftime("%Y-%m-%dT%H:%M:%S%.f%:z")
    declared = _is_categorical(column.dtype)
    as_text |= declared
    values = values_of(column, exact=as_text)
    title = f"column {place + 1}" if name is None else f"column {name!r}"
    if values.ndim != 1:
        raise TypeError(f"{title} holds {column.dtype}; give each number a column of its own")
    if _holds_text(values, title) or as_text:
        return replace(_as_text(values), declared=declared)
    return Cells(np.ascontiguousarray(values, np.float64))


def group_numbers(groups: Any) -> NDArray[np.float64]:
    """Equal numbers for equal groups, of any type. The missing ones are one group."""
    values = values_of(groups, exact=True)
    if values.ndim != 1:
        raise ValueError("groups must have one value for each row, or be a column's name")
    return np.nan_to_num(_as_text(values).values, nan=-1)


def _dates_of(texts: list[Any]) -> NDArray[Any]:
    """Only ISO 8601 leaves no doubt which number is the day."""
    for text in texts:
        if not (_is_missing(text) or re.match(r"\d{4}-\d\d", str(text))):
            raise ValueError(
                f"time has {text!r}; write dates as 2024-12-31, or convert them, as with "
                "pandas.to_datetime"
            )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*timezone")  # it converts them to UTC
        return np.array([str(text or "NaT") for text in texts], "datetime64")


def time_numbers(times: Any) -> NDArray[np.float64]:
    """Numbers in the order of the times, which are numbers or dates."""
    values = np.asarray(times)
    if values.ndim != 1:
        raise ValueError('time must be a number or a date for each row, a column\'s name or "rows"')
    if values.dtype.kind in "OU" and any(isinstance(value, str) for value in values.tolist()):
        values = _dates_of(values_of(values, exact=False).tolist())
    if (gaps := np.flatnonzero(gaps_in(values))).size:
        raise ValueError(f"time is missing at position {gaps[0]}; drop such rows")
    return np.unique(values, return_inverse=True)[1].astype(np.float64)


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
