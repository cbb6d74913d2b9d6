"""Draws a job at random: its data, task, net, options, split and command."""

import csv
import math
import random
from datetime import datetime, timedelta
from typing import NamedTuple

from exported import ACTIVATIONS
from support import write_npy

ROWS = {"train": 180, "held": 40, "new": 24}
SHAPES = {
    "flat": (6,),
    "images": (2, 6, 5),
    "pixels": (1, 6, 6),
    "last": (5, 6, 2),
    "sequences": (2, 9),
    "long": (1, 32),  # enough for the preset images
}
AMOUNT_LOSSES = ["", "mse", "mae", "huber", "huber(0.3)", "quantile(0.1,0.5,0.9)"]
LOSSES = {
    "kind": ["", "", "cross-entropy", "binary-cross-entropy"],
    "flag": ["", "", "cross-entropy", "binary-cross-entropy"],
    "cost": AMOUNT_LOSSES,
    "cost,count": [*AMOUNT_LOSSES, "poisson"],
    "count": ["poisson"],
    "share": ["binary-cross-entropy"],
    "itself": AMOUNT_LOSSES[:4],
}
TARGETS = ["kind", "flag", "cost", "count", "share"]

SCALES = ["--scale none", "--scale standard"]
ENCODINGS = ["--scale robust", "--bins 3", "--preset table"]
TABLE_ENCODINGS = ["--embed 4", "--indicators yes", "--indicators no", "--dates yes", "--dates no"]
CLASS_OPTIONS = ["--class-weight balanced", "--label-smoothing 0.2"]
AMOUNT_OPTIONS = ["--target-scale log"]
IMAGE_OPTIONS = ["--augment flip", "--augment shift(1)", "--augment cutout(2)"]
OPTIMIZERS = {
    "": ["--beta1 0.6", "--beta2 0.8"],
    "adam": ["--beta1 0.6", "--beta2 0.8"],
    "adamw": ["--beta1 0.6", "--beta2 0.8"],
    "muon": ["--beta1 0.6", "--momentum 0.7", "--muon-lr 0.02"],
    "sgd": ["--momentum 0.7", "--momentum 0.7", "--nesterov"],
}
OPTIONS = [
    *("--weight-decay 0.07", "--l1 0.2", "--average 0.3", "--warmup 0.4", "--no-bias"),
    *("--schedule cosine", "--schedule linear", "--schedule one-cycle", "--init identity"),
    *("--batch 23", "--batch all", "--seed 5", "--split-seed 7", "--no-shuffle", "--patience 2"),
    *("--precision bfloat16", "--preset none"),
]


class Job(NamedTuple):
    data: str  # "table", or one of SHAPES
    fixed: list  # the command and the words that say what it is to learn
    options: dict  # the values of each other flag
    new: str  # a file of rows to predict

    def words(self, without=None):
        given = [(flag, *values) for flag, values in self.options.items() if flag != without]
        return [*self.fixed, *(word for option in given for word in option)]


def _targets(signal, noise):
    """In the order of TARGETS, from a signal of about -1 to 1. The classes differ in size."""
    signal += noise.gauss(0, 0.2)
    kind, count = (signal > -0.2) + (signal > 0.6), int(4 * abs(signal + 1))
    return [kind, int(signal > 0.3), 20 * math.exp(signal), count, 1 / (1 + math.exp(-3 * signal))]


def _write_table(part, rows, noise):
    with open(f"{part}.csv", "w", newline="") as file:
        table = csv.writer(file)
        inputs = ["size", "tail", "colour", "town", "when"]
        table.writerow([*inputs, "shop", "age", "weight", *TARGETS])
        for _ in range(rows):
            size, colour = noise.randrange(-64, 64) / 64, noise.choice(["red", "green", "blue"])
            tail = round(8 * noise.expovariate(1) ** 2) / 8
            when = datetime(2021, 1, 1) + timedelta(minutes=noise.randrange(10**6))
            town = f"t{noise.randrange(9 + (part == 'new'))}"
            kind, flag, *amounts = _targets(size + (colour == "red") / 3, noise)
            cells = ["" if noise.random() < 0.1 else cell for cell in (size, tail, colour, town)]
            age = noise.randrange(50)
            cells += [when, f"s{age // 4 + noise.randrange(2)}", age / 64]
            cells += [noise.choice([0, 0.5, 1, 3]), "abc"[kind], ["no", "yes"][flag]]
            table.writerow(cells + amounts)


def _write_arrays(data, part, rows, noise):
    signals, shape = [noise.uniform(-1, 1) for _ in range(rows)], SHAPES[data]
    values = [
        signal * math.cos(place) + noise.uniform(-1, 1)
        for signal in signals
        for place in range(math.prod(shape))
    ]
    if data == "pixels":
        pixels = bytes(int(128 + 60 * value) for value in values)
        write_npy(f"{data}-{part}.npy", pixels, (rows, *shape), "|u1")
    else:
        write_npy(f"{data}-{part}.npy", values, (rows, *shape))
    targets = [dict(zip(TARGETS, _targets(signal, noise), strict=True)) for signal in signals]
    for task in LOSSES.keys() - {"itself"}:
        labels = [[float(row[name]) for name in task.split(",")] for row in targets]
        classes = task in ("kind", "flag")
        write_npy(
            f"{data}-{part}-{task}.npy", [int(row[0]) for row in labels] if classes else labels
        )


