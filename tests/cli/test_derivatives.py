"""predict --derivatives against finite differences. test_export holds exported C to it."""

import math
import random
from pathlib import Path

from integers import STRICT
from support import Case, read_npy, write_table, write_weights

COLUMNS = "site,day,count,stamp,load,cost,size"
OFFSET = 1.7e9


def made_up_rows(count):
    """Every count lies on an edge of its bins, and the stamps have a large offset."""
    noise = random.Random(count)
    for row in range(count):
        site, day = "abc"[row % 3], f"2020-{1 + row % 12:02}-{1 + row % 28:02}"
        number, late, load = noise.randrange(9), noise.randrange(0, 90, 10), noise.randrange(7) / 10
        cost = math.exp(number / 4 - load + late / 100 + noise.random() / 10)
        size = ["small", "middling", "large"][(cost > 2) + (cost > 4)]
        yield [site, day, number, OFFSET + late, "" if row % 7 == 3 else load, cost, size]


class Derivatives(Case):
    def outputs(self, *words):
        self.minnow("predict", "model", *words, "--device", "cpu", "-o", "found.npy")
        return read_npy("found.npy")

    def test_a_line_has_its_weights_for_derivatives(self):
        Path("rows.csv").write_text("=x,side,z,y\n1.5,a,2,1.5\n4,b,,2.5\n2,a,7,0.5\n")
        write_weights("weights", {"0.weight": ([1, 4], [3, 5, 6, -2]), "0.bias": ([1], [0])})
        net = "--layers", "dense(1)", "--init", "weights", "--epochs", 0
        self.minnow("train", "rows.csv", *net, "-o", "model")
        header, first, second, _ = self.predictions("model", "rows.csv", "--derivatives")
        self.assertEqual(header, ["y", "d(y)/d(=x)", "d(y)/d(z)"])
        self.assertEqual([list(map(float, row[1:])) for row in (first, second)], [[3, -2], [3, 0]])
        events = self.events("predict", "model", "rows.csv", "--derivatives")
        self.assertEqual([e for e in events if "row" in e][0]["derivatives"], [[3, 0, -2]])
        for more in ["--derivatives"], ["--derivatives"], []:  # each replaces the last
            self.minnow("predict", "model", "rows.csv", *more, "-o", "answers.csv")
        derive = "predict", "model", "rows.csv", "--derivatives"
        self.refused(2, "--layer does not give", *derive, "--layer", 0)
        self.minnow("train", "rows.csv", "--drop", "1,z", "--epochs", 0, "-o", "model")
        self.refused(2, "only text and dates", *derive)

    def test_they_are_the_slopes_above_each_cell(self):
        write_table("train.csv", COLUMNS, made_up_rows(300))
        rows = list(made_up_rows(12))
        cost, size = ("--target", "cost", "--drop", "size"), ("--drop", "cost")
        for command, *words in [
            ("train", *cost),
            ("train", *cost, "--target-scale", "log", "--loss", "quantile(0.2,0.8)"),
            (
                "train",
                *cost,
                "--loss",
                "poisson",
                "--layers",
                "dense(9) tanh dense",
                "--dates",
                "yes",
            ),
            ("sweep", *size, "--folds", 2),
        ]:
            with self.subTest(words):
                self.minnow(command, "train.csv", *words, "--epochs", 5, "-o", "model")
                write_table("rows.csv", COLUMNS, rows)
                (_, outputs), before = self.outputs("rows.csv")
                shape, found = self.outputs("rows.csv", "--derivatives")
                self.assertEqual(shape, (12, outputs, 5))
                self.assertEqual(set(found[0::5] + found[1::5]), {0})
                for column, step in (2, 2**-7), (3, 2**-4), (4, 2**-10):
                    moved = [list(row) for row in rows]
                    for row in moved:
                        row[column] += "" if row[column] == "" else step
                    write_table("rows.csv", COLUMNS, moved)
                    after = self.outputs("rows.csv")[1]
                    slopes = [(a - b) / step for a, b in zip(after, before, strict=True)]
                    self.assert_close_to_scale(found[column::5], slopes, 0.02)

    def test_they_cost_nothing_unless_they_are_asked_for(self):
        self.minnow("train", "data", "--epochs", 0, "-o", "model")
        self.minnow("export", "model", "-o", "net.c")
        self.run_program("c++", "-x", "c++", "-DNET_DERIVATIVES", *STRICT, "-c", "net.c")
        self.assertIn("net_derivatives", self.run_program("nm", "net.o").stdout)
        self.run_program("cc", "-c", "net.c")
        self.assertNotRegex(self.run_program("nm", "net.o").stdout, "deriv|backward")
