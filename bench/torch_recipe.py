"""What the records' recipes in PyTorch have in common."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

import peer_torch
from data import Data


@dataclass(frozen=True)
class Setting:
    folder: Path  # of the data
    device: str
    precision: str  # minnow's, which a recipe follows unless it has its own
    compiled: bool

    def compile(self, function: Callable[..., Any]) -> Callable[..., Any]:
        chosen: Callable[..., Any] = (
            torch.compile(function, dynamic=False) if self.compiled else function
        )
        return chosen

    def graph(self, step: Callable[[], None]) -> Callable[[], None]:
        """Takes the step once to warm up. On a GPU the result replays it as a CUDA graph."""
        if self.device == "cuda":
            return peer_torch.capture(step, step)
        step()
        return step

    def place(self, train: Data, test: Data) -> tuple[peer_torch.Batch, peer_torch.Batch]:
        """On the device, with each channel standardised as over the training images."""

        def tensors(data: Data) -> peer_torch.Batch:
            images, labels = (torch.tensor(a, device=self.device) for a in (data.raw, data.targets))
            return images.float(), labels

        (images, labels), (test_images, test_labels) = tensors(train), tensors(test)
        spread, mean = torch.std_mean(images, (0, 2, 3), keepdim=True)
        return ((images - mean) / spread, labels), ((test_images - mean) / spread, test_labels)


@dataclass(frozen=True)
class Recipe:
    """Its tensors keep their addresses from seed to seed, as its graphs need."""

    precision: str
    reset: Callable[[], None]  # draws new weights, and clears the optimiser
    train: Callable[[], None]
    accuracy: Callable[[], float]  # on the test set
