"""Jobs drawn at random each work throughout, or are refused with the reason.

MINNOW_TEST_DRAWS=N takes N seeds, from MINNOW_TEST_FIRST on. A failure names its seed.
"""

import array
import fcntl
import json
import math
import os
import random
import re
import shlex
import signal
import struct
import subprocess
import time
from pathlib import Path

import combinations
import exported
import integers
from support import DEVICE, MINNOW, Case, read_npy

FIRST = int(os.environ.get("MINNOW_TEST_FIRST", 0))
SEEDS = range(FIRST, FIRST + int(os.environ.get("MINNOW_TEST_DRAWS", 24)))
OTHER_DEVICE = "cpu" if DEVICE == "plain" else "plain"

# Writes the outputs, their derivatives and the int8 outputs for the rows of two files.
MAIN = """
#include "net.c"
#include <stdio.h>
int main(void) {
  static IN in[NET_INPUTS];
  static float out[NET_OUTPUTS], by[NET_OUTPUTS * NET_INPUTS];
  static float work[NET_DERIVATIVES_WORK + NET_WORK];
  static Int8Cell cells[NET_INPUTS];
  static int32_t codes[NET_OUTPUTS];
  FILE *rows = fopen("rows", "rb"), *outputs = fopen("outputs", "wb");
  FILE *slopes = fopen("slopes", "wb");
  while (fread(in, sizeof in, 1, rows)) {
    PREDICT(in, out, work);
    fwrite(out, sizeof out, 1, outputs);
    DERIVE(in, out, by, work);
    fwrite(by, sizeof by, 1, slopes);
  }
  rows = fopen("int8-rows", "rb"), outputs = fopen("int8-outputs", "wb");
  while (fread(cells, sizeof cells, 1, rows)) {
    net_predict_int8(cells, codes);
    fwrite(codes, sizeof codes, 1, outputs);
  }
}
"""

REASONS = [
    "--augment (is for images|takes no text|would change an autoencoder's inputs)",
    "--(beta1|beta2|momentum|muon-lr|nesterov) (is for|needs a --momentum)",
    "--(class-weight needs classes|label-smoothing is for cross-entropy)",
    "--dates goes with a table",
    "--l1 .*whiten",
    "--preset images is for",
    "--scale robust are for columns",
    "--search would choose the autoencoder|leave --search nothing to choose",
    "--target-scale log (goes with|needs numbers above 0)|--autoencoder takes no logarithms",
    "regression needs numbers, so leave out --loss and --target-scale",
    "an autoencoder has an output for each category",
    "layernorm has only one channel",
]
# A value of these options may be the default, and is then told from another.
CONTRASTS = {
    "--optimizer": ["sgd", "adam", "adamw"],
    "--scale": ["none", "standard"],
    "--indicators": ["yes", "no"],
    "--dates": ["yes", "no"],
    "--preset": ["none", "table", "images"],
}
# Notes that do not spell their option out.
NOTED = dict.fromkeys(["--optimizer", "--momentum", "--muon-lr"], "so this is adamw")
NOTED["--precision"] = "uses float32"


def losses(run):
    """Of each epoch or member."""
    return {
        (event.get("id", event.get("epoch")), key): event[key]
        for event in map(json.loads, run.stdout.splitlines())
        for key in ("train_loss", "validation_loss")
        if event["event"] in ("epoch", "member") and event.get(key) is not None
    }


def channels_first(values, shape):
    """Of rows of H,W,C."""
    size, channels = math.prod(shape), shape[-1]
    starts = [(row, channel) for row in range(0, len(values), size) for channel in range(channels)]
    return [value for row, at in starts for value in values[row + at : row + size : channels]]


