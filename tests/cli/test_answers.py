"""What predict, eval and show say about a model that was made from a table."""

import os
import random
import struct
from array import array
from fractions import Fraction
from pathlib import Path

from support import DEVICE, Case, floats, read_npy, write_npy, write_table, write_weights

NAMES = ["=cmd", "größer", "日本語"]
FIT = ("--epochs", "30", "--lr", "0.05", "--layers", "dense", "--device", DEVICE, "-o", "model")


class Classifier(Case):
    def train(self, names):
        """The size gives the class away."""
        rows = [
            [f"k{i % len(names)}", i % 7 / 2, names[i % len(names)]] for i in range(9 * len(names))
        ]
        write_table("train.csv", "size,noise,kind", rows)
        return self.minnow("train", "train.csv", *FIT)

    def test_opening_lines_and_show(self):
        opening = self.train(NAMES).stderr
        for fact in '"kind"', f"3 classes ({', '.join(NAMES)})", "2 columns, 1 of text, as 4 n":
            self.assertIn(fact, opening)
        start = self.events("eval", "model", "train.csv")[0]
        self.assertEqual((start["features"], start["targets"]), (4, ["kind"]))
        shown = self.minnow("show", "model").stdout
        self.assertRegex(shown, r"Target: +kind\n")
        self.assertRegex(shown, r"1  size +3 categories: k0, k1, k2\n +2  noise +numbers")

    def test_kept_columns_stay_text(self):
        self.train(NAMES)
        ids = ["=1+1", "-2.5", "-1,5e3", "-1+2", "-", "@x", 'a,"b"\nc', "", "007"]
        safe = ["'=1+1", "-2.5", "-1,5e3", "'-1+2", "'-", "'@x", 'a,"b"\nc', "", "007"]
        write_table("new.csv", "noise,+id,size", ([1, name, "k0"] for name in ids))
        words = ("model", "new.csv", "--keep", "+id")
        self.assertEqual(
            self.predictions(*words), [["'+id", "prediction"], *([name, "'=cmd"] for name in safe)]
        )
        start, *answers, _ = self.events("predict", *words)
        self.assertEqual(start["rows"], len(ids))
        self.assertEqual([answer["kept"] for answer in answers], [{"+id": name} for name in ids])
        self.refused(2, "--keep", "predict", *words, "-o", "out.npy")
        for command in ("eval", "model"), ("train",), ("check",):
            self.refused(2, "--keep does not apply", *command, "train.csv", "--keep", "noise")

    def test_kept_columns_keep_their_names_to_themselves(self):
        self.train(["a", "b"])
        write_table("new.csv", "size,noise,prediction,b", [["k0", 1, "a", 0.5]])
        header, _ = self.predictions(
            "model", "new.csv", "--keep", "prediction,b", "--probabilities"
        )
        self.assertEqual(header, ["prediction", "b", "prediction_predicted", "a", "b_predicted"])
        self.train(["a", "prediction"])
        header, _ = self.predictions("model", "new.csv", "--probabilities")
        self.assertEqual(header, ["prediction", "a", "prediction_probability"])

    def test_figures_by_class(self):
        self.train(NAMES)
        cases = [(0, 0)] * 3 + [(0, 1)] + [(1, 1)] * 2
        rows = [[f"k{taken}", 1, NAMES[actual]] for actual, taken in cases]
        write_table("test.csv", "size,noise,kind", [*rows, ["k1", 1, "stranger"]])
        scores = self.events("eval", "model", "test.csv")[1]
        self.assertEqual(scores["confusion"], [[3, 1, 0], [0, 2, 0], [0, 0, 0]])
        self.assertEqual((scores["support_by_class"], scores["unknown_rows"]), ([4, 2, 0], 1))
        self.assertEqual(scores["precision_by_class"], [1, 0.5, None])
        self.assertEqual(scores["recall_by_class"], [0.75, 1, None])
        self.assert_close(scores["f1_by_class"][:2], [6 / 7, 2 / 3])
        text = self.minnow("eval", "model", "test.csv").stdout
        self.assertIn("7, with 1 of a class that the model does not know", text)
        self.assertIn("| größer |   0.50000 | 1.00000 | 0.66667 |        2 |\n", text)
        self.assertEqual(
            text.splitlines()[-4:],
            [
                "        =cmd  größer  日本語",
                "=cmd       3       1       0",
                "größer     0       2       0",
                "日本語     0       0       0",
            ],
        )

    def test_long_names_are_numbered_and_keep_their_ends(self):
        self.train(["é" * 300 + end for end in "abc"])
        *_, header, first, _, _ = self.minnow("eval", "model", "train.csv").stdout.splitlines()
        self.assertEqual(header.split(), ["#1", "#2", "#3"])
        self.assertRegex(first, r"^#1 é+\.\.\.é+a +9 +0 +0$")
        self.assertEqual(len(first), len(header))

    def test_of_many_classes_the_worst_are_listed(self):
        self.assertRegex(self.train([f"c{i:02}" for i in range(40)]).stderr, r"c01.* and \d+ more")
        rows = ([f"k{i if i < 39 else 0}", 1, f"c{i:02}"] for i in range(40))
        write_table("test.csv", "size,noise,kind", rows)
        lines = self.minnow("eval", "model", "test.csv").stdout.splitlines()
        listed = [line.split()[1] for line in lines if line.startswith("| c")]
        self.assertEqual((listed[:3], len(listed)), (["c39", "c00", "c01"], 30))


