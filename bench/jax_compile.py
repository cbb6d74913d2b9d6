"""Compiles JAX's programs ahead of time, from shapes alone, and then runs them."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

import jax
import numpy as np
from jax import numpy as jnp

import peer
from case import Case
from results import BFLOAT16, FLOAT32, TF32

UNTUNED = {"xla_gpu_autotune_level": 0, "xla_gpu_enable_triton_gemm": False}
SHORT_STEPS = 200  # in an epoch of a frugal workload: then a step is short enough to unroll


class Program(NamedTuple):
    run: Any
    compile_seconds: float


class Mode(NamedTuple):
    precision: str = FLOAT32
    autotuned: bool = True  # XLA searches for fast kernels, which takes seconds

    @property
    def operand(self) -> Any:
        """The type that a matmul's operands are rounded to."""
        return jnp.bfloat16 if self.precision == BFLOAT16 else jnp.float32


def floats(*shape: int) -> Any:
    return jax.ShapeDtypeStruct(shape, np.float32)


def tunes_last(case: Case) -> bool:
    """Whether each program is first compiled without autotuning, and with it if time allows."""
    return case.workload.frugal and case.device == "cuda" and not case.deep_convnet


def modes(case: Case) -> list[Mode]:
    precisions = [*case.precisions, *([TF32] if case.device == "cuda" and not case.brief else [])]
    tunings = [True, False] if tunes_last(case) else [True]
    return [Mode(precision, autotuned) for precision in precisions for autotuned in tunings]


def variant(case: Case, mode: Mode, name: str, build: Callable[[], peer.Start]) -> peer.Variant:
    name += "" if mode.autotuned else ", untuned"
    return peer.Variant(name, build, mode.precision, mode.autotuned and tunes_last(case))


def gpu_unroll(case: Case) -> int:
    """On an H100, unrolling by 32 gains nothing over 8 and takes far longer to compile."""
    return 8 if not case.workload.frugal else 4 if case.steps >= SHORT_STEPS else 1


def compile_in(mode: Mode, function: Callable[..., Any], *arguments: Any) -> Any:
    """On a GPU, the default precision of a matmul of floats is TF32."""
    shapes = jax.tree.map(lambda array: jax.ShapeDtypeStruct(array.shape, array.dtype), arguments)
    with jax.default_matmul_precision("highest" if mode.precision == FLOAT32 else "default"):
        lowered = jax.jit(function).lower(*shapes)
    if not mode.autotuned:
        with suppress(RuntimeError):  # XLA's options come and go
            return lowered.compile(UNTUNED)
    return lowered.compile()


def compile_timed(epoch: Callable[..., Any], mode: Mode, state: Any, given: Any) -> Program:
    """`epoch` also takes its own number, which is counted on the device."""

    def counted(state: Any, given: Any, number: jax.Array) -> Any:
        return epoch(state, given, number), number + 1

    begun = time.perf_counter()
    run = compile_in(mode, counted, state, given, np.int32(0))
    return Program(run, time.perf_counter() - begun)


def compile_scorer(function: Callable[..., Any], *arguments: Any) -> Any:
    """It is not timed, so it goes without autotuning."""
    return compile_in(Mode(autotuned=False), function, *arguments)


def once_for_each(function: Callable[..., Any]) -> Callable[..., Any]:
    """Like `cache`, but a second thread waits for the first's answer."""
    locks: dict[Any, threading.Lock] = {}
    cached = cache(function)

    def guarded(*arguments: Any) -> Any:
        with locks.setdefault(arguments, threading.Lock()):
            return cached(*arguments)

    return guarded


def runner(program: Program, state: Any, given: Any, loss: Callable[[Any], float]) -> peer.Runner:
    state, given, number = jax.block_until_ready(jax.device_put((state, given, np.int32(0))))

    def epoch() -> None:
        nonlocal state, number
        state, number = jax.block_until_ready(program.run(state, given, number))

    return peer.Runner(epoch, lambda: loss(state), compile_seconds=program.compile_seconds)