class Drawn(Case):
    """A check gets a job that was accepted and its run, whose model is in the file "model"."""

    def attempt(self, *words, device=DEVICE):
        words = MINNOW, *words, "--json", "--overwrite", "--device", device, "--threads", 1
        return subprocess.run(list(map(str, words)), capture_output=True, encoding="utf-8")

    def outputs(self, model, rows, *words, device="cpu"):
        self.minnow(
            "predict", model, rows, *words, "--device", device, "--threads", 1, "-o", "found.npy"
        )
        return read_npy("found.npy")[1]

    def assert_agree(self, found, wanted, share, what):
        """Within a share of the largest."""
        gap = max(abs(one - other) for one, other in zip(found, wanted, strict=True))
        self.assertTrue(all(map(math.isfinite, found)), what)
        self.assertLessEqual(gap, share * max(1e-3, *map(abs, wanted)), what)

    def int8_error(self, found, wanted):
        """The root mean square, which must be small beside the largest output."""
        error = math.dist(found, wanted) / math.sqrt(len(wanted))
        self.assertLess(error, 0.05 * max(1e-3, *map(abs, wanted)), "int8")
        return error

    def exported_rows(self, job, columns, categories):
        if job.data == "pixels":
            size = combinations.ROWS["new"] * math.prod(combinations.SHAPES["pixels"])
            return list(Path(job.new).read_bytes()[-size:])
        rows = exported.rows_of(job.new, columns, categories)
        return channels_first(rows, combinations.SHAPES["last"]) if job.data == "last" else rows

    def for_each_job(self, check):
        combinations.write_files()
        accepted = 0
        for seed in SEEDS:
            job = combinations.draw_job(seed)
            with self.subTest(seed=seed, command=shlex.join(map(str, job.words()))):
                result = self.attempt(*job.words(), "-o", "model")
                if result.returncode == 1 and job.options.get("--scale") == ["none"]:
                    self.assertIn("stopped being finite", result.stderr)  # as raw pixels may
                    continue
                if result.returncode:
                    self.assertIn(result.returncode, (2, 3), result.stderr)
                    self.assertRegex(result.stderr.splitlines()[-1], "|".join(REASONS))
                    continue
                accepted += 1
                check(job, result, random.Random(seed))
        self.assertGreaterEqual(accepted, len(SEEDS) // 2)


class Combinations(Drawn):
    def check_options(self, job, result, draw):
        """An option has a note, or the job goes otherwise without it or with another value."""
        notes = "".join(re.findall("Note: .*", result.stderr))
        idle = {"--patience", "--top"}  # one need not run out, and check_sweep counts the other
        idle |= {"--no-shuffle"} if job.options.get("--batch") == ["all"] else set()
        flags = sorted(job.options.keys() - idle)
        for flag in draw.sample(flags, min(4, len(flags))):
            if re.search(NOTED.get(flag, flag), notes):
                continue
            others = ([flag, value] for value in CONTRASTS.get(flag, []))
            runs = (self.attempt(*job.words(without=flag), *more) for more in ([], *others))
            changed = any(losses(run) != losses(result) for run in runs)
            self.assertTrue(changed, f"{flag} was ignored")

    def check_sweep(self, job, result):
        """The candidates differ, and the model has the best with all their folds."""
        events = list(map(json.loads, result.stdout.splitlines()))
        ranked = [event for event in events if event["event"] == "candidate"]
        means = [event["mean"] for event in ranked if not event["diverged"]]
        if "precision" not in str(job.options.get("--grid")):
            self.assertEqual(len(set(means)), len(means), "two candidates are the same")
        if "--search" not in job.options:
            self.assertEqual(means, sorted(means))
            top = [event["top"] for event in ranked]
            self.assertEqual(sum(top), min(1 + ("--top" in job.options), len(means)))
        nets = sum(len(event["member_ids"]) for event in ranked if event["top"])
        layers = self.events("show", "model")[0]["layers"]
        self.assertEqual(re.findall(r"ensemble\((\d+)", layers), [str(nets)] * (nets > 1))

    def interrupt(self, words, room, delay):
        """Holds a run up at a pipe with room for so many bytes of its events, and signals it there,
        or after it has gone on for `delay` seconds."""
        source, sink = os.pipe()
        os.write(sink, bytes(max(fcntl.fcntl(sink, fcntl.F_SETPIPE_SZ, 4096) - room, 0)))
        with subprocess.Popen(words, stdout=sink, stderr=subprocess.PIPE, text=True) as child:
            os.close(sink)
            waiting, deadline = Path(f"/proc/{child.pid}/wchan"), time.monotonic() + 2
            while child.poll() is None and time.monotonic() < deadline:
                if "pipe" in waiting.read_text():
                    break
                time.sleep(0.001)
            if delay:
                fcntl.fcntl(source, fcntl.F_SETPIPE_SZ, 2**16)
                time.sleep(delay)
            child.send_signal(signal.SIGINT)
            with open(source, "rb") as events:
                events.read()
            said = child.stderr.read()
        self.assertIn(child.returncode, (0, 130, -signal.SIGINT), said)

    def check_resuming(self, job, result, draw):
        for name in "run", "other":
            Path(name).unlink(missing_ok=True)
        words = [*job.words(), "--checkpoint", "run", "--resume", "run", "-o", "other"]
        words = [MINNOW, *map(str, words), "--device", DEVICE, "--json"]
        words += ["--threads", str(draw.choice([1, 1, 2]))]
        lines = result.stdout.splitlines(keepends=True)
        if job.fixed[0] == "sweep":  # which is silent while its members train
            self.interrupt(words, 0, draw.random() * json.loads(lines[-1])["train_seconds"])
        else:
            self.interrupt(words, len("".join(lines[: draw.randrange(1, 4)])) + 40, 0)
        self.run_program(*words)
        self.assertTrue(Path("other").read_bytes() == Path("model").read_bytes(), "resumed")

    def check_devices(self, job, wanted):
        for device in {DEVICE, OTHER_DEVICE} - {"cpu"}:
            self.assert_agree(self.outputs("model", job.new, device=device), wanted, 1e-4, device)

    def check_training_elsewhere(self, job, result):
        other = self.attempt(*job.words(), device=OTHER_DEVICE)
        self.assertEqual(other.returncode, 0, other.stderr)
        ours, theirs = losses(result), losses(other)
        self.assertTrue(ours)
        self.assertEqual(ours.keys(), theirs.keys())
        # A bias before a batchnorm has only rounding errors for a gradient, which Adam magnifies.
        if "batchnorm" not in result.stderr or job.options.get("--optimizer") == ["sgd"]:
            self.assert_agree([theirs[key] for key in ours], ours.values(), 0.02, "losses")

    def check_c(self, job, wanted):
        done = self.events("export", "model", "--int8", job.new, "-o", "net.c")[-1]
        rows = self.exported_rows(job, *exported.documented_columns())
        wide = "net_predict_doubles" in Path("net.h").read_text(encoding="utf-8")
        Path("rows").write_bytes(struct.pack(f"{len(rows)}{'fd'[wide]}", *rows))
        Path("int8-rows").write_bytes(integers.packed(rows))
        Path("main.c").write_text(MAIN)
        flags = ["-DIN=double", "-DPREDICT=net_predict_doubles", "-DDERIVE=net_derivatives_doubles"]
        if not wide:
            flags = ["-DIN=float", "-DPREDICT=net_predict_with", "-DDERIVE=net_derivatives"]
        flags += ["-std=c99", "-DNET_DERIVATIVES", *integers.STRICT]
        self.run_program("cc", *flags, "main.c", "-lm", "-o", "calls")
        self.run_program("./calls")
        found, slopes = (
            array.array("f", Path(name).read_bytes()) for name in ("outputs", "slopes")
        )
        self.assert_agree(found, wanted, 1e-4, "C")
        self.assert_agree(slopes, self.outputs("model", job.new, "--derivatives"), 1e-3, "slopes")
        found = integers.answers(Path("int8-outputs").read_bytes())
        error = self.int8_error(found, wanted)
        self.assertAlmostEqual(done["rms_difference"], error, delta=error / 20 + 1e-4)

    def check_import(self, job, wanted):
        """One net on arrays comes back from ONNX, and any other model is refused."""
        self.minnow("export", "model", "-o", "net.onnx")
        Path("other").unlink(missing_ok=True)
        if job.data == "table" or "ensemble" in self.events("show", "model")[0]["layers"]:
            self.refused(3, "table|ensemble", "import", "net.onnx", "-o", "other")
            return
        self.minnow("import", "net.onnx", "-o", "other")
        last = ["--channels-last"] * (job.data == "last")
        self.assert_agree(self.outputs("other", job.new, *last), wanted, 1e-4, "import")

    def check_going_on(self, job, result, wanted):
        """A sweep's member repeats alone, and a net starts another run as it is."""
        if job.fixed[0] == "train":
            self.minnow(
                *job.fixed,
                *["--no-bias"] * ("--no-bias" in job.options),
                "--init",
                "model",
                "--epochs",
                0,
                "--device",
                "cpu",
                "-o",
                "other",
            )
            self.assertEqual(self.outputs("other", job.new), wanted, "--init")
        elif "--search" not in job.options:
            alone = losses(self.attempt(*job.words(without="--top"), "--only", 1))
            self.assertEqual(
                alone, {key: loss for key, loss in losses(result).items() if key[0] == 1}
            )

    def check(self, job, result, draw):
        wanted = self.outputs("model", job.new)
        self.check_options(job, result, draw)
        if job.fixed[0] == "sweep":
            self.check_sweep(job, result)
        self.check_resuming(job, result, draw)
        self.check_devices(job, wanted)
        self.check_going_on(job, result, wanted)
        self.check_import(job, wanted)
        if draw.random() < 0.5:  # each takes as long as all the rest
            self.check_c(job, wanted)
        elif "--layers" in job.fixed:  # the default nets take seconds on plain
            self.check_training_elsewhere(job, result)

    def test_each_job_works_or_is_refused_with_the_reason(self):
        self.for_each_job(self.check)
