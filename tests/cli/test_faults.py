"""Broken files and broken runs: each gets its status and its cause, and loses no work."""

import gzip
import itertools
import os
import resource
import signal
from pathlib import Path

from support import (
    IMAGES,
    LABELS,
    TEST_LABELS,
    TRAIN,
    Case,
    idx,
    read_model,
    write_model,
    write_npy,
    write_pair,
)

CUT_OFF = "cut.off|cut short|truncated"
OUTPUTS = ("-o", "--checkpoint", "--log", "--plot")


class BadData(Case):
    def test_missing(self):
        self.refused(3, "nowhere", "train", "nowhere")

    def test_saved_web_page(self):
        Path(IMAGES).write_text("<!DOCTYPE html>\n<html><body>403 Forbidden</body></html>\n")
        self.refused(3, f"{IMAGES}.*web page", *TRAIN)

    def test_cut_off_download(self):
        whole = Path(IMAGES).read_bytes()
        for content in whole, gzip.compress(whole):
            Path(IMAGES).write_bytes(content[: len(content) // 2])
            self.refused(3, f"{IMAGES}.*({CUT_OFF})", *TRAIN)

    def test_swapped_files(self):
        self.refused(3, "swapped", "train", LABELS, "--labels", IMAGES)

    def test_header_claims_too_much(self):
        Path(IMAGES).write_bytes(idx((2_000_000_000, 1000, 1000), bytes(100)))
        self.refused(3, f"{IMAGES}.*(header|claims)", *TRAIN)

    def test_rows_and_labels_differ(self):
        self.refused(3, "200.*50|50.*200", "train", IMAGES, "--labels", TEST_LABELS)

    def test_data_does_not_fit_the_model(self):
        self.minnow(*TRAIN, "-o", "model")
        write_pair("images", "labels", 10, side=5)
        self.refused(3, "25.*36|36.*25", "predict", "model", "images", "-o", "out.csv")
        self.assertFalse(Path("out.csv").exists())

    def test_the_channels_lie_elsewhere_than_in_training(self):
        write_npy("first", [0.5] * 120, (2, 3, 4, 5))
        write_npy("last", [0.5] * 120, (2, 4, 5, 3))
        write_npy("y", [0, 1])
        self.minnow("train", "first", "--labels", "y", "--epochs", 0, "-o", "model")
        self.refused(3, "--channels-last", "predict", "model", "last")
        self.refused(3, "--channels-last", "predict", "model", "first", "--channels-last")

    def test_damaged_model(self):
        self.minnow(*TRAIN, "-o", "model")
        header, body = read_model("model")
        del header["__metadata__"]["minnow_crc32"]
        misshapen = {**header, "0.weight": {**header["0.weight"], "shape": [36, 16]}}
        for cause, *parts in [
            (CUT_OFF, header, body[:-4]),
            ("finite", header, b"\xff" * len(body)),
            ("0.weight", misshapen, body),
        ]:
            write_model("damaged", *parts)
            for words in ("show", "damaged"), ("eval", "damaged", "data"):
                self.refused(3, f"damaged.*({cause})", *words)


class BadRun(Case):
    def test_divergence_leaves_the_old_model(self):
        Path("model").write_text("old")
        words = (*TRAIN, "--lr", "1e30", "--scale", "none", "-o", "model", "--overwrite")
        result = self.minnow(*words, status=1)
        self.assertRegex(result.stderr, "minnow: .*epoch.*lr.*minnow check")
        self.assertEqual(Path("model").read_text(), "old")
        self.assertEqual(sorted(os.listdir()), ["data", "model"])

    def test_no_card(self):
        self.refused(4, "(?i:cuda)", *TRAIN, "--device", "cuda", env={"CUDA_VISIBLE_DEVICES": "-1"})

    def test_unwritable_output(self):
        for option in OUTPUTS:
            for path in "nowhere/model", "data":
                self.refused(1, f"cannot write {path}", "train", "unread.csv", option, path)

    def test_outputs_are_one_file(self):
        os.symlink("../same", "data/link")
        for one, other in itertools.combinations(OUTPUTS, 2):
            self.refused(2, "same file", *TRAIN, one, "same", other, "data/../same")
        self.refused(2, "same file", *TRAIN, "-o", "same", "--log", "data/link")
        self.minnow(*TRAIN, "--log", os.devnull, "--plot", os.devnull)

    def test_other_outputs_never_cost_the_model(self):
        self.minnow(*TRAIN, "-o", "expected")
        for option in OUTPUTS[1:]:
            result = self.minnow(*TRAIN, "-o", "model", option, "/dev/full", status=1)
            self.assertIn("cannot write /dev/full", result.stderr)
            self.assertEqual(Path("model").read_bytes(), Path("expected").read_bytes())
            os.remove("model")

    def test_output_is_an_input(self):
        self.minnow(*TRAIN, "-o", "model")
        os.link(TEST_LABELS, "link.csv")
        for words in [
            (*TRAIN, "-o", IMAGES),
            (*TRAIN, "-o", "link.csv"),
            (*TRAIN, "--init", "model", "-o", "./model"),
            (*TRAIN, "--log", "link.csv"),
            (*TRAIN, "--checkpoint", LABELS),
            (*TRAIN, "--resume", "absent", "-o", "./absent"),
            ("predict", "model", "data", "-o", "model"),
        ]:
            self.refused(2, "overwrite the input", *words)
        with open("link.csv") as stdin:
            self.refused(2, "overwrite the input", "train", "-", "-o", "link.csv", stdin=stdin)

    def test_failed_write_leaves_the_old_file(self):
        self.minnow(*TRAIN, "-o", "model")
        for words in TRAIN, ("predict", "model", "data", "--probabilities"):
            Path("out").write_text("old")
            self.minnow(
                *words,
                "-o",
                "out",
                "--overwrite",
                status=1,
                preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500)),
            )
            self.assertEqual(Path("out").read_text(), "old")
            self.assertEqual(sorted(os.listdir()), ["data", "model", "out"])

    def test_lost_stdout_does_not_cost_the_model(self):
        self.minnow(*TRAIN, "-o", "expected")
        reader, writer = os.pipe()
        os.close(reader)
        with open(writer, "w") as broken, open("/dev/full", "w") as full:
            for how in {"stdout": broken}, {"stdout": full}, {"preexec_fn": lambda: os.close(1)}:
                result = self.minnow(*TRAIN, "-o", "model", status=1, **how)
                self.assertIn("cannot write to stdout", result.stderr)
                self.assertEqual(Path("model").read_bytes(), Path("expected").read_bytes())
                os.remove("model")


