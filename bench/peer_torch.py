"""PyTorch as a peer: eager, and on a GPU with many steps as one CUDA graph."""

import os
import pickle
import subprocess
import sys
from collections.abc import Callable
from dataclasses import asdict, dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import torch
from torch.nn import functional

import peer
from case import Case
from layers import (
    NORM_EPSILON,
    BatchNorm,
    Conv,
    Dropout,
    GlobalAveragePool,
    Layer,
    Pool,
    Residual,
    is_trained,
)
from results import BFLOAT16, FLOAT32, TF32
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
    "elu": functional.elu,
    "selu": functional.selu,
    "mish": functional.mish,
    "softplus": functional.softplus,
    "sin": torch.sin,
}
LOSSES = {
    "mse": functional.mse_loss,
    "mae": functional.l1_loss,
    "huber": functional.huber_loss,
    "cross-entropy": functional.cross_entropy,
    "binary-cross-entropy": functional.binary_cross_entropy_with_logits,
    "poisson": functional.poisson_nll_loss,
}
# Recording a step takes as long as running it eagerly, so a graph is reused along the epoch.
GRAPH_STEPS = 25
SCORED_ROWS = 2048  # at a time, or a batch if that is more
MANY_ROWS = 4096  # past these, cross_entropy's own mean is slow, as one block of a GPU takes it


@dataclass(frozen=True)
class Mode:
    graphed: bool = False
    compiled: bool = False
    channels_first: bool = False  # images have their channels first
    precision: str = FLOAT32

    @property
    def operand(self) -> torch.dtype:
        """The type that a matmul's operands are rounded to."""
        return torch.bfloat16 if self.precision == BFLOAT16 else torch.float32


def capture(warm_up: Callable[[], None], work: Callable[[], None]) -> Callable[[], None]:
    """Records `work` without running it, after `warm_up` has set up the libraries that it calls."""
    stream, graph = torch.cuda.Stream(), torch.cuda.CUDAGraph()
    stream.wait_stream(torch.cuda.current_stream())
    with torch.cuda.stream(stream):
        warm_up()
    torch.cuda.current_stream().wait_stream(stream)
    with torch.cuda.graph(graph):
        work()

    def replay(_recorded: object = work) -> None:
        """It holds `work`, whose tensors the graph reads."""
        graph.replay()

    return replay


def population_linear(
    values: torch.Tensor, weights: torch.Tensor, biases: torch.Tensor | None
) -> torch.Tensor:
    """[nets, rows, units], from weights of [nets, inputs, units]. The nets may share `values`."""
    operands = values.expand(len(weights), -1, -1), weights
    return torch.bmm(*operands) if biases is None else torch.baddbmm(biases[:, None], *operands)


def apply_layers(
    layers: tuple[Layer, ...], prefix: str, named: Parameters, training: bool, values: torch.Tensor
) -> torch.Tensor:
    """In training, batch norm updates its running statistics in `named`."""
    for number, layer in enumerate(layers):
        name = f"{prefix}{number}"
        if isinstance(layer, str):
            values = ACTIVATIONS[layer](values)
        elif isinstance(layer, Dropout):
            values = functional.dropout(values, layer.share, training)
        elif isinstance(layer, Pool):
            pool = functional.avg_pool2d if layer.average else functional.max_pool2d
            values = pool(values, layer.size)
        elif isinstance(layer, GlobalAveragePool):
            values = functional.adaptive_avg_pool2d(values, 1)
        elif isinstance(layer, Residual):
            values = values + apply_layers(layer.body, f"{name}.body.", named, training, values)
        else:
            tensors = named[f"{name}.weight"], named.get(f"{name}.bias")
            if isinstance(layer, BatchNorm):
                running = named[f"{name}.running_mean"], named[f"{name}.running_var"]
                values = functional.batch_norm(
                    values, *running, *tensors, training, layer.momentum, NORM_EPSILON
                )
            elif isinstance(layer, Conv):
                values = functional.conv2d(values, *tensors, layer.stride, layer.pad)
            elif tensors[0].dim() == 3:
                values = population_linear(values, *tensors)
            else:
                values = functional.linear(values.flatten(1), *tensors)
    return values


def forward(
    workload: Workload, named: Parameters, training: bool, values: torch.Tensor
) -> torch.Tensor:
    return apply_layers(workload.layers, "", named, training, values).float()


