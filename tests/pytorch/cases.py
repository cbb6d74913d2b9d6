"""The short training runs on which minnow must agree with PyTorch.

After changing one, run record.py."""

from dataclasses import dataclass
from functools import partial

CLASSES, BINARY, MSE = "cross-entropy", "binary-cross-entropy", "mse"


@dataclass(frozen=True)
class Run:
    """A field that is named like an option of `minnow train` means the same."""

    layers: str
    shape: tuple[int, ...] = (5,)  # of a row: features, or channels, height and width
    loss: str = CLASSES
    optimizer: str = "sgd"
    lr: float = 0.3
    muon_lr: float = 0
    momentum: float = 0
    weight_decay: float = 0
    schedule: str = "constant"
    warmup: float = 0
    nesterov: bool = False
    betas: tuple[float, float] | None = None
    label_smoothing: float = 0
    target_scale: str = "auto"
    rows: int = 10  # two whole batches and a short one
    batch: int = 4
    epochs: int = 2
    seed: int = 0
    scale: str = "none"
    bias: bool = True
    pixels: bool = False  # the inputs are bytes, most of them zero
    spread: float = 1  # of the inputs and the regression targets
    labelled: bool = False  # binary cross-entropy is given two classes, not a column of targets
    class_weight: bool = False
    sample_weight: bool = False
    peek: tuple[int, ...] = ()  # layers whose outputs are compared too

    @property
    def arguments(self) -> list[float]:
        """The numbers in the loss's brackets."""
        return [float(word) for word in self.loss.partition("(")[2].rstrip(")").split(",") if word]

    @property
    def outputs_each(self) -> int:
        """For each target."""
        return len(self.arguments) if self.loss.startswith("quantile") else 1


adam = partial(Run, optimizer="adam", lr=0.02)
muon = partial(Run, optimizer="muon", lr=0.02)

SMALL = "dense(4) tanh dense(3)"
GREY, COLOUR = (1, 7, 6), (3, 5, 6)

