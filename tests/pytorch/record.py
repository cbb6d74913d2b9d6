"""Makes every run of cases.py with PyTorch in float64, and rewrites answers.json.

usage: python tests/pytorch/record.py"""

import torch
from torch import nn
from torch.nn import functional

import answers
import masks
from cases import BINARY, MSE, RUNS, Run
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


def row_losses(run: Run, outputs: torch.Tensor, targets: torch.Tensor) -> torch.Tensor:
    if run.loss == MSE:
        return functional.mse_loss(outputs, targets, reduction="none").mean(1)
    if run.loss == BINARY:
        terms = functional.binary_cross_entropy_with_logits(outputs, targets, reduction="none")
        return terms.mean(1)
    return functional.cross_entropy(outputs, targets[:, 0].long(), reduction="none")


def make_optimizer(run: Run, net: nn.Module) -> torch.optim.Optimizer:
    if run.optimizer == "sgd":
        return torch.optim.SGD(
            net.parameters(), run.lr, momentum=run.momentum, weight_decay=run.weight_decay
        )
    kind = torch.optim.AdamW if run.optimizer == "adamw" else torch.optim.Adam
    return kind(net.parameters(), run.lr, weight_decay=run.weight_decay)


def train(run: Run, net: nn.Sequential, problem: Problem) -> dict[str, torch.Tensor]:
    """Returns the arrays of an answer."""
    inputs, weights = scaled_inputs(run, problem), row_weights(run, problem)
    targets = torch.tensor(problem.labels or problem.targets).double().reshape(run.rows, -1)
    mean, deviation = 0, 1
    if run.scale == "standard" and run.loss == MSE:
        mean, deviation = standard_scaling(targets)
    targets = (targets - mean) / deviation

    ending = {MSE: nn.Identity(), BINARY: nn.Sigmoid()}.get(run.loss, nn.Softmax(1))
    body = net[:-1] if type(net[-1]) is type(ending) else net

    def losses(rows: slice) -> torch.Tensor:
        return row_losses(run, body(inputs[rows]).flatten(1), targets[rows])

    optimizer = make_optimizer(run, net)
    cosine = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, T_max=run.epochs)
    reported = []
    for epoch in range(run.epochs):
        net.train()
        for step, first in enumerate(range(0, run.rows, run.batch)):
            for module in net:
                if isinstance(module, Dropout):
                    module.key = masks.step_key(run.seed, epoch, step)
            optimizer.zero_grad()
            rows = slice(first, first + run.batch)
            ((weights[rows] * losses(rows)).sum() / weights[rows].sum()).backward()
            optimizer.step()
        if run.schedule == "cosine":
            cosine.step()
        net.eval()
        reported.append(losses(slice(None)).mean())  # weights steer the steps, but not the score

    return {
        **net.state_dict(),
        "loss": torch.stack(reported),
        "predictions": ending(body(inputs).flatten(1)) * deviation + mean,
        **{f"layer {layer}": net[: layer + 1](inputs) for layer in run.peek},
    }


def answer(run: Run) -> answers.Answer:
    net = build(run.layers, run.shape, run.bias)
    shapes = {name: list(tensor.shape) for name, tensor in net.state_dict().items()}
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