def net_losses(workload: Workload, named: Parameters, training: bool, batch: Batch) -> torch.Tensor:
    """Each net's mean loss: [nets] for a population, and else a scalar."""
    outputs, targets = forward(workload, named, training, batch[0]), batch[1]
    loss = LOSSES[workload.loss]
    if workload.nets:
        targets = targets.expand(len(outputs), *targets.shape)
        if workload.loss == "cross-entropy":
            each = loss(outputs.flatten(0, 1), targets.flatten(), reduction="none")
        else:
            each = loss(outputs, targets, reduction="none")
        return each.reshape(len(outputs), -1).mean(1)
    if workload.loss == "cross-entropy" and len(outputs) > MANY_ROWS:
        return loss(outputs, targets, reduction="none").mean()
    return loss(outputs, targets)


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


def set_precision(precision: str) -> None:
    float32 = precision != TF32
    torch.set_float32_matmul_precision("highest" if float32 else "high")
    torch.backends.cudnn.allow_tf32 = not float32  # convolutions have a switch of their own


def first_weights(case: Case) -> Parameters:
    """A population's have the nets first and the units last."""
    first = {name: torch.tensor(a, device=case.device) for name, a in case.workload.start().items()}
    if case.workload.nets:
        return {name: torch.stack([t.t()] * len(case.rates)) for name, t in first.items()}
    return first


def start_training(case: Case, mode: Mode) -> peer.Runner:
    set_precision(mode.precision)
    torch.backends.cudnn.benchmark = True
    torch.manual_seed(0)
    workload, first, rounds = case.workload, first_weights(case), mode.precision == BFLOAT16
    named = {
        name: lay_out(t.clone(), mode.channels_first).requires_grad_(is_trained(name))
        for name, t in first.items()
    }
    trained = list(filter(is_trained, named))
    parameters = [named[name] for name in trained]
    optimizer = make_optimizer(workload, parameters, mode.graphed)
    inputs, targets = place_rows(case)
    exact_rows = lay_out(inputs, mode.channels_first), targets
    rows = exact_rows[0].to(mode.operand), targets  # rounded once, ahead of training
    # In bfloat16 the net runs on a rounded copy of the weights. One kernel rounds them all, and one
    # widens their gradients, where autocast would take two for each tensor.
    exact = {name: named[name] for name in trained if rounds and workload.rounds(name)}
    rounded = {name: t.detach().to(mode.operand).requires_grad_() for name, t in exact.items()}
    widened = {name: torch.zeros_like(t) for name, t in exact.items()}
    working = named | rounded

    def plain_loss(batch: Batch) -> torch.Tensor:
        losses = net_losses(workload, working, True, batch)
        return losses.sum() if workload.nets else losses

    loss: Callable[[Batch], torch.Tensor] = plain_loss
    if mode.compiled:
        torch.compiler.reset()  # or the workloads share one limit on recompilations
        options = {"layout_optimization": not mode.channels_first}  # which puts channels last
        loss = torch.compile(plain_loss, dynamic=False, options=options)

    def gradients_of(batch: Batch) -> list[torch.Tensor]:
        if not rounds:
            return list(torch.autograd.grad(loss(batch), parameters))
        with torch.no_grad():
            torch._foreach_copy_(list(rounded.values()), list(exact.values()))
        gradients = torch.autograd.grad(loss(batch), [working[name] for name in trained])
        by_name = dict(zip(trained, gradients, strict=True))
        torch._foreach_copy_(list(widened.values()), [by_name[name] for name in widened])
        return list((by_name | widened).values())

    def train(batches: list[Batch]) -> None:
        for batch in batches:
            if not optimizer:
                gradients = gradients_of(batch)
                with torch.no_grad():
                    torch._foreach_add_(parameters, gradients, alpha=-workload.rate)
                continue
            if rounds:
                for parameter, gradient in zip(parameters, gradients_of(batch), strict=True):
                    parameter.grad = gradient
            else:
                loss(batch).backward()
            optimizer.step()
            optimizer.zero_grad()

    def rehearse(batches: list[Batch]) -> None:
        """Takes a step with each size of batch, and returns to the first weights."""
        train([batches[0], batches[-1]])
        for name, parameter in named.items():
            parameter.detach().copy_(first[name])
            for kept in optimizer.state.get(parameter, {}).values() if optimizer else ():
                kept.zero_()

    def mean_loss() -> float:
        set_precision(FLOAT32)
        torch.backends.cudnn.benchmark = False
        with torch.no_grad():
            parts = split(exact_rows, max(SCORED_ROWS, workload.batch))
            totals = sum(net_losses(workload, named, False, part) * len(part[0]) for part in parts)
        return float(torch.as_tensor(totals).cpu().quantile(0.5)) / case.rows

    if mode.graphed:
        return peer.Runner(graphed_epoch(case, rows, rehearse, train), mean_loss)
    batches = split(rows, workload.batch) * case.passes

    def take_steps(count: int) -> None:
        train(batches[:count])
        wait(case)

    return peer.Runner(
        partial(take_steps, len(batches)),
        mean_loss,
        take_steps=take_steps,
        restarts=not mode.compiled,
    )


