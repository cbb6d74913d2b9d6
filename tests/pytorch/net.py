"""Builds the PyTorch modules that a --layers text stands for."""

import re
from collections.abc import Iterator
from itertools import count
from typing import Any

import torch
from torch import nn

import masks

PLAIN = {
    "relu": nn.ReLU,
    "sigmoid": nn.Sigmoid,
    "tanh": nn.Tanh,
    "gelu": nn.GELU,
    "silu": nn.SiLU,
    "elu": nn.ELU,
    "selu": nn.SELU,
    "mish": nn.Mish,
    "softplus": nn.Softplus,
    "identity": nn.Identity,
    "flatten": nn.Flatten,
}


class Dense(nn.Linear):
    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return super().forward(values.flatten(1))


class Sine(nn.Module):
    def __init__(self, frequency: float) -> None:
        super().__init__()
        self.frequency = frequency

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return torch.sin(self.frequency * values)


class Norm(nn.LayerNorm):
    """Over a row, or over an image's channels."""

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return super().forward(values.movedim(1, -1)).movedim(-1, 1)


class Residual(nn.Module):
    def __init__(self, body: nn.Sequential) -> None:
        super().__init__()
        self.body = body

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        return values + self.body(values)


class Dropout(nn.Module):
    """Drops what minnow drops. Set `key` before each step."""

    def __init__(self, share: float, mask: int, channels: int) -> None:
        super().__init__()
        self.share, self.mask, self.channels, self.key = share, mask, channels, 0

    def forward(self, values: torch.Tensor) -> torch.Tensor:
        if not self.training:
            return values
        kept = [masks.is_kept(self.share, self.key, self.mask, i) for i in range(values.numel())]
        transposed = torch.tensor(kept).reshape(len(values), -1, self.channels).transpose(1, 2)
        return values * transposed.reshape(values.shape) / (1 - self.share)


def window_size(text: str) -> Any:
    if text == "same":
        return text
    height, _, width = text.partition("x")
    return int(height), int(width or height)


def window(words: list[str]) -> dict[str, Any]:
    """From K[,stride=S][,pad=P]."""
    named = dict(word.replace("pad", "padding").split("=") for word in words[1:])
    return {name: window_size(text) for name, text in {"kernel_size": words[0], **named}.items()}


def along(words: list[str]) -> dict[str, Any]:
    """The same for a sequence."""
    return {name: size if size == "same" else size[0] for name, size in window(words).items()}


def build(layers: str, shape: tuple[int, ...], bias: bool) -> nn.Sequential:
    words = re.findall(r"(residual|\))|(\w+)(?:\((.*?)\))?", layers)
    return chain(((bracket or kind, rest) for bracket, kind, rest in words), shape, bias, count())


def chain(
    layers: Iterator[tuple[str, str]], shape: tuple[int, ...], bias: bool, dropouts: Iterator[int]
) -> nn.Sequential:
    """Takes layers up to the end, or to the bracket that closes a residual block."""
    net = nn.Sequential()
    channels = 1  # that minnow interleaves: those of a conv or a pool, until a dense layer
    for kind, arguments in layers:
        words, row = arguments.split(","), net.eval()(torch.zeros(1, *shape))[0]
        match kind:
            case "dense":
                net.append(Dense(row.numel(), int(arguments), bias))
                channels = 1
            case "conv":
                channels = int(words[0])
                net.append(nn.Conv2d(len(row), channels, bias=bias, **window(words[1:])))
            case "whiten":
                channels = 2 * len(row) * int(arguments) ** 2
                net.append(nn.Conv2d(len(row), channels, int(arguments)).requires_grad_(False))
            case "maxpool" | "avgpool":
                channels = len(row)
                net.append((nn.MaxPool2d if kind == "maxpool" else nn.AvgPool2d)(**window(words)))
            case "conv1d":
                channels = int(words[0])
                net.append(nn.Conv1d(len(row), channels, bias=bias, **along(words[1:])))
            case "maxpool1d" | "avgpool1d":
                net.append((nn.MaxPool1d if kind == "maxpool1d" else nn.AvgPool1d)(**along(words)))
            case "globalmaxpool":
                net.append((nn.AdaptiveMaxPool2d if row.dim() == 3 else nn.AdaptiveMaxPool1d)(1))
            case "globalavgpool":
                net.append((nn.AdaptiveAvgPool2d if row.dim() == 3 else nn.AdaptiveAvgPool1d)(1))
            case "batchnorm":
                norm = nn.BatchNorm2d if row.dim() == 3 else nn.BatchNorm1d
                net.append(norm(len(row), momentum=float(arguments.partition("=")[2] or 0.1)))
            case "dropout":
                net.append(Dropout(float(arguments), next(dropouts), channels))
            case "residual":
                net.append(Residual(chain(layers, tuple(row.shape), bias, dropouts)))
            case ")":
                break
            case "layernorm":
                net.append(Norm(len(row), bias=bias))
            case "sin":
                net.append(Sine(float(arguments or 1)))
            case "leaky_relu":
                net.append(nn.LeakyReLU(float(arguments)) if arguments else nn.LeakyReLU())
            case "softmax":
                net.append(nn.Softmax(1))
            case _:
                net.append(PLAIN[kind]())
    return net.eval()
