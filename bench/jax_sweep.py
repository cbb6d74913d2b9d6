"""A sweep in JAX: a step of all the nets is one vmap, and an epoch one jitted scan."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import lax
from jax import numpy as jnp

import peer
from case import Case
from jax_compile import (
    Mode,
    compile_scorer,
    compile_timed,
    gpu_unroll,
    modes,
    once_for_each,
    runner,
    variant,
)
from jax_train import (
    Batch,
    State,
    batch_loss,
    batch_shapes,
    first_state,
    mean_loss,
    native_windows,
    place_batches,
    rounded,
    update,
)
from results import TF32
from workload import Tensors


def unrolled_matmul(values: jax.Array, weights: jax.Array) -> jax.Array:
    """For tiny nets this is much faster than a batch of matmuls."""
    return (values[:, :, None] * weights).sum(1)


def orders(stacked: Batch, nets: int) -> Any:
    """[steps, nets, rows]: each net's own order, drawn once, since shuffling is not timed."""
    random, (steps, rows) = np.random.default_rng(0), stacked.shares.shape[:2]
    drawn = [random.permutation(steps * rows).reshape(steps, rows) for _ in range(nets)]
    return np.stack(drawn, 1).astype(np.int32)


@once_for_each
def first_weights(case: Case, axis: int) -> tuple[Tensors, dict[str, int]]:
    """With the axis of the nets in each array, which is `axis` where an array has so many."""
    first = case.workload.starts(len(case.rates))
    first = {name: np.moveaxis(array, 1, -1) for name, array in first.items()}  # units last
    axes = {name: axis % array.ndim if axis else 0 for name, array in first.items()}
    return {name: np.moveaxis(array, 0, axes[name]).copy() for name, array in first.items()}, axes


def one_loss(case: Case, axis: int) -> Callable[..., jax.Array]:
    matmul = unrolled_matmul if axis == -1 else jnp.matmul
    return partial(batch_loss, case.workload, native_windows, masks={}, matmul=matmul)


@once_for_each
def scorer(case: Case, axis: int) -> Any:
    first, axes = first_weights(case, axis)
    losses = jax.vmap(one_loss(case, axis), (axes, None))
    return compile_scorer(partial(mean_loss, losses), first, batch_shapes(case))


def build(case: Case, mode: Mode, axis: int) -> peer.Start:
    """`axis` is where the nets lie in each array of weights. The last unrolls the matmuls."""
    workload, shapes, rates = case.workload, batch_shapes(case), np.array(case.rates, np.float32)
    (first, axes), loss = first_weights(case, axis), one_loss(case, axis)
    state = first_state(workload, first)
    order = orders(shapes, len(rates)) if workload.shuffle else None
    state_axes = (axes,) * len(state)

    def step_one(state: State, rate: float, batch: Batch, count: jax.Array) -> State:
        return update(replace(workload, rate=rate), state, jax.grad(loss)(state[0], batch), count)

    step_all = jax.vmap(
        step_one, (state_axes, 0, 0 if workload.shuffle else None, None), state_axes
    )

    def train_epoch(state: State, given: tuple[Batch, Any], epoch: jax.Array) -> State:
        batches, order = given

        def step(number: jax.Array, state: State) -> State:
            if order is None:
                batch = Batch(*(array[number % case.batches] for array in batches))
            else:
                rows = order[number % case.batches]
                batch = Batch(*(array.reshape(-1, *array.shape[2:])[rows] for array in batches))
            stepped: State = step_all(state, rates, batch, epoch * case.steps + number + 1.0)
            return stepped

        unroll = gpu_unroll(case) if case.device == "cuda" else 1  # which slows a CPU down
        state = lax.fori_loop(0, case.steps, step, state, unroll=unroll)
        return state

    train = compile_timed(train_epoch, mode, state, (rounded(shapes, mode), order))
    score = scorer(case, axis)

    def start() -> peer.Runner:
        batches = place_batches(case)

        def median_loss(state: State) -> float:
            return float(np.median(np.asarray(score(state[0], batches))))

        return runner(train, state, (rounded(batches, mode), order), median_loss)

    return start


def variants(case: Case) -> list[peer.Variant]:
    tiny = case.workload.weights() < 100
    # Beside the units, the first layers of all the nets are one wide matrix.
    places = {"innermost": -1} if tiny else {"first": 0, "beside units": -2}
    return [
        variant(case, mode, f"vmap, nets {place}", partial(build, case, mode, axis))
        for place, axis in list(places.items())[: 1 if case.brief else None]
        for mode in modes(case)
        if not (tiny and mode.precision == TF32)  # it has no matmul to round
    ]