class Signals(Case):
    def test_while_training(self):
        Path("model").write_text("old")
        for number, status in (signal.SIGINT, 130), (signal.SIGTERM, 143):
            child = self.start(*TRAIN, "--epochs", "1000000000", "-o", "model", "--overwrite")
            child.stdout.readline()
            child.send_signal(number)
            self.assertIn("model.interrupted", child.communicate(timeout=60)[1])
            self.assertEqual(child.returncode, status)
            self.assertEqual(Path("model").read_text(), "old")
            self.minnow(*TRAIN, "--init", "model.interrupted")
            os.remove("model.interrupted")

    def test_the_checkpoint_or_else_the_interrupted_file_is_written(self):
        for checkpoint, saved in ("state", "state"), ("/dev/full", "model.interrupted"):
            words = ("--epochs", "1000000000", "-o", "model", "--checkpoint", checkpoint)
            child = self.start(*TRAIN, *words)
            child.stdout.readline()
            child.terminate()
            self.assertIn(f"--resume {saved}", child.communicate(timeout=60)[1])
            self.assertEqual((child.returncode, sorted(os.listdir())), (143, ["data", saved]))
            os.remove(saved)

    def test_while_loading(self):
        os.mkfifo("slow")
        child = self.start("train", "slow", "--labels", LABELS, "-o", "model")
        with open("slow", "wb"):
            child.send_signal(signal.SIGTERM)
            self.assertEqual(child.wait(timeout=60), 143)
        self.assertEqual(sorted(os.listdir()), ["data", "slow"])
