"""Makes every run of cases.py with PyTorch in float64, and rewrites answers.json.

usage: python tests/pytorch/record.py"""

import math
from unittest import mock

import torch
from torch import nn
from torch.nn import functional
from torch.optim import lr_scheduler

import answers
import masks
from cases import BINARY, CLASSES, RUNS, Run
from net import Dropout, build
from problem import Problem, draw


def standard_scaling(values: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
    """The mean and deviation of each feature, or of each channel of images."""
    axes = (0, *range(2, values.dim()))
    return values.mean(axes, keepdim=True), values.std(axes, correction=0, keepdim=True)


def scaled_inputs(run: Run, problem: Problem) -> torch.Tensor:
    inputs = torch.tensor(problem.inputs, dtype=torch.float64).reshape(run.rows, *run.shape)
    if run.scale == "standard":
        mean, deviation = standard_scaling(inputs)
        return (inputs - mean) / deviation
    return inputs / 255 if run.pixels else inputs


def row_weights(run: Run, problem: Problem) -> torch.Tensor:
    weights = torch.tensor(problem.sample_weights or [1.0] * run.rows)
    if run.class_weight:
        labels = torch.tensor(problem.labels)
        weights /= labels.bincount(weights)[labels]
    return weights


def row_losses(
    run: Run, outputs: torch.Tensor, targets: torch.Tensor, smoothing: float
) -> torch.Tensor:
    match run.loss.partition("(")[0]:
        case "cross-entropy":
            labels = targets[:, 0].long()
            return functional.cross_entropy(
                outputs, labels, reduction="none", label_smoothing=smoothing
            )
        case "binary-cross-entropy":
            targets = targets * (1 - smoothing) + smoothing / 2
            terms = nn.BCEWithLogitsLoss(reduction="none")(outputs, targets)
        case "mse":
            terms = nn.MSELoss(reduction="none")(outputs, targets)
        case "mae":
            terms = nn.L1Loss(reduction="none")(outputs, targets)
        case "huber":
            terms = nn.HuberLoss("none", *run.arguments)(outputs, targets)
        case "poisson":
            terms = nn.PoissonNLLLoss(reduction="none")(outputs, targets)
        case "quantile":
            levels = torch.tensor(run.arguments)
            under = targets[..., None] - outputs.reshape(len(outputs), -1, len(levels))
            terms = torch.maximum(levels * under, (levels - 1) * under).flatten(1)
    return terms.mean(1)


class Muon(torch.optim.Muon):
    """PyTorch's own, but for filters too, and in float64 where that rounds to bfloat16."""

    def __init__(self, run: Run, weights: list[nn.Parameter]) -> None:
        self.weights, self.matrices = weights, [weight.data.flatten(1) for weight in weights]
        super().__init__(
            self.matrices,
            lr=run.muon_lr or run.lr,
            weight_decay=run.weight_decay,
            momentum=run.momentum or 0.95,
            adjust_lr_fn="match_rms_adamw",
        )

    def step(self) -> None:
        for weight, matrix in zip(self.weights, self.matrices, strict=True):
            matrix.grad = weight.grad.flatten(1)
        with mock.patch.object(torch, "bfloat16", torch.float64):
            super().step()


def make_optimizers(run: Run, net: nn.Module) -> list[torch.optim.Optimizer]:
    common = {"lr": run.lr, "weight_decay": run.weight_decay}
    trained = [tensor for tensor in net.parameters() if tensor.requires_grad]
    if run.optimizer == "sgd":
        return [torch.optim.SGD(trained, momentum=run.momentum, nesterov=run.nesterov, **common)]
    hidden = [tensor for tensor in trained if tensor.dim() > 1 and run.optimizer == "muon"][:-1]
    others = [tensor for tensor in trained if not any(tensor is weight for weight in hidden)]
    kind = torch.optim.Adam if run.optimizer == "adam" else torch.optim.AdamW
    adam = kind(others, betas=run.betas or (0.9, 0.999), **common)
    return [adam, Muon(run, hidden)] if hidden else [adam]


def make_schedule(run: Run, optimizer: torch.optim.Optimizer) -> lr_scheduler.LRScheduler:
    """The cosine is stepped after each epoch, and the others after each batch."""
    steps = run.epochs * math.ceil(run.rows / run.batch)
    if run.schedule == "cosine":
        return lr_scheduler.CosineAnnealingLR(optimizer, T_max=run.epochs)
    if run.schedule == "one-cycle":
        return lr_scheduler.OneCycleLR(
            optimizer,
            optimizer.defaults["lr"],
            steps,
            pct_start=run.warmup or 0.3,
            cycle_momentum=False,
        )
    rise = round(run.warmup * steps)
    rest = lr_scheduler.LinearLR(optimizer, 1, int(run.schedule == "constant"), steps - rise)
    if not rise:
        return rest
    warmup = lr_scheduler.LinearLR(optimizer, 1 / rise, 1, rise - 1)
    return lr_scheduler.SequentialLR(optimizer, [warmup, rest], [rise])


def tensors_of(net: nn.Module) -> dict[str, torch.Tensor]:
    return {name: t for name, t in net.state_dict().items() if not name.endswith("batches_tracked")}


def train(run: Run, net: nn.Sequential, problem: Problem) -> dict[str, torch.Tensor]:
    """Returns the arrays of an answer."""
    inputs, weights = scaled_inputs(run, problem), row_weights(run, problem)
    targets = torch.tensor(problem.labels or problem.targets).double().reshape(run.rows, -1)
    mean, deviation = 0, 1
    targets = targets.log() if run.target_scale == "log" else targets
    if run.scale == "standard" and run.loss not in (CLASSES, BINARY, "poisson"):
        mean, deviation = standard_scaling(targets)
    targets = (targets - mean) / deviation

    link = {CLASSES: nn.Softmax(1), BINARY: nn.Sigmoid()}.get(run.loss, nn.Identity())
    body = net[:-1] if type(net[-1]) is type(link) else net

    def losses(rows: slice, smoothing: float = 0) -> torch.Tensor:
        return row_losses(run, body(inputs[rows]).flatten(1), targets[rows], smoothing)

    optimizers = make_optimizers(run, net)
    schedules = [make_schedule(run, optimizer) for optimizer in optimizers]
    reported = []
    for epoch in range(run.epochs):
        net.train()
        for step, first in enumerate(range(0, run.rows, run.batch)):
            for module in net.modules():
                if isinstance(module, Dropout):
                    module.key = masks.step_key(run.seed, epoch, step)
            net.zero_grad()
            rows = slice(first, first + run.batch)
            weighted = weights[rows] * losses(rows, run.label_smoothing)
            (weighted.sum() / weights[rows].sum()).backward()
            for optimizer, schedule in zip(optimizers, schedules, strict=True):
                optimizer.step()
                if run.schedule != "cosine" or first + run.batch >= run.rows:
                    schedule.step()
        net.eval()
        reported.append(losses(slice(None)).mean())  # neither weights nor smoothing count here

    ordered = link(body(inputs).flatten(1)).reshape(run.rows, -1, run.outputs_each).sort().values
    predictions = ordered.movedim(2, 0) * deviation + mean
    if run.loss == "poisson" or run.target_scale == "log":
        predictions = predictions.exp()
    return {
        **tensors_of(net),
        "loss": torch.stack(reported),
        "predictions": predictions.movedim(0, 2),
        **{f"layer {layer}": net[: layer + 1](inputs) for layer in run.peek},
    }


def answer(run: Run) -> answers.Answer:
    net = build(run.layers, run.shape, run.bias)
    shapes = {name: list(tensor.shape) for name, tensor in tensors_of(net).items()}
    outputs = net(torch.zeros(1, *run.shape)).numel()
    problem = draw(run, shapes, outputs)
    net.load_state_dict(
        {name: torch.tensor(values).reshape(shapes[name]) for name, values in problem.start.items()}
    )
    arrays = {
        name: [round(value, 6) for value in answers.fold(array.flatten().tolist())]
        for name, array in train(run, net, problem).items()
    }
    return answers.Answer(answers.stamp(run), shapes, outputs, arrays)


if __name__ == "__main__":
    torch.set_default_dtype(torch.float64)
    answers.write({name: answer(run) for name, run in RUNS.items()})
