"""PyTorch itself takes minnow's files, and minnow takes its own, for every net of cases.py."""

import sys
from pathlib import Path

import numpy as np
import torch
from safetensors.torch import load_file, save_file
from torch import nn

import net
from cases import RUNS

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))

from support import DEVICE, Case  # noqa: E402


class BothWays(Case):
    def both_ways(self, module, layers, rows, *more, adapt=dict):
        """minnow starts from the module's weights and gives its outputs; then the other way."""
        np.save("x.npy", rows.numpy())
        np.save("y.npy", torch.rand_like(module(rows)).detach().flatten(1).numpy())
        save_file(module.state_dict(), "theirs")
        train = "train", "x.npy", "--labels", "y.npy", "--layers", layers, "--init", "theirs", *more
        seen = []
        for epochs in 0, 1:
            self.minnow(
                *train, "--loss", "mse", "--epochs", epochs, "--device", DEVICE, "-o", "ours"
            )
            self.minnow("predict", "ours", "x.npy", "--device", DEVICE, "-o", "outputs.npy")
            if epochs:
                module.load_state_dict(adapt(load_file("ours")))
            seen.append(module(rows).flatten().tolist())
            self.assert_close(np.load("outputs.npy").ravel(), seen[-1])
        self.assertNotEqual(*seen)

    def test_every_net(self):
        torch.manual_seed(0)
        for name, run in RUNS.items():
            with self.subTest(name):
                module = net.build(run.layers, run.shape, run.bias)
                rows = torch.randn(7, *run.shape)
                self.both_ways(module, run.layers, rows, *[] if run.bias else ["--no-bias"])

    def test_a_conv1d_is_a_window_of_one_row(self):
        module = nn.Sequential(nn.Conv1d(2, 3, 4), nn.ReLU(), nn.Flatten(), nn.Linear(18, 2))

        def adapt(tensors):
            return tensors | {"0.weight": tensors["0.weight"].squeeze(2)}

        layers = "conv(3,1x4) relu flatten dense(2)"
        self.both_ways(module, layers, torch.randn(5, 2, 9), "--shape", "2x1x9", adapt=adapt)
