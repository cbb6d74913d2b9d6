"""What each command prints and saves when all is well."""

import json
import math
import os
import pty
import subprocess
import unittest
from pathlib import Path

from support import (
    DEVICE,
    EXAMPLES,
    HEADER,
    IMAGES,
    LABELS,
    MINNOW,
    TEST_IMAGES,
    TEST_LABELS,
    TRAIN,
    Case,
    read_metadata,
    read_model,
    replace_metadata,
    table_rows,
    write_model,
    write_pair,
)

COMMANDS = ["train", "sweep", "predict", "eval", "check", "show", "import", "export"]
COMMANDS += ["devices", "bench"]
SCORES = ["train_loss", "train_error", "test_loss", "test_error"]


class Arguments(Case):
    def test_version_and_help(self):
        self.assertRegex(self.minnow("--version").stdout, r"^minnow \d+\.\d+\.\d+\n$")
        self.assertEqual(self.minnow(status=2).stderr, self.minnow("help").stdout)
        for command in COMMANDS:
            text = self.minnow(command, "--help").stdout
            self.assertEqual(text, self.minnow("help", command).stdout)
            self.assertIn(f"Example:\n  minnow {command}", text)
            self.assertIn("--json", text)
        self.assertRegex(self.minnow("train", "-h").stdout, r"--lr .*\s+0.003 under a preset")
        self.assertNotIn("(default: adam)", self.minnow("train", "-h").stdout)
        self.assertEqual(self.minnow("import", "-h").stdout.count("\n  --loss "), 1)

    def test_spellings_agree(self):
        self.minnow(*TRAIN, "--lr", "0.05", "-o", "a")
        os.rename("data", "-data")
        self.minnow("train", *TRAIN[2:], "--lr=0.05", "--output=b", "--", "-data")
        self.assertEqual(Path("a").read_bytes(), Path("b").read_bytes())

    def test_wrong_usage(self):
        for message, *words in [
            ("did you mean train", "trian"),
            ("did you mean --epochs", "train", "data", "--epoch", "1"),
            ("did you mean.*relu", "train", "data", "--layers", "dense(4) rleu dense"),
            ("two dashes", "train", "data", "-lr", "1"),
            ("needs DATA", "train"),
            ("needs MODEL", "show"),
            ("needs a value", "train", "data", "--lr"),
            ("needs a value", "train", "data", "-o", "--json"),
            ("takes no value", "devices", "--json=no"),
            ("lr.*fast", "train", "data", "--lr", "fast"),
            ("too many", "train", "data", "--layers", "dense(4)", "relu"),
            ("too many; train takes one data file", "train", "data", "data"),
            ("--lr does not apply to eval", "eval", "model", "data", "--lr", "1"),
            ("--output does not apply to show", "show", "model", "-o", "file"),
            ("did you mean --layers", "train", "data", "--layer", "dense"),
            ("use --optimizer sgd", "train", "data", "--momentum", "0.9"),
            ("needs --epochs", "train", "data", "--schedule", "cosine"),
            ("command comes before", "--json", "devices"),
            ("needs --checkpoint FILE", "train", "data", "--checkpoint-every", "5"),
            ("needs --checkpoint FILE", "sweep", "data", "--checkpoint-every", "5"),
            ("minnow export MODEL -o net.onnx", "train", "data", "-o", "net.onnx"),
            ("minnow export MODEL -o net.c", "sweep", "data", "-o", "net.c"),
            ("name a .svg file", "train", "data", "--plot", "curves.png"),
            *(
                (f"{option} does not apply to check", "check", "data", option, "file")
                for option in ("--checkpoint", "--resume", "--log", "--plot", "--min-gain")
            ),
            ("needs --layers", "predict", "model", "data", "--no-bias"),
        ]:
            with self.subTest(words):
                self.refused(2, message, *words)


