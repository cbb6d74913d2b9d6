"""Prediction in JAX: one compiled call for each, with no wait between them."""

import time
from functools import partial

import jax
import numpy as np
from jax import numpy as jnp

import peer
from case import Case
from jax_compile import Mode, compile_in, floats, modes, variant
from jax_train import arrange, forward, native_windows


def build(case: Case, mode: Mode) -> peer.Start:
    workload, weights, begun = case.workload, arrange(case.workload), time.perf_counter()
    net = partial(forward, workload, native_windows, masks={}, matmul=jnp.matmul)
    names = list(weights)

    def flat(inputs: jax.Array, *arrays: jax.Array) -> jax.Array:
        """A call with no dictionary to take apart is quicker."""
        return net(dict(zip(names, arrays, strict=True)), inputs.astype(mode.operand))

    weights = {name: array.astype(mode.operand) for name, array in weights.items()}
    program = compile_in(mode, flat, floats(case.rows, *workload.shape), *weights.values())
    compile_seconds = time.perf_counter() - begun

    def start() -> peer.Runner:
        given = jax.device_put([np.array(case.data().inputs()), *weights.values()])
        predict = partial(program, *jax.block_until_ready(given))
        all_but_last = peer.repeated(predict, case.steps - 1)

        def epoch() -> None:
            all_but_last()
            predict().block_until_ready()

        return peer.Runner(
            epoch, outputs=lambda: np.asarray(predict()), compile_seconds=compile_seconds
        )

    return start


def variants(case: Case) -> list[peer.Variant]:
    return [variant(case, mode, "jit", partial(build, case, mode)) for mode in modes(case)]
