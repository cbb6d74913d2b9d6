"""Image shapes, their scaling, and the outputs of inner layers."""

import math
import os
import random
import struct
import zlib
from itertools import groupby
from pathlib import Path
from statistics import fmean, pstdev

from support import DEVICE, TRAIN, Case, read_npy, write_npy, write_weights

CONV = ("--layers", "conv(2,3) relu maxpool(2) dense softmax")


def read_png(path):
    """The rows of an 8-bit RGB picture: a pixel's level if it is grey, and else None."""
    content, packed, at = Path(path).read_bytes(), b"", 8
    width, height, *kind = struct.unpack_from(">2I2B", content, 16)
    assert kind == [8, 2]
    while at < len(content):
        size, name = struct.unpack_from(">I4s", content, at)
        packed += content[at + 8 : at + 8 + size] * (name == b"IDAT")
        at += size + 12
    raw, stride, rows = zlib.decompress(packed), 3 * width + 1, []
    above = [0] * (stride + 2)
    for start in range(0, height * stride, stride):
        line = [0, 0, 0]
        for byte, b, c in zip(raw[start + 1 : start + stride], above[3:], above, strict=False):
            a = line[-3]
            paeth = min((a, b, c), key=lambda guess, sum_=a + b - c: abs(sum_ - guess))
            line.append((byte + (0, a, b, (a + b) // 2, paeth)[raw[start]]) % 256)
        rows.append([r if r == b else None for r, b in zip(line[3::3], line[5::3], strict=True)])
        above = line
    return rows


def runs(values):
    return [value for value, _ in groupby(values)]


class Shapes(Case):
    def test_data_must_fit(self):
        self.minnow(*TRAIN, *CONV, "--shape", "6x6", "-o", "model")
        write_npy("flat", [200.0] * 72, (2, 36))
        write_npy("oblong", [200.0] * 72, (2, 4, 9))
        for more in (), ("--shape", "6x6"), ("--shape", "1x6x6"):
            self.assertEqual(len(self.predictions("model", "flat", *more)), 3)
        self.refused(3, "1x4x9.*1x6x6", "predict", "model", "oblong")
        self.refused(2, "1x6x6, not 4x9", "predict", "model", "flat", "--shape", "4x9")
        self.refused(2, "36 inputs.*--shape says 25", *TRAIN, "--shape", "5x5")
        self.refused(2, "1x6x6.*--shape says 1x4x9", *TRAIN, "--shape", "4x9")

    def test_show(self):
        self.minnow(*TRAIN, *CONV, "-o", "model")
        self.assertRegex(self.minnow("show", "model").stdout, r"conv\(2,3\) +\| +1x6x6 \| +2x4x4")
        (model,) = self.events("show", "model")
        self.assertEqual(model["inputs"]["shape"], [1, 6, 6])
        self.assertEqual(model["shapes"], [[2, 4, 4], [2, 4, 4], [2, 2, 2], [3], [3]])

    def test_a_conv_has_its_inputs_standardised_by_channel(self):
        noise = random.Random(0)
        values = [noise.gauss(100 * (i // 16 % 2), 3) if i % 16 else 0.0 for i in range(320)]
        channels = [[v for i, v in enumerate(values) if i // 16 % 2 == c] for c in (0, 1)]
        write_npy("x", values, (10, 32))
        write_npy("y", [0, 1] * 5)
        words = ("train", "x", "--labels", "y", "--shape", "2x4x4", "--epochs", "0", "-o", "model")
        self.minnow(*words, *CONV)
        scaling = self.events("show", "model")[0]["inputs"]["scaling"]
        self.assert_close(scaling["mean"], map(fmean, channels))
        self.assert_close(scaling["deviation"], map(pstdev, channels))
        self.minnow(*words, "--layers", "identity conv(1,1) dense")
        self.minnow("predict", "model", "x", "--layer", "0", "-o", "out.npy")
        wanted = [(v - fmean(channels[1])) / pstdev(channels[1]) for v in values[16:32]]
        self.assert_close(read_npy("out.npy")[1][16:32], wanted)
        self.minnow(*words, "--layers", "dense")
        self.assertEqual(len(self.events("show", "model")[0]["inputs"]["scaling"]["mean"]), 32)


class Layers(Case):
    def outputs(self, *words):
        self.minnow("predict", *words, "--device", DEVICE, "-o", "out.npy")
        return read_npy("out.npy")

    def test_bare_filters_take_an_image_of_any_size(self):
        filters = [float(i - 3) for i in range(8)]
        write_weights("filters", {"0.weight": ([2, 2, 1, 2], filters)})
        words = ("filters", "x", "--layers", "conv(2,1x2) relu", "--no-bias")
        for height, width in (2, 3), (5, 4):
            image = [float(i * i % 7) for i in range(2 * height * width)]
            write_npy("x", image, (1, 2, height, width))
            sums = [
                sum(
                    filters[4 * f + 2 * c + tap] * image[(c * height + y) * width + x + tap]
                    for c in range(2)
                    for tap in range(2)
                )
                for f in range(2)
                for y in range(height)
                for x in range(width - 1)
            ]
            shape = (1, 2, height, width - 1)
            self.assertEqual(self.outputs(*words, "--layer", "0"), (shape, sums))
            self.assertEqual(self.outputs(*words), (shape, [max(s, 0) for s in sums]))

    def test_a_last_softmax_gives_the_probabilities(self):
        self.minnow(*TRAIN, *CONV, "-o", "model")
        shape, probabilities = self.outputs("model", "data")
        self.assertEqual(self.outputs("model", "data", "--layer", "4"), ((50, 3), probabilities))
        header, first, *_ = self.predictions("model", "data", "--layer", "3")
        self.assertEqual(header, ["output_0", "output_1", "output_2"])
        terms = [math.exp(float(logit)) for logit in first]
        self.assert_close(probabilities[: shape[1]], [term / sum(terms) for term in terms])
        event = self.events("predict", "model", "data", "--layer", "3")[1]
        self.assertEqual(event["outputs"], [float(logit) for logit in first])
        for layer in "5", "-1", "last":
            self.refused(2, "from 0 to 4", "predict", "model", "data", "--layer", layer)
        self.refused(2, "--layer", "predict", "model", "data", "--layer", "0", "--probabilities")

    def test_an_autoencoder_keeps_its_bottleneck_alive(self):
        draw, side, rows, code = random.Random(0), 20, 500, 16
        values = []
        for _ in range(rows):  # a cross at a random place
            top, left = draw.randrange(side - 2), draw.randrange(side - 2)
            values += [
                float(0 <= y - top < 3 or 0 <= x - left < 3)
                for y in range(side)
                for x in range(side)
            ]
        write_npy("x", values, (rows, side * side))
        layers = f"dense(64) relu dense({code}) relu dense(64) relu dense"
        words = ("train", "x", "--labels", "x", "--layers", layers, "--scale", "none")
        for seed in range(3):
            self.minnow(*words, "--epochs", 10, "--seed", seed, "--device", DEVICE, "-o", "model")
            _, codes = self.outputs("model", "x", "--layer", "3")
            alive = sum(any(codes[unit::code]) for unit in range(code))
            self.assertGreaterEqual(alive, code * 3 // 4)

    def test_a_million_rows_come_in_order(self):
        rows = 1_000_000
        write_npy("x", list(range(rows)))
        write_weights("wide", {"0.weight": ([17, 1], [1.0] * 17)})  # more than one chunk
        words = ("wide", "x", "--layers", "dense(17)", "--no-bias", "--loss", "mse")
        self.minnow("predict", *words, "--device", DEVICE, "-o", "out.npy")
        with open("out.npy", "rb") as file:
            self.assertIn(b"(1000000, 17)", file.readline())
            self.assertEqual(memoryview(file.read()).cast("f")[16::17].tolist(), list(range(rows)))


class Maps(Case):
    def test_channels_stand_side_by_side_in_a_band_for_each_row(self):
        write_weights("filters", {"0.weight": ([3, 1, 1, 1], [1.0, -2.0, 0.0])})
        write_npy("x", [0.0, 1.0, 2.0, 3.0, 5.0, 4.0, 1.0, 0.0], (2, 2, 2))
        self.minnow("predict", "filters", "x", "--layers", "conv(3,1)", "--no-bias", "-o", "a.png")
        picture, gap = read_png("a.png"), None
        self.assertGreater(len(picture), 100)
        self.assertEqual(
            runs(map(runs, picture)),
            [
                [gap],
                [gap, 0, 51, gap, 255, 204, gap, 0, gap],
                [gap, 102, 153, gap, 153, 102, gap, 0, gap],
                [gap],
                [gap, 255, 204, gap, 0, 51, gap, 0, gap],
                [gap, 51, 0, gap, 204, 255, gap, 0, gap],
                [gap],
            ],
        )

    def test_limits(self):
        self.minnow(*TRAIN, *CONV, "-o", "model")
        words = ("predict", "model", "data", "-o", "maps.png")
        self.assertIn("first 32 rows", self.minnow(*words, "--layer", "1").stderr)
        self.refused(2, "softmax, is not an image; choose a --layer from 0 to 2", *words)
        os.mkdir("photos")
        os.rename("maps.png", "photos/a.png")
        self.refused(2, "overwrite the input", "predict", "model", "photos", "-o", "photos/a.png")

    def test_image_files_are_named_in_the_answers(self):
        self.minnow(*TRAIN, *CONV, "-o", "model")
        os.mkdir("photos")
        self.minnow("predict", "model", "data", "--layer", "2", "-o", "photos/=a.png")
        os.link("photos/=a.png", b"photos/caf\xe9.png")
        first, second = (
            event["kept"]["file"] for event in self.events("predict", "model", "photos")[1:3]
        )
        self.assertTrue(first.endswith("=a.png") and second.endswith(r"caf\xe9.png"))
        os.chdir("photos")
        header, row = self.predictions("../model", "=a.png")
        self.assertEqual((header, row[0]), (["file", "prediction"], "'=a.png"))

    def test_a_model_that_ends_in_an_image_takes_any_size(self):
        write_npy("x", [float(i % 7) for i in range(64)], (4, 4, 4))
        write_npy("y", [float(i % 5) for i in range(16)], (4, 4))
        self.minnow("train", "x", "--labels", "y", "--layers", "conv(1,3)", "--epochs=1", "-o", "m")
        self.minnow("predict", "m", "x", "-o", "small.npy")
        write_npy("tall", [float(i % 7) for i in range(64)], (1, 16, 4))
        self.minnow("predict", "m", "tall", "-o", "tall.npy")
        shape, outputs = read_npy("tall.npy")
        self.assertEqual(shape, (1, 1, 14, 2))
        self.assert_close(outputs[:4], read_npy("small.npy")[1][:4])
