"""The preset "images", and the working size of a folder of photos."""

import math
import random
from pathlib import Path

from support import DEVICE, Case, png, read_metadata, read_tensors, write_npy

ON = "--device", DEVICE
ARRAYS = "x.npy", "--labels", "y.npy"


def bar(draw, height, width, upright):
    """Dim noise, with a bright line somewhere."""
    at = draw.randrange(2, (width if upright else height) - 2)
    return [
        [255 if at == (x if upright else y) else draw.randrange(60) for x in range(width)]
        for y in range(height)
    ]


def write_bars(count, side=16):
    draw = random.Random(1)
    images = [bar(draw, side, side, i % 2) for i in range(count)]
    write_npy("x.npy", [[[pixel / 255 for pixel in row] for row in image] for image in images])
    write_npy("y.npy", [i % 2 for i in range(count)])


def write_photos(folder, sizes):
    draw = random.Random(1)
    for number, size in enumerate(sizes):
        path = Path(folder, ("flat", "upright")[number % 2], f"{number}.png")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(png(bar(draw, *size, number % 2)))


class Preset(Case):
    def untrained(self, *words):
        self.minnow("train", *words, "--epochs", 0, *ON, "-o", "model")
        return read_metadata("model")

    def test_images_are_learnt_and_resume_to_the_same_bytes(self):
        write_bars(200)
        words = ("train", *ARRAYS, "--validation", 0.2, *ON)
        self.assertEqual(
            self.events(*words, "--epochs", 6, "-o", "whole")[-2]["validation_error"], 0
        )
        self.minnow(*words, "--epochs", 2, "--checkpoint", "run")
        self.minnow(*words, "--epochs", 6, "--resume", "run", "-o", "resumed")
        self.assertEqual(Path("whole").read_bytes(), Path("resumed").read_bytes())

    def test_only_classes_are_shifted_and_nothing_is_flipped(self):
        write_bars(4, side=32)
        self.assertEqual(self.untrained(*ARRAYS)["options"]["augment"], "shift(2)")
        for words in (
            ("--loss", "mse"),
            ("--loss", "mse", "--preset", "images"),
            ("--layers", "dense"),
            ("--preset", "none"),
        ):
            self.assertNotIn("augment", self.untrained(*ARRAYS, *words)["options"])

    def test_a_regression_has_it_and_an_autoencoder_does_not(self):
        write_bars(4)
        self.assertEqual(self.untrained(*ARRAYS, "--loss", "mse")["options"]["preset"], "images")
        self.assertNotIn("preset", self.untrained("x.npy", "--autoencoder")["options"])

    def test_the_channels_of_a_wide_recording_stay_in_place(self):
        write_npy("x.npy", [i / 7 for i in range(2 * 32 * 100)], (2, 32, 100))
        write_npy("y.npy", [0, 1])
        self.assertNotIn("augment", self.untrained(*ARRAYS)["options"])

    def test_a_large_image_gets_no_huge_net(self):
        write_npy("x.npy", [0.5] * (2 * 3 * 300 * 400), (2, 3, 300, 400))
        write_npy("y.npy", [0, 1])
        self.untrained(*ARRAYS)
        self.assertLess(Path("model").stat().st_size, 2_000_000)

    def test_a_rhythm_is_found_at_any_phase_in_either_order_of_axes(self):
        draw = random.Random(1)

        def window(period):
            phase = draw.uniform(0, 7)
            wave = [math.sin(phase + t / period) + draw.gauss(0, 0.5) for t in range(64)]
            return [wave, [draw.gauss(900, 50) for _ in wave]]

        rows = [window(1 + i % 2) for i in range(200)]
        write_npy("x.npy", rows)
        write_npy("last.npy", [list(zip(*row, strict=True)) for row in rows])
        write_npy("y.npy", [i % 2 for i in range(200)])
        words = ("--labels", "y.npy", "--epochs", 8, "--validation", 0.2, *ON)
        last = self.events("train", "x.npy", *words, "-o", "one")[-2]
        self.assertEqual(last["validation_error"], 0)
        self.minnow("train", "last.npy", "--channels-last", *words, "-o", "other")
        self.assertEqual(read_tensors("one"), read_tensors("other"))
        last = self.events("train", "last.npy", *words, "-o", "unasked")[-2]
        self.assertEqual(last["validation_error"], 0)

    def test_a_sequence_in_columns_keeps_its_order_and_has_a_scale_for_each(self):
        write_npy("x.npy", [[[n + t % 2 * 1.0, 900.0 + 8 * n] for t in range(32)] for n in (0, 1)])
        write_npy("y.npy", [0, 1])
        inputs = self.untrained(*ARRAYS)["inputs"]
        self.assertEqual(inputs["shape"], [1, 32, 2])
        self.assert_close(inputs["scaling"]["mean"], [1, 904] * 32)
        self.assert_close(inputs["scaling"]["deviation"], [math.sqrt(0.5), 4] * 32)
        said = self.minnow("train", *ARRAYS, "--layers", "conv1d(2,2) dense", "--epochs", 0).stderr
        self.assertIn("32 channels of 2 steps; if it is N,T,C, give --channels-last", said)

    def test_a_sweep_has_it_too(self):
        write_bars(40)
        words = ("sweep", *ARRAYS, "--grid", "lr=0.001,0.01", "--epochs", 1, *ON)
        self.minnow(*words, "--checkpoint", "run", "-o", "model")
        self.assertEqual(read_metadata("model")["options"]["augment"], "shift(1)")
        self.assertIn("2 of 2 members", self.minnow(*words, "--resume", "run").stderr)

    def test_flat_rows_are_refused(self):
        write_npy("x.npy", [[0.5, 1.5], [2.5, 3.5]])
        write_npy("y.npy", [0, 1])
        self.refused(2, "--preset images is for images", "train", *ARRAYS, "--preset", "images")

    def test_a_note_on_a_test_set_names_that_part_of_the_folder(self):
        write_photos("photos/train", [(20, 20)] * 2)
        write_photos("photos/test", [(30, 30)] * 2)
        said = self.minnow("train", "photos", "--epochs", 0).stderr
        self.assertIn("the test set of photos is resized to the 20x20", said)

    def test_photos_get_a_working_size(self):
        for folder, sizes, words, shape in (
            ("mixed", [(90, 70), (40, 100)], (), [1, 64, 64]),
            ("icons", [(20, 24), (18, 18)], (), [1, 24, 24]),
            ("large", [(150, 140)] * 2, (), [1, 64, 64]),
            ("large", [(150, 140)] * 2, ("--layers", "dense"), [1, 150, 140]),
            ("small", [(100, 80)] * 2, (), [1, 100, 80]),
        ):
            write_photos(folder, sizes)
            self.assertEqual(self.untrained(folder, *words)["inputs"]["shape"], shape)
            self.assertEqual(len(self.minnow("predict", "model", folder).stdout.splitlines()), 3)
