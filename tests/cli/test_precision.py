"""--precision: what each command makes of it, and what it says that it used."""

import json
import random
from pathlib import Path

from support import (
    DEVICE,
    TRAIN,
    Case,
    long_training,
    read_metadata,
    read_tensors,
    write_npy,
)

BFLOAT16 = ("--precision", "bfloat16")
FELL_BACK = "no faster plan"
# A net that is wide enough for bfloat16 to pay on any device that has it.
WIDE = ("x.npy", "--labels", "y.npy", "--layers", "dense(256) relu dense(256) relu dense")
WIDE += ("--batch", "256", "--device", DEVICE)


class Precision(Case):
    def setUp(self):
        super().setUp()
        noise = random.Random(0)
        rows = [[noise.gauss(0, 1) for _ in range(64)] for _ in range(640)]
        write_npy("x.npy", rows)
        write_npy("y.npy", [row[0] * row[1] + row[2] for row in rows])

    def used(self, *words):
        """The precision that a run reports, which has a note just if that is not bfloat16."""
        result = self.minnow(*words, *BFLOAT16, "--json")
        precision = json.loads(result.stdout.splitlines()[0])["precision"]
        self.assertEqual(result.stderr.count(FELL_BACK), precision == "float32", result.stderr)
        if words[0] != "bench":
            self.assertRegex(result.stderr, f"Device: .* in {precision}: ")
        return precision

    def test_float32_is_the_default(self):
        result = self.minnow("train", *WIDE, "--epochs", 1, "--json")
        self.assertEqual(json.loads(result.stdout.splitlines()[0])["precision"], "float32")
        self.assertNotIn(FELL_BACK, result.stderr)
        self.refused(2, "takes float32.bfloat16", *TRAIN, "--precision", "float16")

    def test_every_command_says_when_it_falls_back(self):
        net = ("data", "--layers", "dense(16) relu dense")
        for words in (
            ("train", *net, "--epochs", 1, "-o", "model"),
            ("sweep", *net, "--epochs", 1, "--seeds", 2, "--top", 2, "-o", "ensemble"),
            ("check", *net),
            ("bench", "--layers", "dense(4)", "--shape", 4, "--steps", 1),
            ("bench", "--layers", "dense(4)", "--shape", 4, "--steps", 1, "--mode", "predict"),
            ("eval", "model", "data"),
            ("predict", "model", "data"),
            ("predict", "ensemble", "data"),
            ("predict", "model", "data", *net[1:]),
        ):
            with self.subTest(words=words):
                self.assertEqual(self.used(*words, "--device", "plain"), "float32")

    def test_the_weights_change_just_if_it_is_reported(self):
        self.minnow("train", *WIDE, "--epochs", 1, "-o", "exact")
        used = self.used("train", *WIDE, "--epochs", 1, "-o", "model")
        self.assertEqual(read_tensors("model") != read_tensors("exact"), used == "bfloat16")
        self.assertEqual(read_metadata("model")["options"]["precision"], "bfloat16")

    @long_training
    def test_it_ends_within_two_percent_of_float32(self):
        noise = random.Random(1)
        rows = [[noise.gauss(0, 1) for _ in range(16)] for _ in range(8192)]
        write_npy("x.npy", rows)
        write_npy("y.npy", [row[0] * row[1] + row[2] + noise.gauss(0, 0.5) for row in rows])
        words = ("train", *WIDE, "--epochs", 16, "--lr", 0.003, "--schedule", "linear")
        exact, rounded = (self.events(*words, *more)[-2]["train_loss"] for more in ((), BFLOAT16))
        self.assertLess(exact, 1.1 * 0.25 / 2.25)  # the noise's share of the variance
        self.assertAlmostEqual(rounded / exact, 1, delta=0.02)

    def test_a_model_predicts_in_float32_unless_asked(self):
        *_, epoch, _ = self.events("train", *WIDE, "--epochs", 1, *BFLOAT16, "-o", "model")
        _, scores, _ = self.events("eval", "model", *WIDE[:3], "--device", DEVICE)
        self.assert_close([epoch["train_loss"]], [scores["loss"]], 2e-6)
        self.minnow("sweep", *WIDE, "--epochs", 1, "--seeds", 2, "--top", 2, *BFLOAT16, "-o", "two")
        for model in "model", "two":
            words = ("predict", model, "x.npy", "--device", DEVICE)
            usual = self.minnow(*words)
            self.assertIn(" in float32: ", usual.stderr)
            self.assertNotIn(FELL_BACK, usual.stderr)
            rounded = self.minnow(*words, *BFLOAT16)
            self.assertEqual(rounded.stdout != usual.stdout, " in bfloat16: " in rounded.stderr)

    def test_a_run_resumes_only_at_its_precision(self):
        self.minnow("train", *WIDE, *BFLOAT16, "--epochs", 2, "-o", "whole")
        self.minnow("train", *WIDE, *BFLOAT16, "--epochs", 1, "--checkpoint", "run")
        again = ("train", *WIDE, "--epochs", 2, "--resume", "run", "-o", "resumed")
        self.refused(2, "made with --precision bfloat16, not float32", *again)
        self.minnow(*again, *BFLOAT16)
        self.assertEqual(Path("resumed").read_bytes(), Path("whole").read_bytes())
        sweep = ("sweep", *WIDE, "--epochs", 1, "--seeds", 2)
        self.minnow(*sweep, *BFLOAT16, "--checkpoint", "many")
        self.refused(2, "made with --precision bfloat16, not float32", *sweep, "--resume", "many")

    def test_a_grid_has_both(self):
        grid = ("--grid", "precision=float32,bfloat16")
        start, *events = self.events("sweep", *WIDE, "--epochs", 1, *grid)
        losses = {e["options"]["precision"]: e["mean"] for e in events if e["event"] == "candidate"}
        self.assertEqual(losses["float32"] != losses["bfloat16"], start["precision"] == "bfloat16")
        first, second, _ = self.events("bench", "--steps", 1, "--device", DEVICE, *grid)
        self.assertEqual(first["precision"], "float32")
        self.assertEqual(second["options"], {"precision": "bfloat16"})

    def test_rounding_is_no_wrong_gradient(self):
        events = self.events("check", *WIDE, *BFLOAT16)
        self.assertIn("gradients", [e["topic"] for e in events if e["event"] == "passed"])
