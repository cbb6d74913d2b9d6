"""PyTorch as a peer: eager, and on a GPU with many steps as one CUDA graph."""

import os
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial

import torch
from torch.nn import functional

import peer
from case import Case
from layers import Conv, Dense, Dropout, Pool
from workload import Workload

Batch = tuple[torch.Tensor, torch.Tensor]
Parameters = dict[str, torch.Tensor]

ACTIVATIONS = {
    "relu": torch.relu,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "gelu": functional.gelu,
    "silu": functional.silu,
    "leaky_relu": functional.leaky_relu,
}
# Recording a step takes as long as running it eagerly, so a graph is reused along the epoch.
GRAPH_STEPS = 25
SCORED_ROWS = 2048  # at a time


@dataclass(frozen=True)
class Mode:
    graphed: bool = False
    compiled: bool = False
    channels_first: bool = False  # images have their channels first
    float32: bool = True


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


def forward(
    workload: Workload, named: Parameters, training: bool, values: torch.Tensor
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
    return values


def batch_loss(workload: Workload, named: Parameters, training: bool, batch: Batch) -> torch.Tensor:
    loss = functional.mse_loss if workload.loss == "mse" else functional.cross_entropy
    return loss(forward(workload, named, training, batch[0]), batch[1])


def make_optimizer(
    workload: Workload, parameters: list[torch.Tensor], graphed: bool
) -> torch.optim.Optimizer | None:
    """None for plain SGD, which is quicker as one call than through an optimiser."""
    if workload.optimizer != "sgd":
        kind = torch.optim.AdamW if workload.optimizer == "adamw" else torch.optim.Adam
        return kind(
            parameters, workload.rate, weight_decay=workload.decay(), fused=True, capturable=graphed
        )
    if workload.momentum:
        return torch.optim.SGD(parameters, workload.rate, workload.momentum, fused=True)
    return None


def split(rows: Batch, size: int) -> list[Batch]:
    return list(zip(rows[0].split(size), rows[1].split(size), strict=True))


def lay_out(tensor: torch.Tensor, channels_first: bool) -> torch.Tensor:
    return (
        tensor
        if channels_first or tensor.dim() != 4
        else tensor.to(memory_format=torch.channels_last)
    )


@lru_cache(maxsize=1)
def place_rows(case: Case) -> Batch:
    data = case.data()
    inputs, targets = (torch.tensor(a, device=case.device) for a in (data.raw, data.targets))
    return inputs / 255 if inputs.dtype == torch.uint8 else inputs, targets


def wait(case: Case) -> None:
    if case.device == "cuda":
        torch.cuda.synchronize()


def set_precision(float32: bool) -> None:
    torch.set_float32_matmul_precision("highest" if float32 else "high")
    torch.backends.cudnn.allow_tf32 = not float32  # convolutions have a switch of their own


def start_training(case: Case, mode: Mode) -> peer.Runner:
    set_precision(mode.float32)
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(0)
    workload = case.workload
    first = {name: torch.tensor(a, device=case.device) for name, a in workload.start().items()}
    named = {
        name: lay_out(t.clone(), mode.channels_first).requires_grad_() for name, t in first.items()
    }
    parameters = list(named.values())
    optimizer = make_optimizer(workload, parameters, mode.graphed)
    inputs, targets = place_rows(case)
    rows = lay_out(inputs, mode.channels_first), targets

    def plain_loss(batch: Batch) -> torch.Tensor:
        return batch_loss(workload, named, True, batch)

    if mode.compiled:
        torch.compiler.reset()  # or the workloads share one limit on recompilations
    loss = torch.compile(plain_loss, dynamic=False) if mode.compiled else plain_loss

    def train(batches: list[Batch]) -> None:
        for batch in batches:
            if optimizer:
                loss(batch).backward()
                optimizer.step()
                optimizer.zero_grad()
            else:
                gradients = torch.autograd.grad(loss(batch), parameters)
                with torch.no_grad():
                    torch._foreach_add_(parameters, gradients, alpha=-workload.rate)

    def rehearse(batches: list[Batch]) -> None:
        """Takes a step with each size of batch, and returns to the first weights."""
        train([batches[0], batches[-1]])
        for name, parameter in named.items():
            parameter.detach().copy_(first[name])
            for kept in optimizer.state[parameter].values() if optimizer else ():
                kept.zero_()

    def mean_loss() -> float:
        set_precision(True)
        torch.backends.cudnn.benchmark = False
        with torch.no_grad():
            parts = split(rows, SCORED_ROWS)
            total = sum(batch_loss(workload, named, False, part) * len(part[0]) for part in parts)
        return float(total) / case.rows

    if mode.graphed:
        return peer.Runner(graphed_epoch(rows, workload.batch, rehearse, train), mean_loss)
    batches = split(rows, workload.batch)

    def take_steps(count: int) -> None:
        train(batches[:count])
        wait(case)

    return peer.Runner(
        partial(take_steps, len(batches)),
        mean_loss,
        take_steps=None if mode.compiled else take_steps,
    )


def graphed_epoch(
    rows: Batch,
    batch: int,
    rehearse: Callable[[list[Batch]], None],
    train: Callable[[list[Batch]], None],
) -> Callable[[], None]:
    """There is a graph for each length of stretch, which reads a copy of the stretch's rows."""
    stretches = split(rows, GRAPH_STEPS * batch)
    copies = {
        len(part[0]): (part[0].clone(), part[1].clone()) for part in (stretches[0], stretches[-1])
    }
    graphs: dict[int, Callable[[], None]] = {}

    def epoch() -> None:
        if not graphs:  # all before the first step, which a rehearsal would undo
            for length, copy in copies.items():
                batches = split(copy, batch)
                graphs[length] = capture(partial(rehearse, batches), partial(train, batches))
        for stretch in stretches:
            if len(stretches) > len(copies):
                for tensor, given in zip(copies[len(stretch[0])], stretch, strict=True):
                    tensor.copy_(given)
            graphs[len(stretch[0])]()
        torch.cuda.synchronize()

    return epoch


def start_predicting(case: Case, mode: Mode) -> peer.Runner:
    set_precision(mode.float32)
    named = {name: torch.tensor(a, device=case.device) for name, a in case.workload.start().items()}
    predict = partial(forward, case.workload, named, False, place_rows(case)[0])
    if mode.compiled:
        torch.compiler.reset()
        predict = partial(torch.compile(forward, dynamic=False), *predict.args)
    run, recorded = peer.repeated(predict, case.steps), not mode.graphed

    def epoch() -> None:
        nonlocal run, recorded
        with torch.no_grad():
            if not recorded:
                run, recorded = capture(predict, run), True
            run()
        wait(case)

    return peer.Runner(epoch, outputs=lambda: predict().cpu().numpy())


def modes(case: Case) -> dict[str, Mode]:
    """Eager comes last, so that it is cut short where another is plainly faster."""
    gpu, found = case.device == "cuda", {}
    if gpu:
        found["graphed"] = Mode(graphed=True)
    if gpu and case.workload.has(Conv):  # without TF32, either layout may win
        found["graphed, channels first"] = Mode(graphed=True, channels_first=True)
    if gpu and (case.large or case.workload.task == "predict"):
        found["graphed, TF32"] = Mode(graphed=True, float32=False)
    if case.compiled or (gpu and case.large):
        found["compiled"] = Mode(graphed=gpu, compiled=True)
    if not (gpu and case.drawn):
        found["eager"] = Mode()
    return found


def variants(case: Case) -> list[peer.Variant]:
    if case.workload.nets:
        return []
    start = start_predicting if case.workload.task == "predict" else start_training
    return [
        peer.Variant(name, peer.at_once(partial(start, case, mode)), mode.float32)
        for name, mode in modes(case).items()
    ]


if __name__ == "__main__":
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # no workers beside the timing
    # A failed capture can spoil all that follows it in the process.
    peer.main("PyTorch", torch.__version__, variants, ends_on_failure=True)
