"""Times minnow and its peers on the same work, one after another, and reports the results."""

import argparse
import os
import signal
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import partial
from pathlib import Path

import job
import report
from case import Case
from command import CORES, UsageError, empty_caches, machine_name, usable_devices
from convnets import convnets
from layers import Dropout
from minnow_driver import Trial, first_run, time_trial, write_predictions
from peer_driver import CPU_PEERS, PEERS, absence, time_peer
from recorder import Recorder, log
from results import FLOAT32, MINNOW, PRECISIONS, Row, load, save
from throughput import throughput
from workload import Workload
from workloads import NEIGHBOURS, USUAL, default_groups, find_workloads


def tolerance(workload: Workload) -> float:
    """Rounding differences grow through ReLU, so that two sound runs end a little apart. With
    dropout, each program also draws masks of its own."""
    if workload.task == "predict":
        return 1e-5
    return 0.2 if workload.has(Dropout) else 0.05


def fill_cache(trial: Trial) -> float | SystemExit | None:
    """The seconds of a first run, or why it failed. A CPU has nothing to compile, but a forced plan
    must be tried."""
    if trial.case.device == "cpu" and not trial.plan:
        return None
    try:
        seconds = first_run(trial)
        write_predictions(trial)
    except SystemExit as error:
        return error
    return seconds


def time_minnow(trials: list[Trial], recorder: Recorder) -> None:
    """Compiles for them all side by side, and then times one at a time. One that failed beside the
    others, perhaps for want of memory, tries again alone."""
    with ThreadPoolExecutor(CORES) as pool:
        firsts = list(pool.map(fill_cache, trials))
    for trial, first in zip(trials, firsts, strict=True):
        if trial.plan and isinstance(first, UsageError):
            log(f"{trial.case.name}: {trial} is refused: {str(first).splitlines()[-2:][0]}")
        else:
            seconds = None if isinstance(first, SystemExit) else first
            recorder.attempt(trial.case.name, str(trial), partial(time_trial, trial, seconds))


def force_plans(plans: list[str], trials: list[Trial], recorder: Recorder) -> None:
    """Times each plan but the one that minnow chose."""

    def chose(trial: Trial, plan: str) -> bool:
        result = recorder.rows[trial.case.name].minnow(trial.precision)
        return result is not None and result.variant.split()[0] == plan

    time_minnow([replace(t, plan=p) for t in trials for p in plans if not chose(t, p)], recorder)


def make_cases(args: argparse.Namespace, device: str, folder: Path) -> list[Case]:
    cases, gpu = [], device != "cpu"
    names = args.workloads or default_groups(gpu)
    for name, workload in find_workloads(names, args.seed, gpu).items():
        images = {"mnist": args.data, "fashion": args.fashion}.get(workload.source)
        if workload.source == "fashion" and not args.fashion.is_dir():
            log(f"{name} is skipped: there is no {args.fashion} (--fashion)")
            continue
        epochs = args.epochs or workload.epochs[gpu]
        usual = PRECISIONS if gpu and workload.frugal else (FLOAT32,)
        precisions = tuple(p for p in PRECISIONS if p in (args.precision or usual))
        own = folder / name
        cases.append(Case(name, workload, device, own, images, epochs, args.compile, precisions))
    with ThreadPoolExecutor(CORES) as pool:
        list(pool.map(Case.write_files, cases))
    return cases


def empty_row(machine: str, case: Case) -> Row:
    work, steps = case.workload, case.epochs * case.steps
    return Row(machine, case.name, str(work), tolerance(work), work.task, work.group, steps)


def borrow_peers(rows: list[Row], saved: list[Row]) -> None:
    """Gives each row the saved peers of its work on its machine, at the precisions that it has."""
    by_key = {row.key: row for row in saved}
    for row in rows:
        if earlier := by_key.get(row.key):
            peers = [peer for p in PRECISIONS if row.minnow(p) for peer in earlier.peers(p)]
            row.inherit(replace(earlier, results=peers))
        else:
            log(f"{row.workload}: --against has no such work on {row.machine}")


