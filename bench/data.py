"""The rows that workloads train on: read from files, or generated from a fixed seed."""

import gzip
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from layers import Shape

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class Data:
    raw: NDArray[Any]  # [rows, *shape]: 8-bit pixels, or floats
    targets: NDArray[Any]  # [rows] of classes from 0, or [rows, outputs] of floats

    def inputs(self) -> Floats:
        """Scaled as minnow scales them."""
        return np.asarray(self.raw / np.float32(255) if self.raw.dtype == np.uint8 else self.raw)


@cache
def read_idx(folder: Path, pattern: str) -> NDArray[np.uint8]:
    """The bytes of an IDX file in `folder` or one level down, as [rows, features]."""
    path = min([*folder.glob(pattern), *folder.glob(f"*/{pattern}")], default=None)
    if path is None:
        raise SystemExit(f"{folder} has no {pattern}; `make mnist` downloads MNIST")
    raw = gzip.decompress(path.read_bytes()) if path.suffix == ".gz" else path.read_bytes()
    rank, rows = raw[3], int.from_bytes(raw[4:8], "big")
    return np.frombuffer(raw, np.uint8, offset=4 + 4 * rank).reshape(rows, -1)


def read_images(folder: Path, shape: Shape, part: str = "train") -> Data:
    pixels = read_idx(folder, f"{part}-images[-.]idx3-ubyte*")
    labels = read_idx(folder, f"{part}-labels[-.]idx1-ubyte*")
    if pixels.shape[1] != np.prod(shape):
        raise SystemExit(f"the net takes {np.prod(shape)} pixels; {folder} has {pixels.shape[1]}")
    classes = np.unique(labels.ravel(), return_inverse=True)[1]
    return Data(pixels.reshape(-1, *shape), classes.astype(np.int64))


def read_cifar10(folder: Path, pattern: str) -> Data:
    """From its binary files, in `folder` or one level down. A row is a label and its pixels."""
    paths = sorted(folder.glob(f"{pattern}.bin")) or sorted(folder.glob(f"*/{pattern}.bin"))
    if not paths:
        raise SystemExit(f"{folder} has no {pattern}.bin; `make cifar10` downloads CIFAR-10")
    rows = np.concatenate([np.fromfile(path, np.uint8) for path in paths]).reshape(
        -1, 1 + 3 * 32 * 32
    )
    return Data(rows[:, 1:].reshape(-1, 3, 32, 32), rows[:, 0].astype(np.int64))


def make_xor() -> Data:
    inputs = np.array([[0, 0], [0, 1], [1, 0], [1, 1]], np.float32)
    return Data(inputs, inputs.sum(1, keepdims=True) % 2)


def make_images(rows: int, shape: Shape, classes: int) -> Data:
    """Each class is a pattern under noise. A third of the labels are then drawn again, so that the
    loss settles well above zero, where two programs' losses can be compared."""
    random = np.random.default_rng(1)
    labels = random.integers(classes, size=rows)
    patterns = random.integers(128, size=(classes, *shape), dtype=np.uint8)
    pixels = patterns[labels] + random.integers(128, size=(rows, *shape), dtype=np.uint8)
    labels[::3] = random.integers(classes, size=len(labels[::3]))
    return Data(pixels, labels)


def make_curves(rows: int, features: int, outputs: int) -> Data:
    """Each target is a wave along a direction of its own, with noise for the same reason."""
    random = np.random.default_rng(1)
    inputs = random.standard_normal((rows, features), np.float32)
    phases = inputs @ random.normal(0, features**-0.5, (features, outputs))
    return Data(inputs, random.normal(np.cos(phases + 1), 0.1).astype(np.float32))


def make_classes(rows: int, features: int, classes: int) -> Data:
    """A row's class is that of its highest wave."""
    curves = make_curves(rows, features, classes)
    labels = curves.targets.argmax(1)
    labels[:classes] = range(classes)  # each must occur
    return Data(curves.raw, labels)


def make_ridges(rows: int, features: int, outputs: int, loss: str) -> Data:
    """Quick to make by the hundred megabytes. Each target follows a direction of its own about a
    mean of its own, so that a few steps lower the loss, under noise that keeps it far from zero."""
    random = np.random.default_rng(1)

    def uniform(*shape: int) -> Floats:
        """With a mean of 0 and a variance of 1."""
        values = random.random(shape, np.float32)
        values -= 0.5
        values *= 12**0.5
        return values

    inputs = uniform(rows, features)
    levels = np.tanh(inputs @ (uniform(features, outputs) / np.float32(features**0.5)))
    levels += np.linspace(1, -1, outputs, dtype=np.float32)
    levels += uniform(rows, outputs) / 2
    if loss == "cross-entropy":
        labels = levels.argmax(1)
        labels[:outputs] = range(outputs)  # each must occur
        return Data(inputs, labels)
    if loss == "binary-cross-entropy":
        return Data(inputs, (levels > 0).astype(np.float32))
    return Data(inputs, np.rint(levels.clip(0)) if loss == "poisson" else levels)
