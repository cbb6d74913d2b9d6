"""What Keras exports as ONNX imports, and gives what ONNX Runtime gives. It runs on PyTorch, or
under KERAS_BACKEND=tensorflow through tf2onnx."""

import os
import sys
from pathlib import Path

os.environ.setdefault("KERAS_BACKEND", "torch")
sys.path.append(str(Path(__file__).resolve().parents[1] / "installed"))
sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))

import keras  # noqa: E402
import numpy as np  # noqa: E402
from keras import layers  # noqa: E402

from imported import ImportCase  # noqa: E402


def chain(x, steps):
    """A list among the steps is the body of a skip connection."""
    for step in steps:
        x = layers.Add()([x, chain(x, step)]) if isinstance(step, list) else step(x)
    return x


def normalization():
    """With the statistics as arrays, which docs/import.md asks for on TensorFlow."""
    layer = layers.Normalization()
    layer.adapt(np.random.default_rng(0).normal(2, 3, (30, 5)))
    layer.mean, layer.variance = map(keras.ops.convert_to_numpy, (layer.mean, layer.variance))
    return layer


def nets():
    """By name: the shape of a row, and the layers."""
    dense, conv, norm = layers.Dense, layers.Conv2D, layers.BatchNormalization
    activations = "relu", "tanh", "sigmoid", "elu", "selu", "silu", "softplus", "leaky_relu", "mish"
    return {
        "dense": (
            (5,),
            [norm(), dense(8, "relu"), norm(), layers.Dropout(0.2), dense(3, "softmax")],
        ),
        "normalization": ((5,), [normalization(), dense(4, "relu"), dense(1)]),
        "activations": ((6,), [[dense(6, name)] for name in activations]),
        "layer norm": ((6,), [dense(7), layers.LayerNormalization(), dense(1, "sigmoid")]),
        "grey": (
            (12, 12, 1),
            [layers.Rescaling(0.5, -1), conv(4, 3, activation="relu"), layers.MaxPooling2D()]
            + [conv(3, 2, padding="same"), layers.AveragePooling2D(2), layers.Flatten(), dense(3)],
        ),
        "colour": (
            (10, 8, 3),
            [conv(4, 3, 2, "same", use_bias=False), norm(), layers.ReLU()]
            + [[layers.ZeroPadding2D(), conv(4, 3), norm()]]
            + [layers.GlobalAveragePooling2D(), dense(2)],
        ),
        "sequence": (
            (20, 3),
            [layers.Conv1D(4, 3, padding="causal", activation="relu"), layers.MaxPooling1D()]
            + [layers.Conv1D(5, 3), layers.GlobalMaxPooling1D(), dense(2)],
        ),
    }


def export(shape, steps):
    rows, draw = keras.Input(shape), np.random.default_rng(0)
    model = keras.Model(rows, chain(rows, steps))
    for weights in model.weights:
        if len(weights.shape) == 1:
            weights.assign(draw.uniform(0.2, 1, weights.shape))
    model(np.zeros((2, *shape), np.float32))
    model.export("net.onnx", format="onnx", verbose=False)


class Keras(ImportCase):
    def test_every_net(self):
        keras.utils.set_random_seed(0)
        for name, (shape, steps) in nets().items():
            if name == "layer norm" and keras.backend.backend() == "torch":
                continue  # Keras itself cannot export it there
            with self.subTest(name):
                export(shape, steps)
                self.agrees(shape)
