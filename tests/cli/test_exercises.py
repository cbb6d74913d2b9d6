"""The MNIST exercises against published tables and error rates, on $MINNOW_TEST_DEVICE.

$MINNOW_SHARED is a folder with data/mnist, and with the tables and starting weights in reference/.
"""

import csv
import os
import statistics
import subprocess
import unittest

from support import (
    DEVICE,
    EXAMPLES,
    HEADER,
    MINNOW,
    ROOT,
    SANITIZED,
    SHARED,
    Case,
    needs_shared,
    read_tensors,
    table_rows,
)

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


@needs_shared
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

    def example(self, script, *options):
        words = (ROOT / "examples" / script, MNIST, "--device", DEVICE, *options)
        return self.run_program(*words, env={"MINNOW": MINNOW}).stdout

    def test_softmax_example(self):
        self.assert_table(self.example("softmax.sh"), *SOFTMAX)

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
        if DEVICE == "cpu" and not SANITIZED:  # what the limit is for
            self.assertLess(usage.ru_maxrss * 1024, 120e6)

    @unittest.skipIf(DEVICE == "plain", "takes minutes on plain")
    def test_two_layer_example(self):
        result = self.run_program(EXAMPLES / "two_layer", MNIST, DEVICE, "start")
        self.assertTrue(read_tensors("start") == read_tensors(START), "other starting weights")
        self.assert_table(result.stdout, *TWO_LAYER)

    if DEVICE != "cpu" or len(os.sched_getaffinity(0)) > 2:  # over a minute of two cores

        @unittest.skipIf(DEVICE == "plain", "takes hours on plain")
        def test_convnet_example(self):
            epoch, *_, test_error = table_rows(self.example("convnet.sh", "--eval-every", 0))[-1]
            self.assertEqual(epoch, 14)
            self.assertLessEqual(test_error, 0.010)

    @unittest.skipIf(DEVICE == "plain", "takes minutes on plain")
    def test_record_example(self):
        errors = [table_rows(self.example("mnist-record.sh", "--seed", s))[0][-1] for s in (0, 1)]
        self.assertLessEqual(statistics.mean(errors), 0.010, errors)

    @unittest.skipIf(DEVICE == "plain", "takes minutes on plain")
    def test_beginner_example(self):
        accuracies = []
        for seed in range(5):
            table, digits = self.example("beginner.sh", "--seed", seed).split("\n\n")
            accuracies.append(1 - table_rows(table)[-1][-1])
            _, *rows = csv.reader(digits.splitlines())
            self.assertEqual([row[0] for row in rows], list("72104"))
            for digit, *probabilities in rows:
                self.assertAlmostEqual(sum(map(float, probabilities)), 1, places=4)
                self.assertGreater(float(probabilities[int(digit)]), 0.5)
        self.assertGreaterEqual(statistics.mean(accuracies), 0.974, accuracies)
