"""mae, huber, poisson, quantiles, logarithmic targets and label smoothing find the right values."""

import math
import random
import re
import statistics
from pathlib import Path

from support import (
    Case,
    long_training,
    read_metadata,
    read_npy,
    read_tensors,
    replace_metadata,
    write_npy,
    write_table,
    write_weights,
)

BAND = "quantile(0.05,0.5,0.95)"
GUESS = "no better than a guess"


def draw_prices(path, target, rows=2000, seed=0):
    """Returns each row's x, from 0 to 1, and its target(x, draw)."""
    draw = random.Random(seed)
    pairs = [(x, target(x, draw)) for x in [draw.random() for _ in range(rows)]]
    write_table(path, "x,price", pairs)
    return pairs


def count(rate, draw):
    if rate > 100:
        return round(draw.gauss(rate, math.sqrt(rate)))
    events, time = 0, draw.expovariate(rate)
    while time < 1:
        events, time = events + 1, time + draw.expovariate(rate)
    return events


def widening(x, draw):
    return 100 + 50 * x + draw.gauss(0, 1 + 20 * x)


def wide(x, draw):
    return math.exp(14 * x + draw.gauss(0, 0.05))


class Losses(Case):
    def train(self, *words, command="train"):
        said = self.minnow(command, "t.csv", *words, "--device", "cpu", "-o", "model").stderr
        self.assertNotIn(GUESS, said)
        return said

    def at(self, *places):
        Path("at.csv").write_text("\n".join(["x", *map(str, places)]))
        return [[float(cell) for cell in row] for row in self.predictions("model", "at.csv")[1:]]

    def assert_ratios(self, truth, tolerance):
        places = 0.2, 0.5, 0.8
        ratios = [row[0] / truth(x) for x, row in zip(places, self.at(*places), strict=True)]
        self.assert_close(ratios, [1] * 3, tolerance)

    @long_training
    def test_poisson_recovers_small_and_large_rates(self):
        for base, tolerance in (1, 0.15), (5000, 0.02):
            draw_prices("t.csv", lambda x, draw, base=base: count(base * math.exp(x), draw))
            for command, more in ("train", ()), ("sweep", ("--seeds", 2, "--top", 2)):
                with self.subTest(command, base=base):
                    self.train("--loss", "poisson", *more, command=command)
                    self.assert_ratios(lambda x, base=base: base * math.exp(x), tolerance)

    def test_a_sweep_ranks_and_draws_negative_losses(self):
        draw_prices("t.csv", lambda x, draw: count(500 * math.exp(x), draw), 300)
        grid = "--grid", "lr=1e-6,0.01", "--epochs", 20, "--plot", "s.svg"
        self.train("--loss", "poisson", *grid, command="sweep")
        self.assertIn("--lr 0.01 ", self.minnow("show", "model").stdout)
        self.assertRegex(Path("s.svg").read_text(), r">-\d{4}")

    def test_eval_spells_a_large_negative_loss_with_an_exponent(self):
        draw_prices("t.csv", lambda x, draw: round(1e6 * (1 + x)), 50)
        self.train("--loss", "poisson", "--layers", "dense", "--epochs", 0)
        self.assertRegex(self.minnow("eval", "model", "t.csv").stdout, r"Loss:  -\d\.\d{4}e\+07")

    def test_poisson_starts_at_the_mean_count(self):
        pairs = draw_prices("t.csv", lambda x, draw: count(3000, draw), 100)
        self.train("--loss", "poisson", "--layers", "dense", "--epochs", 0)
        bias = memoryview(read_tensors("model")["0.bias"][1]).cast("f")
        self.assert_close(bias, [math.log(statistics.mean(y for _, y in pairs))])

    @long_training
    def test_quantiles_cover_new_rows(self):
        draw_prices("t.csv", widening, 4000)
        pairs = draw_prices("new.csv", widening, 2000, seed=1)
        self.train("--loss", BAND)
        names, *rows = self.predictions("model", "new.csv")
        self.assertEqual(names, ["price_q0.05", "price_q0.5", "price_q0.95"])
        rows = [(x, y, *map(float, row)) for (x, y), row in zip(pairs, rows, strict=True)]
        for half in True, False:
            inside = [low <= y <= high for x, y, low, _, high in rows if (x < 0.5) == half]
            self.assertAlmostEqual(statistics.mean(inside), 0.9, delta=0.04)
        scores = self.scores("model", "new.csv")
        shares = [statistics.mean(row[1] <= row[level] for row in rows) for level in (2, 3, 4)]
        self.assertEqual(scores["quantiles"], [0.05, 0.5, 0.95])
        self.assert_close(scores["coverage_by_target"][0], shares, 1e-3)
        rmse = math.sqrt(statistics.mean((row[1] - row[3]) ** 2 for row in rows))
        self.assert_close([scores["rmse"], *scores["rmse_by_target"]], [rmse, rmse], 1e-4)

    def test_crossed_quantiles_are_sorted_and_scored_so(self):
        write_npy("x.npy", [[-1.0], [2.0]])
        write_npy("y.npy", [[0.0], [0.0]])
        write_weights("bare", {"0.weight": ([2, 1], [1, -1]), "0.bias": ([2], [0, 0])})
        net = "--layers", "dense(2)", "--loss", "quantile(0.25,0.75)"
        data = "x.npy", "--labels", "y.npy"
        self.minnow("train", *data, *net, "--init", "bare", "--epochs", 0, "-o", "model")
        self.assertEqual(
            self.predictions("model", "x.npy"),
            [["prediction_q0.25", "prediction_q0.75"], ["-1", "1"], ["-2", "2"]],
        )
        self.assert_close([self.scores("model", *data)["loss"]], [0.25 * 1.5])
        self.minnow("predict", "model", "x.npy", "--layer", 0, "-o", "raw.npy")
        self.assertEqual(read_npy("raw.npy")[1], [-1, 1, 2, -2])

    def test_the_best_epochs_figures_are_those_of_eval(self):
        draw_prices("t.csv", widening, 300)
        draw_prices("new.csv", widening, 100, seed=1)
        words = "--loss", BAND, "--validation-data", "new.csv", "--patience", 1, "--epochs", 20
        said = self.train(*words)
        for name, path in ("train", "t.csv"), ("validation", "new.csv"):
            scores = self.scores("model", path)
            found = re.search(rf"{name} +loss (\S+), RMSE (\S+)", said).groups()
            self.assert_close(map(float, found), [scores["loss"], scores["rmse"]], 1e-4)

    @long_training
    def test_mae_and_huber_ignore_outliers(self):
        draw_prices("t.csv", lambda x, draw: 10 + 10 * x + 200 * (draw.random() < 0.1))
        for loss in "mae", "huber(0.01)":
            self.train("--loss", loss)
            self.assert_ratios(lambda x: 10 + 10 * x, 0.05)

    @long_training
    def test_large_outliers_do_not_set_the_scale(self):
        draw_prices("t.csv", lambda x, draw: 10 + 10 * x + 1e5 * (draw.random() < 0.03), 600)
        cases = [("--loss", loss) for loss in ("mae", "huber", "quantile(0.5)")]
        for words in [*cases, ("--loss", "huber", "--scale", "none")]:
            with self.subTest(words):
                self.train(*words)
                self.assert_ratios(lambda x: 10 + 10 * x, 0.05)

    def test_the_scale_of_targets_follows_the_loss(self):
        def scaling(targets, *words):
            Path("t.csv").write_text(
                "\n".join(["x,y", *(f"{i},{y}" for i, y in enumerate(targets))])
            )
            said = self.train(*words, "--epochs", 0)
            found = read_metadata("model")["targets"]
            self.assertEqual("outweighs" in said, "mse" in words)
            return [*found["scaling"]["mean"], *found["scaling"]["deviation"]]

        wild = [*range(20), 1e6]
        usual = [statistics.mean(wild), statistics.pstdev(wild)]
        self.assert_close(scaling(wild, "--loss", "mae"), [10, 10 / 1.349])
        self.assert_close(scaling(wild, "--loss", "mae", "--scale", "standard"), usual)
        self.assert_close(scaling(wild, "--loss", "mse"), usual)
        self.assert_close(scaling([1] * 20 + [3, 4, 1e6], "--loss", "huber"), [1, 3])
        self.assert_close(scaling([7] * 20, "--loss", "huber"), [7, 1])

    def test_outliers_do_not_cut_training_short(self):
        draw_prices("t.csv", lambda x, draw: 10 + 10 * x + 1e4 * (draw.random() < 0.05), 200)
        words = "--loss", "mae", "--layers", "dense", "--lr", 1e-4, "--validation", 0
        for command in "train", "sweep":
            self.train(*words, command=command)
            self.assert_ratios(lambda x: 10 + 10 * x, 0.02)

    def test_logarithms_refuse_a_large_offset(self):
        draw_prices("t.csv", lambda x, draw: 1.7e9 + 500 * x, 50)
        self.refused(2, '"price".*vary by only', "train", "t.csv", "--target-scale", "log")

    def test_rows_of_weight_0_may_hold_any_target(self):
        for words, bad in (("--target-scale", "log"), 0), (("--loss", "poisson"), -1):
            models = []
            for target in bad, 5:
                Path("t.csv").write_text(f"x,w,price\n1,1,2\n2,0,{target}\n3,1,4\n4,1,7\n")
                self.minnow(
                    "train", "t.csv", *words, "--sample-weight", "w", "--epochs", 3, "-o", "m"
                )
                models.append(read_tensors("m"))
            self.assertEqual(*models)

    def test_eval_leaves_a_target_without_a_logarithm_out_of_the_loss(self):
        draw_prices("t.csv", widening, 50)
        self.train("--target-scale", "log", "--epochs", 30)
        scores = []
        for rows in "0.2,110", "0.2,110\n0.8,0", "0.8,-1":
            Path("new.csv").write_text(f"x,price\n{rows}\n")
            scores.append(self.scores("model", "new.csv"))
        (first,), (second,) = self.at(0.2, 0.8)
        rmse = math.hypot(first - 110, second) / math.sqrt(2)
        found = [scores[1][key] for key in ("loss", "rmse", "r2")]
        self.assert_close(found, [scores[0]["loss"], rmse, 1 - (rmse / 55) ** 2], 1e-4)
        self.assertIsNone(scores[2].get("loss"))

    def test_the_steps_line_names_what_was_set(self):
        draw_prices("t.csv", widening, 50)
        words = "--optimizer", "sgd", "--lr", 0.01, "--epochs", 1
        self.assertIn("a rate of 0.01, in batches", self.minnow("train", "t.csv", *words).stderr)
        words += "--momentum", 0.9, "--nesterov", "--schedule", "cosine", "--warmup", 0.1
        said = self.minnow("train", "t.csv", *words, "--loss", BAND).stderr
        self.assertIn("0.01, momentum 0.9, nesterov, schedule cosine, warmup 0.1, in batches", said)
        self.assertIn("Kept and eval give", said)

    @long_training
    def test_logarithms_fit_a_wide_range(self):
        pairs = draw_prices("t.csv", wide)
        for command, more in ("train", ()), ("sweep", ("--folds", 2, "--loss", "mae")):
            self.train("--target-scale", "log", *more, command=command)
            self.assert_ratios(lambda x: math.exp(14 * x), 0.15)
            found = self.at(*(x for x, _ in pairs))
            squares = [(row[0] - y) ** 2 for row, (_, y) in zip(found, pairs, strict=True)]
            rmse = math.sqrt(statistics.mean(squares))
            self.assert_close([self.scores("model", "t.csv")["rmse"]], [rmse], 1e-3)
        self.assertIn("logarithms", self.minnow("show", "model").stdout)

    def test_training_reports_rmse_in_the_targets_own_units(self):
        draw_prices("t.csv", wide, 200)
        words = "t.csv", "--target-scale", "log", "--epochs", 3, "-o", "model"
        last = self.of_kind("epoch", "train", *words)[-1]
        scores = self.scores("model", "t.csv")
        found = last["train_loss"], last["train_rmse"]
        self.assert_close(found, [scores["loss"], scores["rmse"]], 1e-3)

    def test_the_baseline_is_the_best_constant(self):
        draw_prices("t.csv", lambda x, draw: count(math.exp(draw.gauss(3, 1.5)), draw))
        for loss in "mae", "quantile(0.1,0.9)", "poisson":
            words = "train", "t.csv", "--loss", loss, "--layers", "dense", "--lr", 0.01
            self.assertIn(GUESS, self.minnow(*words).stderr, loss)

    def test_whole_numbers_are_amounts(self):
        draw_prices("t.csv", lambda x, draw: 1 + int(3 * x), 60)
        for words in [("--loss", loss) for loss in ("mae", "huber", "poisson", BAND)] + [
            ("--target-scale", "log")
        ]:
            self.assertIn("regression on", self.train(*words, "--epochs", 0))
            self.refused(2, "does regression", "predict", "model", "t.csv", "--probabilities")

    def test_one_spelling_is_stored(self):
        draw_prices("t.csv", widening, 50)
        for typed, stored in (
            (" Quantile ( .9, 1e-1 ) ", "quantile(0.1,0.9)"),
            ("HUBER(1.0)", "huber"),
            ("huber (0.50)", "huber(0.5)"),
        ):
            self.train("--loss", typed, "--epochs", 0)
            metadata = read_metadata("model")
            self.assertEqual(metadata["loss"], stored)

    def test_init_and_resume_keep_the_loss_and_the_scale(self):
        draw_prices("t.csv", wide, 200)
        words = "t.csv", "--loss", BAND, "--target-scale", "log"
        self.minnow("train", *words, "--epochs", 2, "--checkpoint", "half")
        self.minnow("train", *words, "--epochs", 4, "--resume", "half", "-o", "resumed")
        self.minnow("train", *words, "--epochs", 4, "-o", "whole")
        self.assertEqual(read_tensors("resumed"), read_tensors("whole"))
        self.train("--init", "whole", "--epochs", 0)
        self.assertEqual(self.predictions("model", "t.csv"), self.predictions("whole", "t.csv"))
        other = "train", "t.csv", "--init", "whole", "--loss", "quantile(0.1,0.5,0.9)"
        self.assertIn("keeps its own loss", self.minnow(*other, status=2).stderr)
        other = "train", *words[:3], "--epochs", 4, "--resume", "half"
        self.assertIn("--target-scale log", self.minnow(*other, status=2).stderr)

    def test_a_file_whose_levels_do_not_fit_is_damaged(self):
        draw_prices("t.csv", widening, 50)
        self.train("--loss", BAND, "--epochs", 0)
        replace_metadata("model", read_metadata("model") | {"loss": "quantile(0.1,0.9)"})
        self.refused(3, "2 for each target", "show", "model")

    def test_smoothing_sets_the_probability_of_a_sure_class(self):
        Path("t.csv").write_text("\n".join(["x,kind", *["0,no", "1,yes"] * 50]))
        for loss in "cross-entropy", "binary-cross-entropy":
            words = "--loss", loss, "--label-smoothing", 0.2, "--layers", "dense", "--lr", 0.05
            self.train(*words, "--batch", "all", "--epochs", 300)
            scores = self.scores("model", "t.csv")
            self.assert_close([scores["loss"]], [-math.log(0.9)], 1e-3)

    def test_each_member_of_a_sweep_has_its_own_smoothing(self):
        Path("t.csv").write_text("\n".join(["x,kind", *["0,no", "1,yes"] * 50]))
        words = "--layers", "dense", "--lr", 0.05, "--batch", "all", "--epochs", 300
        words += "--validation", 0, "--grid", "label-smoothing=0.6,0.2"
        self.train(*words, command="sweep")
        scores = self.scores("model", "t.csv")
        self.assert_close([scores["loss"]], [-math.log(0.9)], 1e-3)

    def test_check_passes_sound_nets(self):
        draw_prices("t.csv", lambda x, draw: count(2000 * math.exp(x), draw), 300)
        cases = [("t.csv", "--loss", loss) for loss in ("mae", "huber", "poisson", BAND)]
        cases += [("t.csv", "--target-scale", "log"), ("data", "--label-smoothing", 0.3)]
        cases += [("data", "--label-smoothing", 0.3, "--loss", "binary-cross-entropy")]
        for words in cases:
            with self.subTest(words):
                self.minnow("check", *words, "--layers", "dense(32) tanh dense", "--lr", 0.01)

    def test_check_sees_a_gain_beside_outliers(self):
        draw_prices("t.csv", lambda x, draw: 10 + 10 * x + 1e4 * (draw.random() < 0.03), 600)
        said = self.minnow("check", "t.csv", "--loss", "huber")
        self.assertRegex(said.stdout + said.stderr, r"ok +rate")

    def test_bench_takes_each_loss(self):
        for loss in "huber(2)", "poisson", BAND:
            words = "--layers", "dense", "--shape", 4, "--steps", 1, "--runs", 1, "--device", "cpu"
            self.assertIn(loss, self.minnow("bench", *words, "--loss", loss, "--json").stdout)
        self.refused(2, "3 for each target", "bench", "--layers", "dense(4)", "--loss", BAND)

    def test_refusals(self):
        Path("t.csv").write_text("x,price\n1,2.5\n2,0\n3,-1\n4,7\n")
        many = ",".join(str(i / 101) for i in range(1, 101))
        for status, message, *words in (
            (2, "needs its levels", "--loss", "quantile"),
            (2, "needs its levels", "--loss", "quantile(0.1,)"),
            (2, "above 0 and below 1", "--loss", "quantile(5,95)"),
            (2, "above 0 and below 1", "--loss", "quantile(0)"),
            (2, "0.5 twice", "--loss", "quantile(0.5,.50)"),
            (2, "the limit is 99", "--loss", f"quantile({many})"),
            (2, "one number above 0", "--loss", "huber(0)"),
            (2, "takes no argument", "--loss", "mae(1)"),
            (2, r"1 output, .*dense\(3\)", "--loss", BAND, "--layers", "dense(1)"),
            (2, "implies an exp.*drop", "--loss", "poisson", "--layers", "dense softplus"),
            (2, "implies an exp.*drop", "--target-scale", "log", "--layers", "dense relu"),
            (2, "not with poisson", "--loss", "poisson", "--target-scale", "log"),
            (2, "--label-smoothing is for", "--label-smoothing", 0.1),
            (3, 'row 3 .*"price".*at least 0', "--loss", "poisson"),
            (3, 'row 2 .*"price".*above 0', "--target-scale", "log"),
        ):
            with self.subTest(words):
                self.refused(status, message, "train", "t.csv", *words)
        for message, *words in (
            ("cannot be ranked", "--grid", "target-scale=auto,log"),
            ("cannot be ranked", "--grid", "scale=none,standard", "--loss", BAND),
            ("--label-smoothing is for", "--grid", "label-smoothing=0,0.1"),
        ):
            self.refused(2, message, "sweep", "t.csv", "--validation", 0, *words)
