"""The examples of logic gates, against the shares of seeds that learn them in NumPy."""

import csv
import re

from support import DEVICE, MINNOW, ROOT, Case


def solved(text):
    return [int(count) for count in re.findall(r"(\d+) of 1000 .* get no training row wrong", text)]


class Gates(Case):
    def example(self, script, *words):
        path = ROOT / "examples" / script
        return self.run_program(path, *words, "--device", DEVICE, env={"MINNOW": MINNOW})

    def test_and_and_xnor(self):
        result = self.example("gates.sh")
        and_seeds, xnor_seeds = solved(result.stdout)
        self.assertEqual(and_seeds, 1000)
        self.assertAlmostEqual(xnor_seeds, 800, delta=40)  # three standard errors
        self.assertEqual(re.findall("^Accuracy: (.*)", result.stdout, re.M), ["100%"] * 2)
        self.assertEqual(len(re.findall(r"^Time: +[\d.]+ s", result.stderr, re.M)), 2)
        outputs = re.findall(r"^[01],[01],[01],(.*)", result.stdout, re.M)
        self.assert_close(map(float, outputs), [0, 0, 0, 1, 1, 0, 0, 1], 0.05)

    def test_xor(self):
        text = self.example("xor.sh", "errors.csv").stdout
        with open("errors.csv") as file:
            epochs = list(csv.DictReader(file))
        self.assertEqual([int(epoch["epoch"]) for epoch in epochs], list(range(2000)))
        self.assertGreater(float(epochs[0]["train_error"]), 0)
        self.assertEqual(float(epochs[-1]["train_error"]), 0)
        self.assertLess(float(epochs[-1]["train_rmse"]), 0.01)
        (seeds,) = solved(text)
        self.assertGreaterEqual(seeds, 990)
        faults = re.findall(r"^FAULT +\w+ +(\S+)", text, re.M)
        self.assertEqual(faults, ["unreachable-targets", "no-nonlinearity"])
        self.assertRegex(text, r"sigmoid, never goes below 0")
