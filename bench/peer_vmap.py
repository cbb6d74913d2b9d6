"""JAX as the peer of a sweep: a step of all the nets is one vmap, and an epoch one jitted scan."""

import itertools
from dataclasses import replace
from functools import partial

import jax
import numpy as np
from jax import lax
from jax import numpy as jnp

import peer
from data import Data
from peer_jax import Batch, State, arrange, batch_loss, slide_natively, stack_batches, update
from workloads import Tensors, Workload


def multiply_out(values: jax.Array, weights: jax.Array) -> jax.Array:
    """For tiny nets this is much faster than a batch of matrix products."""
    return (values[:, :, None] * weights).sum(1)


def starts(workload: Workload, nets: int) -> Tensors:
    """With nets first. A net's own weights are drawn as minnow draws them before tanh."""
    random, tensors = np.random.default_rng(0), {}
    for name, tensor in arrange(workload).items():
        tensors[name] = np.repeat(tensor[None], nets, 0)
        if workload.own_weights and tensor.ndim > 1:
            tensors[name][:] = random.uniform(-1, 1, tensors[name].shape) * (3 / len(tensor)) ** 0.5
    return tensors


def orders(stacked: Batch, nets: int) -> jax.Array:
    """[steps, nets, rows]: each net's own order, drawn once, since shuffling is not timed."""
    random, (steps, rows) = np.random.default_rng(0), stacked.shares.shape[:2]
    drawn = [random.permutation(steps * rows).reshape(steps, rows) for _ in range(nets)]
    return jnp.stack(drawn, 1)


def prepare(
    device: str, precision: str, unroll: int, axis: int, workload: Workload, data: Data
) -> peer.Trainer:
    """`axis` is where the nets lie in each array of weights. Innermost, products are spelt out."""
    jax.config.update("jax_default_matmul_precision", precision)
    rates = jnp.array(workload.rates(device))
    start = starts(workload, len(rates))
    axes = {name: axis % array.ndim if axis else 0 for name, array in start.items()}
    start = {name: np.moveaxis(array, 0, axes[name]).copy() for name, array in start.items()}
    zeros = [jax.tree.map(np.zeros_like, start)] * workload.moments()
    stacked = stack_batches(workload, data)
    state, batches = jax.block_until_ready(jax.device_put(((start, *zeros), stacked)))
    order = orders(stacked, len(rates)) if workload.shuffle else None
    product = multiply_out if axis == -1 else jnp.matmul
    loss = partial(batch_loss, workload, slide_natively, masks={}, product=product)
    state_axes, steps = (axes,) * len(state), len(stacked.shares)

    def step_one(state: State, rate: float, batch: Batch, count: jax.Array) -> State:
        return update(replace(workload, rate=rate), state, jax.grad(loss)(state[0], batch), count)

    step_all = jax.vmap(
        step_one, (state_axes, 0, 0 if workload.shuffle else None, None), state_axes
    )

    def train(state: State, batches: Batch, order: jax.Array | None, epoch: int) -> State:
        def step(number: jax.Array, state: State) -> State:
            if order is None:
                batch = Batch(*(array[number % steps] for array in batches))
            else:
                rows = order[number % steps]
                batch = Batch(*(array.reshape(-1, *array.shape[2:])[rows] for array in batches))
            stepped: State = step_all(state, rates, batch, epoch * length + number + 1.0)
            return stepped

        length = steps * workload.passes(device)
        state = lax.fori_loop(0, length, step, state, unroll=unroll)
        return state

    jitted, numbers = jax.jit(train), itertools.count()

    def epoch() -> None:
        nonlocal state
        state = jax.block_until_ready(jitted(state, batches, order, next(numbers)))

    def median_loss() -> float:
        score = jax.jit(jax.vmap(loss, (axes, None)))
        means = [score(state[0], Batch(*batch)) for batch in zip(*stacked, strict=True)]
        rows = np.count_nonzero(stacked.shares, axis=(1, 2))
        return float(np.median(np.average(jax.device_get(means), axis=0, weights=rows)))

    return peer.Trainer(epoch, median_loss)


def variants(device: str, workload: Workload, _compile: bool) -> list[peer.Variant]:
    jax.config.update("jax_platforms", device)
    tiny = sum(tensor.size for tensor in workload.start().values()) < 100
    # Beside the units, the first layers of all the nets are one wide matrix.
    places = {"innermost": -1} if tiny else {"first": 0, "beside units": -2}
    unroll = 8 if device == "cuda" else 1  # which slows a CPU down
    found = []
    for place, axis in places.items():
        title = f"JAX vmap, nets {place}"
        found.append(peer.Variant(title, partial(prepare, device, "highest", unroll, axis)))
        if device == "cuda" and not tiny:  # a tiny net has no product to round
            rough = partial(prepare, device, "default", unroll, axis)
            found.append(peer.Variant(f"{title}, TF32", rough, False))
    return found


if __name__ == "__main__":
    peer.main(f"JAX {jax.__version__}", variants)
