"""Regression, binary and weighted tasks: what is chosen, and the figures that are reported."""

import math
import random
from array import array
from statistics import fmean, pstdev, pvariance

from support import DEVICE, Case, floats, read_npy, read_tensors, write_npy, write_weights

ROWS = 120
BINARY = ("--loss", "binary-cross-entropy")


def log_loss(probability, target):
    return -target * math.log(probability) - (1 - target) * math.log(1 - probability)


class Task(Case):
    def setUp(self):
        super().setUp()
        noise = random.Random(1)
        self.inputs = [[noise.gauss(5, 2), noise.gauss(0, 1)] for _ in range(ROWS)]
        write_npy("x", self.inputs)

    def words(self, targets, *more):
        write_npy("y", targets)
        usual = ("--epochs", "10", "--device", DEVICE, "-o", "model")
        return ("train", "x", "--labels", "y", *usual, *more)

    def train(self, targets, *more):
        """Returns the saved model's description, its evaluation and its outputs by column."""
        self.run_of_train = self.minnow(*self.words(targets, "--lr", "0.02", *more))
        self.minnow("predict", "model", "x", "-o", "out.npy")
        (rows, width), outputs = read_npy("out.npy")
        self.assertEqual(rows, ROWS)
        return (
            self.events("show", "model")[0],
            self.events("eval", "model", "x", "--labels", "y")[1],
            [outputs[column::width] for column in range(width)],
        )


