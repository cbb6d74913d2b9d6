"""A checkpoint in format 1, of a sweep that was stopped part-way, can still be resumed."""

import shutil
import struct
from pathlib import Path

from support import ROOT, Case, floats, read_metadata, read_tensors, replace_metadata

# Never made again. It pins the draws, the split and the hash of the rows, with each fold's own
# encoding of the one that lacks a cell.
CHECKPOINT = ROOT / "tests/formats/sweep-checkpoint-1.safetensors"
TABLE = "x,kind,y\n" + "".join(f"{i % 7},{'ab'[i % 2]},{i % 7 * 0.5 + i % 2}\n" for i in range(24))
TABLE += ",a,1.5\n"
SWEEP = ("sweep", "table.csv", "--layers", "dense", "--grid", "lr=0.03,0.1")
SWEEP += ("--random", "2", "--range", "weight-decay=0.01:1:log", "--optimizer", "adam")
SWEEP += ("--folds", "2", "--epochs", "2", "--batch", "4", "--top", "2", "--log", "log.csv")


def rewrite(path, change):
    """Saves the checkpoint as "other", with what `change` does to its metadata."""
    metadata = read_metadata(path)
    change(metadata)
    replace_metadata(shutil.copyfile(path, "other"), metadata)


class Format(Case):
    def setUp(self):
        super().setUp()
        Path("table.csv").write_text(TABLE)

    def test_it_leads_to_the_results_of_an_unbroken_sweep(self):
        self.minnow(*SWEEP, "--checkpoint", "whole")
        events = self.events(*SWEEP, "--resume", CHECKPOINT, "--checkpoint", "resumed")
        members = [event for event in events if event["event"] == "member"]
        self.assertEqual({each["id"] for each in members if not each.get("resumed")}, {5, 7})
        # Member 1: two epochs, of which it keeps the last; two points; three weights and a bias.
        counts = read_tensors(CHECKPOINT)["sweep.int.members"][1]
        self.assertEqual(struct.unpack_from("<6i", counts, 24), (1, 2, 1, 0, 2, 4))

        whole, resumed = read_tensors("whole"), read_tensors("resumed")
        self.assertEqual(list(resumed), list(whole))
        for name, (shape, content) in whole.items():
            self.assertEqual(resumed[name][0], shape)
            if name.startswith("sweep.int."):
                self.assertEqual(resumed[name][1], content)
            else:  # another processor may round in another way
                found, wanted = (
                    [value for value in floats(each) if value == value]
                    for each in (resumed[name][1], content)
                )
                self.assert_close(found, wanted)

    def test_options_that_its_release_did_not_have_count_as_their_defaults(self):
        def forget(metadata):
            for name in "schedule", "momentum", "seed", "seeds", "no-shuffle":
                del metadata["sweep"][name]
            del metadata["settled"]["loss"]

        rewrite(CHECKPOINT, forget)
        words = (*SWEEP, "--resume", "other")
        self.assertIn("6 of 8 members", self.minnow(*words, "--momentum", "0.0").stderr)
        self.refused(2, "made without --schedule", *words, "--schedule", "cosine")

    def test_a_release_with_other_defaults_names_them(self):
        words = (
            "sweep",
            "table.csv",
            "--preset=none",
            "--grid",
            "optimizer=adam,adamw;batch=1,all",
        )
        self.minnow(*words, "--checkpoint", "own")
        for name, values, shown in (
            ("patience", [75, 90], "75 and 90, not 75 and 100"),
            ("min-gain", [0.5], "0.5, not 0.04"),
            ("validation", [0.25], "0.25, not 0.2"),
            ("split-seed", [1], "1, not 0"),
            ("lr", [0.001, 0.002], "0.001 and 0.002, not 0.001"),
            ("weight-decay", [0.0, 0.1], "0.0 and 0.1, not 0.0 and 0.01"),
            ("loss", ["cross-entropy"], "cross-entropy, not mse"),
            ("layers", ["dense(1)"], r"dense\(1\), not dense\(.*"),
        ):
            rewrite("own", lambda metadata, own={name: values}: metadata["settled"].update(own))
            self.refused(2, f"made with --{name} {shown};", *words, "--resume", "other")
        rewrite("own", lambda metadata: metadata.update(measure="validation RMSE"))
        self.refused(
            2, "ranked by validation RMSE, not validation loss", *words, "--resume", "other"
        )

    def test_defaults_may_be_given_as_they_came_out(self):
        words = ("sweep", "table.csv", "--seeds", 2)
        self.minnow(*words, "--checkpoint", "own")
        settled = read_metadata("own")["settled"]
        given = [f"--{name}={value}" for name, values in settled.items() for value in values]
        self.assertEqual(len(given), 8)
        self.refused(2, "made with --preset table", *words, *given, "--resume", "own")
        self.refused(2, "--optimizer adamw, not adam", *words, "--optimizer=adam", "--resume=own")
        given += ["--preset", "table"]
        self.assertIn("2 of 2 members", self.minnow(*words, *given, "--resume", "own").stderr)

    def test_other_rows_are_named_before_the_defaults_that_follow_them(self):
        words = ("sweep", "table.csv", "--layers", "dense")
        self.minnow(*words, "--checkpoint", "own")
        self.refused(
            2, "--test numbered 0, not 25", *words, "--resume", "own", "--test", "table.csv"
        )
        Path("table.csv").write_text(TABLE + "1,a,0.5\n" * 9)
        self.refused(2, "other data, whose rows numbered 25, not 34", *words, "--resume", "own")
