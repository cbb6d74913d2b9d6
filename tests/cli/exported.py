"""Models with every kind of layer, preprocessing and link, and what their exports must give."""

import ast
import csv
import math
import random
import re
from datetime import datetime, timedelta, timezone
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
    "elu",
    "selu",
    "mish",
    "softplus",
    "sin",
    "sin(2.5)",
    "identity",
    "dropout(0.5)",
]
DEEP = " ".join(f"dense({9 + i}) {name}" for i, name in enumerate(ACTIVATIONS))
WINDOWS = (
    "conv(4,2x3,pad=same) gelu maxpool(2,stride=1) conv(3,3,stride=2x1,pad=1x2) tanh avgpool(2x3) "
    "flatten dense(7) relu dense"
)
BLOCKS = (
    "residual(tanh) dense(6) residual(layernorm dense(11) residual(dense(11) mish) dense(6)) "
    "residual(dropout(0.5) selu) layernorm dense(9) relu dense"
)
IMAGE_BLOCKS = (
    "conv(3,3) residual(layernorm conv(5,3,pad=same) residual(elu conv(5,1)) conv(3,2,pad=1) "
    "avgpool(2,stride=1)) maxpool(2) layernorm flatten layernorm residual(softplus) dense"
)
NORMED = (
    "batchnorm conv(4,3) batchnorm relu residual(conv(4,3,pad=same) batchnorm) maxpool(2) "
    "batchnorm globalavgpool dense(6) batchnorm tanh dense"
)
SEQUENCE = "conv1d(5,4,pad=same) relu avgpool1d(2) conv1d(3,2,stride=2,pad=1) globalmaxpool dense"
DEEPEST = "dense(4) " + "residual(dense(4) " * 8 + "tanh dense(4) layernorm" + ")" * 8
IMAGES = ("in.npy", "--labels", "out.npy", "--layers")
TABLE = ("table.csv", "--drop", "stamp,many")
CLASSES, AMOUNT = ("--target", "kind", "--drop", "x,y,even"), ("--drop", "kind,even")
GAUGES = ("gauges.csv", "--missing", "-9999,-999.9,none")
LEVEL, DUE = ("--target", "level", "--drop", "due"), ("--target", "due", "--drop", "level")
FOLDS = ("--folds", "4", "--layers", "dense(4) tanh dense")
BAND = "quantile(0.1,0.45,0.55,0.9)"
PIXELS = ("train", "pixels.npy", "--labels", "pixels.npy", "--layers")

