"""Runs a record's recipe in PyTorch for records.py, and prints a line of JSON for each seed."""

import argparse
import json
import time
from pathlib import Path

import torch

import torch_airbench
import torch_mnist
from peer_torch import set_precision
from results import FLOAT32, PRECISIONS
from torch_recipe import Setting

RECIPES = {"cifar10": torch_airbench.recipe, "mnist": torch_mnist.recipe}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("record", choices=RECIPES)
    parser.add_argument("folder", type=Path)
    parser.add_argument("device", choices=["cpu", "cuda"])
    parser.add_argument("precision", choices=PRECISIONS)
    parser.add_argument("seeds", type=int)
    parser.add_argument("--compile", action="store_true")
    args = parser.parse_args()
    gpu = args.device == "cuda"

    def clock() -> float:
        if gpu:
            torch.cuda.synchronize()
        return time.perf_counter()

    set_precision(FLOAT32)
    torch.backends.cudnn.benchmark = True
    recipe = RECIPES[args.record](Setting(args.folder, args.device, args.precision, args.compile))
    recipe.accuracy()  # to warm up
    variant = f"{'graphed' if gpu else 'no graph'}, {'' if args.compile else 'not '}compiled"
    for seed in range(args.seeds):
        torch.manual_seed(seed)
        recipe.reset()
        begun = clock()
        recipe.train()
        trained = clock()
        accuracy = recipe.accuracy()
        event = {
            "evaluation_seconds": clock() - trained,
            "step_seconds": trained - begun,
            "accuracy": accuracy,
            "program": f"PyTorch {torch.__version__}",
            "variant": variant,
            "precision": recipe.precision,
        }
        print(json.dumps(event), flush=True)


if __name__ == "__main__":
    main()
