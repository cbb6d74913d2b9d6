"""Writes small ONNX files with no package, by the field numbers of the specification."""

import math
import struct
from collections.abc import Mapping, Sequence
from typing import Any


def varint(number: int) -> bytes:
    number %= 1 << 64
    return bytes([number]) if number < 128 else bytes([number % 128 + 128]) + varint(number >> 7)


def field(number: int, value: Any) -> bytes:
    """A list is a repeated field."""
    if isinstance(value, list):
        return b"".join(field(number, item) for item in value)
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    if isinstance(value, float):
        return varint(number << 3 | 5) + struct.pack("<f", value)
    content = value.encode() if isinstance(value, str) else bytes(value)
    return varint(number << 3 | 2) + varint(len(content)) + content


def weights(*shape: int, values: Sequence[float] | None = None) -> bytes:
    """A float32 tensor with no name, by default of numbers between -1 and 1."""
    if values is None:
        values = [math.sin(7 * i + len(shape)) for i in range(math.prod(shape))]
    return field(1, list(shape)) + field(2, 1) + field(9, struct.pack(f"<{len(values)}f", *values))


def integers(*values: int) -> bytes:
    return field(1, len(values)) + field(2, 7) + field(7, list(values))


def node(operation: str, inputs: str, output: str, **attributes: Any) -> bytes:
    message = field(1, inputs.split()) + field(2, output) + field(4, operation)
    for name, value in attributes.items():
        many = isinstance(value, list)
        kind = {float: 1, int: 2, str: 3}[type(value[0] if many else value)] + 5 * many
        message += field(5, field(1, name) + field(kind + 1, value) + field(20, kind))
    return message


def port(name: str, row: Sequence[int]) -> bytes:
    axes = [field(2, "batch"), *(field(1, size) for size in row)]
    return field(1, name) + field(2, field(1, field(1, 1) + field(2, field(1, axes))))


def model(
    row: Sequence[int],
    nodes: list[bytes],
    tensors: Mapping[str, bytes],
    inputs: str = "x",
    outputs: str = "y",
) -> bytes:
    graph = field(1, nodes) + field(2, "net")
    graph += field(5, [tensor + field(8, name) for name, tensor in tensors.items()])
    graph += field(11, [port(name, row) for name in inputs.split()])
    graph += field(12, [field(1, name) for name in outputs.split()])
    return field(1, 8) + field(2, "test") + field(7, graph) + field(8, field(2, 17))


def examples() -> dict[str, tuple[tuple[int, ...], bytes]]:
    """The patterns of PyTorch and tf2onnx, by name: the shape of a row, and the file."""
    positive = weights(3, values=[0.5, 1, 2])
    graphs = {
        "skip": (
            (3,),
            [
                node("Gemm", "x w b", "a", transB=1, alpha=0.5),
                node("BatchNormalization", "a b b b v", "c", epsilon=1e-3),
                node("Div", "c root", "d"),
                node("Erf", "d", "e"),
                node("Add", "e one", "f"),
                node("Mul", "c f", "g"),
                node("Add", "g x", "h"),
                node("LayerNormalization", "h v b", "i", epsilon=1e-3),
                node("Softmax", "i", "y"),
            ],
            {"w": weights(3, 3), "b": weights(3), "v": positive, "one": weights(values=[1])}
            | {"root": weights(values=[math.sqrt(2)])},
        ),
        "image with channels last": (
            (6, 8, 3),
            [
                node("Mul", "x v", "a"),
                node("Transpose", "a", "c", perm=[0, 3, 1, 2]),
                node("Conv", "c k", "d", strides=[2, 2], auto_pad="SAME_UPPER"),
                node("Relu", "d", "e"),
                node("MaxPool", "e", "f", kernel_shape=[2, 2]),
                node("Transpose", "f", "g", perm=[0, 2, 3, 1]),
                node("Shape", "g", "shape"),
                node("Slice", "shape zero one", "batch"),
                node("Concat", "batch rest", "flat", axis=0),
                node("Reshape", "g flat", "h"),
                node("MatMul", "h w", "i"),
                node("Add", "i v", "y"),
            ],
            {"v": positive, "k": weights(2, 3, 3, 3), "w": weights(12, 3), "rest": integers(-1)}
            | {"zero": integers(0), "one": integers(1)},
        ),
        "sequence with channels last": (
            (9, 2),
            [
                node("Pad", "x pads", "a"),
                node("Unsqueeze", "a one", "c"),
                node("Transpose", "c", "d", perm=[0, 3, 1, 2]),
                node("Conv", "d k", "e"),
                node("Squeeze", "e two", "f"),
                node("Sigmoid", "f", "g"),
                node("Mul", "f g", "h"),
                node("ReduceMean", "h", "y", axes=[2], keepdims=0),
            ],
            {"pads": integers(0, 2, 0, 0, 0, 0), "one": integers(1), "two": integers(2)}
            | {"k": weights(4, 2, 1, 3)},
        ),
    }
    return {name: (graph[0], model(*graph)) for name, graph in graphs.items()}