# Dense layers, each with at most an activation and then dropout.
STACKS = {
    "softmax regression": Run("dense(3)"),
    "relu": Run("dense(7) relu dense(3)", peek=(0, 1)),
    "leaky_relu": Run("dense(5) leaky_relu dense(4) leaky_relu(0.3) dense(3)"),
    "sigmoid, written softmax": Run("dense(5) sigmoid dense(3) softmax", peek=(2, 3)),
    "gelu": Run("dense(5) gelu dense(3)", spread=3, lr=0.1),
    "silu": Run("dense(5) silu dense(3)", spread=3, lr=0.1),
    "elu, selu": Run("dense(5) elu dense(4) selu dense(3)", spread=2, lr=0.1),
    "mish, softplus": Run("dense(5) mish dense(4) softplus dense(3)", spread=3, lr=0.1),
    "sin": Run("dense(5) sin(3) dense(4) sin dense(3)", loss=MSE, lr=0.05),
    "mae": Run(SMALL, loss="mae", scale="standard", spread=5),
    "huber": Run(SMALL, loss="huber", spread=2),
    "huber with a delta": Run(SMALL, loss="huber(0.4)", sample_weight=True),
    "poisson": Run(SMALL, loss="poisson", scale="standard", lr=0.1),
    "quantiles of two targets": Run(
        "dense(4) tanh dense(6)", loss="quantile(0.05,0.5,0.9)", scale="standard", spread=3, lr=0.6
    ),
    "log targets": Run(SMALL, loss=MSE, scale="standard", target_scale="log"),
    "label smoothing": Run(SMALL, label_smoothing=0.2),
    "binary label smoothing": Run(SMALL, loss=BINARY, label_smoothing=0.3, lr=0.6),
    "nesterov": Run(SMALL, momentum=0.8, nesterov=True, weight_decay=0.1, lr=0.1),
    "betas": adam(SMALL, betas=(0.7, 0.9)),
    "linear": Run(SMALL, schedule="linear", epochs=3),
    "linear after a warmup": adam(SMALL, schedule="linear", warmup=0.25, epochs=4),
    "warmup alone": Run(SMALL, warmup=0.5, epochs=4),
    "one-cycle": adam(SMALL, optimizer="adamw", weight_decay=0.5, schedule="one-cycle", epochs=4),
    "one-cycle, early peak": Run(SMALL, schedule="one-cycle", warmup=0.2, epochs=5),
    "no activation": Run("flatten dense(4) identity dense(3)", shape=(1, 2, 3)),
    "no biases, batch 1": Run(SMALL, bias=False, batch=1, lr=0.1),
    "one batch": Run(SMALL, batch=10, epochs=4),
    "dropout": Run("dense(7) relu dropout(0.3) dense(5) tanh dropout(0.5) dense(3)", seed=7),
    "huge logits": Run("dense(3)", spread=100, lr=0.001, bias=False),
    "huge binary logits": Run("dense(3)", loss=BINARY, spread=100, lr=0.002, bias=False),
    "two classes, one output": Run("dense(4) tanh dense(1)", loss=BINARY, labelled=True),
    "several binary outputs": Run(SMALL, loss=BINARY),
    "written sigmoid": Run(f"{SMALL} sigmoid", loss=BINARY, peek=(2,)),
    "mse, one output": Run("dense(4) tanh dense(1)", loss=MSE, lr=0.1),
    "mse of sigmoid": Run(f"{SMALL} sigmoid", loss=MSE, lr=1),
    "mse of softmax": Run(f"{SMALL} softmax", loss=MSE, lr=1),
    "standardised": Run(SMALL, loss=MSE, scale="standard", spread=5),
    "sgd with decay": Run(SMALL, weight_decay=0.1),
    "momentum with decay": Run(SMALL, momentum=0.9, weight_decay=0.1, lr=0.1),
    "momentum, cosine": Run(SMALL, momentum=0.5, schedule="cosine", epochs=4),
    "adam": adam(SMALL, loss=MSE),
    "adam with decay": adam(SMALL, weight_decay=0.1),
    "adamw, cosine": adam(SMALL, optimizer="adamw", weight_decay=0.5, schedule="cosine", epochs=3),
    "class weights": Run(SMALL, class_weight=True),
    "class and sample weights": adam(SMALL, class_weight=True, sample_weight=True),
    "binary class weights": Run("dense(1)", loss=BINARY, labelled=True, class_weight=True),
    "mse with sample weights": Run(SMALL, loss=MSE, sample_weight=True),
    "pixels, dropout, adam": adam(
        "dense(33) relu dropout(0.2) dense(10)",
        shape=(1, 9, 11),
        pixels=True,
        scale="auto",
        rows=70,
        batch=32,
        lr=0.005,
    ),
    "pixels with decay": Run(SMALL, shape=(1, 5, 5), pixels=True, scale="auto", weight_decay=0.1),
    "odd widths, a large batch": Run(
        "dense(67) gelu dense(35) tanh dense(17)",
        shape=(37,),
        loss=MSE,
        momentum=0.9,
        rows=300,
        batch=131,
    ),
}

ODD_PLACES = {
    "activations first and doubled": Run("tanh dense(5) gelu sigmoid dense(3) silu", lr=1),
    "dropout first, doubled, last": Run(
        "dropout(0.2) dense(6) dropout(0.25) dropout(0.1) tanh dense(3) dropout(0.2)", loss=MSE
    ),
    "dropout before relu": Run("dense(6) dropout(0.4) relu dense(3)", seed=2**40 + 1),
}

ROW_WISE = {
    "layernorm": Run("dense(7) layernorm relu dense(3)", peek=(1,)),
    "layernorm first, no biases": Run("layernorm dense(6) tanh layernorm dense(3)", bias=False),
    "pre-norm blocks": adam(
        "dense(9) residual(layernorm dense(13) gelu dropout(0.2) dense(9)) "
        "residual(layernorm dense(9)) layernorm dense(3)",
        peek=(1, 2),
    ),
    "nested blocks, first and last": Run(
        "residual(dense(4) residual(tanh dense(4)) silu dense(5)) tanh residual(dense(5))",
        loss=MSE,
        lr=0.1,
    ),
}