class Train(Case):
    def test_table_and_notes(self):
        result = self.minnow(*TRAIN)
        self.assertEqual(result.stdout.splitlines()[0], HEADER)
        self.assertRegex(
            result.stdout.splitlines()[1],
            r"^\|     0 \|    \d\.\d{5} \|   0\.\d{5} \|   \d\.\d{5} \|  0\.\d{5} \|$",
        )
        self.assertEqual(table_rows(result.stdout)[2][::2], [2, 0, 0])
        for fact in IMAGES, LABELS, "36 inputs", "3 classes", "dense(3)", DEVICE, "no -o":
            self.assertIn(fact, result.stderr)
        self.assertNotIn("\033", result.stderr)

    def test_large_figures_keep_to_their_columns(self):
        still = ("--layers", "dense", "--init", "zeros", "--lr", 0, "--epochs", 1, "--loss", "mse")
        for size, shown in (2781, " 2781.00 |"), (2781000, " 2.7810e+06 |"):
            Path("t.csv").write_text(f"x,y\n1,{size}\n2,{-size}\n3,{size * 1.000001}\n")
            words = ("train", "t.csv", *still, "--scale", "none", "--device", "cpu")
            titles, row = self.minnow(*words).stdout.splitlines()
            self.assertEqual((len(row), row[-len(shown) :]), (len(titles), shown))

    def test_no_test_set_means_no_test_columns(self):
        words = ("train", IMAGES, "--labels", LABELS, "--epochs", "1")
        self.assertEqual(self.minnow(*words).stdout.splitlines()[0], HEADER[:34])
        self.assertNotIn("test_loss", self.events(*words)[1])
        tested = self.minnow(*words, "--test", TEST_IMAGES, "--test-labels", TEST_LABELS)
        self.assertEqual(tested.stdout.splitlines()[0], HEADER)

    def test_json(self):
        start, *epochs, done = self.events(*TRAIN, "--eval-every", "0")
        self.assertEqual(
            set(start),
            {
                "event",
                "device",
                "device_id",
                "device_name",
                "on_host",
                "plan",
                "precision",
                "rows",
                "features",
                "parameters",
                "layers",
                "loss",
            },
        )
        self.assertEqual((start["rows"], start["parameters"]), (200, 37 * 16 + 17 * 3))
        timing = ["event", "epoch", "seconds"]
        self.assertEqual([list(epoch) for epoch in epochs], [timing, timing, timing + SCORES])
        self.assertAlmostEqual(done["train_seconds"], sum(epoch["seconds"] for epoch in epochs))
        self.assertGreater(done["seconds"], done["train_seconds"])

    def test_zero_weights_give_the_loss_of_a_guess(self):
        self.minnow(*TRAIN, "--init", "zeros", "--epochs", "0", "-o", "model")
        self.assertAlmostEqual(self.events("eval", "model", "data")[1]["loss"], math.log(3), 5)

    def test_same_bytes_at_any_thread_count(self):
        write_pair(IMAGES, LABELS, 500, side=20)
        words = (
            "train",
            IMAGES,
            "--labels",
            LABELS,
            "--layers",
            "dense(200) relu dense",
            "--batch",
            "77",
            "--epochs",
            "2",
            "--device",
            DEVICE,
            "-o",
            "model",
        )

        def trained(*more):
            self.minnow(*words, *more)
            return Path("model").read_bytes()

        models = {trained("--threads", threads) for threads in (1, 1, 2, 5)}
        self.assertEqual(len(models), 1)
        self.assertNotIn(trained("--seed", 1), models)

    def test_odd_bytes_in_a_path(self):
        name = os.fsdecode(b"caf\xe9\x1b[2J")
        os.rename("data", name)
        result = self.minnow("train", name, *TRAIN[2:], "--json")
        self.assertIn(r"caf\xe9\x1b[2J", result.stderr)
        self.assertEqual(json.loads(result.stdout.splitlines()[-1])["event"], "done")

    @unittest.skipUnless(Path("/dev/pts/ptmx").exists(), "there are no pseudo-terminals")
    def test_progress_bar_leaves_the_table_whole(self):
        screen, terminal = pty.openpty()
        with subprocess.Popen(
            [MINNOW, *TRAIN, "--epochs", "1000000000", "--eval-every", "50"],
            stdout=terminal,
            stderr=terminal,
            env={**os.environ, "TERM": "xterm"},
        ) as child:
            os.close(terminal)
            text = b""
            try:
                while text.partition(b"%")[2].count(b"\n") < 2:
                    text += os.read(screen, 4096)
            finally:
                child.kill()
                os.close(screen)
        for line in text.split(b"\r\n")[:-1]:
            if b"%" in line:
                self.assertRegex(line, rb"\r\033\[K\|[^\r]*\|$")


