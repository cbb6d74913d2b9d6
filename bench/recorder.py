"""Keeps and logs a run's results as they come."""

import math
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass

from results import Result, Row, fastest, figure, label

BEGUN = time.perf_counter()


def log(text: str) -> None:
    print(f"[{time.perf_counter() - BEGUN:4.0f} s] {text}", file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Recorder:
    """The rows of one device, which are saved whenever one changes."""

    rows: dict[str, Row]
    save: Callable[[], None]

    def add(self, name: str, result: Result) -> None:
        self.rows[name].results.append(result)
        log(
            f"{name}: {label(result.program, result.precision, result.variant)}: "
            f"{figure(result.step_seconds * 1e6)} µs, first {result.first_seconds:.1f} s"
        )
        self.save()

    def fail(self, name: str, what: str, why: str) -> None:
        self.rows[name].failures[what] = why
        log(f"{name}: {what} failed: {why}")
        self.save()

    def attempt(self, name: str, program: str, measure: Callable[[], Result]) -> None:
        try:
            self.add(name, measure())
        except (SystemExit, LookupError, ValueError) as error:
            self.fail(name, program, str(error))

    def step_to_beat(self, name: str, precision: str) -> float:
        best = fastest(self.rows[name].peers(precision))
        return best.step_seconds if best else math.inf
