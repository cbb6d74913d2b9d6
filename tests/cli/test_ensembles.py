"""What predict, eval, show and the other commands make of the ensemble that a sweep saves."""

import math
from pathlib import Path

from support import DEVICE, Case, read_model, read_npy, read_tensors

SWEEP = ("sweep", "towns.csv", "--layers", "dense({width}) tanh dense", "--grid", "width=3,4")
SWEEP += ("--folds", "3", "--epochs", "2", "--device", DEVICE)


class Ensembles(Case):
    def setUp(self):
        """Six members, of which those of one fold have never seen Rome."""
        super().setUp()
        rows = (f"{i % 7}.5,{['Oslo', 'Bern'][i % 2]},{'ab'[i % 3 > 0]}\n" for i in range(59))
        Path("towns.csv").write_text("size,town,kind\n" + "".join(rows) + "2.5,Rome,a\n")
        Path("new.csv").write_text("size,town,kind\n1,Rome,a\n,Oslo,b\n3,Riga,b\n4,,a\n")
        self.minnow(*SWEEP, "--top", "2", "-o", "model")

    def test_predict_and_eval_take_the_mean(self):
        members = []
        for member in range(6):
            self.minnow(*SWEEP, "--only", member, "-o", "member")
            self.minnow("predict", "member", "new.csv", "-o", "out.npy")
            members.append(read_npy("out.npy")[1])
        means = [sum(values) / 6 for values in zip(*members, strict=True)]
        notes = self.minnow("predict", "model", "new.csv", "-o", "out.npy", "--device", DEVICE)
        self.assert_close(read_npy("out.npy")[1], means)
        self.assertRegex(notes.stderr, '1 cell of new.csv holds .* "Riga"')
        for once in "matches none", "missing", "surer than is right", "Device:":
            self.assertEqual(notes.stderr.count(once), 1, notes.stderr)
        start, scores, _ = self.events("eval", "model", "new.csv", "--device", DEVICE)
        self.assertEqual((start["layers"], start["features"]), ("ensemble(6)", 4))
        self.assert_close([scores["loss"]], [-sum(math.log(means[i]) for i in (0, 3, 5, 6)) / 4])

    def test_a_sweep_scores_its_ensemble_on_the_test_set(self):
        sweep = (*SWEEP, "--top", "2", "--test", "new.csv")
        wanted = self.scores("model", "new.csv")
        (found,) = self.of_kind("ensemble", *sweep)
        self.assertEqual((found["rows"], found["test_error"]), (4, wanted["error"]))
        self.assert_close([found["test_loss"]], [wanted["loss"]])
        result = self.minnow(*sweep, "-o", "model")
        self.assertIn(f"Ensemble: loss {found['test_loss']:.5f}", result.stdout)
        self.assertEqual(result.stderr.count("Riga"), 1, result.stderr)
        self.assertEqual(self.of_kind("ensemble", *sweep, "--only", "0"), [])

    def test_show(self):
        text = self.minnow("show", "model").stdout
        self.assertRegex(text, "not by their ids in a sweep:\n\n +Nets +Parameters")
        for members in "0-2", "3-5":
            self.assertRegex(text, rf'\n +{members} +\d+-\d+ +2  --layers "dense\([34]\) [^"]*"\n')
        self.assertRegex(text, "\nOptions: +--scale auto .* --folds 3 ")
        self.assertIn("3 categories: Bern, Oslo, Rome", text)
        (event,) = self.events("show", "model")
        self.assertEqual([member["options"]["fold"] for member in event["members"]], [0, 1, 2] * 2)
        self.assertEqual([member["preprocessing"] for member in event["members"]], [0, 1, 2] * 2)
        shapes = {name: shape for name, (shape, _) in read_tensors("model").items()}
        self.assertEqual(event["tensors"], shapes)
        self.assertEqual(event["parameters"] * 4, len(read_model("model")[1]))

        self.minnow(*SWEEP, "--seeds", "50", "--top", "100", "-o", "model")
        text = self.minnow("show", "model").stdout
        self.assertIn("and 270 more", text)
        self.assertLess(len(text.splitlines()), 30)

    def test_what_needs_one_net_is_refused(self):
        for words in (
            ("train", "towns.csv", "--init", "model"),
            ("check", "towns.csv", "--init", "model"),
            ("eval", "model", "new.csv", "--layers", "dense(2)"),
            ("predict", "model", "new.csv", "--layer", "0"),
        ):
            self.refused(2, "is an ensemble.*sweep --only.*grid", *words)
        self.refused(2, "is an ensemble", "predict", "model", "new.csv", "-o", "maps.png")
