"""Held-out scores that can be trusted: groups, times, copies, the user's own rows, and leaks."""

import math
import random
from pathlib import Path

from support import DEVICE, Case, read_model, write_npy, write_table

NET = ("--layers", "dense(64) relu dense", "--lr", "0.01", "--device", DEVICE)


def windows(seed=0, people=60, each=10):
    """Each person's rows are nearly alike, and have one label that is drawn at random."""
    noise = random.Random(seed)
    for person in range(people):
        centre, label = [noise.gauss(0, 1) for _ in range(8)], noise.choice("ab")
        for _ in range(each):
            yield f"P{person:03}", [round(x + noise.gauss(0, 0.01), 4) for x in centre], label


COLUMNS = ",".join(f"f{i}" for i in range(8))


class ValidationCase(Case):
    def last_epoch(self, *words):
        events = self.events("train", *words, *NET)
        return [event for event in events if event["event"] == "epoch"][-1]

    def sweep_error(self, *words):
        events = self.events("sweep", *words, *NET, "--epochs", 40)
        errors = [event["validation_error"] for event in events if event["event"] == "member"]
        return sum(errors) / len(errors)


class Splits(ValidationCase):
    def test_random_labels_validate_at_chance_by_group_or_by_time(self):
        rows = list(windows())
        write_table("t.csv", f"who,{COLUMNS},y", ([who, *x, y] for who, x, y in rows))
        self.assertLess(self.sweep_error("t.csv", "--drop", "who", "--folds", 4), 0.05)
        for words in ("--group", "who"), ("--drop", "who", "--time", "rows"):
            self.assertGreater(self.sweep_error("t.csv", *words, "--folds", 4), 0.35)
            alone = self.last_epoch("t.csv", *words, "--epochs", 40, "--validation", 0.5)
            self.assertGreater(alone["validation_error"], 0.3)
        write_npy("x.npy", [x for _, x, _ in rows])
        write_npy("y.npy", [int(y == "a") for *_, y in rows])
        write_npy("g.npy", [2**40 + int(who[1:]) for who, *_ in rows])
        for option in "--group", "--time":
            words = "x.npy", "--labels", "y.npy", option, "g.npy", "--folds", 4
            self.assertGreater(self.sweep_error(*words), 0.35)

    def test_keys_keep_every_digit(self):
        rows = list(windows())
        write_npy("x.npy", [x for _, x, _ in rows])
        write_npy("y.npy", [int(y == "a") for *_, y in rows])
        people = [int(who[1:]) * 7 % 60 - 30 for who, *_ in rows]
        write_npy("small.npy", people)
        write_npy("floats.npy", [person / 2 for person in people])
        write_npy("large.npy", [2**60 + 2**35 + 2**11 + person for person in people])
        write_npy("gap.npy", [-(2**63), *people[1:]])
        for name, source in ("dates.npy", "large.npy"), ("gap.npy", "gap.npy"):
            content = Path(source).read_bytes().replace(b"'<i8'", b"'<M8[ns]'", 1)
            Path(name).write_bytes(content.replace(b"    \n", b"\n", 1))
        words = "x.npy", "--labels", "y.npy", "--epochs", 1, "--validation", 0.3
        for option in "--group", "--time":
            losses = {
                self.last_epoch(*words, option, f"{name}.npy")["validation_loss"]
                for name in ("small", "floats", "large", "dates")
            }
            self.assertEqual(len(losses), 1)
        self.refused(3, "row 1,.*not finite", "train", *words, "--time", "gap.npy")
        self.refused(3, "holds dates", "train", "x.npy", "--labels", "dates.npy")

    def test_the_group_is_no_input_and_repeating_ids_get_a_hint(self):
        write_table("t.csv", f"who,{COLUMNS},y", ([who, *x, y] for who, x, y in windows()))
        for option in "--group", "--time", "--sample-weight":
            self.refused(2, "names one of its columns", "train", "t.csv", option, "keys.npy")
        self.assertIn("--group with this column", self.minnow("train", "t.csv", *NET).stderr)
        said = self.minnow("train", "t.csv", *NET, "--group", "who", "-o", "model").stderr
        self.assertNotIn("--group with", said)
        self.assertNotIn(b"P001", Path("model").read_bytes())
        write_table("new.csv", COLUMNS, [[0] * 8])
        self.assertEqual(len(self.predictions("model", "new.csv")), 2)

    def test_the_latest_rows_are_held_out_wherever_they_stand(self):
        days = list(range(200))
        random.Random(0).shuffle(days)
        rows = (
            (f"{1 + day % 25}/{1 + day // 25}/2024", day % 7 / 2, 100.5 * (day >= 175))
            for day in days
        )
        write_table("t.csv", "day,x,y", rows)
        self.assertIn("--time with this column", self.minnow("train", "t.csv", *NET).stderr)
        last = self.last_epoch("t.csv", "--time", "day", "--validation", 0.125, "--epochs", 30)
        self.assertAlmostEqual(last["train_rmse"], 0, delta=0.1)
        self.assertAlmostEqual(last["validation_rmse"], 100.5, delta=0.1)

    def test_copies_of_a_row_stay_on_one_side(self):
        rows = [[*x, y] for _, x, y in windows(people=150, each=1)] * 4
        write_table("t.csv", f"{COLUMNS},y", rows)
        self.assertGreater(self.sweep_error("t.csv", "--folds", 5), 0.4)
        write_table("xor.csv", "a,b,y", [(0, 0, 0), (0, 1, 1), (1, 0, 1), (1, 1, 0)] * 100)
        self.assertEqual(self.sweep_error("xor.csv", "--folds", 4), 0)

    def test_a_split_by_time_resumes_and_its_folds_are_those_of_train(self):
        write_table("t.csv", f"{COLUMNS},y", ([*x, y] for _, x, y in windows()))
        words = "t.csv", *NET, "--time", "rows", "--folds", 3, "--epochs"
        self.minnow("train", *words, 2, "--fold", 1, "--checkpoint", "run")
        self.minnow("train", *words, 4, "--fold", 1, "--resume", "run", "-o", "resumed")
        events = self.events("train", *words, 4, "--fold", 1, "-o", "whole")
        self.assertEqual(Path("resumed").read_bytes(), Path("whole").read_bytes())
        members = self.of_kind("member", "sweep", *words, 4)
        self.assert_close([members[1]["validation_loss"]], [events[-2]["validation_loss"]], 1e-3)
        self.assertIn(
            "300 rows to train on, 150 later", self.minnow("train", *words, 1, "--fold", 1).stderr
        )


