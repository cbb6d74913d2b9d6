"""Times a search as a whole process: `minnow sweep` from a CSV file to the saved ensemble."""

import argparse
import os
import tempfile
import time
from pathlib import Path

import numpy as np

from command import empty_caches, events_of, output_of, usable_devices
from data import make_curves

COLUMNS, TEST_ROWS = 50, 10_000


def write_tables(rows: int, table: Path, test: Path) -> None:
    """After the columns of numbers comes a class: which of two noisy waves is the higher."""
    data = make_curves(rows + TEST_ROWS, COLUMNS, 2)
    cells = np.column_stack([data.raw, data.targets.argmax(1)])
    header = "".join(f"x{i}," for i in range(COLUMNS)) + "class"
    for path, part in (table, cells[:rows]), (test, cells[rows:]):
        np.savetxt(path, part, "%.4f," * COLUMNS + "%d", header=header, comments="")


def time_search(args: argparse.Namespace, table: Path, test: Path, model: Path) -> str:
    """Some cells of a row of the table."""
    begun = time.perf_counter()
    events = events_of(
        *(args.minnow, "sweep", table, "--device", args.device, "--top", 3, "-o", model),
        *("--layers", "dense(64) relu dense(64) relu dense", "--optimizer", "adam"),
        *("--batch", 128, "--epochs", 10, "--folds", 8, "--random", args.configurations),
        *("--range", "lr=1e-4:1e-2:log", "--range", "weight-decay=1e-6:1e-3:log"),
    )
    seconds = time.perf_counter() - begun
    (start,), (done,) = events["start"], events["done"]
    (scores,) = events_of(args.minnow, "eval", model, test, "--device", "cpu")["eval"]
    return (
        f"{start['device_name']} | {start['plan']} | {len(events['member']):,} | **{seconds:.1f}** "
        f"| {done['train_seconds']:.1f} | {scores['error']:.2%}"
    )


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    add = parser.add_argument
    add("--minnow", type=Path, default="build/minnow", help="the tool to time")
    add("--device", choices=["cpu", "cuda"], help="if none, cuda, or nothing is timed")
    add("--rows", type=int, default=300_000, help="of the table")
    add("--configurations", type=int, default=200, help="each of which is tried on 8 folds")
    return parser.parse_args()


def main() -> None:
    args = parse_arguments()
    if not args.device and "cuda" not in usable_devices(args.minnow):
        print("The search is skipped, as there is no GPU; --device cpu takes half an hour or so.")
        return
    args.device = args.device or "cuda"
    print(f"## A search of {args.configurations} configurations × 8 folds\n")
    print(f"{output_of(args.minnow, '--version').strip()}; {args.rows:,} rows", end=" ")
    print(f"of {COLUMNS} columns. The error is the saved ensemble's, on new rows.\n")
    print("| Kernel cache | Device | Plan | Members | Seconds | Of those, in steps | Error |")
    print("|---|---|---|--:|--:|--:|--:|", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        table, test, model = (Path(folder, file) for file in ("table.csv", "test.csv", "ensemble"))
        write_tables(args.rows, table, test)
        os.environ.update(empty_caches(Path(folder)))
        for cache in ["cold", "warm"] if args.device == "cuda" else ["none"]:
            print(f"| {cache} | {time_search(args, table, test, model)} |", flush=True)


if __name__ == "__main__":
    main()
