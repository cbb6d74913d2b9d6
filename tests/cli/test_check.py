"""minnow check: each fault is found and its cure works, and healthy nets get no finding."""

import json
import math
import random
import re
import shlex
import signal
import subprocess
from pathlib import Path

from support import DEVICE, MINNOW, Case, long_training, write_npy, write_weights

GATE = [[0.0, 0.0], [0.0, 1.0], [1.0, 0.0], [1.0, 1.0]]
BY_HAND = "--optimizer sgd --lr 0.065 --momentum 0.0065 --weight-decay 0.000065 --batch 1"
RELU = 'data --layers "dense(16) relu dense"'


def arrays(name, inputs, targets):
    write_npy(f"{name}.npy", inputs)
    write_npy(f"{name}-y.npy", targets)
    return f"{name}.npy --labels {name}-y.npy"


def points(rule, scales=(1, 1)):
    noise = random.Random(1)
    rows = [(noise.gauss(0, 1), noise.gauss(0, 1)) for _ in range(300)]
    inputs = [[x * scales[0], y * scales[1]] for x, y in rows]
    return arrays("points", inputs, [rule(x, y) for x, y in rows])


def ring(x, y):
    return int(x * x + y * y > 1.4)


def weights(activation, first, bias, second):
    """The options for a net of 36-16-3 with those weights, which are functions of their index."""
    tensors = {
        "0.weight": ([16, 36], [first(i) for i in range(16 * 36)]),
        "0.bias": ([16], [bias] * 16),
        "2.weight": ([3, 16], [second(i) for i in range(3 * 16)]),
        "2.bias": ([3], [0] * 3),
    }
    write_weights("weights", tensors)
    return f'data --layers "dense(16) {activation} dense" --init weights'


class CheckCase(Case):
    def check(self, options, status):
        words = ("check", *shlex.split(options), "--device", DEVICE, "--json")
        result = self.minnow(*words, status=status)
        return [json.loads(line) for line in result.stdout.splitlines()]

    def healthy(self, options):
        with self.subTest(options):
            self.assertNotIn("finding", [event["event"] for event in self.check(options, 0)])

    def finds(self, kind, pattern, options, cured=True):
        """It is the only finding, and the options that end its message cure it."""
        with self.subTest(options):
            findings = [event for event in self.check(options, 1) if event["event"] == "finding"]
            self.assertEqual([finding["kind"] for finding in findings], [kind])
            self.assertRegex(findings[0]["message"], pattern)
            if cured:
                cure = re.search(r'(--\S+ ("[^"]*"|\S+) ?)+$', findings[0]["message"])
                assert cure
                self.check(f"{options} {cure[0]}", 0)