class OwnRows(ValidationCase):
    def setUp(self):
        super().setUp()
        noise = random.Random(0)
        self.rows = [(noise.gauss(0, 1), noise.choice(["red", "blue"])) for _ in range(140)]
        labelled = [(x, colour, "hi" if x > 0 else "lo") for x, colour in self.rows]
        write_table("train.csv", "x,colour,y", labelled[:100])
        own = [(y.upper(), colour, x + 1) for x, colour, y in labelled[100:]]
        write_table("own.csv", "y,colour,x", [*own, ("other", "secret", 0)])

    def test_they_are_scored_as_eval_scores_them_and_fit_nothing(self):
        words = "train.csv", *NET, "--epochs", 5
        events = self.events("train", *words, "--validation-data", "own.csv", "-o", "steered")
        self.assertEqual(events[0]["validation_rows"], 41)
        self.minnow("train", *words, "-o", "alone")
        self.assertEqual(read_model("steered"), read_model("alone"))
        scores = self.scores("alone", "own.csv")
        (member,) = self.of_kind("member", "sweep", *words, "--validation-data", "own.csv")
        for found in events[-2], member:
            self.assert_close(
                [found["validation_loss"], found["validation_error"]],
                [scores["loss"], scores["error"]],
                1e-3,
            )
        self.minnow("check", *words[:-2], "--validation-data", "own.csv")

    def test_the_training_file_gets_a_note(self):
        for name, noted in ("./train.csv", True), ("own.csv", False):
            said = self.minnow(
                "train", "train.csv", "--validation-data", name, "--epochs", 1
            ).stderr
            self.assertEqual("is the training file" in said, noted)

    def test_arrays_and_what_is_refused(self):
        write_npy("x.npy", [[x] for x, _ in self.rows])
        write_npy("y.npy", [int(x > 0) for x, _ in self.rows])
        write_npy("flipped.npy", [int(x < 0) for x, _ in self.rows])
        words = "x.npy", "--labels", "y.npy", "--validation-data", "x.npy"
        last = self.last_epoch(*words, "--validation-labels", "flipped.npy", "--epochs", 20)
        self.assertAlmostEqual(last["train_error"] + last["validation_error"], 1)
        self.refused(2, "--validation-labels", "train", *words)
        table = "train", "train.csv", "--validation-data", "own.csv"
        for more in ("--validation", 0.2), ("--group", "colour"), ("--time", "rows"):
            self.refused(2, "both say which rows", *table, *more)
        self.refused(2, "both say which rows", "sweep", *table[1:], "--folds", 2)
        self.refused(2, "would overwrite the input", *table, "-o", "own.csv", "--overwrite")


class Hints(ValidationCase):
    def said(self, header, rows, command="train", *more):
        write_table("t.csv", header, rows)
        return self.minnow(command, "t.csv", *NET, "--epochs", 3, *more).stderr

    def test_an_input_that_gives_the_target_away(self):
        noise = random.Random(0)
        pairs = [(noise.gauss(0, 1), noise.gauss(0, 1)) for _ in range(400)]
        for command in "train", "sweep":
            for rows, leaks in [
                (((a, b, math.exp(b / 3)) for a, b in pairs), True),
                (((a, "refund" if b > 1 else "none", int(b > 1)) for a, b in pairs), True),
                (((a, b, a / 2 + b) for a, b in pairs), False),
                (((a, b, int(a / 3 + b > 0)) for a, b in pairs), False),
            ]:
                said = self.said("a,b,y", rows, command)
                self.assertEqual('column "b" alone all but determines' in said, leaks)
                self.assertNotIn('column "a" alone', said)

    def test_a_class_that_is_never_predicted(self):
        noise = random.Random(0)
        rows = [(noise.gauss(0, 1), "rare" if row % 40 == 0 else "usual") for row in range(2000)]
        for command in "train", "sweep":
            self.assertIn('"rare" is never predicted', self.said("x,y", rows, command))
        apart = [(x + 9 * (y == "rare"), y) for x, y in rows]
        self.assertNotIn("never", self.said("x,y", apart))

    def test_class_weights_are_advised_only_where_they_would_help(self):
        rare, even = ([(1, "ab"[row % step > 0]) for row in range(400)] for step in (20, 2))
        balanced = "--class-weight", "balanced", "--batch", "all", "--lr", 1e-9, "--init", "zeros"
        for rows, more, advised in (rare, (), True), (even, (), False), (rare, balanced, False):
            said = self.said("x,y", rows, "train", *more)
            self.assertIn("is never predicted", said)
            self.assertEqual("--class-weight balanced" in said, advised)
