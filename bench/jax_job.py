"""A whole job in JAX, for job.py to time: reads both sets, and scores them after every epoch."""

import json
import pickle
import sys
from functools import partial
from pathlib import Path

import jax
import numpy as np
from jax import numpy as jnp

from case import Case
from data import read_images
from jax_train import (
    Batch,
    Parameters,
    arrange,
    first_state,
    forward,
    native_windows,
    stack_batches,
    train_epoch,
)
from workload import Workload


def scores(workload: Workload, parameters: Parameters, batches: Batch) -> dict[str, jax.Array]:
    """Over all the rows at once."""
    inputs, targets, shares = (array.reshape(-1, array.shape[-1]) for array in batches)
    outputs = forward(workload, native_windows, parameters, inputs, {}, jnp.matmul)
    wrong = outputs.argmax(1) != targets.argmax(1)
    loss = -(jax.nn.log_softmax(outputs) * targets).sum()
    return {"loss": loss / shares.sum(), "error": jnp.average(wrong, weights=shares[:, 0])}


def main() -> None:
    case: Case = pickle.loads(Path(sys.argv[1]).read_bytes())
    workload = case.workload
    assert case.images
    jax.config.update("jax_default_matmul_precision", "highest")
    sets = {
        name: stack_batches(workload, read_images(case.images, workload.shape, part))
        for name, part in {"train": "train", "test": "t10k"}.items()
    }
    # Unrolling would cost more in tracing than it saves.
    train = jax.jit(partial(train_epoch, workload, native_windows, 1))
    score = jax.jit(partial(scores, workload))
    state = jax.device_put(first_state(workload, arrange(workload)))
    for epoch in range(case.epochs):
        state = train(state, sets["train"], np.int32(epoch))
        found = jax.device_get({name: score(state[0], rows) for name, rows in sets.items()})
        print(json.dumps({f"{n}_{kind}": float(v) for n in found for kind, v in found[n].items()}))


if __name__ == "__main__":
    main()
