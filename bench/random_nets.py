"""Draws nets at random, to show whether the speed holds on shapes that nobody chose."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from random import Random
from typing import TypeVar

from layers import Conv, Dense, Dropout, Layer, Pool
from workload import DIGIT, FLAT, Workload

Item = TypeVar("Item")

NETS = 30
WIDTHS, FILTERS, BATCHES, MOST_OUTPUTS = (3, 700), (3, 64), (1, 512), 20
ACTIVATIONS = ["relu", "leaky_relu", "sigmoid", "tanh", "gelu", "silu"]
# The optimiser, the momentum, and a rate so low that rounding errors do not grow.
OPTIMIZERS = [("sgd", 0, 0.01), ("sgd", 0.9, 0.001), ("adam", 0, 0.00005), ("adamw", 0, 0.00005)]
KINDS = ["convolutional", "mnist", "mnist", "mse", "cross-entropy"]  # the last two on floats
CPU_EPOCH_SECONDS = 0.15


def shuffled_cycle(random: Random, items: Sequence[Item]) -> Iterator[Item]:
    """Samples without replacement, over and over, so that each item comes about as often."""
    while True:
        yield from random.sample(items, len(items))


def log_uniform(random: Random, least: int, most: int) -> int:
    return round(least * math.pow(most / least, random.random()))


def hidden_layers(random: Random, activation: str, convs: int, denses: int) -> list[Layer]:
    layers: list[Layer] = []
    for _ in range(convs):
        size = random.choice([3, 5])
        conv = Conv(log_uniform(random, *FILTERS), size, pad=random.choice([0, size // 2]))
        layers += [conv, activation, Pool(2, average=random.random() < 1 / 3)]
    dropout = [Dropout(random.choice([0.1, 0.2]))] if random.random() < 0.2 else []
    for _ in range(denses):
        layers += [Dense(log_uniform(random, *WIDTHS)), activation, *dropout]
    return layers


def with_rows(workload: Workload) -> Workload:
    """An epoch must hide what a call costs. A CPU's is from a rough guess at a peer's step."""
    batch, values = workload.batch, sum(map(math.prod, workload.shapes()))
    seconds = (
        2e-6 * len(workload.layers)
        + 6 * batch * workload.multiply_adds() / 6e10
        + 1e-9 * workload.weights() * (1 + workload.moments())
        + 2e-9 * batch * values * (4 if workload.has(Conv) else 1)
    )
    cpu_steps = max(round(CPU_EPOCH_SECONDS / seconds), 4)
    gpu_steps = 500 if batch * math.prod(workload.shape) > 50_000 else 1000
    return replace(workload, rows=(cpu_steps * batch, gpu_steps * batch))


def draw(seed: int) -> dict[str, Workload]:
    random, drawn = Random(seed), {}
    choices = zip(
        shuffled_cycle(random, KINDS),
        shuffled_cycle(random, ACTIVATIONS),
        shuffled_cycle(random, OPTIMIZERS),
        strict=False,
    )
    for number, (kind, activation, optimizer) in enumerate(itertools.islice(choices, NETS), 1):
        generated, convolutional = kind in ("mse", "cross-entropy"), kind == "convolutional"
        convs = random.randint(1, 2) if convolutional else 0
        denses = random.randint(0, 1) if convolutional else random.randint(1, 4)
        layers = hidden_layers(random, activation, convs, denses)
        outputs = log_uniform(random, 1 if kind == "mse" else 2, MOST_OUTPUTS) if generated else 10
        workload = Workload(
            (log_uniform(random, *WIDTHS),) if generated else DIGIT if convolutional else FLAT,
            (*layers, Dense(outputs)),
            batch=log_uniform(random, *BATCHES),
            optimizer=optimizer[0],
            momentum=optimizer[1],
            rate=optimizer[2],
            bias=random.random() >= 0.2,
            loss="mse" if kind == "mse" else "cross-entropy",
            source="generated" if generated else "mnist",
            epochs=(4, 4),
        )
        drawn[f"draw-{number}"] = with_rows(workload)
    return drawn