class Regression(Task):
    def setUp(self):
        super().setUp()
        self.targets = [[3000 + 100 * a, b * b] for a, b in self.inputs]

    def test_figures_are_in_the_users_units(self):
        model, scores, outputs = self.train(self.targets, "--epochs", "30")
        columns = list(zip(*self.targets, strict=True))
        squares = [math.dist(*pair) ** 2 / ROWS for pair in zip(outputs, columns, strict=True)]
        unexplained = [s / pvariance(column) for s, column in zip(squares, columns, strict=True)]
        self.assert_close(scores["rmse_by_target"], map(math.sqrt, squares), 1e-4)
        self.assert_close(scores["r2_by_target"], [1 - part for part in unexplained])
        self.assert_close(
            [scores["loss"], scores["rmse"], scores["r2"]],
            [fmean(unexplained), math.sqrt(fmean(squares)), 1 - fmean(unexplained)],
            1e-4,
        )
        self.assertGreater(scores["r2"], 0.95)
        self.assertFalse({"error", "confusion"} & set(scores))
        self.assert_close(model["targets"]["scaling"]["deviation"], map(pstdev, columns))
        self.assertIn("| Train Loss | Train RMSE |\n", self.run_of_train.stdout)
        self.assertIn("regression on 2 targets, by mse", self.run_of_train.stderr)
        header, first, *_ = self.predictions("model", "x")
        self.assertEqual(header, ["prediction_0", "prediction_1"])
        self.assert_close(map(float, first), [outputs[0][0], outputs[1][0]], 1e-7)
        self.refused(2, "classifier", "predict", "model", "x", "--probabilities")

    def test_targets_are_standardised_only_after_a_linear_layer(self):
        for kind, *more in [
            ("standard", "--layers", "dense(4) relu dense identity"),
            ("none", "--layers", "dense relu"),
            ("none", "--layers", "dense softmax"),
            ("none", "--scale", "none"),
        ]:
            model, _, _ = self.train(self.targets, "--epochs", "0", *more)
            self.assertEqual(model["targets"]["scaling"]["kind"], kind)

    def test_a_model_starts_another_with_its_own_scaling(self):
        _, _, outputs = self.train(self.targets)
        self.minnow(*self.words([[1.0, 2.0]] * ROWS, "--init", "model", "--epochs", "0", "-o", "b"))
        self.minnow("predict", "b", "x", "-o", "out.npy")
        self.assertEqual(read_npy("out.npy")[1][::2], outputs[0])
        self.refused(2, "own loss", *self.words(self.targets, "--init", "b", *BINARY))
        self.refused(3, "1 targets.*2 outputs", *self.words([0.5] * ROWS, "--init", "b"))

    def test_two_values_have_an_error_rate(self):
        targets = [7.0 if a > 5 else 3.0 for a, _ in self.inputs]
        _, scores, (outputs,) = self.train(targets, "--layers", "dense", "--epochs", "1")
        wrong = [abs(y - t) > abs(y - (10 - t)) for y, t in zip(outputs, targets, strict=True)]
        self.assertAlmostEqual(scores["error"], fmean(wrong))
        self.assertIn("rmse", scores)
        self.assertIn("Train Err", self.run_of_train.stdout)

    def test_the_rmse_of_huge_tiny_and_offset_targets(self):
        for offset, unit in (0, 1e30), (0, 1e-30), (1e6, 1):
            targets = [array("f", [offset + unit * a, unit * b]).tolist() for a, b in self.inputs]
            _, scores, outputs = self.train(targets)
            pairs = zip(outputs, zip(*targets, strict=True), strict=True)
            squares = [math.dist(*pair) ** 2 for pair in pairs]
            self.assertAlmostEqual(scores["rmse"] / math.sqrt(fmean(squares) / ROWS), 1, 4)

    def test_two_values_with_no_float_between_them_are_told_apart(self):
        targets = [2.0**24 + (4 if a > 5 else 2) for a, _ in self.inputs]
        _, scores, (outputs,) = self.train(targets, "--layers", "dense", "--epochs", "1")
        wrong = [
            abs(y - t) > abs(y - (2**25 + 6 - t)) for y, t in zip(outputs, targets, strict=True)
        ]
        self.assertTrue(any(wrong))
        self.assertAlmostEqual(scores["error"], fmean(wrong))

    def test_a_constant_target_has_no_r2(self):
        _, scores, _ = self.train([[a, 4.0] for a, _ in self.inputs])
        self.assertEqual(scores["r2_by_target"], [scores["r2"], None])

    def test_the_loss_overrides_the_kind_of_file(self):
        labels = [10 * round(b) for _, b in self.inputs]
        reals = [float(label) for label in labels]
        write_npy("labels", labels)
        write_npy("reals", reals)
        for loss, usual, other, test in [
            ("mse", reals, labels, "reals"),
            ("cross-entropy", labels, reals, "labels"),
        ]:
            wanted = self.train(usual)
            more = ("--loss", loss, "--test", "x", "--test-labels", test)
            self.assertEqual(self.train(other, *more), wanted)
            cells = self.run_of_train.stdout.splitlines()[-1].replace("|", "").split()
            self.assertEqual(cells[1:3], cells[3:])

    def test_a_few_whole_targets_might_be_classes(self):
        for targets, more, noted in [
            ([[row % 20] for row in range(ROWS)], (), True),
            ([[row % (ROWS // 4)] for row in range(ROWS)], (), False),
            ([row % 3 / 2 for row in range(ROWS)], (), False),
            ([[row % 3] for row in range(ROWS)], ("--loss", "mse"), False),
        ]:
            said = self.minnow(*self.words(targets, *more)).stderr
            self.assertEqual("20 whole numbers" in said, noted)
            self.assertEqual("--loss cross-entropy" in said, noted)

    def test_a_run_that_learns_nothing_says_so(self):
        self.assertIn("minnow check", self.minnow(*self.words(self.targets, "--lr", "0")).stderr)
        self.assertNotIn("Note", self.minnow(*self.words(self.targets)).stderr)

    def test_refusals(self):
        labels = [row % 3 for row in range(ROWS)]
        for status, message, targets, *more in [
            (2, "3 outputs.*2 targets", self.targets, "--layers", "dense(3)"),
            (2, "label for a number", labels, "--layers", "dense(3)", "--loss", "mse"),
            (2, "1 output.*3 classes.*--loss mse", labels, "--layers", "dense(1)"),
            (2, "needs classes", self.targets, "--class-weight", "balanced"),
            (3, "row 1, column 1.*from 0 to 1", self.targets, *BINARY),
            (3, "whole number", [0.5] * ROWS, "--loss", "cross-entropy"),
        ]:
            self.refused(status, message, *self.words(targets, *more))


class Binary(Task):
    def test_one_output_stands_for_the_later_class(self):
        labels = [9 if a > 5 else -1 for a, _ in self.inputs]
        model, scores, (outputs,) = self.train(labels, "--layers", "dense(1)")
        self.assertEqual((model["loss"], model["classes"]), (BINARY[1], ["-1", "9"]))
        pairs = list(zip(outputs, [label == 9 for label in labels], strict=True))
        self.assertAlmostEqual(scores["loss"], fmean(log_loss(*pair) for pair in pairs), 5)
        self.assertEqual(scores["confusion"][1][0], sum(p < 0.5 and is_9 for p, is_9 in pairs))
        header, *rows = self.predictions("model", "x", "--probabilities")
        self.assertEqual(header, ["prediction", "-1", "9"])
        self.assertEqual([row[0] for row in rows], ["9" if p > 0.5 else "-1" for p in outputs])
        self.assert_close([1 - float(row[1]) for row in rows], outputs)
        for more in ("--layers", "dense(1) sigmoid"), ("--layers", "dense", *BINARY):
            self.assertEqual(self.train(labels, *more)[2], [outputs])
        more = ("--layers", "dense(1)", "--loss", "cross-entropy")
        self.refused(2, BINARY[1], *self.words(labels, *more))

    def test_classes_are_one_hot_targets(self):
        labels = [(a > 5) + (b > 0) for a, b in self.inputs]
        one_hot = [[float(label == output) for output in range(3)] for label in labels]
        _, by_class, outputs = self.train(labels, *BINARY)
        _, by_target, same = self.train(one_hot, *BINARY)
        self.assertEqual(outputs, same)
        rows = list(zip(zip(*outputs, strict=True), one_hot, strict=True))
        self.assert_close(
            [by_class["loss"], by_target["loss"]],
            2 * [fmean(fmean(map(log_loss, *row)) for row in rows)],
        )
        wrong = [list(map(round, found)) != wanted for found, wanted in rows]
        self.assertAlmostEqual(by_target["error"], fmean(wrong))


class Weights(Task):
    def test_a_step_follows_the_weighted_mean(self):
        labels = [int(row % 4 == 0) for row in range(ROWS)]
        own = [1.0 + row % 3 for row in range(ROWS)]
        write_npy("weights", own)
        weights = [w / labels.count(label) for w, label in zip(own, labels, strict=True)]
        step = ("--layers", "dense(1)", "--init", "zeros", "--optimizer", "sgd", "--lr", "1")
        weighted = ("--class-weight", "balanced", "--sample-weight", "weights", "--epochs", "1")
        self.train(labels, *step, *weighted, "--batch", "all", "--scale", "none")
        wanted = [
            sum(w * (y - 0.5) * x[i] for x, y, w in zip(self.inputs, labels, weights, strict=True))
            / sum(weights)
            for i in range(2)
        ]
        self.assert_close(floats(read_tensors("model")["0.weight"][1]), wanted)
        self.assertIn("do nothing", self.minnow(*self.words(labels, *weighted, "--batch=1")).stderr)

    def test_the_model_records_the_defaults_that_were_used(self):
        for optimizer, rate, decay in ("adam", 0.001, 0), ("adamw", 0.001, 0.01), ("sgd", 0.1, 0):
            self.minnow(
                *self.words([0.5] * ROWS, "--epochs=0", "--preset=none", "--optimizer", optimizer)
            )
            options = self.events("show", "model")[0]["options"]
            self.assertEqual((options["lr"], options["weight-decay"]), (rate, decay))

    def test_only_the_ratios_of_the_weights_count(self):
        models = []
        for unit in 1.0, 2.0**126, 2.0**-145:
            write_npy("weights", [unit * (1 + row % 3) for row in range(ROWS)])
            self.minnow(*self.words([row % 2 for row in range(ROWS)], "--sample-weight", "weights"))
            models.append(read_tensors("model"))
        self.assertEqual(models, models[:1] * 3)


class LastLayer(Task):
    def test_a_last_sigmoid_on_two_classes_is_binary(self):
        labels = [int(a > 5) for a, _ in self.inputs]
        model, _, _ = self.train(labels, "--layers", "dense sigmoid")
        self.assertEqual((model["layers"], model["loss"]), ("dense(1) sigmoid", BINARY[1]))
        two = self.minnow(*self.words(labels, "--layers", "dense(2) sigmoid"))
        self.assertIn("softmax after the last sigmoid", two.stderr)

    def test_bare_weights_keep_their_own_last_activation(self):
        write_weights("bare", {"0.weight": ([2, 2], [0.0, 1.0, 0.0, -1.0])})
        for name, curve in ("tanh", math.tanh), ("sigmoid", lambda x: 1 / (1 + math.exp(-x))):
            net = ("--layers", f"dense(2) {name}", "--no-bias")
            self.minnow("predict", "bare", "x", *net, "-o", "out.npy")
            wanted = [curve(sign * b) for _, b in self.inputs for sign in (1, -1)]
            self.assert_close(read_npy("out.npy")[1], wanted)

    def test_last_layers_that_cannot_be_meant(self):
        self.refused(2, "always 1", *self.words([0.5] * ROWS, "--layers", "dense softmax"))
        image = ("--shape", "1x2", "--layers", "conv(3,1)")
        self.refused(2, "ends in an image", *self.words([0, 1] * (ROWS // 2), *image))

    def test_outputs_that_overflow_get_no_score(self):
        self.train([1e6 * b for _, b in self.inputs], "--layers", "dense")
        write_npy("huge", [[3e38, 3e38]] * ROWS)
        self.refused(3, "not finite", "eval", "model", "huge", "--labels", "y")
