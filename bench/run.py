"""Times minnow and its peers on the same work, one after another, and reports the results."""

import argparse
import os
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import job
import minnow_driver
import report
from case import Case
from command import empty_caches, events_of, usable_devices
from layers import Dropout
from peer_driver import CPU_PEERS, PEERS, absence, time_peer
from recorder import Recorder, log
from results import MINNOW, Row, save
from workload import Workload
from workloads import NEIGHBOURS, USUAL, find_workloads

CORES = len(os.sched_getaffinity(0))


def tolerance(workload: Workload) -> float:
    """Rounding differences grow through ReLU, so that two sound runs end a little apart. With
    dropout, each program also draws masks of its own."""
    if workload.task == "predict":
        return 1e-5
    return 0.2 if workload.has(Dropout) else 0.05


def time_minnow(minnow: Path, cases: list[Case], recorder: Recorder) -> None:
    def fill_cache(case: Case) -> float | None:
        with suppress(SystemExit):  # the timed run will say why
            return minnow_driver.first_run(minnow, case) if case.device != "cpu" else None
        return None

    with ThreadPoolExecutor(CORES) as pool:
        firsts = list(pool.map(fill_cache, cases))
    for case, first in zip(cases, firsts, strict=True):
        recorder.attempt(case.name, MINNOW, partial(minnow_driver.time_case, minnow, case, first))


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
    recorder = Recorder(own, partial(save, rows, args.json))
    jobs = [case for case in cases if case.workload.task == "job"]
    cases = [case for case in cases if case not in jobs]
    time_minnow(args.minnow, cases, recorder)
    for case in jobs:
        recorder.attempt(case.name, MINNOW, partial(job.time_minnow, args.minnow, args.build, case))
    for peer in args.peers:
        if device != "cpu" and peer in CPU_PEERS:
            continue
        if why := absence(args, peer):
            log(f"{PEERS[peer]} is skipped: {why}")
        else:
            time_peer(args, peer, cases, recorder)
    for case in jobs if "jax" in args.peers else ():
        recorder.attempt(case.name, PEERS["jax"], partial(job.time_jax, args.build, case))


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
    log(f"the results are in {args.json}, and beside it as .md and .svg")
    report.publish(rows, args.json.with_suffix(".md"), args.json.with_suffix(".svg"))


if __name__ == "__main__":
    main()
