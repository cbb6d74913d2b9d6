"""Runs the programs that are timed."""

import json
import os
import subprocess
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

CORES = len(os.sched_getaffinity(0))
WARM_RUNS, ENOUGH_SECONDS = 3, 4  # there are fewer runs if they take that long together


class UsageError(SystemExit):
    """A program ended with status 2, as minnow does when a forced plan cannot do the job."""


def output_of(*command: object, limit: float | None = None) -> str:
    """The program is killed after `limit` seconds."""
    words = [str(word) for word in command]
    try:
        done = subprocess.run(words, capture_output=True, text=True, check=False, timeout=limit)
    except OSError as error:
        raise SystemExit(f"cannot run {words[0]}: {error.strerror}") from None
    except subprocess.TimeoutExpired:
        raise SystemExit(f"{' '.join(words)}: killed after {limit:g} s") from None
    if done.returncode:
        failure = UsageError if done.returncode == 2 else SystemExit
        raise failure(f"{done.stderr}{' '.join(words)}: failed with status {done.returncode}")
    return done.stdout


def events_of(*command: object, limit: float | None = None) -> dict[str, list[dict[str, Any]]]:
    """What a command of minnow's reports, by the kind of event."""
    events = defaultdict(list)
    for event in map(json.loads, output_of(*command, "--json", limit=limit).splitlines()):
        events[event["event"]].append(event)
    return events


def timed_events(*command: object) -> Iterator[tuple[float, dict[str, Any]]]:
    """Each line of JSON as a program prints it, with the seconds since the program was started."""
    words, begun = [str(word) for word in command], time.perf_counter()
    with tempfile.TemporaryFile("w+") as errors:
        try:
            child = subprocess.Popen(words, stdout=subprocess.PIPE, stderr=errors, text=True)
        except OSError as error:
            raise SystemExit(f"cannot run {words[0]}: {error.strerror}") from None
        with child:
            for line in child.stdout or ():
                if line.startswith("{"):
                    yield time.perf_counter() - begun, json.loads(line)
        if status := child.returncode:
            errors.seek(0)
            raise SystemExit(f"{errors.read()}{' '.join(words)}: failed with status {status}")


def empty_caches(folder: Path) -> dict[str, str]:
    """The environment that moves minnow's cache there, and the driver's, which NVRTC uses too."""
    return {"MINNOW_CACHE": f"{folder}/kernels", "CUDA_CACHE_PATH": f"{folder}/driver"}


def warm_runs(run: Callable[[], float]) -> list[float]:
    """The seconds of a few runs of a whole process."""
    seconds: list[float] = []
    while len(seconds) < WARM_RUNS and sum(seconds) < ENOUGH_SECONDS:
        seconds.append(run())
    return seconds


def machine_name(minnow: Path, device: str) -> str:
    devices = events_of(minnow, "devices")["device"]
    for found in devices:
        if found.get("usable") and found["device_id"].startswith(device):
            return f"{found['device_name']}" + (f", {CORES} cores" if device == "cpu" else "")
    raise SystemExit(f"{device} is not usable; see `minnow devices`")


def usable_devices(minnow: Path) -> list[str]:
    devices = events_of(minnow, "devices")["device"]
    cuda = any(d.get("usable") and d["device_id"].startswith("cuda") for d in devices)
    return ["cpu", "cuda"] if cuda else ["cpu"]
