"""The main program of every peer: builds all its variants, and then times them one at a time.

peer_driver.py hands it a pickled Request. It answers with a line of JSON as it begins each case,
and with one for each result or failure. After each it waits for a line back, as minnow may be
taking a turn.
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
from results import Result

# A variant that can stop early is first sampled, and dropped if it is this many times too slow.
PLAINLY_SLOWER, SAMPLES, SAMPLE_SECONDS, LEAST_SAMPLE_STEPS = 1.5, 3, 0.04, 5


@dataclass(frozen=True)
class Request:
    cases: list[Case]
    to_beat: dict[str, float]  # for each, the fastest float32 peer's step so far, or infinity
    compile_limit: float | None  # the seconds after which no more variants begin to compile


@dataclass(frozen=True)
class Runner:
    epoch: Callable[[], None]  # returns once the device is done
    # The mean over all rows, without dropout; of many nets, the median.
    loss: Callable[[], float] | None = None
    outputs: Callable[[], Floats] | None = None  # of a prediction
    compile_seconds: float = 0  # spent before the first epoch
    take_steps: Callable[[int], None] | None = None  # only the first so many of an epoch


Start = Callable[[], Runner]  # puts the first weights and the data on the device


@dataclass(frozen=True)
class Variant:
    """One way to run a peer."""

    name: str
    build: Callable[[], Start]  # runs beside the others, in any thread, and runs nothing itself
    float32: bool = True


def at_once(start: Start) -> Callable[[], Start]:
    """The build of a variant that has nothing to compile ahead."""
    return lambda: start


def timed(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def measure(case: Case, start: Start, to_beat: float, result: Callable[..., Result]) -> Result:
    runner = start()
    if runner.take_steps and case.steps > 2 * SAMPLES * LEAST_SAMPLE_STEPS:
        steps = LEAST_SAMPLE_STEPS
        first, warm = (timed(partial(runner.take_steps, steps)) for _ in range(2))
        steps = min(max(steps, int(steps * SAMPLE_SECONDS / warm)), case.steps)
        seconds = [timed(partial(runner.take_steps, steps)) for _ in range(SAMPLES)]
        if min(seconds) / steps > PLAINLY_SLOWER * to_beat:
            return result(steps, seconds, first + min(seconds) / steps * case.steps)
        runner = start()
    first, *seconds = (timed(runner.epoch) for _ in range(case.epochs))
    loss, gap = runner.loss() if runner.loss else None, None
    if runner.outputs and case.outputs_file.exists():
        gap = float(np.abs(runner.outputs() - np.load(case.outputs_file)).max())
    return result(case.steps, seconds, runner.compile_seconds + first, loss, output_gap=gap)


def repeated(work: Callable[[], object], times: int) -> Callable[[], None]:
    def run() -> None:
        for _ in range(times):
            work()

    return run


def say(case: Case, **event: object) -> None:
    print(json.dumps({"case": case.name, **event}), flush=True)
    sys.stdin.readline()


def main(
    program: str,
    version: str,
    variants: Callable[[Case], list[Variant]],
    ends_on_failure: bool = False,
) -> None:
    """If it ends early, it is started again on the cases that it has not begun."""
    request: Request = pickle.loads(Path(sys.argv[1]).read_bytes())
    with futures.ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        builds = {c: [(v, pool.submit(v.build)) for v in variants(c)] for c in request.cases}
        futures.wait([b for pairs in builds.values() for _, b in pairs], request.compile_limit)
        pool.shutdown(cancel_futures=True)
    for case, pairs in builds.items():
        say(case)
        to_beat, failed = request.to_beat[case.name], False
        for variant, build in pairs:
            what = f"{program}, {variant.name}"
            if build.cancelled():
                say(case, failures={what: "not compiled within --compile-limit"})
                continue
            try:
                named = partial(Result, program, version, variant.name, float32=variant.float32)
                result = measure(case, build.result(), to_beat, named)
            except (Exception, SystemExit) as error:
                traceback.print_exc()
                say(case, failures={what: repr(error)[:300]})
                failed = True
                continue
            say(case, result=asdict(result))
            if variant.float32:
                to_beat = min(to_beat, result.step_seconds)
        if failed and ends_on_failure:
            sys.exit(1)
