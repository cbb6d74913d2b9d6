"""MNIST to 99% in PyTorch: one epoch of a small convolutional net, under one cycle of Adam."""

import torch
from torch import nn
from torch.nn import functional

from data import read_images
from results import BFLOAT16
from torch_recipe import Recipe, Setting
from workload import DIGIT

BATCH, PEAK_RATE, BETAS = 256, 0.01, (0.7, 0.9)


def one_cycle(steps: int) -> list[float]:
    """Each step's rate. A graph reads it from the device, where no scheduler can set it."""
    optimizer = torch.optim.SGD([torch.zeros(1)])
    scheduler = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, PEAK_RATE, steps, cycle_momentum=False
    )
    rates = []
    for _ in range(steps):
        rates += scheduler.get_last_lr()
        optimizer.step()
        scheduler.step()
    return rates


def recipe(setting: Setting) -> Recipe:
    """The rows that do not fill a last batch are left out."""
    device, rounds = setting.device, setting.precision == BFLOAT16
    sets = (read_images(setting.folder, DIGIT, part) for part in ("train", "t10k"))
    (images, labels), (test_images, test_labels) = setting.place(*sets)
    net = nn.Sequential(
        *(nn.Conv2d(1, 24, 5), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Conv2d(24, 32, 3), nn.ReLU(), nn.MaxPool2d(2)),
        *(nn.Flatten(), nn.Linear(32 * 5 * 5, 256), nn.ReLU(), nn.Linear(256, 10)),
    ).to(device)
    if rounds:  # as tensor cores take them
        net.to(memory_format=torch.channels_last)
    steps = len(labels) // BATCH
    rates = torch.tensor(one_cycle(steps), device=device)
    order = torch.zeros(steps, BATCH, dtype=torch.int64, device=device)
    number = torch.zeros(1, dtype=torch.int64, device=device)  # of the next step
    rate = rates[0].clone()
    optimizer = torch.optim.Adam(
        net.parameters(), rate, BETAS, fused=True, capturable=device == "cuda"
    )

    @setting.compile
    def batch_loss(rows: torch.Tensor) -> torch.Tensor:
        with torch.autocast(device, torch.bfloat16, enabled=rounds, cache_enabled=False):
            return functional.cross_entropy(net(images[rows]), labels[rows])

    def step() -> None:
        batch_loss(order.index_select(0, number)[0]).backward()
        rate.copy_(rates.index_select(0, number)[0])
        optimizer.step()
        optimizer.zero_grad()
        number.add_(1)

    replay = setting.graph(step)

    def reset() -> None:
        for layer in net:
            if isinstance(layer, nn.Conv2d | nn.Linear):
                layer.reset_parameters()
        for state in optimizer.state.values():
            for kept in state.values():
                kept.zero_()
        number.zero_()
        order.copy_(torch.randperm(len(labels))[: order.numel()].view_as(order))

    def train() -> None:
        for _ in range(steps):
            replay()

    def accuracy() -> float:
        with torch.no_grad():
            answers = torch.cat([net(part).argmax(1) for part in test_images.split(2000)])
        return float((answers == test_labels).float().mean())

    return Recipe(setting.precision, reset, train, accuracy)
