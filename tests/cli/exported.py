"""Models with every kind of layer, preprocessing and ending, and what their exports must give."""

import csv
import math
import random
from pathlib import Path
from typing import NamedTuple

from support import TEST_IMAGES, read_npy, write_npy

ODD_NAMES = ["a*/b", '/*"q"', "back\\", "why??/", "\u202eturn", "line\nbreak", "é"]
ACTIVATIONS = [
    "relu",
    "leaky_relu(0.3)",
    "sigmoid",
    "tanh",
    "gelu",
    "silu",
    "identity",
    "dropout(0.5)",
]
DEEP = " ".join(f"dense({9 + i}) {name}" for i, name in enumerate(ACTIVATIONS))
WINDOWS = (
    "conv(4,2x3,pad=same) gelu maxpool(2,stride=1) conv(3,3,stride=2x1,pad=1x2) tanh avgpool(2x3) "
    "flatten dense(7) relu dense"
)
TABLE = ("table.csv", "--drop", "stamp,many")
CLASSES, AMOUNT = ("--target", "kind", "--drop", "x,y,even"), ("--drop", "kind,even")

# The command, and the rows to try. A sweep gives an ensemble.
CASES = {
    "activations": (("train", *TABLE, *CLASSES, "--layers", f"{DEEP} dense"), "new.csv"),
    "two targets": (("train", *TABLE, *AMOUNT, "--target", "x,y"), "new.csv"),
    "unscaled": (
        ("train", *TABLE, *AMOUNT, "--drop", "year", "--scale", "none", "--layers", "tanh dense"),
        "new.csv",
    ),
    "one output": (
        ("train", *TABLE, "--target", "even", "--no-bias", "--layers", "dense(5) silu dense(1)"),
        "new.csv",
    ),
    "timestamps": (("train", "table.csv", *CLASSES, "--drop", "many"), "new.csv"),
    "pooled": (
        ("train", "table.csv", *CLASSES, "--drop", "stamp", "--text", "many", "--layers", "dense"),
        "new.csv",
    ),
    "table as a signal": (
        ("train", *TABLE, *CLASSES, "--drop", "colour,rare", "--shape", "1x1x3")
        + ("--layers", "conv(2,1x2) relu dense"),
        "new.csv",
    ),
    "folds": (
        ("sweep", *TABLE, *CLASSES, "--layers", "dense({n}) relu dense", "--grid", "n=3,17")
        + ("--folds", "3", "--top", "2"),
        "new.csv",
    ),
    "folds of targets": (
        ("sweep", "table.csv", *AMOUNT, "--drop", "many", "--folds", "5", "--layers", "dense"),
        "new.csv",
    ),
    "lone outputs among pairs": (
        ("sweep", *TABLE, "--target", "even", "--layers", "dense({n})", "--grid", "n=1,2")
        + ("--top", "2"),
        "new.csv",
    ),
    "windows": (("train", "data", "--layers", WINDOWS), TEST_IMAGES),
    "standardised pixels": (
        ("train", "data", "--scale", "standard", "--layers", "dense(8) dense softmax"),
        TEST_IMAGES,
    ),
    "ensemble of convolutions": (
        ("sweep", "data", "--layers", "conv(3,6) leaky_relu", "--seeds", "3", "--top", "3"),
        TEST_IMAGES,
    ),
    "image to image": (
        ("train", "in.npy", "--labels", "out.npy", "--layers", "conv(3,3,pad=same) silu conv(2,1)"),
        "in.npy",
    ),
    "several probabilities": (
        ("train", "flat.npy", "--labels", "shares.npy", "--loss", "binary-cross-entropy"),
        "flat.npy",
    ),
    "mse of softmax": (
        (
            "train",
            "flat.npy",
            "--labels",
            "shares.npy",
            "--layers",
            "dense softmax",
            "--loss",
            "mse",
        ),
        "flat.npy",
    ),
}


def _write_table(path, rows, new):
    """Every column is float32 exactly, but for the stamps. New rows have unseen categories."""
    draw = random.Random(rows)
    with open(path, "w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(
            ["size", "colour", "a*/", "year", "rare", "stamp", "many", "kind", "even", "x", "y"]
        )
        for row in range(rows):
            size, depth = draw.randrange(-99, 99) / 8, draw.randrange(999) / 4
            rare = f"r{row % 9}" if row < 6 or new else "common"
            inputs = [size, draw.choice(ODD_NAMES + ["violet"] * new), depth]
            inputs += [2020 + draw.randrange(3), rare, 1.7e9 + draw.random() * 900]
            inputs += [f"m{draw.randrange(1300) if new else row}"]
            inputs = ["" if draw.random() < 0.1 else cell for cell in inputs]
            kind = ODD_NAMES[int(depth) // 36]
            table.writerow(
                [*inputs, kind, "yes" if size > 0 else "no", 500 + 3 * size, depth / 900]
            )


def write_files():
    _write_table("table.csv", 1300, False)
    _write_table("new.csv", 60, True)
    draw = random.Random(0)
    for name, shape, low, high in (
        ("in", (20, 2, 4, 5), 3, 9),
        ("out", (20, 2, 4, 5), -50, 20),
        ("flat", (30, 11), -2, 5),
        ("shares", (30, 3), 0, 1),
    ):
        write_npy(f"{name}.npy", [draw.uniform(low, high) for _ in range(math.prod(shape))], shape)


class Wanted(NamedTuple):
    shape: tuple
    values: list


def train(case, name):
    """Leaves the model in "model". Returns the file of rows, and what `predict` gives for them."""
    words, rows = CASES[name]
    case.minnow(*words, "--epochs", 2, "--lr", 0.01, "--device", "cpu", "-o", "model")
    case.minnow("predict", "model", rows, "--device", "cpu", "-o", "wanted.npy")
    return rows, Wanted(*read_npy("wanted.npy"))


def rows_of(path, columns, categories):
    """As one flat list, given the names of a table's columns and each one's categories or None."""
    if path.endswith(".npy"):
        return read_npy(path)[1]
    if not path.endswith(".csv"):
        return [float(pixel) for pixel in Path(path).read_bytes()[16:]]

    def number(cell, known):
        if not cell:
            return math.nan
        return float(cell) if known is None else known.index(cell) if cell in known else -1

    with open(path, newline="", encoding="utf-8") as file:
        return [
            number(row[name], known)
            for row in csv.DictReader(file)
            for name, known in zip(columns, categories, strict=True)
        ]
