"""Runs that would be wrong in silence get a note or a refusal, and sound ones get neither."""

import struct
from pathlib import Path

from support import IMAGES, LABELS, TEST_IMAGES, TRAIN, Case, read_model, write_model, write_npy


def write_reals(path, code, letter, values):
    header = struct.pack(">4B2I", 0, 0, code, 2, len(values) // 36, 36)
    Path(path).write_bytes(header + struct.pack(f">{len(values)}{letter}", *values))


class Notes(Case):
    def test_a_sound_run_has_none(self):
        self.assertNotIn("Note:", self.minnow(*TRAIN, "-o", "model").stderr)

    def test_a_net_that_learnt_nothing(self):
        self.assertIn("cannot learn from", self.minnow(*TRAIN, "--init", "zeros").stderr)
        slow = ("--layers", "dense", "--init", "zeros", "--lr", "1e-5", "--optimizer", "sgd")
        self.assertNotIn("guess", self.minnow(*TRAIN, *slow).stderr)

    def test_pixels_that_are_scaled_already(self):
        self.minnow(*TRAIN, "-o", "model")
        write_reals("scaled", 0x0D, "f", [b / 255 for b in Path(TEST_IMAGES).read_bytes()[16:]])
        self.assertIn("from 0 to 255", self.minnow("predict", "model", "scaled").stderr)

    def test_digits_that_float32_drops(self):
        pixels = Path(IMAGES).read_bytes()[16:]
        write_reals("times", 0x0E, "d", [b + 1.7e9 * (i % 36 == 4) for i, b in enumerate(pixels)])
        as_inputs = self.minnow("train", "times", "--labels", LABELS, "--epochs", "1").stderr
        self.assertNotIn("more digits", as_inputs)
        write_npy("late", [0] * 200)
        header = Path("late").read_bytes()[:-1600].replace(b"<i8", b"<f8")
        Path("late").write_bytes(header + struct.pack("<200d", *(1.7e9 + i for i in range(200))))
        as_targets = self.minnow("train", IMAGES, "--labels", "late", "--epochs", "1").stderr
        self.assertIn("target 1 of late has more digits", as_targets)

    def test_bare_weights_are_not_standardised_by_the_rows_to_predict(self):
        self.minnow(*TRAIN, "-o", "model")
        header, body = read_model("model")
        del header["__metadata__"]
        write_model("bare", header, body)
        words = ("predict", "bare", "data", "--layers", "dense(16) relu dense(3)")
        self.assertIn("name no classes", self.minnow(*words).stderr)
        self.refused(2, "training rows", *words, "--scale", "standard")

    def test_the_model_does_not_share_stdout_with_the_table(self):
        with open("both", "w") as both:
            result = self.minnow(*TRAIN, "-o", "both", stdout=both, status=2)
        self.assertIn("where the table goes", result.stderr)
        self.refused(2, "not -", *TRAIN, "-o", "-")

    def test_a_slip_in_init(self):
        self.refused(3, 'did you mean "zeros"', *TRAIN, "--init", "zero")
