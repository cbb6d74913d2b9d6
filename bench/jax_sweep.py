"""A sweep in JAX: a step of all the nets is one vmap, and an epoch one jitted scan."""

from dataclasses import replace
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import lax
from jax import numpy as jnp

import peer
from case import Case
from jax_compile import compile_scorer, compile_timed, precisions, runner
from jax_train import (
    Batch,
    State,
    batch_loss,
    batch_shapes,
    first_state,
    mean_loss,
    native_windows,
    place_batches,
    update,
)


def unrolled_matmul(values: jax.Array, weights: jax.Array) -> jax.Array:
    """For tiny nets this is much faster than a batch of matmuls."""
    return (values[:, :, None] * weights).sum(1)


def orders(stacked: Batch, nets: int) -> Any:
    """[steps, nets, rows]: each net's own order, drawn once, since shuffling is not timed."""
    random, (steps, rows) = np.random.default_rng(0), stacked.shares.shape[:2]
    drawn = [random.permutation(steps * rows).reshape(steps, rows) for _ in range(nets)]
    return np.stack(drawn, 1).astype(np.int32)


def build(case: Case, precision: str, axis: int) -> peer.Start:
    """`axis` is where the nets lie in each array of weights. The last unrolls the matmuls."""
    workload, shapes, rates = case.workload, batch_shapes(case), np.array(case.rates, np.float32)
    first = workload.starts(len(rates))
    first = {name: np.moveaxis(array, 1, -1) for name, array in first.items()}  # units last
    axes = {name: axis % array.ndim if axis else 0 for name, array in first.items()}
    first = {name: np.moveaxis(array, 0, axes[name]).copy() for name, array in first.items()}
    state = first_state(workload, first)
    order = orders(shapes, len(rates)) if workload.shuffle else None
    matmul = unrolled_matmul if axis == -1 else jnp.matmul
    loss = partial(batch_loss, workload, native_windows, masks={}, matmul=matmul)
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

        unroll = 8 if case.device == "cuda" else 1  # which slows a CPU down
        state = lax.fori_loop(0, case.steps, step, state, unroll=unroll)
        return state

    train = compile_timed(train_epoch, precision, state, (shapes, order))
    score = compile_scorer(partial(mean_loss, jax.vmap(loss, (axes, None))), first, shapes)

    def start() -> peer.Runner:
        batches = place_batches(case)

        def median_loss(state: State) -> float:
            return float(np.median(np.asarray(score(state[0], batches))))

        return runner(train, state, (batches, order), median_loss)

    return start


def variants(case: Case) -> list[peer.Variant]:
    tiny = case.workload.weights() < 100
    # Beside the units, the first layers of all the nets are one wide matrix.
    places = {"innermost": -1} if tiny else {"first": 0, "beside units": -2}
    return [
        peer.Variant(
            f"vmap, nets {place}", partial(build, case, precision, axis), precision == "highest"
        )
        for place, axis in places.items()
        for precision in (["highest"] if tiny else precisions(case))  # no matmul to round
    ]
