"""The work that minnow and every peer must do, by name."""

import re
from dataclasses import replace

from convnets import convnets
from layers import Conv, Dense, Dropout, Pool, stack
from random_nets import draw
from throughput import regression, sized, throughput, wide_draw
from workload import DIGIT, FLAT, Workload

MLP400 = Workload(FLAT, stack("relu", 400, 10), batch=100, bias=False, rate=0.2)
SWEEP = Workload(FLAT, stack("relu", 32, 10), batch=100, rate=0.003, top_rate=0.3, nets=(16, 256))


def perceptron(rows: int) -> Workload:
    return Workload(
        (64,),
        (*stack("sigmoid", 256, 32), "sigmoid"),
        batch=rows,
        bias=False,
        loss="mse",
        source="generated",
        rows=(rows, rows),
        epochs=(6, 6),
        task="predict",
        passes=(max(5000 // rows, 3), 300),
    )


USUAL = {
    "softmax": Workload(FLAT, (Dense(10),), batch=100, bias=False, rate=0.2),
    "mlp400": MLP400,
    "fashion": replace(MLP400, source="fashion"),
    "mlp128": Workload(
        FLAT, (Dense(128), "relu", Dropout(0.2), Dense(10)), batch=32, optimizer="adam", rate=0.001
    ),
    "deep": Workload(
        (32,),
        stack("tanh", 64, 64, 64, 4),
        batch=256,
        optimizer="adam",
        rate=0.001,
        loss="mse",
        source="generated",
        rows=(256_000, 256_000),
    ),
    "convnet": Workload(
        DIGIT,
        (Conv(32, 3), "relu", Pool(2), Conv(64, 3), "relu", Pool(2), Dropout(0.5), Dense(10)),
        batch=128,
        optimizer="adam",
        rate=0.001,
        rows=(2560, 60_000),
    ),
    "wide": Workload(
        (1024,),
        stack("relu", 2048, 2048, 16),
        batch=1024,
        rate=0.01,
        loss="mse",
        source="generated",
        rows=(4096, 25_600),
    ),
    "sweep": SWEEP,
    "gates": Workload(
        (2,),
        (Dense(4), "tanh", Dense(1), "sigmoid"),
        batch=4,
        rate=1,
        loss="mse",
        nets=(1024, 65536),
        own_weights=True,
        source="xor",
        rows=(4, 4),
        passes=(1000, 20_000),
    ),
    # Training that FANN can do too.
    "sigmoid": Workload(
        (64,),
        stack("sigmoid", 128, 8),
        batch=32,
        loss="mse",
        source="generated",
        rows=(32_000, 32_000),
    ),
    "perceptron-1": perceptron(1),
    "perceptron-65536": perceptron(65536),
    "job": replace(MLP400, task="job", epochs=(20, 20)),
}

# Run only when named. They show whether the speed holds away from the usual shapes.
NEIGHBOURS = {
    "mlp300-100": Workload(FLAT, stack("relu", 300, 100, 10), batch=77),
    "lenet": Workload(
        DIGIT,
        (
            *(Conv(6, 5, pad=2), "tanh", Pool(2, average=True)),
            *(Conv(16, 5), "tanh", Pool(2, average=True)),
            *stack("tanh", 120, 84, 10),
        ),
        batch=64,
        rows=(3200, 60_000),
    ),
    "colour": Workload(
        (3, 32, 32),
        (
            *(Conv(24, 3, pad=1), "relu", Pool(2)),
            *(Conv(48, 3, pad=1), "relu", Pool(2)),
            *(Conv(48, 3, pad=1), "relu", Pool(2)),
            Dense(10),
        ),
        batch=100,
        optimizer="adam",
        rate=0.001,
        source="generated",
        rows=(1500, 20_000),
    ),
    "gelu": Workload(
        (45,),
        stack("gelu", 99, 53, 7),
        batch=150,
        rate=0.02,
        momentum=0.9,
        loss="mse",
        source="generated",
        rows=(100_000, 100_000),
    ),
    "sweep-seeds": replace(SWEEP, rate=0.03, top_rate=0, shuffle=True),
    "sweep-adam": replace(SWEEP, optimizer="adam", rate=0.0001, top_rate=0.003),
    "sweep-50": replace(SWEEP, layers=stack("relu", 50, 10)),
    "sweep-128": replace(SWEEP, batch=128, momentum=0.9, rate=0.001, top_rate=0.05),
    "sweep-table": Workload(
        (50,),
        stack("relu", 64, 64, 2),
        batch=128,
        optimizer="adam",
        rate=0.0001,
        top_rate=0.003,
        loss="mse",
        source="generated",
        rows=(64_000, 64_000),
        nets=(16, 256),
    ),
}


def default_groups(gpu: bool) -> list[str]:
    return ["usual", "draw", *(["throughput", "wide-draw", "images"] if gpu else ["residual"])]


def spelled_out(widths: list[int], batch: int, nets: str | None, gpu: bool) -> Workload:
    """One net of 784 inputs classifies MNIST. Any other is like those of `throughput`."""
    if (widths[0],) == FLAT and not nets:
        return Workload(FLAT, stack("relu", *widths[1:]), batch)
    return sized(regression(widths, batch, int(nets or 1)), gpu)


def find_workloads(names: list[str], seed: int, gpu: bool) -> dict[str, Workload]:
    """A name is that of a workload or of a group, or any WIDTHS,BATCH[,NETS]."""
    groups = {
        "usual": USUAL,
        "neighbours": NEIGHBOURS,
        "draw": draw(seed),
        "throughput": throughput(gpu),
        "wide-draw": wide_draw(seed, gpu),
        "images": convnets(gpu),
    }
    known = {
        name: replace(workload, group=group)
        for group, members in groups.items()
        for name, workload in members.items()
    }
    found: dict[str, Workload] = {}
    for name in names:
        if name in groups:
            found |= {member: known[member] for member in groups[name]}
        elif name in known:
            found[name] = known[name]
        elif match := re.fullmatch(r"perceptron-([1-9]\d*)", name):
            found[name] = perceptron(int(match[1]))
        elif match := re.fullmatch(r"([1-9]\d*(?:-[1-9]\d*)+),([1-9]\d*)(?:,([1-9]\d*))?", name):
            widths = [int(width) for width in match[1].split("-")]
            found[name] = spelled_out(widths, int(match[2]), match[3], gpu)
        else:
            named = [*groups, *USUAL, *NEIGHBOURS, *groups["throughput"], *groups["images"]]
            choices = ", ".join([*named, "draw-N", "wide-draw-N", "perceptron-N"])
            raise SystemExit(
                f'no workload "{name}": give {choices}, or WIDTHS,BATCH[,NETS] as in 784-64-10,32'
            )
    return found