def time_device(args: argparse.Namespace, device: str, folder: Path, rows: list[Row]) -> None:
    machine = machine_name(args.minnow, device)
    log(machine)
    cases = make_cases(args, device, folder)
    own = {case.name: empty_row(machine, case) for case in cases}
    rows += own.values()
    recorder = Recorder(own, partial(save, rows, args.json))
    jobs = [case for case in cases if case.workload.task == "job"]
    cases = [case for case in cases if case not in jobs]
    trials = [
        Trial(args.minnow, case, precision, limit=args.process_limit)
        for case in cases
        for precision in case.precisions
    ]
    time_minnow(trials, recorder)
    force_plans(args.plans, trials, recorder)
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
    groups = {
        "usual": USUAL,
        "neighbours": NEIGHBOURS,
        "throughput": throughput(gpu=True),
        "images": convnets(gpu=True),
    }
    names = (
        "".join(f"{group} ({', '.join(members)}), " for group, members in groups.items())
        + "draw (draw-1 and so on), wide-draw (likewise), any one of those, or any "
        "WIDTHS,BATCH[,NETS]; if none, usual, draw and residual, and on a GPU throughput, "
        "wide-draw and images, which a CPU takes scaled down"
    )
    add("--workloads", nargs="+", metavar="NAME", help=names)
    add("--seed", type=int, default=0, help="of the draws")
    both = "if none, float32, and on a GPU both for throughput, wide-draw, images and their like"
    add("--precision", nargs="+", choices=PRECISIONS, help=both)
    alone = "with no names, minnow runs alone; if left out, all, or none with --against"
    add("--peers", nargs="*", choices=PEERS, help=alone)
    saved = "take the peers' times from earlier results; the tables say so"
    add("--against", type=Path, nargs="+", default=[], metavar="FILE", help=saved)
    forced = "also time each of these by MINNOW_PLAN, and compare the chosen plan with the best"
    add("--plans", nargs="+", default=[], metavar="PLAN", help=forced)
    add("--epochs", type=int, help="of each program; if none, the workload's own")
    add("--compile", action="store_true", help="time torch.compile on every net; slow to start")
    skip = 'leave out the peers\' variants whose names hold these, such as "compiled" or "unfolded"'
    add("--skip", nargs="+", default=[], metavar="WORDS", help=skip)
    add("--compile-limit", type=float, metavar="SECONDS", help="JAX then begins no more programs")
    add("--process-limit", type=float, metavar="SECONDS", help="a longer run of minnow fails")
    kept = "for the results; the table and the chart go beside it, as .md and .svg"
    add("--json", type=Path, default="build/bench/results.json", metavar="FILE", help=kept)
    args = parser.parse_args()
    if args.epochs is not None and args.epochs < 2:
        parser.error("--epochs must be at least 2, as the first is not warm")
    if args.peers is None:
        args.peers = [] if args.against else [*PEERS]
    if args.json.resolve() in [path.resolve() for path in args.against]:
        parser.error("--json would overwrite the results of --against; name another file")
    return args


def main() -> None:
    args = parse_arguments()
    signal.signal(signal.SIGTERM, lambda *_: signal.raise_signal(signal.SIGINT))  # to clean up
    args.json.parent.mkdir(parents=True, exist_ok=True)
    rows: list[Row] = []
    saved = load(args.against)
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(empty_caches(Path(folder)))  # so that a first run is one
        try:
            for device in args.device or usable_devices(args.minnow):
                time_device(args, device, Path(folder, device), rows)
            whole = True
        except KeyboardInterrupt:
            log("cut short; the tables have what was timed")
            whole = False
    if saved:
        borrow_peers(rows, saved)
    if rows:
        save(rows, args.json)
        log(f"the results are in {args.json}, and beside it as .md and .svg")
        report.publish(rows, args.json.with_suffix(".md"), args.json.with_suffix(".svg"))
    if not whole:
        raise SystemExit(1)


if __name__ == "__main__":
    main()
