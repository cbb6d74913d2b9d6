"""The main program of every peer: builds all its variants, and then times them one at a time.

peer_driver.py hands it a pickled Request. It answers with a line of JSON as it begins each case,
and with one for each variant. After each it waits for a line back, as minnow may be taking a turn.
"""

import json
import os
import pickle
import sys
import time
import traceback
from collections.abc import Callable
from concurrent import futures
from dataclasses import asdict, dataclass
from functools import partial
from pathlib import Path

import numpy as np

from case import Case
from data import Floats
from results import FLOAT32, TF32, Result, label

# A variant that can stop early is first sampled, and dropped if it is this many times too slow.
PLAINLY_SLOWER, SAMPLES, SAMPLE_SECONDS, LEAST_SAMPLE_STEPS = 1.5, 3, 0.04, 5
AUTOTUNING_CORES = 4  # for each variant, since an autotuner compiles its candidates side by side


@dataclass(frozen=True)
class Request:
    cases: list[Case]
    # For each case and precision, the fastest peer's step so far, or infinity.
    to_beat: dict[str, dict[str, float]]
    compile_limit: float | None  # the seconds after which no more variants begin to compile
    skip: list[str]  # a variant whose label holds one of these is left out


@dataclass(frozen=True)
class Runner:
    epoch: Callable[[], None]  # returns once the device is done
    # The mean over all rows, without dropout; of many nets, the median.
    loss: Callable[[], float] | None = None
    outputs: Callable[[], Floats] | None = None  # of a prediction
    compile_seconds: float = 0  # spent before the first epoch
    take_steps: Callable[[int], None] | None = None  # only the first so many of an epoch
    restarts: bool = True  # whether a second start is cheap, as sampling needs one


Start = Callable[[], Runner]  # puts the first weights and the data on the device


@dataclass(frozen=True, eq=False)
class Variant:
    """One way to run a peer."""

    name: str
    build: Callable[[], Start]  # runs beside the others, in any thread, and runs nothing itself
    precision: str = FLOAT32
    autotuned: bool = False  # it repeats another, and takes far longer to build

    @property
    def shown_in(self) -> str:
        """The precision whose table it is in."""
        return FLOAT32 if self.precision == TF32 else self.precision


def at_once(start: Start) -> Callable[[], Start]:
    """The build of a variant that has nothing to compile ahead."""
    return lambda: start


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(
    case: Case, start: Start, outputs_file: Path, to_beat: float, result: Callable[..., Result]
) -> Result:
    runner = start()
    if runner.take_steps and runner.restarts and case.steps > 2 * SAMPLES * LEAST_SAMPLE_STEPS:
        steps = LEAST_SAMPLE_STEPS
        first, warm = (timed(partial(runner.take_steps, steps)) for _ in range(2))
        steps = min(max(steps, int(steps * SAMPLE_SECONDS / warm)), case.steps)
        seconds = [timed(partial(runner.take_steps, steps)) for _ in range(SAMPLES)]
        if min(seconds) / steps > PLAINLY_SLOWER * to_beat:
            return result(steps, seconds, first + min(seconds) / steps * case.steps)
        runner = start()
    first, seconds = runner.compile_seconds + timed(runner.epoch), [timed(runner.epoch)]
    if case.workload.frugal and seconds[0] / case.steps > PLAINLY_SLOWER * to_beat:
        return result(case.steps, seconds, first)
    seconds += [timed(runner.epoch) for _ in range(case.epochs - 2)]
    loss, gap = runner.loss() if runner.loss else None, None
    if runner.outputs and outputs_file.exists():
        gap = float(np.abs(runner.outputs() - np.load(outputs_file)).max())
    return result(case.steps, seconds, first, loss, output_gap=gap)


def repeated(work: Callable[[], object], times: int) -> Callable[[], None]:
    def run() -> None:
        for _ in range(times):
            work()

    return run


def say(case: Case, **event: object) -> None:
    print(json.dumps({"case": case.name, **event}), flush=True)
    sys.stdin.readline()


def build_all(
    variants: list[Variant], limit: float | None
) -> dict[Variant, futures.Future[Start | None]]:
    """The autotuned come last, so that a limit cuts them first. None is for one that it cut."""
    cores, begun = len(os.sched_getaffinity(0)), time.perf_counter()
    builds: dict[Variant, futures.Future[Start | None]] = {}

    def build(variant: Variant) -> Start | None:
        return variant.build() if limit is None or time.perf_counter() - begun < limit else None

    for autotuned, workers in (False, cores), (True, max(cores // AUTOTUNING_CORES, 1)):
        with futures.ThreadPoolExecutor(workers) as pool:
            builds |= {v: pool.submit(build, v) for v in variants if v.autotuned == autotuned}
    return builds


def attempt(
    program: str,
    version: str,
    case: Case,
    variant: Variant,
    build: futures.Future[Start | None],
    to_beat: dict[str, float],
) -> bool:
    """Times a variant, says what came of it and lowers `to_beat`. False if it raised an error."""
    what, precision = label(program, variant.precision, variant.name), variant.shown_in
    try:
        if start := build.result():
            named = partial(Result, program, version, variant.name, precision=variant.precision)
            result = measure(case, start, case.outputs_file(precision), to_beat[precision], named)
            say(case, result=asdict(result))
            if variant.precision == precision:
                to_beat[precision] = min(to_beat[precision], result.step_seconds)
        elif variant.autotuned:
            say(case, untuned=precision)
        else:
            say(case, failures={what: "not compiled within --compile-limit"})
    except (Exception, SystemExit) as error:
        traceback.print_exc()
        say(case, failures={what: repr(error)[:300]})
        return False
    return True


def main(
    program: str,
    version: str,
    variants: Callable[[Case], list[Variant]],
    ends_on_failure: bool = False,
) -> None:
    """If it ends early, it is started again on the cases that it has not begun."""
    request: Request = pickle.loads(Path(sys.argv[1]).read_bytes())
    wanted = {c: [v for v in variants(c) if v.shown_in in c.precisions] for c in request.cases}
    labels = {v: label(program, v.precision, v.name) for own in wanted.values() for v in own}
    kept = [v for v, text in labels.items() if not any(words in text for words in request.skip)]
    builds = build_all(kept, request.compile_limit)
    for case, own in wanted.items():
        say(case)
        for variant in own:
            if variant not in kept:
                say(case, skipped={variant.shown_in: labels[variant]})
        to_beat = request.to_beat[case.name]
        sound = [
            attempt(program, version, case, v, builds.pop(v), to_beat) for v in own if v in kept
        ]
        if ends_on_failure and not all(sound):
            sys.exit(1)
