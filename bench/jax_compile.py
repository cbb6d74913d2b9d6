"""Compiles JAX's programs ahead of time, from shapes alone, and then runs them."""

import time
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import numpy as np

import peer
from case import Case

UNTUNED = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}


class Program(NamedTuple):
    run: Any
    compile_seconds: float


def floats(*shape: int) -> Any:
    return jax.ShapeDtypeStruct(shape, np.float32)


def precisions(case: Case) -> list[str]:
    """On a GPU, the default is TF32."""
    return ["highest", "default"] if case.device == "cuda" and not case.drawn else ["highest"]


def lower(function: Callable[..., Any], precision: str, *arguments: Any) -> Any:
    shapes = jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), arguments)
    with jax.default_matmul_precision(precision):
        return jax.jit(function).lower(*shapes)


def compile_timed(epoch: Callable[..., Any], precision: str, state: Any, given: Any) -> Program:
    """`epoch` also takes its own number, which is counted on the device."""

    def counted(state: Any, given: Any, number: jax.Array) -> Any:
        return epoch(state, given, number), number + 1

    begun = time.perf_counter()
    run = lower(counted, precision, state, given, np.int32(0)).compile()
    return Program(run, time.perf_counter() - begun)


def compile_scorer(function: Callable[..., Any], *arguments: Any) -> Any:
    """It is not timed, so it goes without the search for fast kernels, which takes seconds."""
    try:
        return lower(function, "highest", *arguments).compile(UNTUNED)
    except RuntimeError:  # XLA's options come and go
        return lower(function, "highest", *arguments).compile()


def runner(program: Program, state: Any, given: Any, loss: Callable[[Any], float]) -> peer.Runner:
    state, given, number = jax.block_until_ready(jax.device_put((state, given, np.int32(0))))

    def epoch() -> None:
        nonlocal state, number
        state, number = jax.block_until_ready(program.run(state, given, number))

    return peer.Runner(epoch, lambda: loss(state), compile_seconds=program.compile_seconds)
