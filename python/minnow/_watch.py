"""Runs the library's calls so that Ctrl-C stops them, and collects their events.

Python raises KeyboardInterrupt in the main thread only, and one that is raised inside a callback is
lost. So the call gets a thread of its own, and the caller waits where it can be interrupted.
"""

import math
import sys
import threading
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, TypeVar

from minnow._errors import MinnowWarning
from minnow._library import (
    EVENT_BEST,
    EVENT_EPOCH,
    EVENT_NOTE,
    EVENT_PAST_EPOCH,
    EVENT_START,
    Event,
    Observer,
    message,
)

T = TypeVar("T")
_here = threading.local()


def figures_of(score: Any) -> dict[str, float]:
    """What a pointer to a score leads to; nothing if it is NULL."""
    return {
        figure: value
        for figure in ("loss", "error", "rmse")
        if score and not math.isnan(value := getattr(score[0], figure))
    }


def figures(scored: Any) -> dict[str, float]:
    """The scores of an event or a candidate, under the keys that --json gives them."""
    return {
        f"{name}_{figure}": value
        for name in ("train", "validation")
        for figure, value in figures_of(getattr(scored, name)).items()
    }


@dataclass
class Watch:
    verbose: bool = False
    unwanted: tuple[bytes, ...] = ()  # the topics of notes that are not passed on
    device: str = ""
    precision: str = ""
    epochs: list[dict[str, float]] = field(default_factory=list)
    best_epoch: int | None = None  # if the weights went back to those of an epoch
    _notes: list[str] = field(default_factory=list)
    _stop: bool = False

    def see(self, event: Event) -> bool:
        if event.kind == EVENT_NOTE and event.topic not in self.unwanted:
            self._notes.append(message(event.message))
        elif event.kind == EVENT_START:
            self.device, self.precision = event.device_id.decode(), event.precision.decode()
            self._say(f"{self.device}, in {self.precision}: {message(event.message)}")
        elif event.kind in (EVENT_EPOCH, EVENT_PAST_EPOCH):
            scores = figures(event)
            self.epochs.append({"epoch": event.epoch, **scores})
            self._say(f"epoch {event.epoch}", *(f"{key} {x:.5f}" for key, x in scores.items()))
        elif event.kind == EVENT_BEST:
            self.best_epoch = event.epoch
            self._say(message(event.message))
        return self._stop

    def _say(self, *words: str) -> None:
        if self.verbose:
            print(*words, sep="  ", file=sys.stderr, flush=True)

    def run(self, work: Callable[[], T]) -> T:
        results: list[T] = []
        failures: list[BaseException] = []
        finished = threading.Event()

        def attend() -> None:
            _here.watch = self
            try:
                results.append(work())
            except BaseException as failure:
                failures.append(failure)
            finally:
                finished.set()

        thread = threading.Thread(target=attend, name="minnow")
        try:
            thread.start()
            finished.wait()
        finally:
            self._stop = True
            if thread.ident is not None:
                finished.wait()
        for note in dict.fromkeys(self._notes):
            warn(note)
        if failures:
            raise failures.pop()
        return results[0]


def warn(note: str) -> None:
    warnings.warn(note, MinnowWarning, stacklevel=_depth_of_caller())


def _depth_of_caller() -> int:
    depth = 1
    while sys._getframe(depth).f_globals.get("__package__") == __package__:
        depth += 1
    return depth


def _observe(event: Any, _: int) -> bool:
    watch: Watch | None = getattr(_here, "watch", None)
    return watch is not None and watch.see(event[0])


OBSERVER = Observer(_observe)
