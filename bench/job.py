"""Times a whole process, from gzipped files to its last score: with an empty cache, then warm."""

import json
import pickle
import sys
import time
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

import minnow_driver
from case import Case
from command import empty_caches, output_of, warm_runs
from results import MINNOW, Result


class Runs(NamedTuple):
    warm_seconds: list[float]
    cold_seconds: float
    peak_bytes: int | None  # of a warm run; none without bench_peak_memory
    events: list[dict[str, Any]]  # the lines of JSON that the last printed

    def result(self, program: str, release: str, variant: str) -> Result:
        loss = [event for event in self.events if "train_loss" in event][-1]["train_loss"]
        times = self.warm_seconds, self.cold_seconds
        return Result(program, release, variant, 1, *times, loss, peak_bytes=self.peak_bytes)


def time_runs(build: Path, environment: Mapping[str, object], *command: object) -> Runs:
    memory_probe = [path for path in [build / "bench/bench_peak_memory"] if path.exists()]
    settings = [f"{name}={value}" for name, value in environment.items()]
    lines: list[str] = []

    def run() -> float:
        begun = time.perf_counter()
        lines[:] = output_of("env", *settings, *memory_probe, *command).splitlines()
        return time.perf_counter() - begun

    cold, warm = run(), warm_runs(run)
    peak = int(lines.pop()) if memory_probe else None
    return Runs(warm, cold, peak, [json.loads(line) for line in lines])


def time_minnow(minnow: Path, build: Path, case: Case) -> Result:
    words = minnow_driver.training_words(case, case.epochs)
    runs = time_runs(
        build, empty_caches(case.folder), minnow, "train", case.images, *words, "--json"
    )
    plan = next(event["plan"] for event in runs.events if event["event"] == "start")
    return runs.result(MINNOW, minnow_driver.version(minnow), plan)


def time_jax(build: Path, case: Case) -> Result:
    file = case.folder / "case"
    file.write_bytes(pickle.dumps(case))
    environment = {
        **empty_caches(case.folder / "jax"),
        "JAX_PLATFORMS": case.device,
        "JAX_COMPILATION_CACHE_DIR": case.folder / "programs",
        "JAX_PERSISTENT_CACHE_MIN_COMPILE_TIME_SECS": 0,
    }
    runs = time_runs(
        build, environment, sys.executable, Path(__file__).with_name("jax_job.py"), file
    )
    return runs.result("JAX", version("jax"), "scan")
