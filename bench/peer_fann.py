"""FANN as a peer, through fann.c, on the little that it can do.

FANN 2.2 has dense layers that always have biases, and squared error. It has no ReLU, softmax,
cross-entropy, convolution, dropout, Adam or GPU, and momentum only for a batch of one row. It runs
a net on one thread, so a sweep's nets and a prediction's rows are shared among the cores here.
It keeps the slopes of sigmoid and tanh off zero, so its loss drifts from the others' once units
saturate, as they do in a run of `gates` with many more --epochs.
"""

import ctypes
import os
import sys
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from ctypes import c_char_p, c_float, c_size_t, c_uint, c_void_p
from functools import partial

import numpy as np
from numpy.typing import NDArray

import peer
from case import Case
from data import Floats
from layers import Dense
from workload import Workload

Pointers = NDArray[np.uintp]

CORES = len(os.sched_getaffinity(0))
ARRAY = np.ctypeslib.ndpointer(flags="C_CONTIGUOUS")


def load(path: str) -> ctypes.CDLL:
    library = ctypes.CDLL(path)
    library.bench_create.argtypes = [c_uint, ARRAY, c_void_p, ARRAY, c_float]
    library.bench_create.restype = c_void_p
    library.bench_train.argtypes = [ARRAY, c_size_t, ARRAY, ARRAY, c_size_t, c_size_t, c_size_t]
    library.bench_predict.argtypes = [c_void_p, ARRAY, ARRAY, c_size_t, c_size_t]
    return library


def can_do(workload: Workload) -> bool:
    layers = all(isinstance(each, Dense) or each in ("sigmoid", "tanh") for each in workload.layers)
    trains = workload.loss == "mse" and workload.bias and not workload.moments()
    return layers and (workload.task == "predict" or (trains and not workload.shuffle))


def create(library: ctypes.CDLL, workload: Workload, rates: list[float]) -> Pointers:
    """A net for each rate. Where the workload has no biases, they are zero."""
    tensors, nets = workload.starts(len(rates)), len(rates)
    widths, kinds, blocks = [*workload.shape], [], []
    for number, layer in enumerate(workload.layers):
        if isinstance(layer, Dense):
            widths.append(layer.units)
            kinds.append(b"linear")
            biases = tensors.get(f"{number}.bias", np.zeros((nets, layer.units), np.float32))
            blocks.append(np.dstack([tensors[f"{number}.weight"], biases]).reshape(nets, -1))
        else:
            kinds[-1] = str(layer).encode()
    shape = len(widths), np.array(widths, np.uintc), (c_char_p * len(kinds))(*kinds)
    made = [
        library.bench_create(*shape, *pair) for pair in zip(np.hstack(blocks), rates, strict=True)
    ]
    if not all(made):
        raise MemoryError
    return np.array(made, np.uintp)


def row_pointers(array: Floats) -> Pointers:
    return np.asarray(array.ctypes.data + array.strides[0] * np.arange(len(array)), np.uintp)


def share_out(count: int, work: Callable[[int, slice], None]) -> None:
    """Gives each thread its number, and its part of so many things."""
    threads = min(CORES, count)
    parts = [slice(count * n // threads, count * (n + 1) // threads) for n in range(threads)]
    with ThreadPoolExecutor(threads) as pool:
        list(pool.map(work, range(threads), parts))


def start_predicting(library: ctypes.CDLL, case: Case) -> peer.Runner:
    nets, inputs = create(library, case.workload, [0] * CORES), np.array(case.data().inputs())
    outputs = np.zeros((case.rows, *case.workload.shapes()[-1]), np.float32)

    def predict(thread: int, part: slice) -> None:
        rows = row_pointers(inputs[part]), row_pointers(outputs[part])
        library.bench_predict(int(nets[thread]), *rows, len(rows[0]), case.steps)

    return peer.Runner(partial(share_out, case.rows, predict), outputs=lambda: outputs)


def start_training(library: ctypes.CDLL, case: Case) -> peer.Runner:
    nets, data = create(library, case.workload, case.rates), case.data()
    inputs, targets = np.array(data.inputs()), np.array(data.targets)
    rows = row_pointers(inputs), row_pointers(targets), case.rows

    def take_steps(steps: int) -> None:
        def train(_thread: int, part: slice) -> None:
            library.bench_train(nets[part], len(nets[part]), *rows, case.workload.batch, steps)

        share_out(len(nets), train)

    def loss(net: int) -> float:
        outputs = np.empty_like(targets)
        library.bench_predict(net, row_pointers(inputs), row_pointers(outputs), case.rows, 1)
        return float(np.square(outputs - targets).mean())

    def median_loss() -> float:
        return float(np.median([loss(int(net)) for net in nets]))

    return peer.Runner(partial(take_steps, case.steps), median_loss, take_steps=take_steps)


def variants(library: ctypes.CDLL, case: Case) -> list[peer.Variant]:
    if not can_do(case.workload):
        return []
    start = start_predicting if case.workload.task == "predict" else start_training
    return [peer.Variant("float", peer.at_once(partial(start, library, case)))]


if __name__ == "__main__":
    peer.main("FANN", "2", partial(variants, load(sys.argv[2])))
