"""The defaults on awkward data: large offsets, bytes, wild cells, row weights and bare weights."""

import math
import random
import re
from pathlib import Path
from statistics import fmean, pvariance

from support import (
    DEVICE,
    Case,
    idx,
    long_training,
    png,
    read_metadata,
    read_npy,
    read_tensors,
    write_npy,
    write_table,
    write_weights,
)

ON = "--device", DEVICE


class Answers(Case):
    def test_targets_with_a_large_offset_keep_their_digits(self):
        noise = random.Random(0)
        inputs = [noise.gauss(0, 1) for _ in range(400)]
        targets = [1700000000 + round(30 * x, 2) for x in inputs]
        write_table("t.csv", "x,t", zip(inputs, targets, strict=True))
        for words in ("train",), ("sweep", "--folds", 3, "--epochs", 100):
            self.minnow(
                words[0], "t.csv", *words[1:], "--layers", "dense", "--lr", 0.05, *ON, "-o", "m"
            )
            found = [float(cell) for (cell,) in self.predictions("m", "t.csv", *ON)[1:]]
            square = fmean((a - b) ** 2 for a, b in zip(found, targets, strict=True))
            self.assertLess(square / pvariance(targets), 1e-4)
            self.assertAlmostEqual(
                self.scores("m", "t.csv", *ON)["rmse"], math.sqrt(square), delta=1e-4
            )
            self.minnow("predict", "m", "t.csv", *ON, "-o", "out.npy")
            self.assertEqual(read_npy("out.npy")[1], found)

    def test_a_floor_stays_at_zero_when_new_targets_have_a_large_offset(self):
        def write(name, start, step):
            write_table(name, "x,t", [(row, start + step * row) for row in range(200)])

        write("wide.csv", 0, 100)
        self.minnow("train", "wide.csv", "--epochs", 0, *ON, "-o", "first")
        more = "--init", "first", "--epochs", 1, "--patience", 1, *ON, "-o", "m"
        for start, step in (-10000, 0.5), (10000, -0.5), (20000, 0.5):
            write("far.csv", start, step)
            for command in "sweep", "train":
                said = self.minnow(command, "far.csv", "--test", "far.csv", *more).stderr
                about = read_metadata("m")
                self.assertEqual(about["targets"]["never_negative"], [start > 0])
            (kept,) = re.findall(r"^ +test +loss .*, RMSE (.*)$", said, re.MULTILINE)
            self.assert_close([float(kept)], [self.scores("m", "far.csv", *ON)["rmse"]], 1e-4)

    def test_a_target_with_a_large_offset_leaves_the_others_their_floors(self):
        rows = [(x, max(x - 100, 0), 50000 + x / 10, x / 10 - 50000) for x in range(200)]
        write_table("t.csv", "x,rain,high,low", rows)
        targets = "--target", "rain", "--target", "high", "--target", "low"
        self.minnow("train", "t.csv", *targets, "--epochs", 30, *ON, "-o", "m")
        self.assertEqual(read_metadata("m")["targets"]["never_negative"], [True, True, False])
        predicted = [[float(cell) for cell in row] for row in self.predictions("m", "t.csv")[1:]]
        rain, high, low = zip(*predicted, strict=True)
        self.assertEqual(min(rain), 0)
        self.assertLess(abs(high[100] - 50010) + abs(low[100] + 49990), 10)

    def test_a_models_targets_may_be_named_in_any_order(self):
        write_table("t.csv", "x,a,b,c", [(x, x, 900 - 3 * x, x + 1) for x in range(200)])
        self.minnow("train", "t.csv", "--target", "a,b", "--drop", "c", *ON, "-o", "first")
        scores = self.scores("first", "t.csv", *ON)
        for names in "b,a", "3,2", "B,a":
            self.assertEqual(self.scores("first", "t.csv", "--target", names, *ON), scores)
        for command in "train", "sweep":
            for names in "a,b", "b,a":
                more = "--init", "first", "--epochs", 3, "--target", names, "-o", names
                self.minnow(command, "t.csv", *more, *ON)
            self.assertEqual(self.predictions("b,a", "t.csv"), self.predictions("a,b", "t.csv"))
        self.assertLess(self.scores("first", "t.csv", "--target", "c,b", *ON)["rmse"], 20)
        self.refused(
            2,
            '"b" is target 2 of the model',
            "eval",
            "first",
            "t.csv",
            "--target",
            "b,c",
        )

    def test_bytes_that_are_flags_train_as_integers_do(self):
        noise = random.Random(0)
        for last in 2, 200:  # an age beside the flags
            rows = [
                [*(noise.randrange(2) for _ in range(5)), noise.randrange(last)] for _ in range(200)
            ]
            Path("bytes").write_bytes(idx((200, 6), [value for row in rows for value in row]))
            write_npy("integers", rows)
            write_npy("y", [row[0] ^ row[1] for row in rows])
            for name in "bytes", "integers":
                self.minnow("train", name, "--labels", "y", "--epochs", 3, *ON, "-o", f"{name}.m")
            self.assertAlmostEqual(
                *(
                    self.scores(f"{name}.m", name, "--labels", "y", *ON)["loss"]
                    for name in ("bytes", "integers")
                ),
                4,
            )

    def test_an_autoencoder_scales_its_targets_as_its_inputs(self):
        noise = random.Random(0)
        pixels = [noise.choice([20, 230]) for _ in range(300) for _ in range(4)]
        write_npy("x.npy", pixels, (300, 4), "|u1")
        for ending in "", "sigmoid":
            words = "x.npy", "--labels", "x.npy", *ON
            layers = f"dense(16) tanh dense {ending}"
            self.minnow(
                "train", *words, "--layers", layers, "--lr", 0.02, "--epochs", 60, "-o", "m"
            )
            self.minnow("predict", "m", "x.npy", *ON, "-o", "out.npy")
            self.assertLess(math.dist(read_npy("out.npy")[1], pixels) / math.sqrt(1200), 3)
            self.assertEqual(read_metadata("m")["targets"]["scaling"]["by"], 255)

    @long_training
    def test_a_long_tail_is_followed_and_a_wild_cell_is_not(self):
        for sign in 1, -1:
            noise = random.Random(0)
            values = [sign * noise.lognormvariate(0, 1) for _ in range(1000)]
            far = max(values, key=abs)
            write_table("t.csv", "x,y", zip(values, values, strict=True))
            self.minnow("train", "t.csv", "--epochs", 40, *ON, "-o", "m")
            write_table("new.csv", "x", [[far / 2], [1.5 * far], [sign * 654321]])
            within, beyond, wild = self.predictions("m", "new.csv", "--derivatives", *ON)[1:]
            self.assertAlmostEqual(float(within[0]) / far, 0.5, delta=0.05)
            self.assertAlmostEqual(float(beyond[0]) / far, 1.5, delta=0.15)
            self.assertAlmostEqual(float(within[1]), 1, delta=0.2)
            self.assertLess(abs(float(wild[0]) / far), 3.5)
            self.assertAlmostEqual(float(wild[1]), 0, delta=1e-6)

    def test_several_flags_get_an_auc_each(self):
        noise = random.Random(0)
        inputs = [noise.gauss(0, 1) for _ in range(60)]
        rows = [(x, int(x + noise.gauss(0, 1) > 0), int(x + noise.gauss(0, 2) < 0)) for x in inputs]
        write_table("t.csv", "x,a,b", rows)
        for words in (), ("--layers", "dense", "--loss", "binary-cross-entropy"):
            self.minnow("train", "t.csv", "--target", "a,b", "--epochs", 3, *words, *ON, "-o", "m")
            answers = self.predictions("m", "t.csv", *ON)[1:]
            wanted = []
            for i in 0, 1:
                pairs = [(float(a[i]), row[1 + i]) for a, row in zip(answers, rows, strict=True)]
                wanted.append(
                    fmean((p > q) + (p == q) / 2 for p, y in pairs for q, n in pairs if y > n)
                )
            found = self.scores("m", "t.csv", *ON)
            self.assert_close([*found["auc_by_target"], found["auc"]], [*wanted, fmean(wanted)])

    def test_the_kept_epoch_has_its_test_score(self):
        noise = random.Random(0)
        write_table("t.csv", "x,y", ((noise.random(), noise.gauss(0, 1)) for _ in range(200)))
        words = "train", "t.csv", "--test", "t.csv", "--patience", 3, *ON, "--eval-every"
        every, last = (self.minnow(*words, period).stderr for period in (1, 0))
        (line,) = (line for line in every.splitlines() if line.startswith("        test"))
        self.assertIn(line, last)

    def test_held_out_targets_off_the_two_levels_get_an_rmse(self):
        write_table("t.csv", "x,y", [(row, 0.5 + 2 * (row >= 50)) for row in range(100)])
        write_table("v.csv", "x,y", [(row, row / 32) for row in range(0, 100, 5)])
        words = "--loss", "mse", "--validation-data", "v.csv", "--epochs", 1, "--patience", 1
        said = self.minnow("train", "t.csv", *words, *ON, "-o", "m").stderr
        (kept,) = re.findall(r"^ +validation loss .*, RMSE (.*)$", said, re.MULTILINE)
        self.assert_close([float(kept)], [self.scores("m", "v.csv", *ON)["rmse"]], 1e-4)

    def test_wild_targets_spoil_nothing(self):
        noise = random.Random(0)
        rows = [(x, 10 * x + 5) for x in (noise.random() for _ in range(300))]
        write_table("clean.csv", "x,y", rows)
        write_table("t.csv", "x,y", [(0.3, 8123.4), *rows[:99], (0.6, -1100.5), *rows[99:]])
        said = self.minnow("train", "t.csv", "--epochs", 40, *ON, "-o", "m").stderr
        self.assertRegex(said, "row 1 of t.csv .* the loss is huber")
        self.assertLess(self.scores("m", "clean.csv", *ON)["rmse"], 0.1)
        skewed = ((x, noise.lognormvariate(0, 1.5)) for x, _ in rows)
        write_table("t.csv", "x,y", skewed)
        self.assertIn("by mse", self.minnow("train", "t.csv", "--epochs", 0, *ON).stderr)

    def test_full_width_letters_spell_the_same_class(self):
        wide = "".join(chr(ord(letter) + 0xFEE0) for letter in "Yes")
        Path("t.csv").write_text(f"x,y\n1,yes\n5,no\n2,yes\n2,{wide}\n", encoding="utf-8")
        self.assertIn("2 classes (no, yes)", self.minnow("train", "t.csv", "--epochs", 0).stderr)

    def test_balanced_classes_go_by_weight(self):
        rows = [(1, 1, "a")] * 10 + [(1, 0, "a")] * 90 + [(1, 1, "b")] * 10
        write_table("t.csv", "x,w,y", rows)
        weighted = "--sample-weight", "w", "--class-weight", "balanced", "--batch", "all"
        net = "--layers", "dense", "--epochs", 300, "--lr", 0.05
        self.minnow("train", "t.csv", *weighted, *net, *ON, "-o", "m")
        first = self.predictions("m", "t.csv", "--probabilities", *ON)[1]
        self.assertAlmostEqual(float(first[1]), 0.5, delta=0.01)

    def test_starting_weights_that_are_the_best_are_kept(self):
        write_table("t.csv", "x,y", ((row / 200, row / 100 + 0.5) for row in range(200)))
        fine = "--layers", "dense", "--epochs", 300, "--lr", 0.05, "--schedule", "cosine"
        self.minnow("train", "t.csv", *fine, *ON, "-o", "start")
        for command in "train", "sweep":
            words = "t.csv", "--init", "start", "--lr", 0.3, "--patience", 2, *ON
            said = self.minnow(command, *words, "-o", "again").stderr
            self.assertEqual(read_tensors("again"), read_tensors("start"))
            self.assertEqual("Kept:   the starting weights" in said, command == "train")

    def test_bare_weights_give_their_own_outputs(self):
        write_weights("w", {"0.weight": ([2, 2], [1, 2, 3, 4]), "0.bias": ([2], [0.5, -1])})
        write_npy("x", [[1.0, 1.0]])
        words = "w", "x", "--layers", "dense(2)", *ON
        self.assertEqual(self.predictions(*words)[1], ["3.5", "6"])
        self.assertEqual(self.predictions(*words, "--loss", "cross-entropy")[1], ["1"])

    def test_bare_weights_meet_numbered_folders_in_either_order(self):
        names = [str(number) for number in range(12)]
        for number in range(12):
            Path(f"photos/{number}").mkdir(parents=True)
            pixels = [255 * (place == number) for place in range(12)]
            Path(f"photos/{number}/a.png").write_bytes(png([pixels]))
        for order in names, sorted(names):
            weights = [float(place == int(name)) for name in order for place in range(12)]
            write_weights("w", {"0.weight": ([12, 12], weights), "0.bias": ([12], [0] * 12)})
            words = "w", "photos", "--layers", "dense(12)"
            self.assertEqual(self.scores(*words, *ON)["error"], 0)
            self.assertIn("12 of 12 sampled rows", self.minnow("eval", *words).stderr)
