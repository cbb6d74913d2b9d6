"""Times minnow and its peers on the same work, one after another, and reports the results."""

import argparse
import json
import math
import os
import pickle
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import job
import report
import subject
from case import Case
from command import empty_caches, events_of, usable_devices
from layers import Dropout
from peer import Order
from results import MINNOW, Result, Row, fastest, figure, save
from workload import Workload
from workloads import NEIGHBOURS, USUAL, find_workloads

# Each is a peer_NAME.py. Those that may be cut short come after those that they must beat.
PEERS = {"jax": "JAX", "torch": "PyTorch", "onnx": "ONNX Runtime", "fann": "FANN"}
CPU_PEERS, FANN_LIBRARY = ["onnx", "fann"], "bench/libbench_fann.so"
CORES = len(os.sched_getaffinity(0))
BEGUN = time.perf_counter()


def tolerance(workload: Workload) -> float:
    """Rounding differences grow through ReLU, so that two sound runs end a little apart. With
    dropout, each program also draws masks of its own."""
    if workload.task == "predict":
        return 1e-5
    return 0.2 if workload.has(Dropout) else 0.05


def log(text: str) -> None:
    print(f"[{time.perf_counter() - BEGUN:4.0f} s] {text}", file=sys.stderr, flush=True)


@dataclass(frozen=True)
class Record:
    """The rows of one device, which are saved whenever one changes."""

    rows: dict[str, Row]
    save: Callable[[], None]

    def add(self, name: str, result: Result) -> None:
        self.rows[name].results.append(result)
        precision = "" if result.float32 else " (TF32)"
        log(
            f"{name}: {result.program}, {result.variant}{precision}: "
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

    def step_to_beat(self, name: str) -> float:
        best = fastest(self.rows[name].peers())
        return best.step_seconds if best else math.inf


def time_minnow(minnow: Path, cases: list[Case], record: Record) -> None:
    def fill_cache(case: Case) -> float | None:
        with suppress(SystemExit):  # the timed run will say why
            return subject.first_run(minnow, case) if case.device != "cpu" else None
        return None

    with ThreadPoolExecutor(CORES) as pool:
        firsts = list(pool.map(fill_cache, cases))
    for case, first in zip(cases, firsts, strict=True):
        record.attempt(case.name, MINNOW, partial(subject.time_case, minnow, case, first))


def take_news(minnow: Path, case: Case, news: dict[str, Any], record: Record) -> None:
    """The speed of a shared processor drifts by a third within a minute. So whenever a peer takes
    the lead on one, minnow runs again at once, and that run counts, be it faster or slower."""
    for what, why in news.get("failures", {}).items():
        record.fail(case.name, what, why)
    if "result" not in news:
        return
    row, result = record.rows[case.name], Result(**news["result"])
    record.add(case.name, result)
    if case.device == "cpu" and result is fastest(row.peers()) and (earlier := row.minnow()):
        row.results.remove(earlier)
        again = partial(subject.time_case, minnow, case, earlier.first_seconds)
        record.attempt(case.name, MINNOW, again)


def absence(args: argparse.Namespace, peer: str) -> str | None:
    """Why an optional peer cannot run."""
    if peer == "onnx" and not find_spec("onnxruntime"):
        return "this Python has no onnxruntime"
    if peer == "fann" and not (library := args.build / FANN_LIBRARY).exists():
        return f"there is no {library}, which is built if libfann-dev is installed"
    return None


def time_peer(args: argparse.Namespace, peer: str, cases: list[Case], record: Record) -> None:
    """If the peer's process dies, another takes the cases after the one that it was on."""
    while cases:
        log(f"starting {peer}")
        file, names, begun = cases[0].folder / "order", [case.name for case in cases], 0
        to_beat = {name: record.step_to_beat(name) for name in names}
        file.write_bytes(pickle.dumps(Order(cases, to_beat, args.compile_limit)))
        command = [sys.executable, str(Path(__file__).with_name(f"peer_{peer}.py")), str(file)]
        command += [str((args.build / FANN_LIBRARY).resolve())] if peer == "fann" else []
        # JAX would otherwise fall back on the CPU, or take a GPU that was not asked for.
        environment = os.environ | {"JAX_PLATFORMS": cases[0].device}
        pipe = subprocess.PIPE
        with subprocess.Popen(
            command, stdin=pipe, stdout=pipe, text=True, env=environment
        ) as child:
            try:
                for line in child.stdout or ():
                    if not line.startswith('{"case"'):
                        continue
                    news = json.loads(line)
                    begun = names.index(news["case"]) + 1
                    take_news(args.minnow, cases[begun - 1], news, record)
                    print(file=child.stdin, flush=True)
            except BaseException:
                child.kill()
                raise
        if not child.returncode:
            return
        for name in [names[begun - 1]] if begun else names:
            record.fail(name, PEERS[peer], f"its process ended with status {child.returncode}")
        cases = cases[begun:] if begun else []


def machine_name(minnow: Path, device: str) -> str:
    devices = events_of(minnow, "devices")["device"]
    for found in devices:
        if found.get("usable") and found["device_id"].startswith(device):
            return f"{found['device_name']}" + (f", {CORES} cores" if device == "cpu" else "")
    raise SystemExit(f"{device} is not usable; see `minnow devices`")


def make_cases(args: argparse.Namespace, device: str, folder: Path) -> list[Case]:
    cases = []
    for name, workload in find_workloads(args.workloads, args.seed).items():
        images = {"mnist": args.data, "fashion": args.fashion}.get(workload.source)
        if workload.source == "fashion" and not args.fashion.is_dir():
            log(f"{name} is skipped: there is no {args.fashion} (--fashion)")
            continue
        epochs = args.epochs or workload.epochs[device != "cpu"]
        cases.append(Case(name, workload, device, folder / name, images, epochs, args.compile))
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(Case.write_files, cases))
    return cases


