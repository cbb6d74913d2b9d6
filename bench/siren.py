"""Fits photographs with the net of examples/photograph.py in minnow and in PyTorch, each from its
own starting weights and shuffles, and prints the PSNR of each.

usage: siren.py PHOTO..."""

import math
import sys
from pathlib import Path

import torch
from torch import nn

sys.path.append(str(Path(__file__).resolve().parents[1] / "examples"))

import photograph
from photograph import BATCH, DEPTH, EPOCHS, FREQUENCY, RATE, WIDTH, Floats

SEEDS = 3


def fit_in_pytorch(places: Floats, colours: Floats, seed: int) -> Floats:
    torch.manual_seed(seed)
    rows, targets = torch.tensor(places).flatten(0, 1), torch.tensor(colours).flatten(0, 1)
    layers = nn.ModuleList(map(nn.Linear, [2, *[WIDTH] * DEPTH], [*[WIDTH] * DEPTH, 3]))
    for index, layer in enumerate(layers):
        bound = math.sqrt(6 / WIDTH) / FREQUENCY if index else 1 / 2
        nn.init.uniform_(layer.weight, -bound, bound)

    def forward(values: torch.Tensor) -> torch.Tensor:
        for layer in layers[:-1]:
            values = torch.sin(FREQUENCY * layer(values))
        return layers[-1](values)

    optimizer = torch.optim.Adam(layers.parameters(), RATE)
    steps = EPOCHS * math.ceil(len(rows) / BATCH)
    schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1, 0, steps)
    for _ in range(EPOCHS):
        for batch in torch.randperm(len(rows)).split(BATCH):
            optimizer.zero_grad()
            nn.functional.mse_loss(forward(rows[batch]), targets[batch]).backward()
            optimizer.step()
            schedule.step()
    fitted: Floats = forward(rows).detach().numpy()
    return fitted.reshape(colours.shape)


if __name__ == "__main__":
    for path in sys.argv[1:] or sys.exit(__doc__):
        places, colours = photograph.read_photo(path)
        for name, fit in ("minnow", photograph.fit), ("PyTorch", fit_in_pytorch):
            scores = (photograph.decibels(fit(places, colours, i), colours) for i in range(SEEDS))
            print(f"{Path(path).name}, {name}:", *(f"{score:.2f}" for score in scores), "dB")
