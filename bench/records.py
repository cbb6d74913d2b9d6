"""Times two records to a good model: minnow's examples, and the same recipes in PyTorch."""

import argparse
import os
import statistics
import sys
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

from command import empty_caches, machine_name, timed_events, usable_devices
from recorder import log
from results import FLOAT32, MINNOW, figure

BENCH = Path(__file__).resolve().parent
EXAMPLES = BENCH.parent / "examples"
TITLES = {"cifar10": "CIFAR-10 to 94%", "mnist": "MNIST to 99%"}
WITH_EVALUATION = {"cifar10"}  # the records whose time includes the last evaluation
HEADING = """\
Accuracies are the mean and the range over the seeds, and seconds are the median. The ratio is to
PyTorch's seconds. A first run is a whole process with every cache empty. minnow's last evaluation
scores the training set as well as the test set; PyTorch's scores only the test set.

| Record | Program | Seeds | Test accuracy | Steps, s | Last evaluation, s | Seconds | Ratio \
| First run, s |
|---|---|--:|--:|--:|--:|--:|--:|--:|"""


@dataclass(frozen=True)
class Run:
    """Of one seed."""

    accuracy: float
    step_seconds: float  # of all the steps
    evaluation_seconds: float  # 0 where it does not count


@dataclass(frozen=True)
class Entry:
    """One program's attempt at a record."""

    program: str
    variant: str
    precision: str
    first_seconds: float
    runs: list[Run]

    @property
    def seconds(self) -> float:
        return statistics.median(run.step_seconds + run.evaluation_seconds for run in self.runs)


def run_example(args: argparse.Namespace, record: str, seed: int) -> tuple[Run, dict[str, str]]:
    """With the `start` event. No event gives an evaluation's seconds, so the last one's are the
    time between the last two epochs' events, less that of the steps between them."""
    command = [EXAMPLES / f"{record}-record.sh", getattr(args, record), "--device", args.device]
    events = list(timed_events(*command, "--seed", seed, "--eval-every", 0, "--json"))
    start = next(event for _, event in events if event["event"] == "start")
    epochs = [(at, event) for at, event in events if event["event"] == "epoch"]
    ended, last = epochs[-1]
    evaluation = ended - epochs[-2][0] - last["seconds"] if record in WITH_EVALUATION else 0
    run = Run(1 - last["test_error"], sum(event["seconds"] for _, event in epochs), evaluation)
    return run, start


def time_minnow(args: argparse.Namespace, record: str) -> Entry:
    """The first run only fills the caches, so every seed is timed warm."""
    begun = time.perf_counter()
    _, start = run_example(args, record, 0)
    first_seconds, runs = time.perf_counter() - begun, []
    for seed in range(args.seeds):
        runs.append(run_example(args, record, seed)[0])
        log(f"{record}: {MINNOW}: {runs[-1]}")
    return Entry(MINNOW, start["plan"], start["precision"], first_seconds, runs)


def time_torch(args: argparse.Namespace, record: str, precision: str) -> Entry:
    """One process warms up and then takes every seed. Its first run ends with the first seed."""
    command = [sys.executable, BENCH / "torch_records.py", record, getattr(args, record)]
    command += [args.device, precision, args.seeds, *(["--compile"] if args.compile else [])]
    events, runs = [], []
    for at, event in timed_events(*command):
        events.append((at, event))
        evaluation = event["evaluation_seconds"] if record in WITH_EVALUATION else 0
        runs.append(Run(event["accuracy"], event["step_seconds"], evaluation))
        log(f"{record}: PyTorch: {runs[-1]}")
    first_seconds, first = events[0]
    return Entry(first["program"], first["variant"], first["precision"], first_seconds, runs)


def table_row(record: str, entry: Entry, peer: Entry | None) -> str:
    accuracies = [run.accuracy for run in entry.runs]
    evaluation = statistics.median(run.evaluation_seconds for run in entry.runs)
    cells = [
        TITLES[record],
        f"{entry.program} ({entry.precision}, {entry.variant})",
        str(len(entry.runs)),
        f"**{statistics.mean(accuracies):.2%}** ({min(accuracies):.2%} to {max(accuracies):.2%})",
        figure(statistics.median(run.step_seconds for run in entry.runs)),
        figure(evaluation) if record in WITH_EVALUATION else "–",
        f"**{figure(entry.seconds)}**",
        f"{figure(peer.seconds / entry.seconds)}×" if peer and peer is not entry else "–",
        figure(entry.first_seconds),
    ]
    return f"| {' | '.join(cells)} |"


def time_record(args: argparse.Namespace, record: str) -> bool:
    """Prints its rows. False if a program failed, which does not stop the other."""
    entries: dict[str, Entry] = {}
    programs = [MINNOW, *args.peers]
    with tempfile.TemporaryDirectory() as folder:
        os.environ.update(empty_caches(Path(folder)))
        os.environ.update(
            TORCHINDUCTOR_CACHE_DIR=f"{folder}/torch", TRITON_CACHE_DIR=f"{folder}/triton"
        )
        for program in programs:
            precision = entries[MINNOW].precision if MINNOW in entries else FLOAT32
            try:
                ours = program == MINNOW
                entries[program] = (
                    time_minnow(args, record) if ours else time_torch(args, record, precision)
                )
            except SystemExit as error:
                log(f"{record}: {program} failed: {error}")
    for entry in entries.values():
        print(table_row(record, entry, entries.get("torch")), flush=True)
    return len(entries) == len(programs)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--minnow", type=Path, default="build/minnow", help="the tool to time")
    add("--cifar10", type=Path, default="data/cifar10", help="the folder of its binary files")
    add("--mnist", type=Path, default="data/mnist", help="the folder of its IDX files")
    add("--device", choices=["cpu", "cuda"], help="if none, cuda, or nothing is timed")
    add("--only", choices=TITLES, help="one of the records")
    add("--seeds", type=int, default=5, help="how many")
    add("--peers", nargs="*", choices=["torch"], default=["torch"], help="with no names, none")
    add("--compile", action="store_true", help="use torch.compile, which takes minutes to start")
    args = parser.parse_args()
    if args.seeds < 1:
        parser.error("--seeds must be at least 1")
    return args


def main() -> None:
    args = parse_arguments()
    if not args.device and "cuda" not in usable_devices(args.minnow):
        print("The records are skipped, as there is no GPU; --device cpu takes hours for CIFAR-10.")
        return
    args.device = args.device or "cuda"
    os.environ["MINNOW"] = str(args.minnow)
    print(
        f"## Time to a good model: {machine_name(args.minnow, args.device)}\n\n{HEADING}",
        flush=True,
    )
    sound = [time_record(args, record) for record in ([args.only] if args.only else TITLES)]
    if not all(sound):
        raise SystemExit(1)


if __name__ == "__main__":
    main()
