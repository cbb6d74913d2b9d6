"""What describes a piece of work: the net, its training and its first weights."""

import itertools
import math
from dataclasses import dataclass

import numpy as np

from data import Floats
from layers import BatchNorm, Conv, Dense, Layer, Shape, named_layers, shape_after, weight_shape

FLAT, DIGIT = (784,), (1, 28, 28)

Tensors = dict[str, Floats]  # named and shaped as in a model file


@dataclass(frozen=True)
class Workload:
    """Rows are taken in file order, unless it says otherwise. A pair is for a CPU and a GPU."""

    shape: Shape
    layers: tuple[Layer, ...]
    batch: int
    optimizer: str = "sgd"  # or "adam" or "adamw"
    rate: float = 0.05
    momentum: float = 0
    bias: bool = True
    loss: str = "cross-entropy"  # or another of --loss, without arguments
    source: str = "mnist"  # or "fashion", "generated", "ridges" or "xor"
    rows: tuple[int, int] = (60_000, 60_000)  # a source that has fewer is repeated
    epochs: tuple[int, int] = (4, 6)
    task: str = "train"  # or "predict", or "job" for a whole process
    passes: tuple[int, int] = (1, 1)  # over the rows, which are timed as one epoch
    group: str = ""  # that find_workloads found it in
    frugal: bool = False  # it runs briefly, in few variants, and on a GPU at both precisions
    # Of a sweep.
    nets: tuple[int, int] | None = None
    top_rate: float = 0  # their rates rise evenly in the logarithm to this; else their seeds differ
    own_weights: bool = False  # each starts from its seed's
    shuffle: bool = False  # each in its seed's order

    def shapes(self) -> list[Shape]:
        """Of each layer's inputs, and then of the outputs."""
        shapes = itertools.accumulate(
            self.layers, lambda shape, layer: shape_after(layer, shape), initial=self.shape
        )
        return list(shapes)

    def named_layers(self) -> list[tuple[str, Layer, Shape]]:
        return list(named_layers(self.layers, self.shape))

    def has(self, kind: type) -> bool:
        return any(isinstance(layer, kind) for _, layer, _ in self.named_layers())

    def rounds(self, tensor: str) -> bool:
        """Whether bfloat16 applies to that tensor. Batch norm's stay float32."""
        layers = {name: layer for name, layer, _ in self.named_layers()}
        return not isinstance(layers[tensor.rpartition(".")[0]], BatchNorm)

    def weights(self) -> int:
        return sum(tensor.size for tensor in self.start().values())

    def multiply_adds(self) -> int:
        """Of one row's forward pass."""
        return sum(
            math.prod(weight_shape(layer, inputs)) * math.prod(shape_after(layer, inputs)[1:])
            for _, layer, inputs in self.named_layers()
            if isinstance(layer, Dense | Conv)
        )

    def moments(self) -> int:
        return 2 if self.optimizer != "sgd" else 1 if self.momentum else 0

    def decay(self) -> float:
        return 0.01 if self.optimizer == "adamw" else 0

    def net(self) -> str:
        return " ".join(map(str, self.layers))

    def __str__(self) -> str:
        words = [f"{'×'.join(map(str, self.shape))} `{self.net()}`", f"batch {self.batch}"]
        if self.frugal and self.nets:
            words.append(f"{self.nets[0]} nets")
        if self.task != "predict":
            words += ["momentum" if self.momentum else self.optimizer, self.loss, self.source]
        return ", ".join(words if self.bias else [*words, "no biases"])

    def start(self) -> Tensors:
        random, tensors = np.random.default_rng(0), {}
        for name, layer, inputs in self.named_layers():
            if isinstance(layer, Dense | Conv):
                shape = weight_shape(layer, inputs)
                weights = random.normal(0, math.prod(shape[1:]) ** -0.5, shape)
                tensors[f"{name}.weight"] = weights.astype(np.float32)
                if self.bias:
                    tensors[f"{name}.bias"] = np.zeros(layer.units, np.float32)
            elif isinstance(layer, BatchNorm):
                for part, value in (
                    ("weight", 1),
                    ("bias", 0),
                    ("running_mean", 0),
                    ("running_var", 1),
                ):
                    tensors[f"{name}.{part}"] = np.full(inputs[0], value, np.float32)
        return tensors

    def starts(self, nets: int) -> Tensors:
        """With nets first. A net's own weights are drawn as minnow draws them before tanh."""
        random, tensors = np.random.default_rng(0), {}
        for name, tensor in self.start().items():
            tensors[name] = np.repeat(tensor[None], nets, 0)
            if self.own_weights and tensor.ndim > 1:
                bound = math.sqrt(3 / tensor.shape[1])
                tensors[name][:] = random.uniform(-bound, bound, tensors[name].shape)
        return tensors
