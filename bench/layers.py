"""The layers that workloads are made of. Each prints as it is written in --layers."""

import math
from dataclasses import dataclass

Shape = tuple[int, ...]  # of a row: features, or channels, height and width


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

    def __str__(self) -> str:
        return f"conv({self.units},{self.size},pad={self.pad})"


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


Layer = Dense | Conv | Pool | Dropout | str  # a string names an activation


def shape_after(layer: Layer, shape: Shape) -> Shape:
    match layer:
        case Dense(units):
            return (units,)
        case Conv(units, size, pad):
            return (units, *(side + 2 * pad - size + 1 for side in shape[1:]))
        case Pool(size):
            return (shape[0], *(side // size for side in shape[1:]))
    return shape


def weight_shape(layer: Dense | Conv, shape: Shape) -> Shape:
    """As in a model file, for a layer whose inputs have that shape."""
    if isinstance(layer, Dense):
        return (layer.units, math.prod(shape))
    return (layer.units, shape[0], layer.size, layer.size)


def stack(activation: str, *widths: int) -> tuple[Layer, ...]:
    """Dense layers with the activation between them."""
    pairs: list[tuple[Layer, Layer]] = [(activation, Dense(width)) for width in widths]
    return sum(pairs, ())[1:]