class Findings(CheckCase):
    def test_the_two_xor_nets_that_cannot_learn(self):
        xor = f"{arrays('xor', GATE, [-0.5, 0.5, 0.5, -0.5])} {BY_HAND} --layers"
        self.finds(
            "unreachable-targets",
            "Layer 3, sigmoid, never goes below 0.*-0.5 to 0.5",
            f'{xor} "dense(4) tanh dense(1) sigmoid"',
        )
        self.finds(
            "no-nonlinearity", "layer 0.*layer 2", f'{xor} "dense(4) identity dense(1) identity"'
        )

    def test_unreachable_targets(self):
        self.finds(
            "unreachable-targets",
            "tanh, never goes above 1",
            f'{points(lambda x, y: 5 + x)} --layers "dense tanh"',
        )
        for last in ("relu", "sigmoid", "tanh softmax"):
            self.finds(
                "unreachable-targets", "Layer 1.*the softmax", f'data --layers "dense {last}"'
            )

    def test_a_linear_net_is_cleared_only_where_it_fits(self):
        for bend, last in (0, "passed"), (1, "undecided"):
            data = points(lambda x, y, bend=bend: x + bend * y * y)
            overfit = self.check(f"{data} --layers dense --lr 0.01", 0)[-2]
            self.assertEqual((overfit["topic"], overfit["event"]), ("overfit", last))

    def test_a_linear_net_on_a_curved_problem(self):
        for data in (points(ring), arrays("xor", GATE, [0, 1, 1, 0])):
            self.finds("no-nonlinearity", "Layer 0", f"{data} --layers dense")

    def test_identical_units(self):
        self.finds("identical-units", r"layer 0, dense\(16\)", f"{RELU} --init zeros")
        self.finds("identical-units", "16 of the 16", weights("tanh", lambda _: 1, 0, lambda _: 1))

    def test_dead_relus(self):
        self.finds("dead-relus", "Layer 1.* 16 dead", weights("relu", math.sin, -30, math.cos))

    def test_saturated_units(self):
        for activation in ("sigmoid", "tanh"):
            options = weights(activation, lambda i: 300 * math.sin(i * i), 0, math.cos)
            self.finds("saturated-units", f"Layer 1, {activation}", options)

    @long_training
    def test_unscaled_numbers(self):
        self.finds(
            "unscaled-inputs", "--scale auto", 'data --layers "dense(8) tanh dense" --scale none'
        )
        for scales in ((1, 5000), (1e-4, 2), (1e-4, 1e-4)):
            self.finds("unscaled-inputs", "standard", f"{points(ring, scales)} --scale none")
        self.finds("unscaled-targets", "standard", f"{points(lambda x, y: 1e5 * x)} --scale none")

    @long_training
    def test_rates(self):
        cases = ("sgd", 100, 1e-6), ("adam", 10, 1e-6), ("adam", 1e30, 0)
        for optimizer, high, low in cases:
            options = f"{points(ring)} --optimizer {optimizer} --lr"
            self.finds("rate-too-high", "far too high", f"{options} {high}")
            self.finds("rate-too-low", "far too low", f"{options} {low}")

    def test_weight_decay(self):
        self.finds("decay-too-high", "weight decay", f"{RELU} --weight-decay 10")

    def test_sorted_rows(self):
        data = arrays("sorted", [[i / 100] for i in range(200)], [i // 100 for i in range(200)])
        self.finds("sorted-rows", "--no-shuffle", f"{data} --batch 8 --no-shuffle", cured=False)
        self.healthy(f"{data} --batch 8")

    def test_a_net_that_cannot_overfit(self):
        """The classes differ only in where the bright pixel is, which the pool forgets."""
        images = [[float(pixel == row % 4) for pixel in range(4)] for row in range(40)]
        data = arrays("spots", images, [row % 4 for row in range(40)])
        options = f'{data} --shape 2x2 --layers "conv(8,1) relu maxpool(2) dense"'
        self.finds("cannot-overfit", r"layer 2, maxpool\(2\)", options, cured=False)


class Healthy(CheckCase):
    def test_images(self):
        for options in (
            "data",
            "data --layers dense --no-bias --init zeros --optimizer sgd --lr 0.2 --no-shuffle",
            'data --layers "conv(4,3) gelu maxpool(2) dropout(0.5) dense" --class-weight balanced',
            f"{RELU} --batch 1 --optimizer adamw --schedule cosine --epochs 3",
            f"{RELU} --batch all --optimizer sgd --momentum 0.9",
        ):
            self.healthy(options)

    def test_gates_from_several_seeds(self):
        xor = arrays("xor", GATE, [-0.5, 0.5, 0.5, -0.5])
        xnor = arrays("xnor", GATE, [1.0, 0.0, 0.0, 1.0])
        for seed in range(5):
            self.healthy(f'{xor} --layers "dense(4) tanh dense(1) tanh" {BY_HAND} --seed {seed}')
            self.healthy(
                f'{xnor} --layers "dense(2) sigmoid dense(1) sigmoid" --optimizer sgd --lr 2 '
                f"--batch all --epochs 5000 --scale none --seed {seed}"
            )

    def test_other_tasks(self):
        self.healthy(points(lambda x, y: 1e5 * math.sin(x) * y, (1000, 0.001)))
        self.healthy(f"{points(lambda x, y: 2 * x - y)} --layers dense --scale none")
        self.healthy(f'{points(ring)} --layers "dense(16) tanh dense(1) sigmoid"')

    @long_training
    def test_rows_that_no_net_could_fit(self):
        noise = random.Random(2)
        for data in (
            points(lambda x, y: noise.randrange(2)),
            arrays("twice", GATE * 2, [0, 1, 1, 0, 1, 0, 0, 1]),
            arrays("partly", GATE * 3, [0, 0, 0, 1] * 2 + [1, 0, 0, 0]),
        ):
            self.healthy(data)
            self.healthy(f"{data} --layers dense")

    def test_a_trained_model(self):
        layers = "dense(16) tanh dense"
        self.minnow("train", "data", "--layers", layers, "--lr", 0.1, "--epochs", 30, "-o", "model")
        before = Path("model").read_bytes()
        self.healthy("data --init model")
        self.healthy("data --init model --lr 1e-6")
        self.assertEqual(Path("model").read_bytes(), before)


class Command(CheckCase):
    def test_events(self):
        events = self.check(RELU, 0)
        self.assertEqual([events[0]["event"], events[-1]["event"]], ["start", "done"])
        gaps = {event["tensor"]: event["gap"] for event in events if event["event"] == "gradient"}
        self.assertEqual(list(gaps), ["0.weight", "0.bias", "2.weight", "2.bias"])
        self.assertLess(max(gaps.values()), 1e-3)
        self.assertEqual({event["event"] for event in events[5:-1]}, {"passed"})
        self.assertEqual(self.check(f"{RELU} --threads 1", 0)[:-1], events[:-1])

    def test_the_plain_report(self):
        self.assertRegex(
            self.minnow("check", "data").stdout, r"(?s)ok +rate .*\n\nNo fault found.\n$"
        )
        report = self.minnow("check", "data", "--layers", "dense(8) dense", status=1).stdout
        self.assertRegex(report, r"FAULT +linearity +no-nonlinearity\n")
        self.assertIn('--layers "dense(8) tanh dense(3)"\n', report)

    def test_options_that_it_cannot_use(self):
        for option in ("-o", "--test", "--test-labels", "--eval-every"):
            self.refused(2, "does not apply to check", "check", "data", option, "1")
        self.refused(2, "--momentum is for sgd", "check", "data", "--momentum", "0.9")

    def test_the_hint_of_a_failed_run(self):
        for status, kind, rate in ((1, "rate-too-high", 1e30), (0, "rate-too-low", 1e-9)):
            options = f"{points(lambda x, y: x * y)} --optimizer sgd --lr {rate} --epochs 2"
            options += " --preset none"
            said = self.minnow("train", *shlex.split(options), status=status).stderr
            self.assertRegex(said, "minnow check .* same data and training options")
            self.finds(kind, "--lr", options)

    def test_ctrl_c(self):
        layers = "dense(1000) relu dense(1000) relu dense"
        words = [MINNOW, "check", "data", "--layers", layers, "--lr", "0", "--device", DEVICE]
        with subprocess.Popen(words, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            assert process.stdout
            process.stdout.readline()
            process.send_signal(signal.SIGINT)
            process.communicate(timeout=60)
        self.assertEqual(process.returncode, 130)
