"""PyTorch as a peer: eager, and on a GPU with a whole epoch as one CUDA graph."""

from collections.abc import Callable
from functools import partial

import torch
from torch.nn import functional

import peer
from data import Data
from layers import Conv, Dense, Dropout, Pool
from workloads import Workload

Batch = tuple[torch.Tensor, torch.Tensor]
Parameters = dict[str, torch.Tensor]

ACTIVATIONS = {"relu": torch.relu, "tanh": torch.tanh, "gelu": functional.gelu}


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


def batch_loss(
    workload: Workload,
    named: Parameters,
    training: bool,
    values: torch.Tensor,
    targets: torch.Tensor,
) -> torch.Tensor:
    for number, layer in enumerate(workload.layers):
        if isinstance(layer, str):
            values = ACTIVATIONS[layer](values)
        elif isinstance(layer, Dropout):
            values = functional.dropout(values, layer.share, training)
        elif isinstance(layer, Pool):
            pool = functional.avg_pool2d if layer.average else functional.max_pool2d
            values = pool(values, layer.size)
        else:
            tensors = named[f"{number}.weight"], named.get(f"{number}.bias")
            if isinstance(layer, Dense):
                values = functional.linear(values.flatten(1), *tensors)
            else:
                values = functional.conv2d(values, *tensors, padding=layer.pad)
    loss = functional.mse_loss if workload.loss == "mse" else functional.cross_entropy
    return loss(values, targets)


def make_optimizer(
    workload: Workload, parameters: list[torch.Tensor], graphed: bool
) -> torch.optim.Optimizer | None:
    """None for plain SGD, which is quicker as one call than through an optimiser."""
    if workload.optimizer == "adam":
        return torch.optim.Adam(parameters, workload.rate, fused=True, capturable=graphed)
    if workload.momentum:
        return torch.optim.SGD(parameters, workload.rate, workload.momentum, fused=True)
    return None


def prepare(
    device: str,
    workload: Workload,
    data: Data,
    graphed: bool = False,
    compiled: bool = False,
    layout: torch.memory_format = torch.channels_last,
) -> peer.Trainer:
    def place(array: object) -> torch.Tensor:
        tensor = torch.tensor(array, device=device)
        return tensor.to(memory_format=layout) if tensor.dim() == 4 else tensor

    start = workload.start()
    named = {name: place(tensor).requires_grad_() for name, tensor in start.items()}
    parameters = list(named.values())
    optimizer = make_optimizer(workload, parameters, graphed)
    inputs, targets = place(data.inputs()), place(data.targets)
    batches = list(zip(inputs.split(workload.batch), targets.split(workload.batch), strict=True))

    def loss(values: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
        return batch_loss(workload, named, True, values, targets)

    if compiled:
        torch.compiler.reset()  # or the workloads share one limit on recompilations
    forward = torch.compile(loss, dynamic=False) if compiled else loss

    def train(some: list[Batch]) -> None:
        for batch in some:
            if optimizer:
                forward(*batch).backward()
                optimizer.step()
                optimizer.zero_grad()
            else:
                gradients = torch.autograd.grad(forward(*batch), parameters)
                with torch.no_grad():
                    torch._foreach_add_(parameters, gradients, alpha=-workload.rate)

    def warm_up() -> None:
        """Takes a step with each size of batch, and undoes them."""
        train([batches[0], batches[-1]])
        for name, parameter in named.items():
            parameter.detach().copy_(place(start[name]))
            for kept in optimizer.state[parameter].values() if optimizer else ():
                kept.zero_()

    run: Callable[[], None] = partial(train, batches)

    def epoch() -> None:
        nonlocal run, graphed
        if graphed:
            run, graphed = capture(warm_up, run), False
        run()
        if device == "cuda":
            torch.cuda.synchronize()

    def mean_loss() -> float:
        with torch.no_grad():
            total = sum(batch_loss(workload, named, False, *b) * len(b[0]) for b in batches)
        return float(total) / len(targets)

    return peer.Trainer(epoch, mean_loss)


def variants(device: str, workload: Workload, with_compile: bool) -> list[peer.Variant]:
    torch.set_float32_matmul_precision("highest")
    torch.backends.cudnn.allow_tf32 = False  # convolutions have a switch of their own
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(0)
    tuned = partial(prepare, device, graphed=device == "cuda")
    found = [peer.Variant("PyTorch eager", partial(prepare, device))]
    if device == "cuda":
        found.append(peer.Variant("PyTorch graphed", tuned))
    if device == "cuda" and workload.has(Conv):  # without TF32, either layout may win
        planar = partial(tuned, layout=torch.contiguous_format)
        found.append(peer.Variant("PyTorch graphed, channels first", planar))
    if with_compile:
        found.append(peer.Variant("PyTorch compiled", partial(tuned, compiled=True)))
    return found


if __name__ == "__main__":
    peer.main(f"PyTorch {torch.__version__}", variants)
