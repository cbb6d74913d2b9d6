"""Times one sweep on one single-threaded MPI rank and on several, and prints the ratio."""

import argparse
import os
import random
import statistics
import tempfile
import time
from pathlib import Path

from command import events_of

ROWS, COLUMNS = 20_000, 20
SWEEP = ["--layers", "dense(64) relu dense(64) relu dense", "--range", "lr=1e-4:1e-2:log"]
SWEEP += ["--folds", "4", "--epochs", "10", "--batch", "128"]


def write_table(path: Path) -> None:
    noise = random.Random(0)
    with path.open("w") as table:
        print(*(f"x{column}" for column in range(COLUMNS)), "y", sep=",", file=table)
        for _ in range(ROWS):
            row = [round(noise.gauss(0, 1), 3) for _ in range(COLUMNS)]
            print(*row, int(row[0] * row[1] + row[2] > 0), sep=",", file=table)


def time_sweep(minnow: Path, table: Path, draws: int, ranks: int) -> tuple[float, float]:
    """Seconds by the tool's own clock, and with the start and end of MPI."""
    began = time.perf_counter()
    events = events_of(
        *("mpirun", "-n", ranks, minnow, "sweep", table, *SWEEP, "--random", draws),
        *("--device", "cpu", "--threads", 1, "-o", table.with_name(f"model-{ranks}")),
    )
    return events["done"][0]["seconds"], time.perf_counter() - began


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--minnow", type=Path, default=Path("build/minnow-mpi"))
    parser.add_argument("--ranks", type=int, default=4)
    parser.add_argument("--draws", type=int, default=40, help="configurations, of 4 folds each")
    parser.add_argument("--runs", type=int, default=3, help="of which the median is shown")
    given = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    if cores < given.ranks:
        print(f"There are only {cores} cores for {given.ranks} ranks.")

    print("| Ranks | Sweep, s | With MPI's start, s |\n|---|---|---|")
    medians = []
    with tempfile.TemporaryDirectory() as folder:
        table = Path(folder, "table.csv")
        write_table(table)
        for ranks in 1, given.ranks:
            runs = [time_sweep(given.minnow, table, given.draws, ranks) for _ in range(given.runs)]
            medians.append([statistics.median(seconds) for seconds in zip(*runs, strict=True)])
            print(f"| {ranks} | {medians[-1][0]:.2f} | {medians[-1][1]:.2f} |")
        if len({model.read_bytes() for model in Path(folder).glob("model-*")}) != 1:
            raise SystemExit("the models differ")
    one, many = medians
    print(f"| Ratio | {one[0] / many[0]:.2f} | {one[1] / many[1]:.2f} |")


if __name__ == "__main__":
    main()
