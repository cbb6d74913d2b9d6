"""Dense nets at large batches and in populations: how long each trains, and a wide draw of them."""

import itertools
import math
from dataclasses import replace
from random import Random

import numpy as np

from layers import Dense, stack
from random_nets import ACTIVATIONS, log_uniform, shuffled_cycle
from workload import Workload

# In a float32 peer's estimated time: a pass over the rows, which minnow takes as an epoch, hides
# what a call costs, and a timed run is a few passes.
PASS_SECONDS, RUN_SECONDS, LEAST_RUN_STEPS, RUNS = 0.02, 0.06, 8, 4
DATA_BYTES, LEAST_BATCHES = 2**28, 2
CPU_BATCH_DIVISOR, CPU_LEAST_BATCH, CPU_NETS = 64, 64, 4

DRAWN_NETS = 24
WIDTHS, OUTPUTS, BATCHES, NETS, DEPTHS = (8, 1024), (1, 64), (16, 262_144), (2, 256), range(1, 7)
EVERY_ACTIVATION = [*ACTIVATIONS, "elu", "selu", "mish", "softplus", "sin"]
OPTIMIZERS = [("sgd", 0), ("sgd", 0.9), ("adam", 0), ("adamw", 0)]  # with the momentum
LOSSES = ["mse", "cross-entropy", "binary-cross-entropy", "mae", "huber", "poisson"]
# A drawn net's limits. Training holds a few times as many floats as its activations and weights.
MOST_STEP_SECONDS, MOST_ACTIVATIONS, MOST_WEIGHTS = 0.02, 2**29, 2**26


def widths_of(workload: Workload) -> list[int]:
    """Of the inputs and of each dense layer."""
    return [*workload.shape, *(each.units for each in workload.layers if isinstance(each, Dense))]


def population(workload: Workload) -> int:
    return workload.nets[0] if workload.nets else 1


def batch_bytes(workload: Workload) -> int:
    features, *_, outputs = widths_of(workload)
    return 4 * workload.batch * (features + outputs)


def activation_count(workload: Workload) -> int:
    return population(workload) * workload.batch * sum(widths_of(workload))


def weight_count(workload: Workload) -> int:
    return population(workload) * workload.multiply_adds()


def peer_step_seconds(workload: Workload, gpu: bool) -> float:
    """A rough guess at a float32 peer's step, on an H100 or on two cores."""
    layers, weights = len(widths_of(workload)) - 1, weight_count(workload)
    flops = 6 * workload.batch * weights
    traffic = 4 * (6 * activation_count(workload) + (3 + 2 * workload.moments()) * weights)
    if not gpu:
        seconds = 5e-5 * layers + flops / 6e10 + traffic / 2e10
    else:
        seconds = 1.5e-5 * layers + flops / 4e13 + traffic / 2.5e12
        if workload.nets:  # a batched matmul has no split-K, so one block sums over all the rows
            seconds += 1.5e-8 * workload.batch * layers
    return seconds / 3 if workload.task == "predict" else seconds


def calm_rate(workload: Workload, steps: int) -> float:
    """So low that rounding errors do not grow: a step moves the outputs in proportion to the widest
    layer, and the whole run moves the weights in proportion to its steps."""
    widest = max(widths_of(workload))
    if workload.optimizer != "sgd":
        rate = min(0.03 / widest, 1 / (steps * math.sqrt(widest)))
    else:
        outputs = 1 if workload.loss == "cross-entropy" else widths_of(workload)[-1]
        rate = outputs * min(0.5 / widest, 5 / steps) * (1 - workload.momentum)
    return float(f"{rate:.2g}")


