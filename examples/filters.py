#!/usr/bin/env python3
"""A bank of four edge filters over one image of any size, on OpenCL.

    filters.py IMAGE MAPS.png [options of minnow predict]

The filters are bare weights, as PyTorch would save them. MAPS.npy gives the numbers in place of the
picture. Runs $MINNOW if that is set, and otherwise this checkout's build.
"""

import json
import math
import os
import struct
import subprocess
import sys
import tempfile
from pathlib import Path

LAYERS = "conv(4,7,pad=same) leaky_relu maxpool(2)"
FILTERS, SIDE = 4, 7
MINNOW = os.environ.get("MINNOW", str(Path(__file__).resolve().parents[1] / "build/minnow"))


def edge_filter(angle: float) -> list[float]:
    """The slope of a Gaussian, which answers to a rise in brightness in that direction."""
    steps = range(-(SIDE // 2), SIDE // 2 + 1)
    return [
        (x * math.cos(angle) + y * math.sin(angle)) * math.exp(-(x * x + y * y) / 4) / 12
        for y in steps
        for x in steps
    ]


def safetensors(weights: list[float]) -> bytes:
    body = struct.pack(f"<{len(weights)}f", *weights)
    entry = {"dtype": "F32", "shape": [FILTERS, 1, SIDE, SIDE], "data_offsets": [0, len(body)]}
    header = json.dumps({"0.weight": entry}).encode()
    return struct.pack("<Q", len(header)) + header + body


def main(image: str, maps: str, *options: str) -> int:
    weights = [tap for i in range(FILTERS) for tap in edge_filter(math.pi * i / FILTERS)]
    with tempfile.NamedTemporaryFile(suffix=".safetensors") as bank:
        bank.write(safetensors(weights))
        bank.flush()
        net = ["--layers", LAYERS, "--no-bias", "--device", "opencl"]
        return subprocess.call([MINNOW, "predict", bank.name, image, *net, "-o", maps, *options])


if __name__ == "__main__":
    if sys.argv[1:] == ["--help"]:
        print(__doc__)
    else:
        sys.exit(main(*sys.argv[1:]) if len(sys.argv) > 2 else __doc__)