def write_files():
    noise = random.Random(0)
    for part, rows in ROWS.items():
        _write_table(part, rows, noise)
        for data in SHAPES:
            _write_arrays(data, part, rows, noise)
    ages = noise.choices(range(50), k=ROWS["train"])
    write_npy("age.npy", ages)
    write_npy("shop.npy", [age // 4 + noise.randrange(2) for age in ages])
    write_npy("weight.npy", noise.choices([0.0, 0.5, 1.0, 3.0], k=len(ages)))


def _some(draw, choices, chance):
    return [choice for choice in choices if draw.random() < chance]


def _body(draw, layer, depth=0):
    """Layers that keep the shape that `layer` gives."""
    layers = [draw.choice(ACTIVATIONS[:-2])]
    layers += _some(draw, ["batchnorm", "layernorm", "dropout(0.2)"], 0.2)
    if depth < 2 and draw.random() < 0.25:
        layers.append(f"residual({layer} {_body(draw, layer, depth + 1)})")
    draw.shuffle(layers)
    return " ".join(layers)


def _layers(draw, data):
    layers = _some(draw, ["batchnorm", "layernorm", "dropout(0.1)"], 0.05)
    if data not in ("table", "flat") and draw.random() < 0.9:
        # A layernorm over two filters is all but a step, which magnifies rounding errors.
        axes, filters = "1d" * (len(SHAPES[data]) == 2), draw.randrange(3, 7)
        if not layers and not axes and draw.random() < 0.2:
            layers.append("whiten(2)")
        window = draw.choice(["2", "3,pad=same", "3,pad=1", "2,stride=2"])
        layers += [f"conv{axes}({filters},{window})"]
        layers += [_body(draw, f"conv{axes}({filters},3,pad=same)")]
        layers += [draw.choice(["", f"maxpool{axes}(2)", f"avgpool{axes}(2,stride=1)"])]
        layers += [draw.choice(["", "flatten", "globalavgpool", "globalmaxpool"])]
    for _ in range(draw.randrange(3)):
        dense = f"dense({draw.randrange(5, 20)})"
        layers += [dense, _body(draw, dense)]
    return " ".join([*filter(None, layers), "dense"])


def _split(draw, data, task, sweep):
    suffix = "" if data == "table" else ".npy"
    own = "--validation-data " + ("held.csv" if data == "table" else f"{data}-held.npy")
    if data != "table" and task != "itself":
        own += f" --validation-labels {data}-held-{task}.npy"
    group, time = f"--group shop{suffix}", f"--time age{suffix}"
    dates = "--time when" if data == "table" else time
    kind = draw.choice(
        [[], [], [], [group], [time], [dates], ["--time rows"], [group, time], [own]]
    )
    folds = "--folds 3" if sweep else "--folds 3 --fold 1"
    amount = draw.choice([[], [], ["--validation 0.3"], [folds], [folds]])
    return kind + amount * (own not in kind) + _some(draw, [f"--sample-weight weight{suffix}"], 0.2)


def _sweep(draw):
    axes = ["lr=0.004,0.008", "batch=17,40", "optimizer=adam,muon,sgd", "weight-decay=0,0.2"]
    axes += ["average=0,0.2", "precision=float32,bfloat16", "schedule=constant,linear"]
    ways = [[f"--grid {draw.choice(axes)}"], ["--seeds 2"]]
    ways += [["--random 3 --range lr=0.002:0.01:log"], ["--search 3"]]
    return draw.choice(ways + ways[:1]) + _some(draw, ["--top 2"], 0.7)


def draw_job(seed):
    draw = random.Random(seed)
    data, task = draw.choice(["table"] * 4 + list(SHAPES)), draw.choice(list(LOSSES))
    sweep = draw.random() < 0.45
    fixed = ["sweep" if sweep else "train", "train.csv" if data == "table" else f"{data}-train.npy"]
    fixed += ["--epochs", 4] + ["--channels-last"] * (data == "last")
    if task == "itself":
        fixed += ["--autoencoder"]
    elif data == "table":
        fixed += ["--target", task]
    else:
        fixed += ["--labels", f"{data}-train-{task}.npy"]
    if loss := draw.choice(LOSSES[task]):
        fixed += ["--loss", loss]
    layers = _layers(draw, data) if draw.random() < 0.8 else ""
    if layers:
        fixed += ["--layers", layers]

    optimizer = draw.choice(list(OPTIMIZERS))
    options = [f"--optimizer {optimizer}"] * bool(optimizer) + ["--lr 0.005"] * (optimizer == "sgd")
    options += _some(draw, OPTIMIZERS[optimizer], 0.4) + _some(draw, OPTIONS, 0.09)
    options += _some(draw, SCALES, 0.12)
    options += _some(draw, ENCODINGS, 0.2 if data in ("table", "flat") else 0.01)
    options += _some(draw, ["--preset images"], 0.3 if data == "long" else 0.01)
    options += _some(draw, TABLE_ENCODINGS, 0.2 if data == "table" else 0.01)
    options += _some(draw, CLASS_OPTIONS, 0.3 if task in ("kind", "flag") else 0.02)
    options += _some(draw, AMOUNT_OPTIONS, 0.3 if task == "cost" else 0.02)
    options += _some(draw, IMAGE_OPTIONS, 0.01 if data in ("table", "flat") else 0.15)
    options += _some(draw, [each for own in OPTIMIZERS.values() for each in own], 0.003)
    options += _split(draw, data, task, sweep)
    if sweep:
        options += _sweep(draw)
    flags = {}
    for option in options:
        flag, *values = option.split()
        flags[flag] = values
    for axis in flags.get("--grid", []) + flags.get("--random", [])[2:]:
        flags.pop("--" + axis.split("=")[0], None)
    if data == "table":
        used = {*task.split(","), *(word for values in flags.values() for word in values)}
        unused = [name for name in ("shop", "weight", *TARGETS) if name not in used]
        fixed += ["--drop", ",".join(unused)]
    return Job(data, fixed, flags, "new.csv" if data == "table" else f"{data}-new.npy")
