"""A run that a signal stops, in the middle of an epoch too, ends with an unbroken run's bytes."""

import os
import random
import signal
import subprocess
import time
from pathlib import Path

from support import DEVICE, MINNOW, SANITIZED, Case, idx, read_metadata

# An epoch has to outlast several of the tenths of a second at which a run can be stopped.
ROWS = 2000 if SANITIZED else 120_000 if DEVICE.startswith("cuda") else 30_000
DENSE = ("--layers", "dense(96) relu dropout(0.2) dense(32) tanh dense")
FILES = ("-o", "model", "--log", "log.csv", "--checkpoint", "run", "--resume", "run")


def progress(path):
    metadata = read_metadata(path)
    return metadata["epochs_done"], metadata["checkpoint"]["step"]


class Resume(Case):
    def setUp(self):
        super().setUp()
        noise = random.Random(1)
        Path("x").write_bytes(idx((ROWS, 6, 6), noise.randbytes(36 * ROWS)))
        Path("y").write_bytes(idx((ROWS,), (noise.randrange(3) for _ in range(ROWS))))
        self.train = ("train", "x", "--labels", "y", "--device", DEVICE, "--batch", "1")

    def stop(self, number, words, ready):
        """Sends the signal once `ready` says so, and returns the exit status."""
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([MINNOW, *words], **quiet) as child:
            while child.poll() is None and not ready():
                time.sleep(0.002)
            child.send_signal(number)
            return child.wait(60)

    def assert_resumes(self, *options, number=signal.SIGTERM):
        words = (*self.train, *options, *FILES)
        self.minnow(*words)
        wanted = {name: Path(name).read_bytes() for name in ("model", "log.csv", "run")}
        for name in wanted:
            os.remove(name)
        places = []
        for epoch in (0, 1):
            point = max([(epoch, 0), *places])
            status = self.stop(
                number,
                (*words, "--checkpoint-every", "0"),
                lambda point=point: os.path.exists("run") and progress("run") > point,
            )
            places.append(progress("run"))
            if os.path.exists("model"):  # it outran the signal
                break
            self.assertEqual(status, -number if number == signal.SIGKILL else 128 + number)
        self.assertTrue(SANITIZED or any(step for _, step in places), places)
        self.assertIn("resuming from run", self.minnow(*words).stderr)
        for name, content in wanted.items():
            self.assertTrue(Path(name).read_bytes() == content, name)

    def test_dropout_shuffling_and_a_schedule(self):
        self.assert_resumes(*DENSE, "--epochs", "3", "--schedule", "cosine")

    def test_early_stopping(self):
        self.assert_resumes(*DENSE, "--patience", "2", "--epochs", "4", "--loss", "mse")

    def test_a_convolution_that_is_killed(self):
        layers = "conv(8,3) relu maxpool(2) dropout(0.2) dense(32) relu dense"
        options = ("--optimizer", "sgd", "--momentum", "0.5", "--lr", "0.01", "--epochs", "2")
        self.assert_resumes("--layers", layers, *options, number=signal.SIGKILL)

    def interrupt(self, *words, after=0, number=signal.SIGINT):
        child = self.start_training(*words, "-o", "model", stdout=subprocess.DEVNULL)
        time.sleep(after)
        child.send_signal(number)
        self.assertEqual(child.wait(60), 128 + number)

    def test_a_closed_terminal(self):
        if signal.getsignal(signal.SIGHUP) == signal.SIG_IGN:
            self.addCleanup(
                signal.signal, signal.SIGHUP, signal.signal(signal.SIGHUP, signal.SIG_DFL)
            )
        self.interrupt(*self.train, "--epochs", "1000", number=signal.SIGHUP)
        self.assertIn("Checkpoint:", self.minnow("show", "model.interrupted").stdout)

    def test_a_long_step_is_given_up(self):
        """That step takes plain many seconds, and the checkpoint is from before it."""
        Path("x").write_bytes(idx((2000, 6, 6), bytes(range(36)) * 2000))
        Path("y").write_bytes(idx((2000,), bytes(range(2)) * 1000))
        layers = "conv(64,3,pad=same) conv(64,11,pad=same) dense"
        self.interrupt(
            *self.train, "--layers", layers, "--batch", "all", "--device", "plain", after=0.3
        )
        self.assertEqual(progress("model.interrupted"), (0, 0))

    def test_without_a_checkpoint_a_signal_leaves_one_beside_the_model(self):
        words = (*self.train, *DENSE, "--batch", "4")
        self.interrupt(*words, "--epochs", "1000")
        epochs = str(max(progress("model.interrupted")[0] + 1, 2))
        self.minnow(*words, "--epochs", epochs, "-o", "unbroken")
        self.minnow(*words, "--epochs", epochs, "-o", "model", "--resume", "model.interrupted")
        self.assertTrue(Path("model").read_bytes() == Path("unbroken").read_bytes())
