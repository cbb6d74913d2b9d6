"""check, sweep and bench on nets with residual blocks, layernorm and the smooth activations."""

import json
import math
import shlex
import subprocess

from support import DEVICE, MINNOW, write_weights
from test_check import CheckCase, arrays, points, ring, weights

BLOCK = "residual(layernorm dense(8) relu dense(16))"


def stream_weights(scale, last):
    """Options for a net whose 4 first units are alike, but for a norm's scale and a block's end."""
    tensors = {
        "0.weight": ([4, 36], [math.sin(i % 36) / 6 for i in range(4 * 36)]),
        "0.bias": ([4], [0] * 4),
        "1.body.0.weight": ([4], [scale(i) for i in range(4)]),
        "1.body.0.bias": ([4], [0] * 4),
        "1.body.1.weight": ([4, 4], [last(i // 4) for i in range(16)]),
        "1.body.1.bias": ([4], [0] * 4),
        "3.weight": ([3, 4], [0.1 * (i // 4) for i in range(12)]),
        "3.bias": ([3], [0] * 3),
    }
    write_weights("weights", tensors)
    return 'data --layers "dense(4) residual(layernorm dense(4)) tanh dense" --init weights'


class Check(CheckCase):
    def topic(self, topic, options):
        """The last event on that topic, whatever the check finds on the others."""
        words = (MINNOW, "check", *shlex.split(options), "--device", DEVICE, "--json")
        lines = subprocess.run(words, capture_output=True, check=False).stdout.splitlines()
        return [event for event in map(json.loads, lines) if event.get("topic") == topic][-1]

    def test_healthy_nets(self):
        for layers in (
            f"dense(16) {BLOCK} {BLOCK} layernorm dense",
            "flatten layernorm dense(16) layernorm dense",
            "conv(4,3) residual(conv(4,3,pad=same) selu layernorm) dense",
            *(f"dense(16) {name} dense" for name in ("elu", "selu", "mish", "softplus", "sin")),
        ):
            self.healthy(f'data --layers "{layers}"')

    def test_gradients(self):
        curved, large = points(ring), "data --scale none"
        for data, layers in (
            (curved, "dense(16) sin(30) dense(16) sin(30) dense"),
            (curved, "dense(16) sin(3000) dense"),
            (large, "flatten residual(dense(8) tanh dense(36)) dense(8) tanh dense"),
        ):
            words = f'{data} --layers "{layers}"'
            self.assertEqual(self.topic("gradients", words)["event"], "passed", layers)
        narrow = self.topic("gradients", 'data --layers "dense(2) layernorm dense"')
        self.assertEqual(narrow["event"], "undecided")

    def test_a_linear_block(self):
        self.finds(
            "no-nonlinearity",
            r'layer 0.body.0.*layer 1,.*"residual\(dense\(2\) tanh\) dense\(2\)"',
            f'{points(ring)} --layers "residual(dense(2)) dense"',
        )
        passed = self.topic("linearity", f'data --layers "dense(16) {BLOCK} dense"')
        self.assertEqual(passed["message"], "the net is non-linear")

    def test_the_range_of_a_block(self):
        data = points(lambda x, y: x)
        for layers in "dense(8) tanh dense(1) residual(dense(1) relu)", "dense(1) residual(tanh)":
            self.assertEqual(
                self.topic("targets", f'{data} --layers "{layers}"')["event"], "passed"
            )
        self.finds(
            "unreachable-targets",
            r'Layer 2.body.0, relu, .*never goes below 0.*"dense\(1\) softplus"$',
            f'{data} --layers "dense(1) softplus residual(relu)"',
            cured=False,
        )
        self.finds(
            "unreachable-targets",
            "Layer 2, elu, never goes below -1",
            f'{data} --layers "residual(dense(2) tanh) dense elu"',
        )
        self.healthy('data --layers "dense(16) relu dense relu layernorm"')

    def test_identical_units(self):
        self.finds(
            "identical-units", "4 of the 4.*layer 0,", stream_weights(lambda _: 1, lambda _: 1)
        )
        for scale, last in (lambda i: 1 + i, lambda _: 1), (lambda _: 1, math.cos):
            passed = self.topic("symmetry", stream_weights(scale, last))
            self.assertEqual(passed["event"], "passed")
        zeros = f"{points(ring)} --init zeros --layers"
        self.finds(
            "identical-units",
            "layer 0.body.0,",
            f'{zeros} "residual(dense(8) relu dense(2)) dense"',
        )
        passed = self.topic("symmetry", f'{zeros} "residual(dense(2) tanh) dense"')
        self.assertEqual(passed["event"], "passed")

    def test_dead_units(self):
        for name in "elu", "selu", "mish", "softplus":
            self.finds(
                "dead-relus", f"1, {name}, has 16 dead", weights(name, math.sin, -30, math.cos)
            )
        passed = self.topic("units", weights("sin", math.sin, -30, math.cos))
        self.assertEqual(passed["event"], "passed")
        tensors = {
            "0.body.0.weight": ([16, 2], [math.sin(i) for i in range(32)]),
            "0.body.0.bias": ([16], [-30] * 16),
            "0.body.2.weight": ([2, 16], [math.cos(i) for i in range(32)]),
            "0.body.2.bias": ([2], [0] * 2),
        }
        write_weights("weights", tensors)
        data = points(lambda x, y: [x * y, y * y])
        self.finds(
            "dead-relus",
            r'Layer 0.body.1, relu, has 16 dead.*"residual\(dense\(16\) leaky_relu dense\(2\)\)"',
            f'{data} --layers "residual(dense(16) relu dense(2))" --init weights',
            cured=False,
        )

    def test_a_skip_connection_goes_round_a_narrow_layer(self):
        images = [[float(pixel == row % 4) for pixel in range(4)] for row in range(40)]
        data = arrays("spots", images, [row % 4 for row in range(40)])
        layers = "conv(8,1) residual(conv(1,1) relu conv(8,1)) maxpool(2) dense"
        options = f'{data} --shape 2x2 --layers "{layers}"'
        self.finds("cannot-overfit", r"layer 2, maxpool\(2\)", options, cured=False)


class SweepAndBench(CheckCase):
    def test_a_sweep_saves_an_ensemble(self):
        layers = "dense(6) residual(layernorm dense({w}) elu dropout({p}) dense(6)) dense"
        grid = ("--grid", "w=2,3", "--grid", "p=0.1,0.2", "--epochs", 2, "--top", 4)
        self.minnow("sweep", "data", "--layers", layers, *grid, "--device", DEVICE, "-o", "model")
        self.assertEqual(self.events("eval", "model", "data")[0]["layers"], "ensemble(4)")

    def test_bench_counts_only_matmuls(self):
        layers = "dense(5) residual(layernorm dense(5) mish) dense(3)"
        words = ("--shape", 6, "--batch", 4, "--steps", 2, "--runs", 1, "--device", DEVICE)
        timing, _ = self.events("bench", "--layers", layers, *words)
        self.assertEqual(timing["parameters"], 35 + 10 + 30 + 18)
        self.assertEqual(timing["flop_count"], 2 * 4 * (2 * 30 + 3 * 25 + 3 * 15))
