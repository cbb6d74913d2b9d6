"""Keeps partial_fit's first batches, until they are a fair sample to scale by."""

import pickle
import sys
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from minnow._columns import is_frame, target_names

_FAIR_ROWS = 1000
_MOST_CALLS = 4096


class Batch(NamedTuple):
    X: Any
    y: Any
    weights: Any

    @property
    def rows(self) -> int:
        return len(np.asarray(self.y))


def _stacked(parts: Sequence[Any]) -> Any:
    package = type(parts[0]).__module__.partition(".")[0]
    if package == "pandas":
        return sys.modules[package].concat(parts, ignore_index=True)
    if package == "polars":
        how = "diagonal_relaxed" if is_frame(parts[0]) else "vertical"
        return sys.modules[package].concat(parts, how=how)
    return np.concatenate([np.asarray(part) for part in parts])


@dataclass
class FirstCalls:
    """The batches of partial_fit's first calls, while they are too few rows to be a fair sample.

    Each time that their rows double, the model is made afresh from all of them and the calls are
    replayed. A batch that comes again adds no rows.
    """

    calls: list[Batch] = field(default_factory=list)
    _batches: dict[bytes, Batch] = field(default_factory=dict)
    _rows: int = 0
    _rows_fitted: int = 0

    def accepts(self, batch: Batch) -> bool:
        """Whether the model is still provisional, and this batch can be stacked on the others."""
        if not self.calls:
            return batch.rows < _FAIR_ROWS
        alike = type(batch.X) is type(self.calls[0].X) or not (
            is_frame(batch.X) or is_frame(self.calls[0].X)
        )
        return alike and self._rows_fitted < _FAIR_ROWS and len(self.calls) < _MOST_CALLS

    def add(self, batch: Batch) -> Batch | None:
        """Keeps a copy. Returns all the rows so far if it is time to fit to them again."""
        content = pickle.dumps(batch)
        if content not in self._batches:
            self._batches[content] = pickle.loads(content)
            self._rows += batch.rows
        self.calls.append(self._batches[content])
        if self._rows < min(2 * self._rows_fitted, _FAIR_ROWS):
            return None
        self._rows_fitted = self._rows
        batches = list(self._batches.values())
        weights = [np.ones(one.rows) if one.weights is None else one.weights for one in batches]
        y = [one.y for one in batches]
        alike = len({(type(part), *target_names(part)) for part in y}) == 1
        return Batch(
            _stacked([one.X for one in batches]),
            _stacked(y if alike else list(map(np.asarray, y))),
            np.concatenate(weights),
        )
