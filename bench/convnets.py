"""The group `images`: deep convolutional nets with batch norm, on generated images."""

from dataclasses import replace

from layers import BatchNorm, Conv, Dense, GlobalAveragePool, Layer, Pool, Residual, Shape
from workload import Workload

CLASSES, RUNS = 10, 4
CPU_STEPS = 3  # in a run


def residual_layers(activation: str, *widths: int) -> tuple[Layer, ...]:
    """A stage for each width. Each but the first halves the image by its stride."""
    layers: list[Layer] = []
    for width in widths:
        conv = Conv(width, 3, pad=1)
        block = Residual((conv, BatchNorm(), activation, conv, BatchNorm()))
        entry = replace(conv, stride=2 if layers else 1)
        layers += [entry, BatchNorm(), activation, block, activation]
    return (*layers, GlobalAveragePool(), Dense(CLASSES))


def airbench_layers() -> tuple[Layer, ...]:
    """Those of arXiv 2404.00498, but the first convolution is trained like the rest. The
    running statistics move as fast as there, and so forget their start within a short run."""
    layers: list[Layer] = [Conv(24, 2), "gelu"]
    for width in 64, 256, 256:
        conv, norm = Conv(width, 3, pad=1), BatchNorm(momentum=0.4)
        layers += [conv, Pool(2), norm, "gelu", conv, norm, "gelu"]
    return (*layers, Pool(3), Dense(CLASSES))


def convnet(shape: Shape, layers: tuple[Layer, ...], batch: int, gpu_steps: int) -> Workload:
    """The rate is so low that rounding errors do not grow, and that the running statistics keep up
    with the weights. No batch is short, as JAX's padding would enter its statistics."""
    return Workload(
        shape,
        layers,
        batch,
        rate=0.002,
        momentum=0.9,
        bias=False,
        source="generated",
        rows=(CPU_STEPS * batch, gpu_steps * batch),
        epochs=(RUNS, RUNS),
        frugal=True,
    )


def convnets(gpu: bool) -> dict[str, Workload]:
    odd = convnet((3, 28, 36), residual_layers("gelu", 40, 72, 136), 100, gpu_steps=24)
    return {
        "residual": convnet((3, 32, 32), residual_layers("relu", 32, 64, 128), 128, gpu_steps=24),
        "residual-odd": replace(odd, optimizer="adam", momentum=0, rate=0.0001),
        "airbench": convnet((3, 32, 32), airbench_layers(), 2000 if gpu else 32, gpu_steps=8),
    }
