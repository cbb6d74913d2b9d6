"""Times minnow in other programs: `fit` beside scikit-learn, and one row beside ONNX Runtime."""

import argparse
import io
import os
import statistics
import tempfile
import time
import warnings
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import onnxruntime
from sklearn.metrics import log_loss
from sklearn.neural_network import MLPClassifier
from threadpoolctl import threadpool_limits

from command import output_of
from data import make_curves
from minnow import MinnowClassifier, MinnowRegressor

ROWS, COLUMNS, BATCH, EPOCHS = 20_000, 50, 32, 10
HIDDEN = [(100,), (64, 64), (256, 128)]
MOST_LOSS_GAP = 0.2  # each draws its own weights and shuffles
MOST_OUTPUT_GAP = 1e-5

# The shape of a row, the layers, and how many classes; 0 for a regression on 32 targets.
PREDICTORS = [
    ((4,), "dense(16) tanh dense", 3),
    ((50,), "dense(100) relu dense", 2),
    ((50,), "dense(64) relu dense(64) relu dense", 2),
    ((64,), "dense(256) sigmoid dense", 0),
    ((784,), "dense(128) relu dense", 10),
    ((1, 28, 28), "conv(6,5) tanh avgpool(2) conv(16,5) tanh avgpool(2) dense(84) tanh dense", 10),
]


def time_fit(model: Any, X: Any, y: Any, runs: int) -> tuple[float, float]:
    """The seconds, and the loss on the same rows."""
    times = []
    for _ in range(runs):
        start = time.perf_counter()
        model.fit(X, y)
        times.append(time.perf_counter() - start)
    return min(times), log_loss(y, model.predict_proba(X))


def print_fits(runs: int) -> None:
    data = make_curves(ROWS, COLUMNS, 2)
    X, y = data.raw, data.targets.argmax(1)
    print(f"## `fit` on {ROWS:,} × {COLUMNS}: Adam at batch {BATCH}, {EPOCHS} epochs\n")
    print("| Hidden layers | minnow, s | `MLPClassifier`, s | Ratio | Their losses |")
    print("|---|--:|--:|--:|--:|", flush=True)
    for hidden in HIDDEN:
        layers = "".join(f"dense({width}) relu " for width in hidden) + "dense(1)"
        ours = MinnowClassifier(layers, batch=BATCH, epochs=EPOCHS, lr=0.001, device="cpu")
        theirs = MLPClassifier(hidden, batch_size=BATCH, max_iter=EPOCHS, alpha=0, random_state=0)
        seconds, loss = time_fit(ours, X, y, runs)
        with threadpool_limits(1):
            alone = time_fit(theirs, X, y, runs)
        their_seconds, their_loss = min(alone, time_fit(theirs, X, y, runs))
        print(
            f"| {'-'.join(map(str, hidden))} | {seconds:.3f} | {their_seconds:.2f} "
            f"| **{their_seconds / seconds:.1f}×** | {loss:.3f}, {their_loss:.3f} |",
            flush=True,
        )
        if theirs.n_iter_ != EPOCHS or loss > (1 + MOST_LOSS_GAP) * their_loss:
            raise SystemExit("the two did not do the same work")


def time_row(build: Path, shape: tuple[int, ...], layers: str, classes: int) -> list[float]:
    """The seconds on minnow and on ONNX Runtime."""
    random = np.random.default_rng(0)
    X = random.random((100, *shape), np.float32)
    y = np.arange(len(X)) % classes if classes else random.random((len(X), 32))
    model = (MinnowClassifier if classes else MinnowRegressor)(layers, epochs=1, device="cpu")
    library = min(Path(onnxruntime.__file__).parent.glob("capi/libonnxruntime.so*"))
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "model"), Path(folder, "model.onnx")
        model.fit(X, y).save(files[0])
        model.export(files[1])
        turns = np.loadtxt(
            io.StringIO(output_of(build / "bench/bench_predict", *files, library, *shape))
        )
    if not turns[:, 2].max() <= MOST_OUTPUT_GAP:
        raise SystemExit(f"{layers}: the outputs differ by {turns[:, 2].max()}")
    return [statistics.median(turns[:, column]) for column in (0, 1)]


def print_rows(build: Path) -> None:
    print("\n## One row through the C API, on one thread\n")
    print("| Inputs | Layers | minnow, µs | ONNX Runtime, µs | Ratio |\n|---|---|--:|--:|--:|")
    for shape, layers, classes in PREDICTORS:
        ours, theirs = time_row(build, shape, layers, classes)
        print(
            f"| {'×'.join(map(str, shape))} | `{layers}({classes or 32})` | {ours * 1e6:.2f} "
            f"| {theirs * 1e6:.2f} | **{theirs / ours:.1f}×** |",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.ArgumentDefaultsHelpFormatter
    )
    parser.add_argument("--build", type=Path, default="build", help="the folder of the programs")
    parser.add_argument("--runs", type=int, default=3, help="of each fit; 0 for none")
    args = parser.parse_args()
    warnings.simplefilter("ignore")
    packages = (f"{name} {version(name)}" for name in ("minnow-nn", "scikit-learn", "onnxruntime"))
    print(f"{len(os.sched_getaffinity(0))} cores; {', '.join(packages)}.\n")
    if args.runs:
        print_fits(args.runs)
    print_rows(args.build)


if __name__ == "__main__":
    main()
