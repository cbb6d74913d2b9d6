"""The main program of every peer: times its variants on each workload, a JSON line for each."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from data import Data
from workloads import Workload, find_workload


@dataclass(frozen=True)
class Trainer:
    epoch: Callable[[], None]  # returns once the device is done; the first call may compile
    loss: Callable[[], float]  # the mean over all rows, without dropout; of many nets, the median


@dataclass(frozen=True)
class Variant:
    """One way to run a peer."""

    name: str
    prepare: Callable[[Workload, Data], Trainer]
    float32: bool = True


@dataclass(frozen=True)
class Result:
    program: str
    version: str
    workload: str
    float32: bool
    steps: int  # in an epoch
    seconds: list[float]  # of each epoch
    loss: float  # over the whole training set, after the last epoch

    @property
    def step_us(self) -> float:
        return statistics.median(self.seconds[1:]) / self.steps * 1e6


def timed(work: Callable[[], None]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def main(version: str, variants: Callable[[str, Workload, bool], list[Variant]]) -> None:
    """`variants` takes the device, the work, and whether slow-to-compile variants are wanted."""
    parser = argparse.ArgumentParser(description="A peer of minnow, started by run.py.")
    parser.add_argument("data", type=Path)
    parser.add_argument("device")
    parser.add_argument("workloads", nargs="+")
    parser.add_argument("--epochs", type=int)
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()

    # NumPy's threads spin for a while after a product, so all data is made before any timing.
    workloads = {name: find_workload(name) for name in args.workloads}
    data = {name: workload.data(args.data, args.device) for name, workload in workloads.items()}
    for name, workload in workloads.items():
        steps = workload.steps(len(data[name].targets), args.device)
        for variant in variants(args.device, workload, args.compile):
            trainer = variant.prepare(workload, data[name])
            seconds = [timed(trainer.epoch) for _ in range(args.epochs or workload.epochs)]
            loss = trainer.loss()
            result = Result(variant.name, version, name, variant.float32, steps, seconds, loss)
            print(json.dumps(asdict(result)), flush=True)