class TrainedModel(Case):
    def setUp(self):
        super().setUp()
        self.last_epoch = self.events(*TRAIN, "-o", "model")[-2]

    def test_eval(self):
        start, result, done = self.events("eval", "model", "data", "--device", DEVICE)
        self.assertEqual((start["device"], result["rows"], done["event"]), (DEVICE, 50, "done"))
        self.assertAlmostEqual(result["loss"], self.last_epoch["test_loss"], 5)
        counts = [self.test_labels.count(label) for label in (1, 2, 3)]
        self.assertEqual(
            result["confusion"], [[counts[0], 0, 0], [0, counts[1], 0], [0, 0, counts[2]]]
        )
        text = self.minnow("eval", "model", "data").stdout
        self.assertIn("Error: 0.00000", text)
        self.assertEqual(text.splitlines()[-1].split(), ["3", "0", "0", str(counts[2])])

    def test_predict(self):
        expected = [["prediction"]] + [[str(label)] for label in self.test_labels]
        self.assertEqual(self.predictions("model", "data"), expected)
        self.assertEqual(self.predictions("model", TEST_IMAGES, "-o", "out.csv"), [])
        self.assertEqual(Path("out.csv").read_text().split(), sum(expected, []))
        self.refused(2, "not supported", "predict", "model", "data", "-o", "out.xlsx")

    def test_probabilities(self):
        header, *rows = self.predictions("model", "data", "--probabilities")
        self.assertEqual(header, ["prediction", "1", "2", "3"])
        loss = (
            -sum(
                math.log(float(row[label]))
                for row, label in zip(rows, self.test_labels, strict=True)
            )
            / 50
        )
        self.assertAlmostEqual(loss, self.last_epoch["test_loss"], 4)
        events = self.events("predict", "model", "data", "--probabilities")
        self.assertEqual(
            [event["event"] for event in events], ["start"] + 50 * ["prediction"] + ["done"]
        )
        self.assertEqual(
            events[1],
            {
                "event": "prediction",
                "row": 0,
                "prediction": rows[0][0],
                "probabilities": dict(zip("123", map(float, rows[0][1:]), strict=True)),
            },
        )

    def test_class_names_stay_text(self):
        metadata = read_metadata("model")
        metadata["classes"] = ["=1+1", "-2.5", 'a,"b"\033']
        replace_metadata("model", metadata)
        self.assertEqual(
            self.predictions("model", "data", "--probabilities")[0],
            ["prediction", "'=1+1", "-2.5", 'a,"b"\033'],
        )
        self.assertIn(r'a,"b"\x1b', self.minnow("show", "model").stdout)

    def test_bare_weights(self):
        header, body = read_model("model")
        del header["__metadata__"]
        write_model("zeros", header, body)
        layers = ("--layers", "dense(16) relu dense(3)")
        self.assertEqual(
            self.minnow("eval", "zeros", "data", *layers).stdout,
            self.minnow("eval", "model", "data").stdout,
        )
        self.assertEqual(len(self.predictions("zeros", TEST_IMAGES, *layers)), 51)
        self.refused(3, "bias", "eval", "zeros", "data", *layers, "--no-bias")

    def test_show(self):
        text = self.minnow("show", "model").stdout
        for fact in "dense(16)", "0.weight 16x36", "643", "by 255", "1, 2, 3", "--batch 16":
            self.assertIn(fact, text)
        (model,) = self.events("show", "model")
        self.assertEqual(
            (model["event"], model["classes"], model["epochs_done"]), ("model", ["1", "2", "3"], 3)
        )
        self.assertEqual(model["tensors"]["2.weight"], [3, 16])


class Others(Case):
    def test_devices(self):
        devices = {device["device_id"]: device for device in self.events("devices")}
        for name, device in devices.items():
            self.assertEqual(device["device"], name.partition(":")[0])
        self.assertTrue(devices["cpu"]["usable"] and devices["plain"]["usable"])
        self.assertGreater(devices["cpu"]["memory_bytes"], 1e6)
        hidden = self.minnow("devices", env={"CUDA_VISIBLE_DEVICES": "-1"})
        self.assertRegex(hidden.stdout, r"cuda +not usable: \S")

    def test_a_sweep_names_its_measure(self):
        start = self.events("sweep", *TRAIN[1:], "--seeds", 2)[0]
        self.assertEqual((start["measure_name"], start["members"]), ("validation loss", 2))

    def test_arrays_example(self):
        self.assertEqual(
            self.run_program(EXAMPLES / "arrays", "xor").stdout.splitlines(),
            [f"{a} xor {b} = {a ^ b}" for a in (0, 1) for b in (0, 1)],
        )
        self.minnow("show", "xor")

    def test_simulation_example(self):
        said = self.run_program(EXAMPLES / "simulation").stdout
        self.assertRegex(said, r"^128 pendulums, 1000 steps: at most 0\.0[0-4]\d* radians")

    def test_sweep_example(self):
        board = self.run_program(EXAMPLES / "sweep", "circle").stdout.splitlines()
        self.assertEqual(len(board), 6)
        self.assertRegex(board[0], r"^width 16, lr 0.03 +validation loss 0\.[01]")
        self.assertIn("members.3.0.weight", read_model("circle")[0])
