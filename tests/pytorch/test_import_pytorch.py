"""What both of PyTorch's ONNX exporters write imports, and gives what ONNX Runtime gives."""

import itertools
import sys
import warnings
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save_file
from torch import nn

sys.path.append(str(Path(__file__).resolve().parents[1] / "installed"))
sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))

from imported import ImportCase  # noqa: E402


class Apply(nn.Module):
    def __init__(self, function):
        super().__init__()
        self.function = function

    def forward(self, x):
        return self.function(x)


class Skip(nn.Sequential):
    def forward(self, x):
        return x + super().forward(x)


class Named(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 4, 3, bias=False), nn.BatchNorm2d(4)
        self.fc1, self.fc2, self.fc10 = nn.Linear(144, 8), nn.Linear(8, 8), nn.Linear(8, 8)

    def forward(self, x):
        x = self.bn1(self.conv1(x)).relu()
        return self.fc10(self.fc2(self.fc1(x.view(x.size(0), -1)).relu()).relu())


def nets():
    """By name: the shape of a row, and the layers."""
    activations = [nn.ReLU(), nn.LeakyReLU(0.2), nn.Sigmoid(), nn.Tanh(), nn.GELU(), nn.SiLU()]
    activations += [nn.ELU(), nn.SELU(), nn.Mish(), nn.Softplus(), nn.PReLU(), nn.Dropout()]
    activations += [Apply(lambda x: torch.sin(3 * x)), Apply(lambda x: x.clamp(min=0))]
    mean, deviation = torch.rand(3, 1, 1), torch.rand(3, 1, 1) + 0.5
    return {
        "dense": ((5,), [nn.Linear(5, 9), nn.ReLU(), nn.Linear(9, 3), nn.Softmax(1)]),
        "activations": ((6,), [Skip(nn.Linear(6, 6), each) for each in activations]),
        "one output": ((5,), [nn.Linear(5, 1, bias=False), nn.Sigmoid(), nn.Flatten(0)]),
        "convolutional": (
            (1, 12, 12),
            [nn.Conv2d(1, 4, 3), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(4, 5, (2, 3), 1, "same")]
            + [nn.Tanh(), nn.AvgPool2d(2, 1), nn.Flatten(), nn.Linear(80, 3)],
        ),
        "batch norm and skips": (
            (3, 9, 8),
            [Apply(lambda x: (x - mean) / deviation), nn.Conv2d(3, 4, 3, 2, 1, bias=False)]
            + [nn.BatchNorm2d(4), nn.ReLU()]
            + [Skip(nn.BatchNorm2d(4, 1e-3), nn.ReLU(), nn.Conv2d(4, 4, 3, padding=1))]
            + [nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(4, 6), nn.BatchNorm1d(6)]
            + [Skip(nn.LayerNorm(6), nn.Linear(6, 6), Skip(nn.GELU())), nn.Linear(6, 2)],
        ),
        "sequence": (
            (20, 3),
            [Apply(lambda x: x.transpose(1, 2)), nn.Conv1d(3, 4, 5, padding=2), nn.ReLU()]
            + [nn.BatchNorm1d(4), nn.MaxPool1d(2), nn.ConstantPad1d((2, 0), 0), nn.Conv1d(4, 5, 3)]
            + [nn.AvgPool1d(2), Apply(lambda x: x.amax(2)), nn.Linear(5, 2)],
        ),
        "flat rows as images": (
            (36,),
            [Apply(lambda x: x.view(-1, 1, 6, 6)), nn.Conv2d(1, 3, 3), nn.AdaptiveMaxPool2d(1)]
            + [Apply(lambda x: x.reshape(x.shape[0], -1)), nn.LayerNorm(3, 1e-3), nn.Linear(3, 2)],
        ),
        "named": ((3, 8, 8), [Named()]),
    }


def build(layers):
    module = nn.Sequential(*layers).eval()
    for name, tensor in module.state_dict().items():
        if tensor.dim() == 1:
            tensor.uniform_(*(0.5, 1) if name.endswith("var") else (0.1, 0.9))
    return module


def export(module, shape, dynamo=False, free=True, **more):
    axes = {"dynamic_shapes": ({0: "n"},)} if dynamo else {"dynamic_axes": {"x": {0: "n"}}}
    settings = {"external_data": False, "verbose": False} | (axes if free else {}) | more
    rows = torch.randn(2 if free else 1, *shape)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(module, (rows,), "net.onnx", input_names=["x"], dynamo=dynamo, **settings)


class PyTorch(ImportCase):
    def setUp(self):
        super().setUp()
        torch.manual_seed(0)

    def test_both_exporters_with_a_fixed_or_a_free_batch(self):
        for name, (shape, layers) in nets().items():
            for dynamo, free in itertools.product([False, True], repeat=2):
                with self.subTest(name, dynamo=dynamo, free=free):
                    export(build(layers), shape, dynamo, free)
                    self.agrees(shape)

    def test_an_old_operator_set(self):
        for name, (shape, layers) in nets().items():
            with self.subTest(name):
                export(build(layers), shape, opset_version=11)
                self.agrees(shape)

    def test_weights_in_another_file_are_refused_with_the_cure(self):
        export(nn.Linear(50, 50).eval(), (50,), dynamo=True, external_data=True)
        self.not_imported("external_data=False")

    def test_named_weights_of_every_precision(self):
        rows = torch.randn(4, 3, 8, 8)
        np.save("x.npy", rows.numpy())
        layers = "conv(4,3) batchnorm relu dense(8) relu dense(8) relu dense(8)"
        for kind in torch.float16, torch.bfloat16, torch.float64:
            with self.subTest(kind):
                module = build([Named()])[0].to(kind)
                save_file(nn.DataParallel(module).state_dict(), "weights")
                self.minnow("predict", "weights", "x.npy", "--layers", layers, "-o", "y.npy")
                self.assert_close(np.load("y.npy").ravel(), module.float()(rows).flatten().tolist())
