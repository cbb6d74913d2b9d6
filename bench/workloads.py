"""The work that minnow and every peer must do: the nets, their training and their first weights."""

import itertools
import math
import re
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from data import Data, Floats, make_curves, make_images, make_xor, read_images
from layers import Conv, Dense, Dropout, Layer, Pool, Shape, shape_after, stack, weight_shape

Tensors = dict[str, Floats]  # named and shaped as in a model file


@dataclass(frozen=True)
class Workload:
    """Rows are taken in file order, unless it says otherwise."""

    shape: Shape
    layers: tuple[Layer, ...]
    batch: int
    optimizer: str = "sgd"  # or "adam"
    rate: float = 0.05
    momentum: float = 0
    bias: bool = True
    loss: str = "cross-entropy"  # or "mse"
    epochs: int = 5
    generated_rows: int = 0  # in place of the folder of IDX files
    cpu_rows: int | None = None  # the first so many, where all would take a CPU minutes
    # Of a sweep. A pair is for a CPU, and for a GPU.
    nets: tuple[int, int] | None = None
    top_rate: float = 0  # their rates rise evenly in the logarithm to this; else their seeds differ
    own_weights: bool = False  # each starts from its seed's
    shuffle: bool = False  # each in its seed's order
    xor_passes: tuple[int, int] | None = None  # over XOR's rows, which are timed as one epoch

    def shapes(self) -> list[Shape]:
        """Of each layer's inputs, and then of the outputs."""
        shapes = itertools.accumulate(
            self.layers, lambda shape, layer: shape_after(layer, shape), initial=self.shape
        )
        return list(shapes)

    def has(self, kind: type) -> bool:
        return any(isinstance(layer, kind) for layer in self.layers)

    def passes(self, device: str) -> int:
        return self.xor_passes[device != "cpu"] if self.xor_passes else 1

    def steps(self, rows: int, device: str) -> int:
        """In an epoch, with the short last batch."""
        return -(-rows // self.batch) * self.passes(device)

    def moments(self) -> int:
        return 2 if self.optimizer == "adam" else 1 if self.momentum else 0

    def rates(self, device: str) -> list[float]:
        """One for each net."""
        nets = self.nets[device != "cpu"] if self.nets else 1
        return [float(rate) for rate in np.geomspace(self.rate, self.top_rate or self.rate, nets)]

    def start(self) -> Tensors:
        random, tensors = np.random.default_rng(0), {}
        for number, (layer, inputs) in enumerate(zip(self.layers, self.shapes(), strict=False)):
            if isinstance(layer, Dense | Conv):
                shape = weight_shape(layer, inputs)
                weights = random.normal(0, math.prod(shape[1:]) ** -0.5, shape)
                tensors[f"{number}.weight"] = weights.astype(np.float32)
                if self.bias:
                    tensors[f"{number}.bias"] = np.zeros(layer.units, np.float32)
        return tensors

    def data(self, folder: Path, device: str) -> Data:
        (outputs,) = self.shapes()[-1]
        if self.xor_passes:
            data = make_xor()
        elif not self.generated_rows:
            data = read_images(folder, self.shape)
        elif self.loss == "mse":
            data = make_curves(self.generated_rows, self.shape[0], outputs)
        else:
            data = make_images(self.generated_rows, self.shape, outputs)
        rows = self.cpu_rows if device == "cpu" else None
        return Data(data.raw[:rows], data.targets[:rows])


FLAT, DIGIT = (784,), (1, 28, 28)
SWEEP = Workload(FLAT, stack("relu", 32, 10), batch=100, rate=0.003, top_rate=0.3, nets=(16, 256))

USUAL = {
    "softmax": Workload(FLAT, (Dense(10),), batch=100, bias=False, rate=0.2, epochs=10),
    "mlp400": Workload(FLAT, stack("relu", 400, 10), batch=100, bias=False, rate=0.2, epochs=10),
    "mlp300-100": Workload(FLAT, stack("relu", 300, 100, 10), batch=77, epochs=10),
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
        generated_rows=256_000,
    ),
    "convnet": Workload(
        DIGIT,
        (Conv(32, 3), "relu", Pool(2), Conv(64, 3), "relu", Pool(2), Dropout(0.5), Dense(10)),
        batch=128,
        optimizer="adam",
        rate=0.001,
        cpu_rows=2560,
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
        xor_passes=(2000, 20_000),
    ),
}

# Run only when named. They show whether the speed holds away from the usual shapes.
NEIGHBOURS = {
    "lenet": Workload(
        DIGIT,
        (
            *(Conv(6, 5, pad=2), "tanh", Pool(2, average=True)),
            *(Conv(16, 5), "tanh", Pool(2, average=True)),
            *stack("tanh", 120, 84, 10),
        ),
        batch=64,
        cpu_rows=3200,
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
        generated_rows=20_000,
        cpu_rows=1500,
    ),
    "gelu": Workload(
        (45,),
        stack("gelu", 99, 53, 7),
        batch=150,
        rate=0.02,
        momentum=0.9,
        loss="mse",
        generated_rows=100_000,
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
        generated_rows=64_000,
        nets=(16, 256),
    ),
}

WORKLOADS = USUAL | NEIGHBOURS


def find_workload(name: str) -> Workload:
    """A row of the tables, or any WIDTHS,BATCH."""
    if name in WORKLOADS:
        return WORKLOADS[name]
    match = re.fullmatch(r"([1-9]\d*(?:-[1-9]\d*)+),([1-9]\d*)", name)
    if not match:
        known = ", ".join(WORKLOADS)
        raise SystemExit(f'no workload "{name}": give {known}, or WIDTHS,BATCH as in 784-64-10,32')
    features, *widths = map(int, match[1].split("-"))
    return Workload((features,), stack("relu", *widths), int(match[2]))
