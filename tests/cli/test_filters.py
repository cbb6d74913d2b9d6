"""Exercise 8, the filter bank, against its definition. On OpenCL unless another device is named."""

import os
import random
import runpy
import sys
from math import pi
from pathlib import Path

from support import MINNOW, ROOT, Case, png, png_file, read_npy

EXAMPLE = ROOT / "examples/filters.py"
DEVICE = os.environ.get("MINNOW_TEST_DEVICE", "opencl")
HEIGHT, WIDTH = 23, 37


def feature_map(image, taps):
    def activated(y, x):
        total = sum(
            taps[7 * i + j] * image[y + i - 3][x + j - 3] / 255
            for i in range(7)
            for j in range(7)
            if 0 <= y + i - 3 < HEIGHT and 0 <= x + j - 3 < WIDTH
        )
        return max(total, 0.01 * total)

    return [
        max(activated(y + i, x + j) for i in (0, 1) for j in (0, 1))
        for y in range(0, HEIGHT - 1, 2)
        for x in range(0, WIDTH - 1, 2)
    ]


class FilterBank(Case):
    def setUp(self):
        super().setUp()
        noise = random.Random(8)
        self.image = [[noise.randrange(256) for _ in range(WIDTH)] for _ in range(HEIGHT)]
        Path("grey.png").write_bytes(png(self.image))

    def example(self, *words, env=None, **more):
        env = {"MINNOW": MINNOW, **(env or {})}
        return self.run_program(sys.executable, EXAMPLE, *words, env=env, **more)

    def test_the_maps(self):
        if not any(
            d["usable"] and d["device_id"].startswith(DEVICE) for d in self.events("devices")
        ):
            self.assertNotIn("MINNOW_TEST_DEVICE", os.environ)
            self.skipTest("there is no OpenCL device")
        said = self.example("grey.png", "maps.npy", "--device", DEVICE).stderr
        self.assertIn(f"Device: {DEVICE.split(':')[0]}", said)
        shape, found = read_npy("maps.npy")
        self.assertEqual(shape, (1, 4, HEIGHT // 2, WIDTH // 2))
        edge_filter = runpy.run_path(EXAMPLE)["edge_filter"]
        maps = [feature_map(self.image, edge_filter(pi * i / 4)) for i in range(4)]
        self.assert_close(found, [value for one in maps for value in one])
        self.example("grey.png", "maps.png", "--device", DEVICE)
        self.assertEqual(Path("maps.png").read_bytes()[1:4], b"PNG")

    def test_colour_is_made_grey_for_bare_weights(self):
        rows = [[level for grey in row for level in (grey,) * 3] for row in self.image]
        rows[0][0] ^= 1  # too little to change its grey
        Path("colour.png").write_bytes(png_file(WIDTH, HEIGHT, rows, colour=True))
        self.example("grey.png", "grey.npy", "--device", "cpu")
        said = self.example("colour.png", "colour.npy", "--device", "cpu").stderr
        self.assertIn("is made grey", said)
        self.assertEqual(read_npy("colour.npy"), read_npy("grey.npy"))

    def test_it_says_why_not(self):
        nowhere = {"OCL_ICD_VENDORS": os.path.abspath("data"), "OCL_ICD_FILENAMES": ""}
        said = self.example("grey.png", "maps.png", env=nowhere, status=4).stderr
        self.assertRegex(said, "opencl cannot be used: there is no OpenCL .*install")
        self.assertFalse(Path("maps.png").exists())
