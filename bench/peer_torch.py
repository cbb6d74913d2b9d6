"""PyTorch as a peer: eager, and on a GPU with a whole epoch as one CUDA graph."""

from collections.abc import Callable
from functools import partial

import torch
from torch.nn import functional

import peer
from workloads import Data, Workload

Batch = tuple[torch.Tensor, torch.Tensor]


def capture(warm_up: Callable[[], None], work: Callable[[], None]) -> Callable[[], None]:
    """Records `work` without running it, after `warm_up` has set up the libraries that it calls."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        warm_up()
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph):
        work()
    return lambda: graph.replay()


def prepare(
    device: str, workload: Workload, data: Data, graphed: bool = False, compiled: bool = False
) -> peer.Trainer:
    named = {
        name: torch.tensor(tensor, device=device, requires_grad=True)
        for name, tensor in workload.start().items()
    }
    parameters = list(named.values())
    layers = [(named[weight], named.get(bias)) for weight, bias in workload.tensor_names()]
    inputs, labels = (torch.as_tensor(array, device=device) for array in (data.inputs, data.labels))
    batches = list(zip(inputs.split(workload.batch), labels.split(workload.batch), strict=True))

    def loss(values: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        for depth, (weight, bias) in enumerate(layers):
            values = functional.linear(values.relu() if depth else values, weight, bias)
        return functional.cross_entropy(values, targets)

    if compiled:
        torch.compiler.reset()  # or the workloads share one limit on recompilations
    forward = torch.compile(loss, dynamic=False) if compiled else loss

    def train(some: list[Batch], rate: float) -> None:
        for batch in some:
            gradients = torch.autograd.grad(forward(*batch), parameters)
            with torch.no_grad():
                torch._foreach_add_(parameters, gradients, alpha=-rate)

    warm_up = partial(train, [batches[0], batches[-1]], 0)  # both shapes; changes no weight
    run: Callable[[], None] = partial(train, batches, workload.rate)

    def epoch() -> None:
        nonlocal run, graphed
        if graphed:
            run, graphed = capture(warm_up, run), False
        run()
        if device == "cuda":
            torch.cuda.synchronize()

    return peer.Trainer(epoch, lambda: {name: p.numpy(force=True) for name, p in named.items()})


def variants(device: str, with_compile: bool) -> list[peer.Variant]:
    torch.set_float32_matmul_precision("highest")
    tuned = partial(prepare, device, graphed=device == "cuda")
    found = [peer.Variant("PyTorch eager", partial(prepare, device))]
    if device == "cuda":
        found.append(peer.Variant("PyTorch graphed", tuned))
    if with_compile:
        found.append(peer.Variant("PyTorch compiled", partial(tuned, compiled=True)))
    return found


if __name__ == "__main__":
    peer.main(f"PyTorch {torch.__version__}", variants)
