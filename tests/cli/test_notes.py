"""Runs that would be wrong in silence get a note or a refusal, and sound ones get neither."""

import math
import struct
from pathlib import Path

from support import TEST_IMAGES, TEST_LABELS, TRAIN, Case, read_model, write_model, write_npy


def write_reals(path, code, letter, values):
    header = struct.pack(">4B2I", 0, 0, code, 2, len(values) // 36, 36)
    Path(path).write_bytes(header + struct.pack(f">{len(values)}{letter}", *values))


class Notes(Case):
    def test_a_sound_run_has_none(self):
        self.assertNotIn("Note:", self.minnow(*TRAIN, "-o", "model").stderr)

    def test_options_that_have_nothing_to_do(self):
        words = (*TRAIN, "--split-seed", 1, "-o", "model")
        self.assertIn("--split-seed does nothing", self.minnow(*words).stderr)
        self.assertNotIn("Note:", self.minnow(*words, "--validation", 0.2).stderr)
        for split in (
            ("--time", "rows"),
            ("--validation-data", TEST_IMAGES, "--validation-labels", TEST_LABELS),
        ):
            self.assertIn("--split-seed does nothing", self.minnow(*words, *split).stderr)
        write_npy("groups.npy", [math.isqrt(row) for row in range(200)])
        words += "--group", "groups.npy"
        self.assertNotIn("--split-seed", self.minnow(*words).stderr)
        self.assertIn("--split-seed only", self.minnow(*words, "--folds", 3, "--fold", 0).stderr)
        words = ("predict", "model", "data", "--probabilities", "-o")
        self.assertIn("--probabilities adds nothing", self.minnow(*words, "out.npy").stderr)
        self.assertNotIn("Note:", self.minnow(*words, "out.csv").stderr)

    def test_encodings_that_no_column_can_have(self):
        plain = [f"{'ab'[row % 2]},{row % 5}.5" for row in range(60)]
        rich = [
            f"{'abc'[row % 3]},{row % 7 or ''},2020-01-0{1 + row % 9},{row}.5" for row in range(60)
        ]
        Path("plain.csv").write_text("\n".join(["side,y", *plain]))
        Path("rich.csv").write_text("\n".join(["side,size,day,y", *rich]))
        for flag, value in (
            ("--bins", 4),
            ("--embed", 2),
            ("--indicators", "yes"),
            ("--dates", "yes"),
        ):
            for command, *more in ("train",), ("sweep", "--folds", 2):
                for data, count in ("plain.csv", 1), ("rich.csv", 0):
                    said = self.minnow(command, data, *more, flag, value, "--epochs", 1).stderr
                    self.assertEqual(said.count("does nothing"), count, said)
                    self.assertEqual(said.count(f"Note:   {flag} "), count, said)
        for words in ("train",), ("sweep", "--search", 2):
            self.assertNotIn("does nothing", self.minnow(*words, "plain.csv", "--epochs", 1).stderr)
        self.refused(2, "--dates goes with a table", *TRAIN, "--dates", "yes")

    def test_a_sweep_that_diverges_blames_unscaled_inputs_only_if_they_are(self):
        words = "sweep", *TRAIN[1:], "--optimizer", "sgd", "--lr", 1e30, "--seeds", 2
        self.assertRegex(self.minnow(*words, status=1).stderr, "far lower --lr\n")
        said = self.minnow(*words, "--scale", "none", status=1).stderr
        self.assertIn("far lower --lr, or --scale standard", said)

    def test_a_net_that_learnt_nothing(self):
        self.assertIn("cannot learn from", self.minnow(*TRAIN, "--init", "zeros").stderr)
        slow = ("--layers", "dense", "--init", "zeros", "--lr", "1e-5", "--optimizer", "sgd")
        self.assertNotIn("guess", self.minnow(*TRAIN, *slow).stderr)

    def test_pixels_that_are_scaled_already(self):
        self.minnow(*TRAIN, "-o", "model")
        write_reals("scaled", 0x0D, "f", [b / 255 for b in Path(TEST_IMAGES).read_bytes()[16:]])
        self.assertIn("from 0 to 255", self.minnow("predict", "model", "scaled").stderr)

    def test_inputs_in_other_units(self):
        rows = [f"{i % 7},0.0{i % 10},{i % 7 + i % 10}.5" for i in range(60)]
        Path("train.csv").write_text("\n".join(["a,share,y", *rows]))
        self.minnow("train", "train.csv", "--epochs", "1", "-o", "model")
        for share, noted in (("12%", False), ("12", True)):
            Path("new.csv").write_text(f"a,share\n3,{share}\n")
            said = self.minnow("predict", "model", "new.csv").stderr
            self.assertEqual('column "share" of new.csv lies far outside' in said, noted)

    def test_a_net_of_ones_own_knows_its_range(self):
        rows = [f"{i / 50},{i % 7},{i / 25 + 0.1}" for i in range(51)]
        Path("train.csv").write_text("\n".join(["b,a,y", *rows]))
        Path("new.csv").write_text("b,a\n0.5,1\n1.4,1\n-0.4,1\n3,1\n")
        for scale in "auto", "none":
            words = "--layers", "dense", "--scale", scale, "--epochs", 1, "-o", "model"
            self.minnow("train", "train.csv", *words)
            said = self.minnow("predict", "model", "new.csv").stderr
            self.assertRegex(said, '1 row of new.csv lies far outside .* row 4, in column "b"')

    def test_targets_that_are_not_what_they_seem(self):
        def said(targets, *words, **more):
            lines = [f"{i % 7},{i % 3},{target}" for i, target in enumerate(targets)]
            Path("t.csv").write_text("\n".join(["a,b,y", *lines]))
            return self.minnow("train", "t.csv", "--epochs", "0", *words, **more).stderr

        amounts = [i + 0.5 for i in range(40)]
        self.assertNotIn("outweighs", said(amounts))
        self.assertIn("row 41 of t.csv lies so far", said([*amounts, sum(amounts)]))
        Path("v.csv").write_text("a,b,y\n1,1,5.5\n2,2,4000.5\n")
        for net in (), ("--layers", "dense"):
            note = said(amounts, "--validation-data", "v.csv", *net)
            self.assertIn("row 2 of the validation set lies so far", note)
        self.assertIn("if they are amounts", said(range(100, 1600, 100)))
        self.assertNotIn("amounts", said([1, 2, 3] * 9))
        self.assertRegex(said([0] * 9, status=3), 'label 0 in column "y".*--target')
        self.assertIn("2 targets", said(amounts, "--target", "y", "--target", "b"))

    def test_unseen_categories_are_counted_over_all_parts(self):
        rows = [f"c{i % 900},{i % 2}" for i in range(3600)]
        Path("train.csv").write_text("\n".join(["town,y", *rows]))
        self.minnow("train", "train.csv", "--epochs", "0", "--layers", "dense", "-o", "model")
        Path("new.csv").write_text("town\n" + "c1\nelsewhere\n" * 6000)
        said = self.minnow("predict", "model", "new.csv").stderr
        self.assertIn("in all, 6000 cells", said)
        self.assertEqual(said.count("elsewhere"), 1)

    def test_a_checkpoint_that_is_about_to_be_replaced(self):
        self.assertNotIn("replaced", self.minnow(*TRAIN, "--checkpoint", "run").stderr)
        self.assertIn("add --resume run", self.minnow(*TRAIN, "--checkpoint", "run").stderr)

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

    def test_swept_starting_weights_are_not_overwritten(self):
        self.minnow(*TRAIN, "-o", "adam")
        words = ("sweep", *TRAIN[1:], "-o", "adam", "--grid")
        for grid in "init=adam,auto", "optimizer=sgd,adamw; init = auto , adam ;seed=1,2":
            self.refused(2, "overwrite the input adam", *words, grid)
        self.minnow(*words, "init=auto;optimizer=sgd,adam")

    def test_a_slip_in_init(self):
        self.refused(3, 'did you mean "zeros"', *TRAIN, "--init", "zero")
