"""The work that minnow and every peer must do: the nets, their starting weights and the data."""

import gzip
import itertools
import re
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Tensors = dict[str, Floats]  # named and shaped as in a model file


@dataclass(frozen=True)
class Workload:
    """Dense layers with ReLU between them, trained by SGD on cross-entropy, in file order."""

    widths: tuple[int, ...]
    batch: int
    bias: bool = True
    rate: float = 0.05

    def layers(self) -> str:
        return " relu ".join(f"dense({width})" for width in self.widths[1:])

    def steps(self, rows: int) -> int:
        """In an epoch, with the short last batch."""
        return -(-rows // self.batch)

    def tensor_names(self) -> list[tuple[str, str]]:
        """The names of each dense layer's weights and biases."""
        return [(f"{2 * i}.weight", f"{2 * i}.bias") for i in range(len(self.widths) - 1)]

    def start(self) -> Tensors:
        random, tensors = np.random.default_rng(0), {}
        shapes = itertools.pairwise(self.widths)
        for (weight, bias), (inputs, outputs) in zip(self.tensor_names(), shapes, strict=True):
            tensors[weight] = random.normal(0, inputs**-0.5, (outputs, inputs)).astype(np.float32)
            if self.bias:
                tensors[bias] = np.zeros(outputs, np.float32)
        return tensors


WORKLOADS = {
    "softmax": Workload((784, 10), batch=100, bias=False, rate=0.2),
    "mlp400": Workload((784, 400, 10), batch=100, bias=False, rate=0.2),
    "mlp300-100": Workload((784, 300, 100, 10), batch=77),
}


def find_workload(name: str) -> Workload:
    """A row of the table, or any WIDTHS,BATCH."""
    if name in WORKLOADS:
        return WORKLOADS[name]
    match = re.fullmatch(r"([1-9]\d*(?:-[1-9]\d*)+),([1-9]\d*)", name)
    if not match:
        known = ", ".join(WORKLOADS)
        raise SystemExit(f'no workload "{name}": give {known}, or WIDTHS,BATCH as in 784-64-10,32')
    return Workload(tuple(map(int, match[1].split("-"))), int(match[2]))


@dataclass(frozen=True)
class Data:
    inputs: Floats  # [rows, features], from 0 to 1
    labels: NDArray[np.int64]  # [rows], from 0

    def loss(self, workload: Workload, tensors: Tensors) -> float:
        """The mean loss over all rows. NumPy computes it, so that no peer marks its own work."""
        values = self.inputs
        for depth, (weight, bias) in enumerate(workload.tensor_names()):
            values = (np.maximum(values, 0) if depth else values) @ tensors[weight].T
            if workload.bias:
                values += tensors[bias]
        logits = values.astype(np.float64)
        right = logits[np.arange(len(logits)), self.labels]
        return float(np.mean(np.logaddexp.reduce(logits, axis=1) - right))


def read_idx(folder: Path, pattern: str) -> NDArray[np.uint8]:
    """The bytes of an IDX file in `folder` or one level down, as [rows, features]."""
    path = min([*folder.glob(pattern), *folder.glob(f"*/{pattern}")], default=None)
    if path is None:
        raise SystemExit(f"{folder} has no {pattern}; `make mnist` downloads MNIST")
    raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    rank, rows = raw[3], int.from_bytes(raw[4:8], "big")
    return np.frombuffer(raw, np.uint8, offset=4 + 4 * rank).reshape(rows, -1)


def read_data(folder: Path) -> Data:
    pixels = read_idx(folder, "train-images[-.]idx3-ubyte*")
    labels = read_idx(folder, "train-labels[-.]idx1-ubyte*")
    classes = np.unique(labels.ravel(), return_inverse=True)[1]
    return Data(np.divide(pixels, 255, dtype=np.float32), classes.astype(np.int64))
