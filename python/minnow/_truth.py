"""The values of y that stand for a missing one: those that an option names, and sentinels."""

from ctypes import byref, c_double
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import _safe_indexing, check_consistent_length

from minnow._columns import spelled
from minnow._library import lib
from minnow._watch import warn

_MOST_SEARCHED_TARGETS = 100  # more are an image or the like


def listed(option: Any) -> list[str]:
    return [] if option is None else str(option).split(",")


def _number(value: Any) -> float:
    try:
        return float(spelled(value))
    except ValueError:
        return np.nan


def are_missing(labels: Any, missing: Any) -> NDArray[np.bool_]:
    """Which of them the option "missing" names: a number by its value, and a word in any case."""
    words = {word.strip().lower() for word in listed(missing)}
    numbers = set(map(_number, words)) - {np.nan}
    values = np.asarray(labels).ravel().tolist()
    marked = {
        v for v in set(values) if spelled(v).strip().lower() in words or _number(v) in numbers
    }
    return np.array([value in marked for value in values], bool)


def labelled_rows(y: Any, missing: Any, *others: Any) -> list[Any]:
    """y and the others, without the rows whose label is missing. None and names pass through."""
    if missing is None or not (gaps := are_missing(y, missing)).any():
        return [y, *others]
    if gaps.all():
        raise ValueError('y has only labels that options["missing"] names')
    check_consistent_length(gaps, y, *(part for part in others if not isinstance(part, str)))
    warn(f"y is missing in {gaps.sum()} of {len(gaps)} rows, which are skipped")
    rows = np.flatnonzero(~gaps)
    return [
        part if part is None or isinstance(part, str) else _safe_indexing(part, rows)
        for part in (y, *others)
    ]


def _sentinel(values: NDArray[Any], weights: Any, only_digits: bool) -> str | None:
    """Says what was found, and how to leave it out."""
    values, found = np.array(values, np.float64), c_double()
    if weights is not None:
        values[np.asarray(weights) == 0] = np.nan
    count = lib.minnow_find_sentinel(values.ctypes.data, len(values), only_digits, byref(found))
    if not count:
        return None
    value = spelled(found.value)
    return (
        f"y has {value} in {count} of {len(values)} rows, far from its other values, as if to mark "
        f'a missing one; give options={{"missing": {value}}} to skip such rows'
    )


def note_sentinel_class(labels: NDArray[Any], weights: Any) -> None:
    """Only a warning, since a classifier takes any labels for its classes."""
    classes, indices = np.unique(labels, return_inverse=True)
    numbers = np.array([_number(name) for name in classes.tolist()])
    if words := _sentinel(numbers[indices], weights, only_digits=True):
        warn(f"{words}, which are now a class")


def refuse_sentinels(targets: NDArray[Any], weights: Any, missing: list[str], whole: bool) -> None:
    """Unless `whole`, the rows are too few to show any but the likes of -9999 to be no value."""
    if targets.dtype == np.uint8 or targets.ndim > 2 or targets[0].size > _MOST_SEARCHED_TARGETS:
        return
    marks = [_number(word) for word in missing]
    for column in targets.reshape(len(targets), -1).T:
        values = np.where(np.isin(column, marks), np.nan, column)
        if words := _sentinel(values, weights, only_digits=not whole):
            raise ValueError(f'{words}, or if it is real, options={{"numbers": "y"}}')
