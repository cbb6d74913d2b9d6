"""Scores minnow on a folder of tables beside LightGBM and CatBoost, each with its defaults.

The folder has NAME-train.csv.gz and NAME-test.csv.gz for each table. Its suite.json gives each
NAME a "target", a "task" ("regression", or anything else for classes), and the columns to "drop"
and that are "dates". Options after -- go to minnow.
"""

import argparse
import json
import math
import os
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean, geometric_mean, median
from typing import Any

from command import events_of

PEERS = "lightgbm", "catboost"


@dataclass
class Score:
    loss: float  # log-loss, or the root of the mean squared error
    seconds: float
    cpu_seconds: float


def children_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def score_minnow(
    args: argparse.Namespace, files: list[Path], about: dict[str, Any], seed: int
) -> Score:
    """The times are of the whole process, from the CSV file to the saved model."""
    command = ["sweep", "--search", args.search] if args.search else ["train", "--threads", 1]
    columns = ["--target", about["target"], *(f"--drop={name}" for name in about["drop"])]
    with tempfile.TemporaryDirectory() as folder:
        model = Path(folder, "model")
        begun, used = time.perf_counter(), children_seconds()
        events_of(
            *(args.minnow, *command, files[0], *columns, "--seed", seed, "-o", model),
            *("--device", args.device, *args.options),
        )
        seconds, used = time.perf_counter() - begun, children_seconds() - used
        (scores,) = events_of(args.minnow, "eval", model, files[1], "--device", "cpu")["eval"]
    return Score(scores["rmse" if about["task"] == "regression" else "loss"], seconds, used)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("folder", type=Path)
    add("options", nargs="*", help="more of minnow's")
    add("--minnow", type=Path, default="build/minnow", help="the tool to score")
    add("--device", default="cpu")
    add("--search", type=int, metavar="N", help="score sweep --search N, and not train")
    add("--seeds", type=int, default=5, help="of minnow's, whose mean is shown")
    add("--only", nargs="+", metavar="NAME", help="of the tables")
    add("--recorded", action="store_true", help="take the peers' figures from suite.json")
    return parser.parse_intermixed_args()


def main() -> None:
    args = parse_arguments()
    suite = json.loads((args.folder / "suite.json").read_text())
    print("| Table | Test loss | ÷ LightGBM's | ÷ CatBoost's | Seconds | CPU time | ÷ CatBoost's |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    rows = []
    for name in args.only or suite:
        peers = about = suite[name]
        files = [args.folder / f"{name}-{part}.csv.gz" for part in ("train", "test")]
        if not args.recorded:
            from peer_boosting import score_peers  # noqa: PLC0415 - only this needs the peers

            peers = score_peers(files[0], files[1], about)
        scores = [score_minnow(args, files, about, seed) for seed in range(1, args.seeds + 1)]
        loss, used = fmean(s.loss for s in scores), fmean(s.cpu_seconds for s in scores)
        row = [loss / peers[peer]["loss"] for peer in PEERS]
        row += [fmean(s.seconds for s in scores), used, used / peers["catboost"]["cpu_seconds"]]
        rows.append(row)
        digits = max(0, 3 - math.floor(math.log10(loss)))
        print(f"| {name} | {loss:,.{digits}f} | {cells(row)} |", flush=True)
    columns = list(zip(*rows, strict=True))
    print(f"| **Geometric mean** | | {cells([geometric_mean(column) for column in columns])} |")
    print(f"\nThe median table takes {median(columns[2]):.1f} s.")


def cells(row: list[float]) -> str:
    return "{:.3f} | {:.3f} | {:.1f} | {:.1f} | {:.2f}".format(*row)


if __name__ == "__main__":
    main()
