"""JAX as a peer: a whole epoch is one jitted scan."""

from functools import partial

import jax
import numpy as np

import peer
from workloads import Data, Floats, Workload

Parameters = dict[str, jax.Array]  # weights are [inputs, outputs]
Batch = tuple[jax.Array, jax.Array]


def stack_batches(workload: Workload, data: Data) -> tuple[Floats, Floats]:
    """Inputs [steps, batch, features] and one-hot targets [steps, batch, classes].

    Targets are divided by the rows of their batch and are zero in the rows that pad the last, so
    a short batch needs no code of its own."""
    rows = len(data.labels)
    steps, batch = workload.steps(rows), min(workload.batch, rows)
    one_hot = np.eye(workload.widths[-1], dtype=np.float32)[data.labels]
    inputs, targets = (
        np.pad(array, ((0, steps * batch - rows), (0, 0))).reshape(steps, batch, -1)
        for array in (data.inputs, one_hot)
    )
    return inputs, targets / targets.sum(axis=(1, 2), keepdims=True)


def prepare(precision: str, unroll: int, workload: Workload, data: Data) -> peer.Trainer:
    def loss(parameters: Parameters, batch: Batch) -> jax.Array:
        values, targets = batch
        for depth, (weight, bias) in enumerate(workload.tensor_names()):
            values = jax.nn.relu(values) if depth else values
            values = jax.numpy.matmul(values, parameters[weight], precision=precision)
            if workload.bias:
                values += parameters[bias]
        return -(jax.nn.log_softmax(values) * targets).sum()

    def step(parameters: Parameters, batch: Batch) -> tuple[Parameters, None]:
        gradients = jax.grad(loss)(parameters, batch)
        return {name: p - workload.rate * gradients[name] for name, p in parameters.items()}, None

    scan = jax.jit(partial(jax.lax.scan, step, unroll=unroll))
    start = {name: tensor.T.copy() for name, tensor in workload.start().items()}
    state, batches = jax.block_until_ready(jax.device_put((start, stack_batches(workload, data))))

    def epoch() -> None:
        nonlocal state
        state, _ = jax.block_until_ready(scan(state, batches))

    return peer.Trainer(epoch, lambda: {name: np.asarray(p).T for name, p in state.items()})


def variants(device: str, _compile: bool) -> list[peer.Variant]:
    jax.config.update("jax_platforms", device)
    # On an H100, unrolling by 32 gains nothing over 8 and takes far longer to compile.
    found = [peer.Variant(f"JAX, unroll {n}", partial(prepare, "highest", n)) for n in (1, 8)]
    if device == "cuda":
        found.append(peer.Variant("JAX, unroll 8, TF32", partial(prepare, "default", 8), False))
    return found


if __name__ == "__main__":
    peer.main(f"JAX {jax.__version__}", variants)
