"""The two MNIST exercises against the course's published tables, on $MINNOW_TEST_DEVICE.

$MINNOW_SHARED is a folder with data/mnist, and with the tables and starting weights in reference/.
"""

import csv
import os
import subprocess
import unittest
from pathlib import Path

from support import DEVICE, EXAMPLES, HEADER, MINNOW, ROOT, Case, read_tensors, table_rows

SHARED = Path(os.environ.get("MINNOW_SHARED", "")).resolve()
MNIST, START = SHARED / "data/mnist", SHARED / "reference/mlp400-init.safetensors"
RECIPE = (
    "--no-bias",
    "--optimizer",
    "sgd",
    "--lr",
    "0.2",
    "--batch",
    "100",
    "--no-shuffle",
    "--device",
    DEVICE,
)
# The table, and how far a loss and an error rate may be from it.
SOFTMAX, TWO_LAYER = ("softmax.csv", 0.00002, 0.0001), ("mlp400.csv", 0.003, 0.002)


@unittest.skipUnless(os.environ.get("MINNOW_SHARED"), "MINNOW_SHARED is not set")
class Exercises(Case):
    def assert_table(self, text, name, loss, error):
        with open(SHARED / "reference" / name) as file:
            _, *published = csv.reader(file)
        self.assertEqual(text.splitlines()[0], HEADER)
        self.assertEqual(len(table_rows(text)), len(published))
        for row, expected in zip(table_rows(text), published, strict=True):
            tolerances = (0, loss, error, loss, error)
            for got, wanted, tolerance in zip(row, expected, tolerances, strict=True):
                self.assertLessEqual(round(abs(got - float(wanted)), 8), tolerance, (row, expected))

    def test_softmax(self):
        result = self.minnow(
            "train", MNIST, "--layers", "dense(10)", "--init", "zeros", "--epochs", "10", *RECIPE
        )
        self.assert_table(result.stdout, *SOFTMAX)

    def test_softmax_example(self):
        result = self.run_program(
            ROOT / "examples/softmax.sh", MNIST, "--device", DEVICE, env={"MINNOW": MINNOW}
        )
        self.assert_table(result.stdout, *SOFTMAX)

    @unittest.skipIf(DEVICE == "plain", "takes minutes on plain")
    def test_two_layer(self):
        with subprocess.Popen(
            [
                MINNOW,
                "train",
                MNIST,
                "--layers",
                "dense(400) relu dense(10)",
                "--init",
                START,
                "--epochs",
                "20",
                *RECIPE,
                "-o",
                "model",
            ],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        ) as child:
            text, notes = child.stdout.read(), child.stderr.read()
            _, status, usage = os.wait4(child.pid, 0)
        self.assertEqual(status, 0, notes)
        self.assert_table(text, *TWO_LAYER)
        if DEVICE == "cpu" and not os.environ.get("MINNOW_SANITIZED"):  # what the limit is for
            self.assertLess(usage.ru_maxrss * 1024, 120e6)

    @unittest.skipIf(DEVICE == "plain", "takes minutes on plain")
    def test_two_layer_example(self):
        result = self.run_program(EXAMPLES / "two_layer", MNIST, DEVICE, "start")
        self.assertTrue(read_tensors("start") == read_tensors(START), "other starting weights")
        self.assert_table(result.stdout, *TWO_LAYER)
