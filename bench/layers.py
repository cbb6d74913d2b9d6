"""The layers that workloads are made of. Each prints as it is written in --layers."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

Shape = tuple[int, ...]  # of a row: features, or channels, height and width
# Batch norm's constants, and the tensors that it keeps but that no gradient trains.
NORM_MOMENTUM, NORM_EPSILON, RUNNING_STATISTICS = 0.1, 1e-5, ("running_mean", "running_var")


@dataclass(frozen=True)
class Dense:
    units: int

    def __str__(self) -> str:
        return f"dense({self.units})"


@dataclass(frozen=True)
class Conv:
    units: int
    size: int
    pad: int = 0
    stride: int = 1

    def __str__(self) -> str:
        stride = f",stride={self.stride}" if self.stride > 1 else ""
        return f"conv({self.units},{self.size}{stride},pad={self.pad})"


@dataclass(frozen=True)
class Pool:
    size: int
    average: bool = False

    def __str__(self) -> str:
        return f"{'avgpool' if self.average else 'maxpool'}({self.size})"


@dataclass(frozen=True)
class Dropout:
    share: float

    def __str__(self) -> str:
        return f"dropout({self.share})"


@dataclass(frozen=True)
class BatchNorm:
    momentum: float = NORM_MOMENTUM

    def __str__(self) -> str:
        usual = self.momentum == NORM_MOMENTUM
        return "batchnorm" if usual else f"batchnorm(momentum={self.momentum})"


@dataclass(frozen=True)
class GlobalAveragePool:
    def __str__(self) -> str:
        return "globalavgpool"


@dataclass(frozen=True)
class Residual:
    body: tuple["Layer", ...]  # with no dropout

    def __str__(self) -> str:
        return f"residual({' '.join(map(str, self.body))})"


# A string names an activation.
Layer = Dense | Conv | Pool | Dropout | BatchNorm | GlobalAveragePool | Residual | str


def shape_after(layer: Layer, shape: Shape) -> Shape:
    match layer:
        case Dense(units):
            return (units,)
        case Conv(units, size, pad, stride):
            return (units, *((side + 2 * pad - size) // stride + 1 for side in shape[1:]))
        case Pool(size):
            return (shape[0], *(side // size for side in shape[1:]))
        case GlobalAveragePool():
            return shape[:1]
    return shape


def named_layers(
    layers: tuple[Layer, ...], shape: Shape, prefix: str = ""
) -> Iterator[tuple[str, Layer, Shape]]:
    """Each layer, also inside a residual block, with its name in a model file and its inputs."""
    for number, layer in enumerate(layers):
        yield f"{prefix}{number}", layer, shape
        if isinstance(layer, Residual):
            yield from named_layers(layer.body, shape, f"{prefix}{number}.body.")
        shape = shape_after(layer, shape)


def is_trained(tensor: str) -> bool:
    return not tensor.endswith(RUNNING_STATISTICS)


def weight_shape(layer: Dense | Conv, shape: Shape) -> Shape:
    """As in a model file, for a layer whose inputs have that shape."""
    if isinstance(layer, Dense):
        return (layer.units, math.prod(shape))
    return (layer.units, shape[0], layer.size, layer.size)


def stack(activation: str, *widths: int) -> tuple[Layer, ...]:
    """Dense layers with the activation between them."""
    pairs: list[tuple[Layer, Layer]] = [(activation, Dense(width)) for width in widths]
    return sum(pairs, ())[1:]
