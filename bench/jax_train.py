"""Training in JAX: a whole epoch is one jitted scan. Images are [rows, height, width, channels]."""

import math
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import lax
from jax import numpy as jnp

import peer
from case import Case
from data import Data, Floats
from jax_compile import (
    Mode,
    compile_scorer,
    compile_timed,
    floats,
    gpu_unroll,
    modes,
    once_for_each,
    runner,
    variant,
)
from layers import (
    NORM_EPSILON,
    BatchNorm,
    Conv,
    Dense,
    Dropout,
    GlobalAveragePool,
    Layer,
    Pool,
    Residual,
    is_trained,
    shape_after,
)
from results import FLOAT32
from workload import Tensors, Workload

Parameters = dict[str, jax.Array]
Masks = dict[int, jax.Array]  # what each dropout layer keeps
State = tuple[Parameters, ...]  # the parameters, and then each moment that the optimiser keeps
Slide = Callable[[Conv | Pool, jax.Array, jax.Array], jax.Array]
Matmul = Callable[[jax.Array, jax.Array], jax.Array]

MOST_UNFOLDED_BATCH = 256  # of a deep net on a GPU; past it, im2col moves gigabytes a step
ACTIVATIONS = {
    "relu": jax.nn.relu,
    "leaky_relu": jax.nn.leaky_relu,
    "silu": jax.nn.silu,
    "tanh": jnp.tanh,
    "sigmoid": jax.nn.sigmoid,
    "gelu": partial(jax.nn.gelu, approximate=False),
    "elu": jax.nn.elu,
    "selu": jax.nn.selu,
    "mish": jax.nn.mish,
    "softplus": jax.nn.softplus,
    "sin": jnp.sin,
}


def huber(outputs: jax.Array, targets: jax.Array) -> jax.Array:
    distance = jnp.abs(outputs - targets)
    return jnp.where(distance < 1, distance * distance / 2, distance - 0.5)


# Of each output and its target.
LOSSES: dict[str, Callable[[jax.Array, jax.Array], jax.Array]] = {
    "mse": lambda outputs, targets: jnp.square(outputs - targets),
    "mae": lambda outputs, targets: jnp.abs(outputs - targets),
    "huber": huber,
    "binary-cross-entropy": lambda outputs, targets: jax.nn.softplus(outputs) - outputs * targets,
    "poisson": lambda outputs, targets: jnp.exp(outputs) - outputs * targets,
}


class Batch(NamedTuple):
    """A short batch is padded with rows that have no share, and so needs no code of its own."""

    inputs: Any
    targets: Any  # classes are one-hot, times the row's share
    shares: Any  # [rows, 1]: each row's part in the batch's mean


def batch_shapes(case: Case) -> Batch:
    """Every array has a first axis that counts steps."""
    first = case.batches, min(case.workload.batch, case.rows)
    (channels, *sides), *_, outputs = case.workload.shapes()
    return Batch(floats(*first, *sides, channels), floats(*first, *outputs), floats(*first, 1))


def rounded(batches: Batch, mode: Mode) -> Batch:
    """The inputs are rounded once, ahead of training. It takes arrays or their shapes."""
    inputs = batches.inputs
    if isinstance(inputs, jax.ShapeDtypeStruct):
        return batches._replace(inputs=jax.ShapeDtypeStruct(inputs.shape, mode.operand))
    return batches._replace(inputs=inputs.astype(mode.operand))


