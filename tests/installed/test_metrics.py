"""The figures of eval, and the thresholds and spreads of predict, against scikit-learn's."""

import io
from xml.etree import ElementTree

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.inspection import permutation_importance

import minnow
from common import Case

RANDOM = np.random.default_rng(0)
ROWS = 900
INPUTS = pd.DataFrame(RANDOM.normal(size=(ROWS, 3)), columns=["a", "b", "noise"])
INPUTS["<kind>"] = RANDOM.choice(["x", "y"], ROWS)
SIGNAL = 2 * INPUTS.a + INPUTS.b / 2 + 2 * (INPUTS["<kind>"] == "x") + RANDOM.normal(size=ROWS)
TWO = np.where(SIGNAL > 2.5, "yes", "no")
TWELVE = np.array([f"c{n:02}" for n in pd.qcut(SIGNAL, 12, labels=False)])
NET = ("--layers", "dense(8) tanh dense", "--epochs", 15, "--lr", 0.02, "--device", "cpu")
ONE, MANY = ("train",), ("sweep", "--seeds", 3, "--top", 3)
LONE = ("--layers", "dense(8) tanh dense(1)", "--loss", "binary-cross-entropy")
SVG = "{http://www.w3.org/2000/svg}"


class Metrics(Case):
    def fit(self, command, truth, *words, inputs=INPUTS):
        inputs.assign(y=truth).to_csv("rows.csv", index=False)
        net = NET[2:] if "--layers" in words else NET
        self.minnow(*command, "rows.csv", "--target", "y", *net, *words, "-o", "model")

    def found(self, *words, event="eval"):
        events = self.events("eval", "model", "rows.csv", *words)
        return [each for each in events if each["event"] == event]

    def table(self, *words, model="model", data="rows.csv"):
        return pd.read_csv(io.StringIO(self.minnow("predict", model, data, *words).stdout))

    def test_two_classes(self):
        coarse = INPUTS.round({"a": 0, "b": 0}).assign(noise=0)  # so that probabilities tie
        for command, words in (ONE, ()), (ONE, LONE), (MANY, ()), (MANY, LONE):
            self.fit(command, TWO, *words, inputs=coarse)
            (found,), yes = self.found(), self.table("--probabilities").yes
            truth = TWO == "yes"
            self.assertLess(yes.nunique(), ROWS / 4)
            wanted = {
                "auc": metrics.roc_auc_score(truth, yes),
                "average_precision": metrics.average_precision_score(truth, yes),
                "baseline_loss": metrics.log_loss(truth, np.full(ROWS, truth.mean())),
            }
            self.assert_close([found[key] for key in wanted], wanted.values())
            self.assert_close(found["auc_by_class"], [wanted["auc"]] * 2)

            tie = yes.sort_values().iloc[ROWS // 2]
            for threshold in 0, 0.1, tie, 1:
                answers = np.where(yes >= threshold, "yes", "no")
                assert_array_equal(self.table("--threshold", threshold).prediction, answers)
                (moved,) = self.found("--threshold", threshold)
                assert_array_equal(moved["confusion"], metrics.confusion_matrix(TWO, answers))
                self.assertAlmostEqual(moved["error"], np.mean(answers != TWO))
                self.assertEqual([moved["loss"], moved["auc"]], [found["loss"], found["auc"]])
            no = self.table("--probabilities").no
            answers = np.where(no >= 0.9, "no", "yes")
            assert_array_equal(self.table("--threshold", "no=0.9").prediction, answers)
            (moved,) = self.found("--threshold", "no=0.9")
            self.assertEqual([moved["threshold_class"], moved["threshold"]], ["no", 0.9])
            self.assertAlmostEqual(moved["error"], np.mean(answers != TWO))

    def test_probabilities_that_round_to_one_do_not_tie(self):
        for words in (), LONE:
            self.fit(ONE, TWO, *words, "--layers", "dense(1)" if words else "dense")
            logits = self.table("--layer", 0, data=self.far_rows()).to_numpy()
            wanted = metrics.roc_auc_score(TWO == "yes", logits[:, -1] - logits[:, :-1].sum(axis=1))
            self.assertGreater(np.mean(self.table("--probabilities").yes == 1), 0.05)
            self.assert_close(self.found()[0]["auc_by_class"], [wanted] * 2)

    def far_rows(self):
        INPUTS.assign(a=INPUTS.a * 12, y=TWO).to_csv("rows.csv", index=False)
        return "rows.csv"

    def test_many_classes_with_one_unknown_and_one_absent(self):
        self.fit(ONE, TWELVE)
        truth = np.where(TWELVE == "c03", "new", TWELVE)
        INPUTS.assign(y=truth).to_csv("rows.csv", index=False)
        (found,), known = self.found(), truth != "new"
        table, truth = self.table("--probabilities")[known], truth[known]
        present = sorted(set(truth))
        aucs = [metrics.roc_auc_score(truth == name, table[name]) for name in present]
        precisions = [metrics.average_precision_score(truth == n, table[n]) for n in present]
        self.assertIsNone(found["auc_by_class"].pop(3))
        self.assert_close(found["auc_by_class"], aucs)
        shares = np.unique(truth, return_counts=True)[1] / len(truth)
        self.assert_close(
            [found["auc"], found["average_precision"], found["baseline_loss"]],
            [np.mean(aucs), np.mean(precisions), -shares @ np.log(shares)],
        )

    def test_targets(self):
        amounts = np.exp(SIGNAL / 3)
        cases = [
            (SIGNAL, (), metrics.mean_squared_error, np.mean),
            (SIGNAL + 1.7e9, (), metrics.mean_squared_error, np.mean),
            (amounts, ("--loss", "mae"), metrics.mean_absolute_error, np.median),
            (
                amounts,
                ("--target-scale", "log"),
                lambda truth, guess: np.mean(np.log(truth / guess) ** 2),
                lambda truth: np.exp(np.log(truth).mean()),
            ),
        ]
        for command in ONE, MANY:
            for truth, words, loss, best in cases:
                self.fit(command, truth, *words)
                (found,), guess = self.found(), self.table().y
                wanted = metrics.mean_absolute_error(truth, guess), metrics.max_error(truth, guess)
                self.assert_close([found["mae"], found["max_error"]], wanted)
                self.assertAlmostEqual(  # a ratio, as the loss is on scaled targets
                    found["baseline_loss"] / found["loss"],
                    loss(truth, np.full(ROWS, best(truth))) / loss(truth, guess),
                    delta=1e-3,
                )

    def test_importance(self):
        case = self

        class Model:
            def fit(self): ...

            def score(self, rows, truth):
                rows.to_csv("shuffled.csv", index=False)
                yes = case.table("--probabilities", data="shuffled.csv").yes
                return -metrics.log_loss(truth == "yes", yes)

        for command in ONE, MANY:
            self.fit(command, TWO)
            found = {e["column"]: e["loss"] for e in self.found("--importance", event="importance")}
            self.assertEqual(list(found), ["a", "<kind>", "b", "noise"])
            wanted = permutation_importance(Model(), INPUTS, TWO, n_repeats=10, random_state=0)
            gaps = [found[name] for name in INPUTS] - wanted.importances_mean
            standard_errors = wanted.importances_std * np.sqrt(2 / 10)
            self.assertLess(np.max(np.abs(gaps) / standard_errors), 4)

    def test_spread(self):
        cases = (SIGNAL, (), "y"), (SIGNAL + 1.7e9, (), "y"), (TWO, (), "no"), (TWO, LONE, "no")
        for truth, words, column in cases:
            self.fit(MANY, truth, *words)
            means = ("--probabilities",) * (column != "y")
            nets = []
            for member in range(3):
                net = NET[2:] if words else NET
                only = ("--seeds", 3, "--only", member, "-o", "one")
                self.minnow("sweep", "rows.csv", "--target", "y", *net, *words, *only)
                nets.append(self.table(*means, model="one")[column])
            table = self.table("--spread")
            assert_array_equal(table[column], self.table(*means)[column])
            assert_allclose(table[f"{column}_spread"], np.std(nets, axis=0), atol=2e-6)
            events = self.events("predict", "model", "rows.csv", "--spread")
            spread = next(each["spread"] for each in events if each["event"] == "prediction")
            first = spread[column] if means else spread
            self.assertAlmostEqual(first, table[f"{column}_spread"][0])
            spreads = minnow.load("model").predict_spread(INPUTS)
            assert_allclose(spreads[:, 0] if means else spreads, table[f"{column}_spread"], 1e-6)
            for flags in ["--spread"], ["--spread"], [], ["--spread"]:
                self.minnow("predict", "model", "rows.csv", *flags, "-o", f"{column}.csv")

    def test_plots(self):
        for truth, lines in (TWO, 2), (TWELVE, 20), (SIGNAL, 0):
            self.fit(ONE, truth)
            self.minnow("eval", "model", "rows.csv", "--importance", "--plot", "plot.svg")
            root = ElementTree.parse("plot.svg").getroot()
            kinds = [element.get("class") for element in root.iter()]
            self.assertEqual([kinds.count("line"), kinds.count("bar")], [lines, 4])
            self.assertIn("<kind>", [text.text for text in root.iter(f"{SVG}text")])
            self.assertNotIn("nan", ElementTree.tostring(root, encoding="unicode"))

    def test_what_does_not_apply_is_refused(self):
        self.fit(ONE, TWELVE)
        given = "model", "rows.csv"
        self.refused(2, "two classes, but the model has 12", "eval", *given, "--threshold", 0.5)
        self.refused(2, "the model is one net", "predict", *given, "--spread")
        self.refused(2, "name a .svg file", "eval", *given, "--plot", "plot.png")
        self.fit(MANY, TWO)
        for threshold in "30%", "nan", "0,3", "1.5":
            self.refused(2, "from 0 to 1", "predict", *given, f"--threshold={threshold}")
        self.refused(2, 'are "no" and "yes"', "predict", *given, "--threshold", "Yes=0.5")
        INPUTS.assign(y="maybe").to_csv("new.csv", index=False)
        self.refused(3, "knows none of their classes", "eval", "model", "new.csv", "--importance")
        self.refused(2, "name a .csv file", "predict", *given, "--spread", "-o", "out.npy")
        self.minnow("train", "data", "--epochs", 1, "-o", "model")
        self.refused(2, "holds images", "eval", "model", "data", "--importance")