IMAGES = {
    "blocks of convolutions": Run(
        "conv(6,2) residual(conv(6,3,pad=same) layernorm relu conv(6,1)) maxpool(2) dense(3)",
        COLOUR,
        lr=0.05,
        peek=(1,),
    ),
    "a block on the inputs, layernorm after flatten": Run(
        "residual(conv(3,1) tanh) conv(2,3) flatten layernorm dense(3)", COLOUR, lr=0.1
    ),
    "conv and pool": Run("conv(3,3) relu maxpool(2) dense(3)", GREY, peek=(0, 2)),
    "colour, rectangular kernel": Run("conv(2,2x4) tanh flatten dense(3)", COLOUR, peek=(1, 2)),
    "strides": Run("conv(3,3,stride=2) silu conv(2,1x2,stride=2x1) dense(3)", (2, 8, 9)),
    "a stride that skips": Run("conv(2,1) conv(3,2,stride=3) gelu dense(3)", (2, 7, 9)),
    "padding": Run("conv(2,3,pad=1) tanh conv(2,3x2,stride=2,pad=3x1) dense(3)", (2, 3, 4)),
    "even kernels, pad=same": Run(
        "conv(2,2,pad=same) tanh conv(2,4x3,pad=same) avgpool(2) dense(3)", (2, 5, 4)
    ),
    "a kernel past the image": Run("conv(2,7,pad=same) leaky_relu maxpool(2) dense(3)", (1, 4, 5)),
    "overlapping maxpool": Run("conv(2,2) tanh maxpool(3,stride=2) dense(3)", (1, 8, 7)),
    "overlapping avgpool": Run("conv(2,2) relu avgpool(3x2,stride=1) dense(3)", (1, 5, 5)),
    "pools with remainders and gaps": Run(
        "conv(2,2) maxpool(2,stride=3) conv(3,1) tanh avgpool(2x3) dense(3)", (1, 10, 13)
    ),
    "pool before activation": Run("conv(3,2) maxpool(3x2) sigmoid dense(3)", GREY, lr=0.5),
    "pool first, two pools": Run(
        "avgpool(2) conv(2,2) maxpool(2,stride=1) maxpool(2) dense(3)", (3, 9, 12), spread=2
    ),
    "20x1 image": Run("conv(3,5x1) relu maxpool(2x1) conv(2,3x1,pad=same) dense(3)", (1, 20, 1)),
    "ends in a conv": Run("conv(3,3) tanh conv(2,2x3)", COLOUR, loss=MSE),
    "ends in a pool": Run("conv(3,3) relu conv(3,1) avgpool(3x4)", COLOUR),
    "binary maps": Run("conv(2,4) sigmoid", COLOUR, loss=BINARY, sample_weight=True),
    "dropout of images": Run(
        "conv(3,2) relu dropout(0.25) maxpool(2) flatten dropout(0.5) dense(3)", COLOUR, lr=0.1
    ),
    "conv, no biases, batch 1": Run(
        "conv(3,3) gelu maxpool(2) dense(3)", GREY, bias=False, batch=1, lr=0.05
    ),
    "conv, momentum, standardised": Run(
        "conv(2,3) tanh dense(3)", COLOUR, momentum=0.9, weight_decay=0.1, lr=0.1, scale="standard"
    ),
    "conv, adamw": adam(
        "conv(2,3) silu avgpool(2) dense(3)", shape=COLOUR, optimizer="adamw", weight_decay=0.5
    ),
    "many channels": Run(
        "conv(17,3,pad=1) tanh conv(35,3) gelu avgpool(2) dense(3)", (5, 9, 7), rows=21, batch=9
    ),
    "batchnorm of images": Run(
        "conv(3,2) batchnorm relu residual(conv(3,3,pad=1) batchnorm tanh) maxpool(2) dense(3)",
        COLOUR,
        bias=False,
        momentum=0.9,
        lr=0.1,
        weight_decay=0.1,
        peek=(1,),
    ),
    "batchnorm of rows": adam(
        "batchnorm dense(5) tanh batchnorm dense(3)",
        rows=16,
        batch=6,
        optimizer="adamw",
        weight_decay=0.5,
    ),
    "global pools": Run("conv(4,2) tanh residual(conv(4,1)) globalmaxpool dense(3)", COLOUR),
    "sequences": Run(
        "conv1d(4,4,pad=same) tanh batchnorm maxpool1d(2) conv1d(3,3,stride=2,pad=1) silu "
        "avgpool1d(2,stride=1) globalavgpool dense(3)",
        (3, 17),
    ),
    "digit net": Run(
        "conv(32,3) relu maxpool(2) conv(64,3) relu maxpool(2) dropout(0.5) dense(4)",
        (1, 13, 13),
        pixels=True,
        scale="auto",
        lr=0.1,
    ),
}

MUON = {
    "muon, tall and wide": muon("dense(9) tanh dense(4) layernorm dense(3)", weight_decay=0.5),
    "muon on whitened images": muon(
        "whiten(2) gelu conv(5,3,pad=same) maxpool(2) batchnorm(momentum=0.4) gelu dense(3)",
        shape=COLOUR,
        bias=False,
        muon_lr=0.05,
        momentum=0.6,
        weight_decay=0.3,
        schedule="linear",
    ),
}

RUNS = STACKS | ODD_PLACES | ROW_WISE | IMAGES | MUON
