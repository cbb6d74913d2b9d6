"""The main program of every peer: times its variants on each workload, a JSON line for each."""

import argparse
import json
import statistics
import time
from collections.abc import Callable
from dataclasses import asdict, dataclass
from pathlib import Path

from workloads import Data, Tensors, Workload, find_workload, read_data


@dataclass(frozen=True)
class Trainer:
    epoch: Callable[[], None]  # returns once the device is done; the first call may compile
    tensors: Callable[[], Tensors]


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


def main(version: str, variants: Callable[[str, bool], list[Variant]]) -> None:
    """`variants` takes the device, and whether slow-to-compile variants are wanted."""
    parser = argparse.ArgumentParser(description="A peer of minnow, started by run.py.")
    parser.add_argument("data", type=Path)
    parser.add_argument("device")
    parser.add_argument("epochs", type=int)
    parser.add_argument("workloads", nargs="+")
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()

    data = read_data(args.data)
    trained = []
    for variant in variants(args.device, args.compile):
        for name in args.workloads:
            trainer = variant.prepare(find_workload(name), data)
            seconds = [timed(trainer.epoch) for _ in range(args.epochs)]
            trained.append((variant, name, seconds, trainer.tensors()))

    # NumPy's threads spin for a while after a product, so it runs only when the timing is over.
    for variant, name, seconds, tensors in trained:
        workload = find_workload(name)
        steps, loss = workload.steps(len(data.labels)), data.loss(workload, tensors)
        result = Result(variant.name, version, name, variant.float32, steps, seconds, loss)
        print(json.dumps(asdict(result)))
