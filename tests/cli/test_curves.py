"""The log and the plot of a training run, and what it says about holding out and stopping."""

import csv
import os
import re
import signal
import struct
import subprocess
from pathlib import Path
from xml.etree import ElementTree

from support import MINNOW, TRAIN, Case, table_rows, write_npy

SVG = "{http://www.w3.org/2000/svg}"
CURVES = ("--log", "log.csv", "--plot", "plot.svg")
SETS = ("train", "validation", "test")


def float32(value):
    return struct.unpack("f", struct.pack("f", float(value)))[0]


def read_log():
    return list(csv.DictReader(Path("log.csv").read_text().splitlines()))


def texts(element):
    return [text.text for text in element.iter(SVG + "text")]


def read_plot():
    text = Path("plot.svg").read_text(encoding="utf-8")
    assert not re.search(r"\bnan\b|\binf\b|href|<script", text)
    return ElementTree.fromstring(text)


def ticks(panel, axis):
    """Each one's value, and its place in pixels."""
    return [
        (float(text.text), float(text.get(axis)) - 4 * (axis == "y"))
        for text in panel.iterfind(f"{SVG}text[@class='{axis}']")
    ]


def lines(panel):
    return [
        [(float(x), float(y)) for x, y in re.findall(r"[ML]([\d.]+) ([\d.]+)", path.get("d"))]
        for path in panel.iterfind(f"{SVG}path[@class='line']")
    ]


class Stopping(Case):
    def test_validation_and_the_best_epoch(self):
        words = (*TRAIN, "--validation", "0.25", "--patience", "2", "--epochs", "6", *CURVES)
        start, *epochs, done = self.events(*words)
        self.assertEqual((start["rows"], start["validation_rows"]), (200, 50))
        best = min(epochs, key=lambda epoch: epoch["validation_loss"])["epoch"]
        self.assertEqual(done["best_epoch"], best)
        self.assertIn(f"Best epoch: {best}", texts(read_plot()))
        groups = read_plot().iter(SVG + "g")
        ends = {(g.get("stroke-linecap"), g.get("stroke-linejoin")) for g in groups}
        self.assertEqual(ends - {(None, None)}, {("round", "round")})

        keys = [f"{name}_{figure}" for name in SETS for figure in ("loss", "error")]
        for row, epoch in zip(read_log(), epochs, strict=True):
            self.assertEqual(list(row), ["epoch", *keys])
            for key, cell in row.items():
                self.assertAlmostEqual(float32(cell), epoch[key], delta=1e-7 * epoch[key])

        result = self.minnow(*words)
        self.assertRegex(result.stdout, r"Train Err \| Validation Loss \| Validation Err \| Test")
        self.assert_close(table_rows(result.stdout)[0][1:], [epochs[0][key] for key in keys])
        for fact in "50 held out", "2 epochs with no gain in the validation", f"of epoch {best}:":
            self.assertIn(fact, result.stderr)


class Curves(Case):
    def test_points_lie_where_the_axes_say(self):
        self.minnow(*TRAIN, "--lr", "0.001", "--epochs", "4", *CURVES)
        picture = read_plot()
        self.assertLessEqual({"Train", "Test", "Epoch", "Error, %"}, set(texts(picture)))
        self.assertNotIn("Validation", texts(picture))
        loss = picture.find(SVG + "g")
        (low, bottom), *_, (high, top) = ticks(loss, "y")
        for name, line in zip(("train", "test"), lines(loss), strict=True):
            self.assertEqual(ticks(loss, "x"), [(epoch, x) for epoch, (x, _) in enumerate(line)])
            drawn = [low + (high - low) * (y - bottom) / (top - bottom) for _, y in line]
            self.assert_close(drawn, [float(row[f"{name}_loss"]) for row in read_log()], 1e-3)

    def test_few_epochs_and_constant_figures(self):
        for epochs in range(3):
            self.minnow(*TRAIN, "--lr", "0", "--epochs", epochs, *CURVES)
            self.assertEqual(len(read_log()), epochs)
            self.assertRegex(Path("log.csv").read_text(), "^epoch,train_loss,train_error,test_l")
            for panel in read_plot().iterfind(SVG + "g"):
                self.assertEqual([len(line) for line in lines(panel)], [epochs] * 2 * (epochs > 0))

    def test_a_long_run_has_a_small_plot_with_a_log_axis(self):
        name = os.fsdecode(b'<b>&"\xff\x01\xef\xbf\xbf')
        write_npy(name, [[0.0], [1.0], [2.0]])
        write_npy("y", [1.0, 3.0, 4.99])
        net = ("--layers", "dense", "--optimizer", "sgd", "--lr", "0.001", "--device", "cpu")
        self.minnow("train", name, "--labels", "y", *net, "--epochs", "5000", *CURVES)
        self.assertEqual(len(read_log()), 5000)
        picture = read_plot()
        self.assertIn(r'Training on <b>&"\xff\x01\xef\xbf\xbf', texts(picture))
        self.assertIn("RMSE (log scale)", texts(picture))
        loss = picture.find(SVG + "g")
        self.assertLess(len(lines(loss)[0]), 900)
        self.assertEqual([epoch for epoch, _ in ticks(loss, "x")], list(range(0, 5000, 1000)))
        self.assertLessEqual({0.001, 0.0001, 0.00001}, {value for value, _ in ticks(loss, "y")})

    def test_a_divergence_leaves_the_epochs_before_it(self):
        write_npy("x", [[0.0], [1.0], [2.0]])
        write_npy("y", [1.0, 3.0, 4.0])
        net = ("--layers", "dense", "--optimizer", "sgd", "--lr", "50", "--epochs", "100")
        table = self.minnow("train", "x", "--labels", "y", *net, *CURVES, status=1).stdout
        self.assertEqual(len(read_log()), len(table_rows(table)))
        self.assertGreater(len(lines(read_plot().find(SVG + "g"))[0]), 2)

        for name in CURVES[1::2]:
            Path(name).write_text("earlier")
        for command in ["train"], ["sweep", "--seeds", "2", "--validation", "0"]:
            words = (*command, "x", "--labels", "y", *net, *CURVES, "--overwrite")
            said = self.minnow(*words, status=1).stderr
            for name in CURVES[1::2]:
                self.assertEqual(Path(name).read_text(), "earlier")
                self.assertIn(f"{name} is left as it was", said)

    def test_a_resumed_run_has_the_curves_of_an_unbroken_one(self):
        words = (*TRAIN, "--epochs", "1000000", "--batch", "all", *CURVES, "-o", "model")
        with subprocess.Popen(
            [MINNOW, *words], stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
        ) as child:
            child.stdout.readline()
            child.send_signal(signal.SIGTERM)
            self.assertIn("--resume model.interrupted", child.communicate()[1])
        (model,) = self.events("show", "model.interrupted")
        self.assertEqual(len(read_log()), model["epochs_done"])
        shown = self.minnow("show", "model.interrupted").stdout
        self.assertRegex(shown, rf"Checkpoint: .* of epoch {model['epochs_done']}\b")

        self.minnow(*TRAIN, *CURVES, "--checkpoint", "state")
        unbroken = [Path(name).read_bytes() for name in CURVES[1::2]]
        resumed = self.minnow(*TRAIN, *CURVES, "--checkpoint", "state", "--resume", "state")
        self.assertEqual(resumed.stdout, "")
        self.assertEqual([Path(name).read_bytes() for name in CURVES[1::2]], unbroken)
