"""Fills torch.compile's cache on disk for one variant, which peer_torch.py pickles to stdin."""

import pickle
import sys

import torch._inductor.config

import peer_torch

WORKERS = 3  # that compile Triton's kernels


def main() -> None:
    case, fields = pickle.load(sys.stdin.buffer)
    torch._inductor.config.compile_threads = WORKERS
    runner = peer_torch.start_training(case, peer_torch.Mode(**fields))
    torch.backends.cudnn.benchmark = False  # its search would disturb the other processes' tuning
    if runner.take_steps:
        runner.take_steps(1)


if __name__ == "__main__":
    main()
