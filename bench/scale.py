"""Times minnow on large tables and arrays, and on a tenth of each, and prints two tables."""

import argparse
import os
import platform
import sys
import tempfile
import time
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import numpy as np

from command import output_of
from csv_files import TABLES, write_table
from data import make_curves

FEATURES = 32
MB = 1e6


@dataclass(frozen=True, order=True)
class Cost:
    seconds: float
    memory: float  # the most bytes that the whole process held


Costs = dict[str, Cost]  # by job


def measure_process(args: argparse.Namespace, *command: object) -> tuple[Cost, list[str]]:
    """What a whole process costs, and the words that it printed."""
    start = time.perf_counter()
    *words, memory = output_of(args.build / "bench/bench_peak_memory", *command).split()
    return Cost(time.perf_counter() - start, float(memory)), words


def time_tool(args: argparse.Namespace, *words: object) -> Cost:
    command = (args.build / "minnow", *words, "--device", "cpu")
    return min(measure_process(args, *command)[0] for _ in range(args.runs))


def time_reader(args: argparse.Namespace, rows: int, *command: object) -> Cost:
    """Of a program that times its own call to read a table of `rows` rows."""
    process, (seconds, rows_read) = measure_process(args, *command)
    if int(rows_read) != rows:
        raise SystemExit(f"{' '.join(map(str, command))}: read {rows_read} rows of {rows}")
    return Cost(float(seconds), process.memory)


def time_table(args: argparse.Namespace, name: str, size: float) -> Costs:
    print(f"{size / MB:g} MB of {name}", file=sys.stderr)
    readers = {
        "`pandas.read_csv`": (sys.executable, Path(__file__).with_name("peer_pandas.py")),
        "`minnow_data_read`": (args.build / "bench/bench_read",),
    }
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        rows = write_table(table, TABLES[name], size)
        turns = [  # so that a busy spell falls on both
            {job: time_reader(args, rows, *command, table) for job, command in readers.items()}
            for _ in range(args.runs)
        ]
        costs = {job: min(turn[job] for turn in turns) for job in readers}
        return costs | {"`train --epochs 0`": time_tool(args, "train", table, "--epochs", 0)}


def time_array(args: argparse.Namespace, rows: int) -> Costs:
    print(f"an array of {rows:,} rows", file=sys.stderr)
    with tempfile.TemporaryDirectory() as folder:
        inputs, targets, model = (Path(folder, file) for file in ("x.npy", "y.npy", "model"))
        data = make_curves(rows, FEATURES, 1)
        np.save(inputs, data.raw)
        np.save(targets, data.targets)
        del data
        train = ("train", inputs, "--labels", targets, "-o", model)
        predict = ("predict", model, inputs, "-o")
        jobs = {
            "`train --epochs 1 --validation 0.1`": (*train, "--epochs", 1, "--validation", 0.1),
            "`predict` to `.npy`": (*predict, Path(folder, "out.npy")),
            "`predict` to CSV": (*predict, Path(folder, "out.csv")),
        }
        return {job: time_tool(args, *words) for job, words in jobs.items()}


def figures(cost: Cost, tenth: Cost) -> str:
    return (
        f"{cost.seconds:.3f} | {cost.memory / MB:.0f} "
        f"| {cost.seconds / tenth.seconds:.1f}× | {cost.memory / tenth.memory:.1f}×"
    )


def print_tables(args: argparse.Namespace) -> None:
    size = args.table_mb * MB
    lines = []
    for name in TABLES:
        costs, tenths = time_table(args, name, size), time_table(args, name, size / 10)
        peer, *_ = costs
        for job, cost in costs.items():
            speeds = (f"{of[peer].seconds / of[job].seconds:.2f}×" for of in (costs, tenths))
            lines.append(
                f"| {name} | {job} | {figures(cost, tenths[job])} | {' | '.join(speeds)} |"
            )
    print(f"## Tables of {args.table_mb:g} MB\n")
    print("The two calls are timed alone, and `train` is a whole process.", end=" ")
    print("Speed is a multiple of pandas's.\n")
    print("| Table | Job | Seconds | Peak MB | Time growth | Memory growth | Speed | On a tenth |")
    print("|---|---|--:|--:|--:|--:|--:|--:|", *lines, "", sep="\n", flush=True)


def print_arrays(args: argparse.Namespace) -> None:
    size = args.array_rows * FEATURES * 4
    costs, tenths = time_array(args, args.array_rows), time_array(args, args.array_rows // 10)
    print(f"## A float32 array of {args.array_rows:,} × {FEATURES}, {size / MB:.0f} MB\n")
    print("| Job | Seconds | Peak MB | Time growth | Memory growth | Peak over the array's size |")
    print("|---|--:|--:|--:|--:|--:|")
    for job, cost in costs.items():
        print(f"| {job} | {figures(cost, tenths[job])} | {cost.memory / size:.2f}× |")


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--build", type=Path, default="build", help="the folder of the programs to time")
    add("--table-mb", type=float, default=100, help="the size of each table; 0 for none")
    add("--array-rows", type=int, default=5_000_000, help="the size of the array; 0 for none")
    add("--runs", type=int, default=3, help="of each job, of which the fastest counts")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    minnow = output_of(args.build / "minnow", "--version").strip()
    cores = len(os.sched_getaffinity(0))
    print(f"{cores} {platform.machine()} cores; {minnow}, pandas {version('pandas')}.", end=" ")
    print(f"Each figure is of the fastest of {args.runs} runs, from the page cache.")
    print("Growth is from a tenth of the size, so that 10× is in proportion.\n", flush=True)
    if args.table_mb:
        print_tables(args)
    if args.array_rows:
        print_arrays(args)


if __name__ == "__main__":
    main()