def graphed_epoch(
    case: Case,
    rows: Batch,
    rehearse: Callable[[list[Batch]], None],
    train: Callable[[list[Batch]], None],
) -> Callable[[], None]:
    """There is a graph for each length of stretch, which reads a copy of the stretch's rows."""
    batch = case.workload.batch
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
        for stretch in stretches * case.passes:
            if len(stretches) > len(copies):
                for tensor, given in zip(copies[len(stretch[0])], stretch, strict=True):
                    tensor.copy_(given)
            graphs[len(stretch[0])]()
        torch.cuda.synchronize()

    return epoch


def start_predicting(case: Case, mode: Mode) -> peer.Runner:
    set_precision(mode.precision)
    named = {name: tensor.to(mode.operand) for name, tensor in first_weights(case).items()}

    def net(inputs: torch.Tensor) -> torch.Tensor:
        return forward(case.workload, named, False, inputs.to(mode.operand))

    if mode.compiled:
        torch.compiler.reset()
    compiled = torch.compile(net, dynamic=False) if mode.compiled else net
    predict = partial(compiled, place_rows(case)[0])
    run, recorded = peer.repeated(predict, case.steps), not mode.graphed

    def epoch() -> None:
        nonlocal run, recorded
        with torch.no_grad():
            if not recorded:
                run, recorded = capture(predict, run), True
            run()
        wait(case)

    return peer.Runner(epoch, outputs=lambda: predict().cpu().numpy())


def modes(case: Case) -> list[tuple[str, Mode]]:
    """Eager comes last, so that it is cut short where another is plainly faster."""
    gpu, found = case.device == "cuda", {}
    if gpu:
        found["graphed"] = Mode(graphed=True)
    if gpu and case.workload.has(Conv):  # without TF32, either layout may win
        found["graphed, channels first"] = Mode(graphed=True, channels_first=True)
    if case.compiled or (gpu and case.large):
        found["compiled"] = Mode(graphed=gpu, compiled=True)
    if gpu and case.deep_convnet:
        found["compiled"] = Mode(graphed=True, compiled=True)
        found["compiled, channels first"] = Mode(graphed=True, compiled=True, channels_first=True)
    if not (gpu and case.brief):
        found["eager"] = Mode()
    named = [(name, replace(m, precision=p)) for p in case.precisions for name, m in found.items()]
    if case.deep_convnet:  # tensor cores take channels last, so the other layout adds transposes
        named = [(name, m) for name, m in named if m.precision == FLOAT32 or not m.channels_first]
    if gpu and (case.large or (case.workload.task == "predict" and not case.brief)):
        named.append(("graphed", Mode(graphed=True, precision=TF32)))
    return named


def precompile(case: Case, mode: Mode) -> peer.Start:
    """torch.compile works in one thread, so each variant fills the cache from a process of its own.
    If that fails, the variant compiles as it starts."""
    command = [sys.executable, str(Path(__file__).with_name("torch_precompile.py"))]
    request = pickle.dumps((case, asdict(replace(mode, graphed=False))))
    seconds = peer.timed(partial(subprocess.run, command, input=request, stdout=sys.stderr))
    return lambda: replace(start_training(case, mode), compile_seconds=seconds)


def variants(case: Case) -> list[peer.Variant]:
    if case.workload.nets and not case.workload.frugal:  # the fused optimisers have one rate
        return []
    start = start_predicting if case.workload.task == "predict" else start_training

    def build(mode: Mode) -> peer.Start:
        ahead = mode.compiled and case.deep_convnet
        return precompile(case, mode) if ahead else partial(start, case, mode)

    return [peer.Variant(name, partial(build, mode), mode.precision) for name, mode in modes(case)]


if __name__ == "__main__":
    os.environ.setdefault("TORCHINDUCTOR_COMPILE_THREADS", "1")  # no workers beside the timing
    # A failed capture can spoil all that follows it in the process.
    peer.main("PyTorch", torch.__version__, variants, ends_on_failure=True)