def sized(workload: Workload, gpu: bool) -> Workload:
    """With the rows, passes and rate that suit the length of its step."""
    seconds = peer_step_seconds(workload, gpu)
    batches = min(round(PASS_SECONDS / seconds), DATA_BYTES // batch_bytes(workload))
    if workload.task == "predict":
        batches = 1
    elif batches > 16:
        batches -= batches % 4  # so that an unrolled loop has no remainder to compile
    else:
        batches = max(batches, LEAST_BATCHES)
    passes = max(round(RUN_SECONDS / seconds / batches), math.ceil(LEAST_RUN_STEPS / batches))
    rows = batches * workload.batch
    return replace(
        workload,
        rate=calm_rate(workload, RUNS * passes * batches),
        source="ridges",
        rows=(rows, rows),
        passes=(passes, passes),
        epochs=(RUNS, RUNS),
        frugal=True,
    )


def for_device(workload: Workload, gpu: bool) -> Workload:
    """A CPU takes a smaller batch and fewer nets."""
    if not gpu:
        batch = max(workload.batch // CPU_BATCH_DIVISOR, min(workload.batch, CPU_LEAST_BATCH))
        nets = min(population(workload), CPU_NETS)
        workload = replace(workload, batch=batch, nets=workload.nets and (nets, nets))
    return sized(workload, gpu)


def regression(widths: list[int], batch: int, nets: int = 1) -> Workload:
    """ReLU, mean squared error and Adam."""
    return Workload(
        (widths[0],),
        stack("relu", *widths[1:]),
        batch,
        optimizer="adam",
        loss="mse",
        nets=(nets, nets) if nets > 1 else None,
    )


def throughput(gpu: bool) -> dict[str, Workload]:
    narrow, tall, table = [32, 64, 64, 64, 4], [64, *[128] * 5, 16], [64, 256, 256, 256, 1]
    named = {
        "narrow-4k": regression(narrow, 4096),
        "narrow-64k": regression(narrow, 65_536),
        "narrow-256k": regression(narrow, 262_144),
        "tall-16k": regression(tall, 16_384),
        "tall-256k": regression(tall, 262_144),
        "table": regression(table, 256),
        "table-x8": regression(table, 256, nets=8),
        "table384-x64": regression([64, 384, 384, 384, 1], 256, nets=64),
        "narrow-predict": replace(regression(narrow, 262_144), task="predict"),
        "tall-predict": replace(regression(tall, 262_144), task="predict"),
    }
    return {name: for_device(workload, gpu) for name, workload in named.items()}


def fits(workload: Workload) -> bool:
    return (
        peer_step_seconds(workload, gpu=True) <= MOST_STEP_SECONDS
        and activation_count(workload) <= MOST_ACTIVATIONS
        and weight_count(workload) <= MOST_WEIGHTS
        and LEAST_BATCHES * batch_bytes(workload) <= DATA_BYTES
    )


def draw_sizes(random: Random, kind: Workload, activation: str, depth: int, lone: bool) -> Workload:
    """Draws widths, and a population unless it is `lone`, until they fit."""
    while True:
        hidden = [log_uniform(random, *WIDTHS) for _ in range(depth)]
        if random.random() < 0.5:
            hidden = hidden[:1] * depth
        outputs = max(log_uniform(random, *OUTPUTS), 2 if kind.loss == "cross-entropy" else 1)
        nets = log_uniform(random, *NETS)
        workload = replace(
            kind,
            shape=(log_uniform(random, *WIDTHS),),
            layers=stack(activation, *hidden, outputs),
            nets=None if lone else (nets, nets),
        )
        if fits(workload):
            return workload
        kind = replace(kind, batch=kind.batch - kind.batch // 100)  # so that some net must fit


def wide_draw(seed: int, gpu: bool) -> dict[str, Workload]:
    """Each net takes its batch from a stratum of its own of the logarithmic range, in rising order,
    and every other one is a population. So any seed covers the range with both."""
    random, drawn = Random(seed), {}
    choices = zip(
        shuffled_cycle(random, EVERY_ACTIVATION),
        shuffled_cycle(random, OPTIMIZERS),
        shuffled_cycle(random, LOSSES),
        shuffled_cycle(random, DEPTHS),
        strict=False,
    )
    edges = [round(edge) for edge in np.geomspace(*BATCHES, DRAWN_NETS + 1)]
    strata = zip(itertools.pairwise(edges), choices, strict=False)
    for number, (batches, (activation, (optimizer, momentum), loss, depth)) in enumerate(strata, 1):
        kind = Workload(
            shape=(),
            layers=(),
            batch=log_uniform(random, *batches),
            optimizer=optimizer,
            momentum=momentum,
            bias=random.random() >= 0.2,
            loss=loss,
        )
        workload = draw_sizes(random, kind, activation, depth, lone=number % 2 == 0)
        drawn[f"wide-draw-{number}"] = for_device(workload, gpu)
    return drawn