# The command, and the rows to try. A sweep gives an ensemble.
CASES = {
    "activations": (("train", *TABLE, *CLASSES, "--layers", f"{DEEP} dense"), "new.csv"),
    "residual blocks": (("train", *TABLE, *CLASSES, "--layers", BLOCKS), "new.csv"),
    "blocks with no bias": (("train", *TABLE, *AMOUNT, "--no-bias", "--layers", BLOCKS), "new.csv"),
    "blocks on images": (("train", "data", "--layers", IMAGE_BLOCKS), TEST_IMAGES),
    "one block and no more": (
        ("train", *IMAGES, "residual(conv(7,3,pad=same) layernorm sin(3) conv(2,1))"),
        "in.npy",
    ),
    "a norm first and last": (
        ("train", "bands.npy", "--labels", "bands.npy", "--no-bias")
        + ("--layers", "layernorm conv(9,3,pad=same) layernorm"),
        "bands.npy",
    ),
    "a block before a softmax": (
        ("train", *TABLE, "--target", "even", "--layers", "dense(2) residual(silu dense) softmax"),
        "new.csv",
    ),
    "ensemble of the deepest blocks": (
        ("sweep", *TABLE, *CLASSES, "--layers", f"{DEEPEST} dense({{n}}) residual(sin) dense")
        + ("--grid", "n=3,17", "--top", "2"),
        "new.csv",
    ),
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
    "batchnorm": (("train", "data", "--layers", NORMED), TEST_IMAGES),
    "ensemble of batchnorms with no bias": (
        ("sweep", "data", "--layers", NORMED, "--no-bias", "--seeds", "2", "--top", "2"),
        TEST_IMAGES,
    ),
    "sequences": (
        ("train", "waves.npy", "--labels", "shares.npy", "--layers", SEQUENCE),
        "waves.npy",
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
        ("train", *IMAGES, "conv(3,3,pad=same) silu conv(2,1)"),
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
    "autoencoder": ((*PIXELS, "dense(5) relu dense"), TEST_IMAGES),
    "autoencoder with a sigmoid": ((*PIXELS, "dense(5) relu dense sigmoid"), TEST_IMAGES),
    "convolutional autoencoder": ((*PIXELS, "conv(3,3,pad=same) relu conv(1,1)"), TEST_IMAGES),
    "convolutional autoencoder with a sigmoid": (
        (*PIXELS, "conv(3,3,pad=same) relu conv(1,1) sigmoid"),
        TEST_IMAGES,
    ),
    "encoded": (("train", "trips.csv", "--target", "fare", "--drop", "late"), "later.csv"),
    "encoded under layers": (
        ("train", "trips.csv", "--target", "late", "--drop", "fare,when", "--embed", "2")
        + ("--bins", "3", "--indicators", "yes", "--layers", "dropout(0.1) layernorm dense"),
        "later.csv",
    ),
    "search": (
        ("sweep", "trips.csv", "--target", "late", "--drop", "fare", "--search", "3", "--folds=2"),
        "later.csv",
    ),
    "gauges": (("train", *GAUGES, *LEVEL, "--drop", "stamp"), "readings.csv"),
    "gauges with timestamps": (("train", *GAUGES, *LEVEL), "readings.csv"),
    "gauges with no text": (
        ("train", *GAUGES, *LEVEL, "--drop", "stamp,remark,site,fault"),
        "readings.csv",
    ),
    "gauges with no category": (
        ("train", *GAUGES, *LEVEL, "--drop", "stamp,site,fault"),
        "readings.csv",
    ),
    "folds of gauges": (("sweep", *GAUGES, *LEVEL, "--drop", "stamp", *FOLDS), "readings.csv"),
    "folds with no category": (
        ("sweep", *GAUGES, *LEVEL, "--drop", "stamp,site,fault", *FOLDS),
        "readings.csv",
    ),
    "far target": (("train", *GAUGES, *DUE, "--drop", "stamp"), "readings.csv"),
    "far target among others": (("train", *GAUGES, "--target", "level,due"), "readings.csv"),
    "folds of a far target": (("sweep", *GAUGES, *DUE, *FOLDS), "readings.csv"),
    "far target in some nets": (
        ("sweep", *GAUGES, *DUE, "--drop", "stamp", "--layers", "dense {last}", "--top", "2")
        + ("--grid", "last=identity,tanh"),
        "readings.csv",
    ),
    "far target among floors": (("train", "floors.csv", "--target", "level,due"), "floors.csv"),
    "far quantiles": (
        ("sweep", *GAUGES, "--target", "level,due", "--drop", "stamp", *FOLDS, "--loss", BAND),
        "readings.csv",
    ),
    "quantiles of logarithms": (
        ("train", *TABLE, "--target", "x", "--drop", "kind,even,y", "--loss", BAND)
        + ("--target-scale", "log"),
        "new.csv",
    ),
    "logarithms": (
        ("train", "flat.npy", "--labels", "shares.npy", "--target-scale", "log", "--loss", "huber"),
        "flat.npy",
    ),
    "long tails": (("train", "tails.npy", "--labels", "tails.npy"), "tails.npy"),
    "rates": (("train", "flat.npy", "--labels", "shares.npy", "--loss", "poisson"), "flat.npy"),
    "far image": (
        ("train", "in.npy", "--labels", "far.npy", "--layers", "conv(2,3,pad=same)"),
        "in.npy",
    ),
}

# The cases in which float32 is too coarse, and for which column.
COARSE_INPUTS = dict.fromkeys(
    ["timestamps", "folds of targets", "gauges with timestamps"]
    + ["far target among others", "folds of a far target"],
    'column "stamp"',
) | dict.fromkeys(["encoded", "search"], 'column "when"')
COARSE_OUTPUTS = {
    name: "target column 21" if name == "far image" else 'target column "due"'
    for name in CASES
    if "far" in name.split()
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


def _write_gauges(path, rows):
    """No remark has three rows, and the one fault has just three, so that most folds lose it."""
    draw = random.Random(rows)
    with open(path, "w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["remark", "stamp", "rain", "site", "fault", "wind", "level", "due"])
        for row in range(rows):
            rain, wind = draw.randrange(80) / 8, draw.randrange(-40, 40) / 4
            site = draw.choice(["north", "south", "east"]) if row % 40 else f"camp {row}"
            inputs = [1.7e9 + draw.random() * 900, rain, site]
            stamp, *inputs = [
                draw.choice(["-9999", "-999.9", ""]) if draw.random() < 0.2 else cell
                for cell in inputs
            ]
            remark = ["wet", "dry", "icy"][row // 2] if row < 6 else ""
            fault = "leak" if row in (3, 4, 5) else ""
            targets = [rain - wind / 2, 1.7e9 + 3 * rain + wind]
            table.writerow([remark, stamp, *inputs, fault, wind, *targets])


def _write_trips(path, rows, stops):
    """Dates over several years, a column to embed, and a fare that is often 0."""
    draw = random.Random(rows)
    with open(path, "w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["when", "stop", "line", "km", "fare", "late"])
        for _ in range(rows):
            when = datetime(2019, 1, 1) + timedelta(minutes=draw.randrange(3_000_000))
            when += timedelta(days=36524 * (when.minute % 8 - 3))  # over eight centuries
            km = draw.randrange(400) / 8
            inputs = [when, f"s{draw.randrange(stops)}", draw.choice("abc"), km]
            inputs = ["" if draw.random() < 0.1 else cell for cell in inputs]
            table.writerow([*inputs, max(km - 30, 0), "yes" if when.hour > 15 else "no"])


def write_files():
    _write_trips("trips.csv", 600, 60)
    _write_trips("later.csv", 80, 70)
    dues = [10000 + row % 7 - 45 * (row == 9) for row in range(100)]  # the stray one allows floors
    lines = [f"{row % 7},{row % 11},{max(row % 11 - 5, 0)},{due}" for row, due in enumerate(dues)]
    Path("floors.csv").write_text("\n".join(["rain,wind,level,due", *lines]))
    _write_gauges("gauges.csv", 200)
    _write_gauges("readings.csv", 50)
    _write_table("table.csv", 1300, False)
    _write_table("new.csv", 60, True)
    draw = random.Random(0)
    for name, shape, low, high in (
        ("in", (20, 2, 4, 5), 3, 9),
        ("out", (20, 2, 4, 5), -50, 20),
        ("flat", (30, 11), -2, 5),
        ("shares", (30, 3), 0, 1),
        ("waves", (30, 3, 13), -2, 2),
        ("bands", (20, 9, 3, 2), -2, 2),
    ):
        write_npy(f"{name}.npy", [draw.uniform(low, high) for _ in range(math.prod(shape))], shape)
    far = [1e6 * (at // 20 % 2) + draw.uniform(-9, 9) for at in range(800)]  # in one channel
    write_npy("far.npy", far, (20, 2, 4, 5))
    write_npy("pixels.npy", draw.randbytes(720), (20, 1, 6, 6), "|u1")
    signs = [sign for row in range(101) for sign in (1, -1, (-1) ** row)]  # upper, lower and both
    write_npy("tails.npy", [sign * draw.expovariate(1) ** 2 for sign in signs], (101, 3))


class Wanted(NamedTuple):
    shape: tuple
    values: list


def train(case, name):
    """Leaves the model in "model". Returns the file of rows, and what `predict` gives for them."""
    words, rows = CASES[name]
    case.minnow(*words, "--epochs", 2, "--lr", 0.01, "--device", "cpu", "-o", "model")
    case.minnow("predict", "model", rows, "--device", "cpu", "-o", "wanted.npy")
    return rows, Wanted(*read_npy("wanted.npy"))


def check(case, name, said, found, wanted):
    """Holds an export's notes to the case, and its outputs to those of `predict`."""
    coarse = [columns[name] for columns in (COARSE_INPUTS, COARSE_OUTPUTS) if name in columns]
    case.assertEqual(re.findall("too coarse for the large numbers of (.*), so", said), coarse)
    if name in COARSE_OUTPUTS or "autoencoder" in name:
        spread = 10 if name in COARSE_OUTPUTS else 255  # of the targets, whatever their offset
        errors = [(one - other) / spread for one, other in zip(found, wanted.values, strict=True)]
        case.assert_close(errors, [0] * len(errors))
    else:
        case.assert_close(found, wanted.values)


def check_int8(case, found, wanted):
    """An int8 export's error is a few steps of 1/255 of the outputs' range. Returns its rms."""
    errors = [one - other for one, other in zip(found, wanted.values, strict=True)]
    width = len(errors) // wanted.shape[0]
    spans = [max(wanted.values[i::width]) - min(wanted.values[i::width]) for i in range(width)]
    rms = math.sqrt(sum(error**2 for error in errors) / len(errors))
    case.assertLess(rms, 0.02 * max(spans))
    return rms


def documented_columns():
    """The names and categories that net.h lists."""
    names, categories = [], []
    for line in Path("net.h").read_text(encoding="utf-8").split("\n"):
        if found := re.fullmatch(
            r' \*   (?:in\[\d+\]| +(\d+))  (".*")(?: in seconds .*)?( is text .*)?', line
        ):
            literal = re.sub(
                r"[^ -~]", lambda c: "".join(f"\\{b:o}" for b in c[0].encode()), found[2]
            )
            text = ast.literal_eval("b" + literal.replace("?\\?", "??")).decode()
            if found[1] is None:
                names.append(text)
                categories.append([] if found[3] else None)
            else:
                categories[-1] = [*(categories[-1] or []), text]
                assert len(categories[-1]) == int(found[1]) + 1
    return names, categories


def rows_of(path, columns, categories):
    """As one flat list, given the names of a table's columns and each one's categories or None."""
    if path.endswith(".npy"):
        return read_npy(path)[1]
    if not path.endswith(".csv"):
        return [float(pixel) for pixel in Path(path).read_bytes()[16:]]

    def number(cell, known):
        if not cell:
            return math.nan
        if ":" in cell:
            return datetime.fromisoformat(cell).replace(tzinfo=timezone.utc).timestamp()
        if known is None or cell.startswith("-99"):
            return float(cell)
        return known.index(cell) if cell in known else -1

    with open(path, newline="", encoding="utf-8") as file:
        return [
            number(row[name], known)
            for row in csv.DictReader(file)
            for name, known in zip(columns, categories, strict=True)
        ]


def train_with_odd_sentinels(case):
    """Leaves in "model" one whose sentinels clash with category numbers, or do not fit float32.
    Returns its rows as an export takes them, and what `predict` gives for those."""
    lines = [f"{1 + row % 7},{'ab'[row % 2]},{row % 7 + 3 * (row % 2)}.5" for row in range(40)]
    Path("odd.csv").write_text("\n".join(["x,side,y", *lines]))
    words = "--missing", "-1,1,1e-60,-1e300,inf", "--layers", "dense", "--epochs", 0
    case.minnow("train", "odd.csv", *words, "-o", "model")
    rows = {"2,a": (2, 0), "2,b": (2, 1), "2,c": (2, -1), "2,-1e300": (2, -math.inf)}
    rows |= {f"{x},a": (float(x), 0) for x in ("-1", "1", "0", "inf", "-inf")}
    Path("odd.csv").write_text("\n".join(["x,side", *rows]))
    case.minnow("predict", "model", "odd.csv", "--device", "cpu", "-o", "wanted.npy")
    return list(rows.values()), read_npy("wanted.npy")[1]