def stack_batches(workload: Workload, data: Data) -> Batch:
    rows = len(data.targets)
    steps, batch = -(-rows // workload.batch), min(workload.batch, rows)

    def cut(array: Floats) -> Floats:
        if short := steps * batch - rows:
            array = np.concatenate([array, np.zeros((short, *array.shape[1:]), np.float32)])
        return np.ascontiguousarray(array).reshape(steps, batch, *array.shape[1:])

    shares = cut(np.ones((rows, 1), np.float32))
    shares /= shares.sum(axis=1, keepdims=True)
    inputs = cut(np.moveaxis(data.inputs(), 1, -1))
    if workload.loss in LOSSES:
        targets = cut(data.targets)
    else:
        targets = cut(np.eye(workload.shapes()[-1][0], dtype=np.float32)[data.targets]) * shares
    return Batch(*jax.device_put((inputs, targets, shares)))


@lru_cache(maxsize=1)
def place_batches(case: Case) -> Batch:
    return stack_batches(case.workload, case.data())


def arrange(workload: Workload) -> Tensors:
    """The starting weights, with units last and channels before them."""
    tensors = workload.start()
    for layer_name, layer, shape in workload.named_layers():
        name = f"{layer_name}.weight"
        if isinstance(layer, Conv):
            tensors[name] = tensors[name].transpose(2, 3, 1, 0).copy()
        elif isinstance(layer, Dense):
            by_channel = tensors[name].reshape(layer.units, shape[0], -1)
            tensors[name] = by_channel.T.reshape(-1, layer.units).copy()
    return tensors


def native_windows(layer: Conv | Pool, images: jax.Array, weights: jax.Array) -> jax.Array:
    if isinstance(layer, Conv):
        padding, order = [(layer.pad, layer.pad)] * 2, ("NHWC", "HWIO", "NHWC")
        strides = layer.stride, layer.stride
        return lax.conv_general_dilated(images, weights, strides, padding, dimension_numbers=order)
    window = (1, layer.size, layer.size, 1)
    if layer.average:
        return lax.reduce_window(images, 0.0, lax.add, window, window, "VALID") / layer.size**2
    return lax.reduce_window(images, -np.inf, lax.max, window, window, "VALID")


def im2col_windows(layer: Conv | Pool, images: jax.Array, weights: jax.Array) -> jax.Array:
    """A convolution as im2col and one matmul, and a pool as a reduction over two axes."""
    (rows, height, width, channels), size = images.shape, layer.size
    _, height, width = shape_after(layer, (channels, height, width))
    if isinstance(layer, Conv):
        images = jnp.pad(images, [(0, 0), *[(layer.pad, layer.pad)] * 2, (0, 0)])
        stride = layer.stride
        down, across = (height - 1) * stride + 1, (width - 1) * stride + 1
        taps = [
            lax.slice(
                images, (0, y, x, 0), (rows, y + down, x + across, channels), (1, stride, stride, 1)
            )
            for y, x in np.ndindex(size, size)
        ]
        return jnp.concatenate(taps, axis=-1) @ weights.reshape(-1, layer.units)
    tiles = images[:, : height * size, : width * size].reshape(rows, height, size, width, size, -1)
    return tiles.mean((2, 4)) if layer.average else tiles.max((2, 4))


def reshaped_pools(layer: Conv | Pool, images: jax.Array, weights: jax.Array) -> jax.Array:
    """XLA's own convolutions, with pools whose backward pass needs no scatter."""
    return (native_windows if isinstance(layer, Conv) else im2col_windows)(layer, images, weights)


def batch_norm(
    layer: BatchNorm,
    name: str,
    parameters: Parameters,
    values: jax.Array,
    statistics: Parameters | None,
) -> jax.Array:
    exact, axes = values.astype(jnp.float32), tuple(range(values.ndim - 1))
    mean, variance = parameters[f"{name}.running_mean"], parameters[f"{name}.running_var"]
    if statistics is not None:
        count, mean = values.size // values.shape[-1], exact.mean(axes)
        variance = jnp.maximum(jnp.square(exact).mean(axes) - jnp.square(mean), 0)  # in one pass
        unbiased = variance * (count / (count - 1))
        for tensor, new in (f"{name}.running_mean", mean), (f"{name}.running_var", unbiased):
            statistics[tensor] = parameters[tensor] + layer.momentum * (new - parameters[tensor])
    scale = parameters[f"{name}.weight"] * lax.rsqrt(variance + NORM_EPSILON)
    return ((exact - mean) * scale + parameters[f"{name}.bias"]).astype(values.dtype)


def forward(
    workload: Workload,
    slide: Slide,
    parameters: Parameters,
    values: jax.Array,
    masks: Masks,
    matmul: Matmul,
    statistics: Parameters | None = None,
) -> jax.Array:
    """The layers work in the type of `values`, and the outputs are float32. Given `statistics`,
    batch norm uses those of the batch, and puts its next running ones there."""
    rounded = {n: a.astype(values.dtype) for n, a in parameters.items() if workload.rounds(n)}

    def apply_layers(layers: tuple[Layer, ...], prefix: str, values: jax.Array) -> jax.Array:
        for number, layer in enumerate(layers):
            name = f"{prefix}{number}"
            weights = rounded.get(f"{name}.weight")
            match layer:
                case Dense():
                    values = matmul(values.reshape(len(values), -1), weights)
                case Conv() | Pool():
                    values = slide(layer, values, weights)
                case GlobalAveragePool():
                    values = values.mean((1, 2))
                case BatchNorm():
                    values = batch_norm(layer, name, parameters, values, statistics)
                case Residual(body):
                    values += apply_layers(body, f"{name}.body.", values)
                case Dropout(share) if masks:
                    values = jnp.where(masks[number].reshape(values.shape), values / (1 - share), 0)
                case str():
                    values = ACTIVATIONS[layer](values)
            if f"{name}.bias" in rounded:
                values += rounded[f"{name}.bias"]
        return values

    return apply_layers(workload.layers, "", values).astype(jnp.float32)


def batch_loss(
    workload: Workload,
    slide: Slide,
    parameters: Parameters,
    batch: Batch,
    masks: Masks,
    matmul: Matmul = jnp.matmul,
    statistics: Parameters | None = None,
) -> jax.Array:
    outputs = forward(workload, slide, parameters, batch.inputs, masks, matmul, statistics)
    if loss := LOSSES.get(workload.loss):
        return (loss(outputs, batch.targets) * batch.shares).sum() / outputs.shape[1]
    return -(jax.nn.log_softmax(outputs) * batch.targets).sum()


def update(workload: Workload, state: State, gradients: Parameters, count: jax.Array) -> State:
    """`count` numbers the steps from 1."""
    each, (parameters, *moments), direction = jax.tree.map, state, gradients
    if workload.decay():
        parameters = each(lambda old: old * (1 - workload.rate * workload.decay()), parameters)
    if workload.optimizer != "sgd":
        first = each(lambda old, new: 0.9 * old + 0.1 * new, moments[0], gradients)
        second = each(lambda old, new: 0.999 * old + 0.001 * new * new, moments[1], gradients)
        first_gain, second_gain = 1 / (1 - 0.9**count), 1 / (1 - 0.999**count)
        direction = each(
            lambda mean, square: mean * first_gain / (jnp.sqrt(square * second_gain) + 1e-8),
            first,
            second,
        )
        moments = [first, second]
    elif workload.momentum:
        direction = each(lambda old, new: workload.momentum * old + new, moments[0], gradients)
        moments = [direction]
    return each(lambda old, step: old - workload.rate * step, parameters, direction), *moments


def draw_mask(key: jax.Array, layer: Dropout, steps: int, count: int) -> jax.Array:
    """[steps, count]. Each word of random bits serves two units, which halves their cost."""
    words = jax.random.bits(key, (steps, -(-count // 2)), jnp.uint32)
    halves = lax.bitcast_convert_type(lax.optimization_barrier(words), jnp.uint16)
    return halves.reshape(steps, -1)[:, :count] >= np.uint16(layer.share * 2**16)


def train_epoch(
    workload: Workload, slide: Slide, unroll: int, state: State, batches: Batch, epoch: jax.Array
) -> State:
    steps, rows = batches.shares.shape[:2]
    # One large draw is cheaper than one in each step.
    key, shapes = jax.random.key(epoch), workload.shapes()
    masks = {
        number: draw_mask(
            jax.random.fold_in(key, number), layer, steps, rows * math.prod(shapes[number])
        )
        for number, layer in enumerate(workload.layers)
        if isinstance(layer, Dropout)
    }

    def step(state: State, given: tuple[Batch, Masks, jax.Array]) -> tuple[State, None]:
        batch, masks, count = given

        def loss(trained: Parameters) -> tuple[jax.Array, Parameters]:
            statistics: Parameters = {}
            mean = batch_loss(
                workload, slide, state[0] | trained, batch, masks, statistics=statistics
            )
            return mean, statistics

        trained = {name: array for name, array in state[0].items() if is_trained(name)}
        gradients, statistics = jax.grad(loss, has_aux=True)(trained)
        trained, *moments = update(workload, (trained, *state[1:]), gradients, count)
        return (trained | statistics, *moments), None

    counts = epoch * steps + 1 + jnp.arange(steps, dtype=jnp.float32)
    state, _ = lax.scan(step, state, (batches, masks, counts), unroll=unroll)
    return state


def mean_loss(
    loss: Callable[[Parameters, Batch], jax.Array], parameters: Parameters, batches: Batch
) -> jax.Array:
    """Over all the rows, from `loss`, which is over a batch."""
    means = lax.map(partial(loss, parameters), batches)
    return jnp.average(means, axis=0, weights=(batches.shares > 0).sum((1, 2)))


def first_state(workload: Workload, start: Tensors) -> State:
    zeros = {
        name: np.zeros(array.shape, np.float32) for name, array in start.items() if is_trained(name)
    }
    return (start, *[zeros] * workload.moments())


@once_for_each
def scorer(case: Case) -> Any:
    loss = partial(batch_loss, case.workload, im2col_windows, masks={})
    return compile_scorer(partial(mean_loss, loss), arrange(case.workload), batch_shapes(case))


def build(case: Case, mode: Mode, unroll: int, slide: Slide) -> peer.Start:
    state = first_state(case.workload, arrange(case.workload))
    one_pass = partial(train_epoch, case.workload, slide, unroll)

    def passes(state: State, batches: Batch, epoch: jax.Array) -> Any:
        def take(number: jax.Array, state: State) -> State:
            return one_pass(state, batches, epoch * case.passes + number)

        return lax.fori_loop(0, case.passes, take, state)

    epoch = passes if case.passes > 1 else one_pass
    train = compile_timed(epoch, mode, state, rounded(batch_shapes(case), mode))
    score = scorer(case)

    def start() -> peer.Runner:
        batches = place_batches(case)
        given = rounded(batches, mode)
        return runner(train, state, given, lambda state: float(score(state[0], batches)))

    return start


def deep_convnet_variants(case: Case) -> list[peer.Variant]:
    """On a GPU, those that can win. im2col can only against cuDNN without tensor cores, and goes
    untuned, as tuning its many matmuls takes longest of all."""
    forms = [("scan", native_windows, mode) for mode in modes(case)]
    if case.workload.has(Pool):
        forms += [("scan, reshaped pools", reshaped_pools, mode) for mode in modes(case)]
    if case.workload.batch <= MOST_UNFOLDED_BATCH:
        forms.append(("unfolded", im2col_windows, Mode(FLOAT32, autotuned=False)))
    return [
        variant(case, mode, form, partial(build, case, mode, 1, slide))
        for form, slide, mode in forms
    ]


def variants(case: Case) -> list[peer.Variant]:
    workload, gpu = case.workload, case.device == "cuda"
    if gpu and case.deep_convnet:
        return deep_convnet_variants(case)
    unrolls = [1] if case.large else [gpu_unroll(case)] if gpu else [1] if case.brief else [1, 8]
    forms: dict[str, Slide] = {"scan": native_windows}
    if workload.has(Conv) and gpu:
        forms["unfolded"] = im2col_windows
    elif workload.has(Conv):  # on a CPU, XLA's own convolutions make a step ten times as long
        forms, unrolls = {"unfolded": im2col_windows}, [1]
    return [
        variant(case, mode, f"{form}, unroll {unroll}", partial(build, case, mode, unroll, slide))
        for form, slide in forms.items()
        for unroll in unrolls
        for mode in modes(case)
    ]
