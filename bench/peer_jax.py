"""JAX as a peer."""

import jax

import jax_predict
import jax_sweep
import jax_train
import peer
from case import Case


def variants(case: Case) -> list[peer.Variant]:
    if case.workload.task == "predict":
        return jax_predict.variants(case)
    return jax_sweep.variants(case) if case.workload.nets else jax_train.variants(case)


if __name__ == "__main__":
    peer.main("JAX", jax.__version__, variants)