class Regression(Case):
    def setUp(self):
        super().setUp()
        rows = ([i / 4, 1.5 * i, 100 - i / 3] for i in range(50))
        write_table("train.csv", "x,price,=tax", rows)
        self.minnow("train", "train.csv", "--target", "price,=tax", *FIT)

    def test_targets_keep_their_names(self):
        self.assertEqual(self.predictions("model", "train.csv")[0], ["price", "'=tax"])
        self.assertEqual(
            self.predictions("model", "train.csv", "--keep", "price")[0],
            ["price", "price_predicted", "'=tax"],
        )
        self.assertEqual(self.events("eval", "model", "train.csv")[1]["targets"], ["price", "=tax"])
        self.assertRegex(self.minnow("eval", "model", "train.csv").stdout, r"\| price .*\n\| =tax ")
        self.assertIn("2 (price, =tax)", self.minnow("show", "model").stdout)


class Numbers(Case):
    def spelled(self, values):
        write_npy("x.npy", [[value] for value in values])
        write_weights("one", {"0.weight": ([1, 1], [1.0])})
        rows = self.predictions("one", "x.npy", "--layers", "dense(1)", "--no-bias")
        self.assertEqual(rows[0], ["prediction"])
        return [text for (text,) in rows[1:]]

    def test_they_are_short(self):
        texts = ["0", "0.1", "-2.5", "100", "0.0001", "1e-05", "16777216", "1e+09", "3.1415927"]
        texts += ["-250", "1e+10", "123456.5"]
        self.assertEqual(self.spelled(map(float, texts)), texts)

    def test_they_keep_every_bit(self):
        noise = random.Random(0)
        values = [noise.uniform(-1, 1) * 10 ** noise.uniform(-30, 38) for _ in range(5000)]
        self.assertEqual(array("f", map(float, self.spelled(values))), array("f", values))

    def test_each_is_nearest_to_its_own_float(self):
        """Seven digits of the first lie all but halfway to its neighbour."""
        draws = random.Random(0)
        bits = [0x15AE43FE, *(draws.randrange(0x01000000, 0x7E000000) for _ in range(2000))]
        around = [floats(struct.pack("<3I", at - 1, at, at + 1)) for at in bits]
        for text, near in zip(self.spelled(near[1] for near in around), around, strict=True):
            below, own, above = (abs(Fraction(text) - Fraction(value)) for value in near)
            self.assertLess(own, min(below, above), text)


class Streaming(Case):
    def test_a_table_of_several_parts(self):
        """A column of many categories makes the rows wide, and so the parts short."""
        kinds, rows = 900, 20_000
        table = [[i, f"k{i % kinds}", i % kinds + 0.5] for i in range(rows)]
        write_table("long.csv", "id,kind,y", table)
        write_table("short.csv", "id,kind,y", table[: 4 * kinds])
        self.minnow("train", "short.csv", "--drop", "id", *FIT, "--epochs", "0")
        self.minnow("predict", "model", "short.csv", "-o", "short.npy")
        wanted = (read_npy("short.npy")[1][:kinds] * rows)[:rows]

        with open("long.csv") as stdin:
            self.minnow("predict", "model", "-", "-o", "long.npy", stdin=stdin)
        self.assertEqual(read_npy("long.npy"), ((rows, 1), wanted))
        self.assertEqual([name for name in os.listdir() if name.startswith(".")], [])
        start, *answers, _ = self.events("predict", "model", "long.csv", "--keep", "id")
        self.assertNotIn("rows", start)
        self.assertEqual(
            [(answer["row"], answer["kept"]["id"]) for answer in answers],
            [(row, str(row)) for row in range(rows)],
        )

        Path("long.csv").write_text(Path("long.csv").read_text() + "1,2,3,4,5\n")
        before = os.listdir()
        self.refused(3, f"line {rows + 2}", "predict", "model", "long.csv", "-o", "out.csv")
        self.assertEqual(os.listdir(), before)
