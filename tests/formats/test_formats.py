"""Files that earlier releases wrote still open whole, predict the same, and resume.

Never change or remove a file here: if a test fails, users' files are broken too. A new format adds
its own. Beside each model NAME-FORMAT.safetensors, a JSON file records its sizes, a file of rows
and its predictions for them. All the data is made up.
"""

import csv
import json
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
sys.path.append(str(HERE.parent / "cli"))

from support import DEVICE, Case, read_model, read_npy, write_model  # noqa: E402

KINDS = {
    1: "classifier regression binary convnet filter gate ensemble checkpoint",
    2: "classifier regression quantiles convnet autoencoder imported ensemble checkpoint",
}
MODELS = [f"{kind}-{number}" for number, kinds in KINDS.items() for kind in kinds.split()]
CHECKPOINT = HERE / "checkpoint-1.safetensors"
# It was stopped inside the second epoch after its best.
TRAIN = ("train", HERE / "garden.csv", "--target", "kind", "--device", DEVICE)
TRAIN += ("--layers", "dense(4) tanh dropout(0.2) dense", "--optimizer", "adam", "--lr", 0.1)
TRAIN += ("--batch", 5, "--class-weight", "balanced", "--seed", 2)
TRAIN += ("--validation", 0.25, "--patience", 4, "--epochs", 30)


def recorded(name):
    return json.loads((HERE / f"{name}.json").read_text(encoding="utf-8"))


def opened(path):
    """A file's metadata, the entries of its tensors, and their bytes."""
    header, body = read_model(path)
    return json.loads(header.pop("__metadata__")["minnow"]), header, body


def rewrite(metadata, tensors, body):
    write_model("edited", {"__metadata__": {"minnow": json.dumps(metadata)}, **tensors}, body)


def flat(rows):
    return [value for row in rows for value in row]


class Files(Case):
    def assert_includes(self, found, wanted):
        """A later release may say more, but nothing else."""
        if isinstance(wanted, dict):
            for key, value in wanted.items():
                self.assert_includes(found[key], value)
        elif isinstance(wanted, list):
            for pair in zip(found, wanted, strict=True):
                self.assert_includes(*pair)
        elif isinstance(wanted, float):
            self.assert_close([found], [wanted], 1e-14)
        else:
            self.assertEqual(found, wanted)

    def assert_predicts(self, path, record, key="predictions"):
        self.minnow("predict", path, HERE / record["rows"], "--device", DEVICE, "-o", "found.npy")
        self.assert_close(read_npy("found.npy")[1], flat(record[key]))


class Earlier(Files):
    def test_show_says_all_that_the_file_does(self):
        for name in MODELS:
            with self.subTest(name):
                path = HERE / f"{name}.safetensors"
                metadata, tensors, _ = opened(path)
                (shown,) = self.events("show", path)
                self.assert_includes(shown, metadata | recorded(name)["shown"])
                weights = {
                    key: each["shape"]
                    for key, each in tensors.items()
                    if not key.startswith("checkpoint.")
                }
                self.assertEqual(shown["tensors"], weights)

    def test_predictions(self):
        for name in MODELS:
            with self.subTest(name):
                self.assert_predicts(HERE / f"{name}.safetensors", recorded(name))

    def test_the_checkpoint_ends_as_its_unbroken_run_did(self):
        record = recorded("checkpoint-1")
        files = ("-o", "best", "--checkpoint", "last", "--log", "log.csv")
        self.assertIn(
            "after 5 epochs and 3 steps", self.minnow(*TRAIN, *files, "--resume", CHECKPOINT).stderr
        )
        with open("log.csv", newline="") as log:
            losses = [(row["train_loss"], row["validation_loss"]) for row in csv.DictReader(log)]
        self.assert_close(map(float, flat(losses)), flat(record["losses"]))
        self.assert_predicts("best", record, "best_predictions")
        self.assert_predicts("last", record, "last_predictions")

    def test_checkpoints_of_format_2_end_as_their_unbroken_runs_did(self):
        for name in "checkpoint-2", "sweep-checkpoint-2", "search-checkpoint-2":
            with self.subTest(name):
                record = recorded(name)
                command, data, *options = record["command"]
                options += ["--resume", HERE / f"{name}.safetensors", "--device", DEVICE]
                said = self.minnow(command, HERE / data, *options, "-o", name).stderr
                self.assertIn(record["stopped"], said)
                self.assert_predicts(name, record, "final_predictions")

    def test_options_that_its_release_did_not_have_count_as_their_defaults(self):
        metadata, *rest = opened(CHECKPOINT)
        del metadata["options"]["schedule"]
        rewrite(metadata, *rest)
        self.minnow(*TRAIN, "--resume", "edited")
        self.refused(2, "--schedule constant", *TRAIN, "--resume", "edited", "--schedule", "cosine")


