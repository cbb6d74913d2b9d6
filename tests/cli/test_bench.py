"""minnow bench: what it reports and draws, not how fast anything is."""

import os
import signal
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from support import DEVICE, MINNOW, ROOT, Case

QUICK = ("bench", "--steps", 3, "--runs", 3)
SMALL = ("--shape", 6, "--batch", 4, "--layers", "dense(5) relu dense(3)")
DEVICES = list(dict.fromkeys([DEVICE, "plain"]))
BOTH = ("--device", ",".join(DEVICES))


def drawn(path, kind):
    return [part for part in ElementTree.parse(path).iter() if part.get("class") == kind]


def words_in(path):
    return " ".join(ElementTree.parse(path).getroot().itertext())


class Bench(Case):
    def timings(self, *words):
        *timings, done = self.events(*QUICK, *words)
        self.assertEqual(done["event"], "done")
        self.assertEqual({timing["event"] for timing in timings}, {"timing"})
        return timings

    def test_a_step(self):
        timings = self.timings(*SMALL, *BOTH)
        self.assertEqual([timing["device"] for timing in timings], DEVICES)
        for timing in timings:
            wanted = {"mode": "train", "features": 6, "parameters": 53, "batch": 4, "steps": 3}
            wanted |= {"loss": "cross-entropy", "optimizer": "adam"}
            self.assertEqual({key: timing[key] for key in wanted}, wanted)
            # Forward and the update for both layers, and the backward pass through the second.
            self.assertEqual(timing["flop_count"], 2 * 4 * (2 * 30 + 3 * 15))
            self.assertTrue(
                0 < timing["fastest_seconds"] <= timing["seconds"] <= timing["slowest_seconds"]
            )
            self.assertGreater(timing["estimated_seconds"], 0)
            self.assertNotIn("round_trip_seconds", timing)

    def test_a_prediction(self):
        for timing in self.timings(*SMALL, *BOTH, "--mode", "predict"):
            self.assertEqual(timing["flop_count"], 2 * 4 * (30 + 15))
            on_host = timing["device"] in ("cpu", "plain")
            self.assertEqual(timing["round_trip_seconds"] == timing["seconds"], on_host)

    def test_every_loss_and_images(self):
        for loss in "cross-entropy", "binary-cross-entropy", "mse":
            net = ("--shape", "2x6x6", "--layers", "conv(3,3) relu maxpool(2) dense")
            (timing,) = self.timings(*net, "--loss", loss, "--device", DEVICE)
            self.assertEqual(timing["loss"], loss)
            self.assertEqual(timing["layers"], "conv(3,3) relu maxpool(2) dense(10)")

    def test_it_finds_the_steps_itself(self):
        timing, _ = self.events("bench", *SMALL, "--runs", 1, "--device", "cpu")
        self.assertGreater(timing["steps"], 1)

    def test_a_grid_and_its_lines(self):
        net = ("--shape", 6, "--layers", "dense({w}) {f} dense")
        grid = ("--grid", "f=relu,tanh", "--grid", "w=30,2,400")
        timings = self.timings(*net, *grid, *BOTH, "--plot", "plot.svg")
        points = [{"f": f, "w": w} for f in ("relu", "tanh") for w in (30, 2, 400)]
        self.assertEqual([t["options"] for t in timings], [p for p in points for _ in DEVICES])
        self.assertEqual(timings[-1]["layers"], "dense(400) tanh dense(10)")
        lines = drawn("plot.svg", "line")
        pens = {(line.get("stroke"), line.get("stroke-dasharray")) for line in lines}
        self.assertEqual((len(lines), len(pens)), (2 * len(DEVICES),) * 2)
        self.assertIn("w (log scale)", words_in("plot.svg"))

    def test_bars_and_the_table(self):
        text = self.minnow(*QUICK, *SMALL, *BOTH, "--plot", "plot.svg").stdout
        heading, _, *rows = text.splitlines()
        self.assertEqual(heading, "dense(5) relu dense(3): 6 inputs, 53 parameters, batch 4")
        self.assertEqual([row.split()[0].split(":")[0] for row in rows], DEVICES)
        self.assertEqual(rows[0].split()[5], "1x")
        self.assertEqual(len(drawn("plot.svg", "bar")), len(DEVICES))

    def test_faults_come_before_any_timing(self):
        hidden = {"CUDA_VISIBLE_DEVICES": "-1"}
        self.refused(4, "cuda cannot be used", *QUICK, "--device", "cpu,cuda", env=hidden)
        dense = {"MINNOW_PLAN": "dense"}
        self.refused(2, "the plans of plain", *QUICK, "--device", "cpu,plain", env=dense)
        for message, *words in (
            ("--device takes", "--device", "cpu,gpu"),
            ("give --device once", "--device", "cpu", "--device", "plain"),
            ("write --device A,B", "--grid", "device=cpu,plain"),
            ("name the devices", "--device", "auto"),
            ("with w=0", "--layers", "dense({w})", "--grid", "w=3,0"),
            ("does not bear on the time", "--grid", "lr=0.1,0.2"),
            ("does not apply to bench", "--epochs", 3),
            ("does not bear on --mode predict", "--mode", "predict", "--optimizer", "sgd"),
            ("needs data", "--batch", "all"),
            ("nothing to learn", "--layers", "relu"),
            ('not "many"', "--shape", "many"),
            ("SVG", "--plot", "plot.png"),
        ):
            with self.subTest(words):
                self.refused(2, message, *QUICK, *words)
        self.refused(1, "memory", *QUICK, "--batch", 2_000_000_000, "--device", "cpu")

    def test_a_signal(self):
        words = [MINNOW, "bench", "--device", "plain", "--grid", "batch=1,9999", "--plot", "a.svg"]
        with subprocess.Popen(words, stdout=subprocess.PIPE) as child:
            child.stdout.readline()
            child.send_signal(signal.SIGINT)
            child.communicate(timeout=60)
        self.assertEqual((child.returncode, os.listdir()), (130, ["data"]))

    def test_the_perceptron_example(self):
        env = {"MINNOW": MINNOW, "WIDTHS": "16,256"}
        text = self.run_program(ROOT / "examples/perceptron.sh", *BOTH, env=env).stdout
        self.assertIn("dense(256) sigmoid dense(32) sigmoid: 64 inputs, 24864 parameters", text)
        self.assertEqual(len(drawn(Path("perceptron.svg"), "line")), 4 * len(DEVICES))