def time_device(args: argparse.Namespace, device: str, folder: Path, rows: list[Row]) -> None:
    machine = machine_name(args.minnow, device)
    log(machine)
    cases = make_cases(args, device, folder)
    own = {
        c.name: Row(machine, c.name, str(c.workload), tolerance(c.workload), c.workload.task)
        for c in cases
    }
    rows += own.values()
    record = Record(own, partial(save, rows, args.json))
    jobs = [case for case in cases if case.workload.task == "job"]
    cases = [case for case in cases if case not in jobs]
    time_minnow(args.minnow, cases, record)
    for case in jobs:
        record.attempt(case.name, MINNOW, partial(job.time_minnow, args.minnow, args.build, case))
    for peer in args.peers:
        if device != "cpu" and peer in CPU_PEERS:
            continue
        if why := absence(args, peer):
            log(f"{PEERS[peer]} is skipped: {why}")
        else:
            time_peer(args, peer, cases, record)
    for case in jobs if "jax" in args.peers else ():
        record.attempt(case.name, PEERS["jax"], partial(job.time_jax, args.build, case))


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--minnow", type=Path, default="build/minnow", help="the tool to time, or a wrapper of it")
    add("--build", type=Path, default="build", help="the build that has bench/'s C programs")
    add("--data", type=Path, default="data/mnist", help="MNIST's folder")
    add("--fashion", type=Path, default="/usr/share/datasets/fashion-mnist", help="Fashion-MNIST's")
    add("--device", nargs="+", choices=["cpu", "cuda"], help="if none, each that is usable")
    names = (
        f"usual ({', '.join(USUAL)}), neighbours ({', '.join(NEIGHBOURS)}), draw (draw-1 and so "
        "on), any one of those, or any WIDTHS,BATCH"
    )
    add("--workloads", nargs="+", default=["usual", "draw"], metavar="NAME", help=names)
    add("--seed", type=int, default=0, help="of the draw")
    add(
        "--peers",
        nargs="*",
        choices=PEERS,
        default=[*PEERS],
        help="with no names, minnow runs alone",
    )
    add("--epochs", type=int, help="of each program; if none, the workload's own")
    add("--compile", action="store_true", help="time torch.compile on every net; slow to start")
    add("--compile-limit", type=float, metavar="SECONDS", help="JAX then begins no more programs")
    kept = "for the results; the table and the chart go beside it, as .md and .svg"
    add("--json", type=Path, default="build/bench/results.json", metavar="FILE", help=kept)
    args = parser.parse_args()
    if args.epochs is not None and args.epochs < 2:
        parser.error("--epochs must be at least 2, as the first is not warm")
    return args


def main() -> None:
    args = parse_arguments()
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # to clean up
    args.json.parent.mkdir(parents=True, exist_ok=True)
    rows: list[Row] = []
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(empty_caches(Path(folder)))  # so that a first run is one
        for device in args.device or usable_devices(args.minnow):
            time_device(args, device, Path(folder, device), rows)
    report.publish(rows, args.json.with_suffix(".md"), args.json.with_suffix(".svg"))


if __name__ == "__main__":
    main()