class Later(Files):
    def test_a_newer_format_is_named_whatever_else_has_changed(self):
        _, tensors, body = opened(CHECKPOINT)
        tensors["0.weight"]["dtype"] = "I8"
        rewrite({"format": 1000}, tensors, body)
        for words in (
            ("show", "edited"),
            (*TRAIN, "--init", "edited"),
            (*TRAIN, "--resume", "edited"),
        ):
            self.refused(3, "format 1000 is newer.*upgrade minnow", *words)

    def test_unknown_keys_and_the_order_of_keys_do_not_matter(self):
        def shuffled(pairs):
            return dict([*reversed(pairs), ("remark", "hello")])

        for name in MODELS:
            with self.subTest(name):
                metadata, tensors, body = opened(HERE / f"{name}.safetensors")
                metadata = json.loads(json.dumps(metadata), object_pairs_hook=shuffled)
                rewrite(metadata, dict(reversed(tensors.items())), body)
                self.assert_predicts("edited", recorded(name))

    def test_an_unknown_option_is_shown_and_stops_only_a_resume(self):
        for name, value in ("smoothing", 0.25), ("optimizer", "lion"):
            metadata, *rest = opened(CHECKPOINT)
            metadata["options"][name] = value
            rewrite(metadata, *rest)
            self.assertEqual(self.events("show", "edited")[0]["options"][name], value)
            self.minnow(*TRAIN, "--init", "edited")
            self.refused(2, f"with --{name} {value}, which.*upgrade", *TRAIN, "--resume", "edited")


class Untidy(Files):
    """Format 2 reads orders.csv otherwise: it has copies, codes, a rare town, two spellings of
    another, a row headed Total and a target with a large offset."""

    WORDS = HERE / "orders.csv", "--sample-weight", "w", "--layers", "dense", "--validation", 0.2
    WORDS += "--lr", 0.05, "--device", DEVICE

    def test_a_run_goes_on_by_the_rules_that_it_began_with_however_often_it_stops(self):
        first = HERE / "untidy-checkpoint-1.safetensors"
        self.minnow("train", *self.WORDS, "--epochs", 4, "--resume", first, "--checkpoint", "next")
        last = self.events("train", *self.WORDS, "--epochs", 6, "--resume", "next")[-2]
        self.assert_close([last["train_loss"], last["validation_loss"]], [0.615693413, 0.657462908])

    def test_so_does_a_sweep(self):
        words = "sweep", *self.WORDS, "--epochs", 2, "--seeds", 2, "--top", 1, "--resume"
        self.minnow(*words, HERE / "untidy-sweep-checkpoint-1.safetensors", "--checkpoint", "next")
        self.minnow(*words, "next", "-o", "model")
        self.assertEqual(opened("model")[0]["format"], 1)

    def test_a_run_with_no_options_keeps_its_net_and_leaves_its_dates_out(self):
        words = "train", HERE / "visits.csv", "--epochs", 5, "--device", DEVICE
        events = self.events(*words, "--resume", HERE / "default-checkpoint-1.safetensors")
        self.assertEqual(
            (events[0]["layers"], events[0]["features"]), ("dense(128) relu dense(2)", 3)
        )
        self.assert_close([events[-2]["train_loss"]], [0.901034921])
