"""Draws a run's data and starting weights, the same for minnow as for PyTorch."""

import math
import random
from dataclasses import dataclass

from cases import BINARY, CLASSES, Run

Shapes = dict[str, list[int]]  # of each tensor, under its name in a model file


@dataclass(frozen=True)
class Problem:
    """Every array is flat, and every number exact in float32."""

    inputs: list[float]
    labels: list[int]  # empty if there are targets
    targets: list[float]
    sample_weights: list[float]
    start: dict[str, list[float]]


def draw(run: Run, shapes: Shapes, outputs: int) -> Problem:
    # Of Random's methods, only this one promises the same numbers in every version of Python.
    fraction = random.Random(run.layers).random

    def uniform(count: int, low: float, high: float) -> list[float]:
        return [round((low + (high - low) * fraction()) * 2**16) / 2**16 for _ in range(count)]

    count = run.rows * math.prod(run.shape)
    inputs = uniform(count, -1.5 * run.spread, 2 * run.spread)
    if run.pixels:
        inputs = [max(0, int(value)) for value in uniform(count, -768, 255)]

    labels, targets = [], []
    if run.loss == "poisson":
        targets = [float(int(value)) for value in uniform(run.rows * outputs, 0, 6)]
    elif run.loss not in (CLASSES, BINARY):
        least = 0.1 if run.target_scale == "log" else -run.spread
        targets = uniform(run.rows * outputs // run.outputs_each, least, 2 * run.spread)
    elif run.loss == BINARY and not run.labelled:
        targets = [min(max(value, 0), 1) for value in uniform(run.rows * outputs, -1, 2)]
    else:  # every class occurs, and the early ones most
        classes = max(outputs, 2)
        labels = [*range(classes)]
        labels += [int(classes * fraction() ** 3) for _ in range(run.rows - classes)]

    sample_weights = [0, *uniform(run.rows - 1, 0.1, 3)] if run.sample_weight else []

    start = {}
    for name, shape in shapes.items():
        bound = math.sqrt(2 / math.prod(shape[1:])) if len(shape) > 1 else 0.2
        middle = 1 if len(shape) == 1 and name.endswith(("weight", "var")) else 0  # of a norm
        start[name] = uniform(math.prod(shape), middle - bound, middle + bound)
    return Problem(inputs, labels, targets, sample_weights, start)
