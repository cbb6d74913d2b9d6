"""What a sweep trains and saves: its members' bits, its ensembles, and stopping and going on."""

import json
import os
import random
import resource
import signal
import time
from pathlib import Path

from support import DEVICE, SANITIZED, Case, floats, idx, read_model, read_npy, read_tensors

SWEEP = ("sweep", "data", "--device", DEVICE, "--epochs", "2", "--batch", "32")
NET = ("--layers", "dense(8) relu dense")
MIXED = (
    *("--layers", "dense({width}) tanh dropout({drop}) dense", "--folds", "2"),
    *("--grid", "width=3,17;drop=0,0.3", "--grid", "lr=0.003,0.03"),
)
FIGURES = [f"{s}_{f}" for s in ("train", "validation", "test") for f in ("loss", "error")]


class SweepCase(Case):
    def members(self, *words, **more):
        return sorted(self.of_kind("member", *words, **more), key=lambda member: member["id"])


def weights_of(path, member=None):
    prefix = "" if member is None else f"members.{member}."
    tensors = read_tensors(path).items()
    return {name[len(prefix) :]: value for name, value in tensors if name.startswith(prefix)}


class Members(SweepCase):
    def test_ids(self):
        members = self.members(*SWEEP, *NET, "--grid", "lr=0.1,0.2", "--seeds", 2, "--folds", 2)
        self.assertEqual(
            [(m["id"], m["candidate"], m["options"], m["seed"], m["fold"]) for m in members],
            [(i, i // 2, {"lr": (0.1, 0.2)[i // 4]}, i // 2 % 2, i % 2) for i in range(8)],
        )

    def test_threads_and_waves_change_no_byte(self):
        def outputs(threads, wave):
            words = (*SWEEP, *MIXED, "--top", 3, "--threads", threads, "-o", "m", "--log", "l.csv")
            result = self.minnow(*words, "--plot", "p.svg", env=wave and {"MINNOW_WAVE": wave})
            return result.stdout, *(Path(name).read_bytes() for name in ("m", "l.csv", "p.svg"))

        wanted = outputs(1, None)
        for threads, wave in (2, None), (1, "3"), (2, "1"):
            self.assertTrue(outputs(threads, wave) == wanted, (threads, wave))

    def assert_alone_the_same(self, *words):
        members = self.members(*words)
        best = self.of_kind("candidate", *words, "-o", "all")[0]
        last = best["member_ids"][-1]
        self.assertEqual(self.members(*words, "--only", last, "-o", "one"), [members[last]])
        self.assertTrue(weights_of("one") == weights_of("all", len(best["member_ids"]) - 1))
        return members[last]

    def assert_train_agrees(self, member, *words):
        *_, epoch, _ = self.events("train", *SWEEP[1:], *words, "-o", "trained")
        self.assert_close([member[key] for key in FIGURES], [epoch[key] for key in FIGURES], 1e-4)
        for name, (_, values) in weights_of("trained").items():
            self.assert_close(floats(weights_of("one")[name][1]), floats(values), 1e-4)

    def test_mixed_shapes_and_dropout(self):
        member = self.assert_alone_the_same(*SWEEP, *MIXED, "--grid", "optimizer=adamw")
        options = member["options"]
        layers = MIXED[1].format(**options)
        words = ("--layers", layers, "--lr", options["lr"], "--optimizer", "adamw")
        self.assert_train_agrees(member, *words, "--folds", 2, "--fold", member["fold"])

    def test_convolutions_from_several_seeds(self):
        layers = "conv({filters},3) relu maxpool(2) dense"
        words = ("--grid", "filters=2,5", "--folds", 2, "--seeds", 2, "--seed", 7)
        member = self.assert_alone_the_same(*SWEEP, "--layers", layers, *words)
        self.assert_train_agrees(
            member,
            *("--layers", layers.format(**member["options"]), "--seed", member["seed"]),
            *("--split-seed", 7, "--folds", 2, "--fold", member["fold"]),
        )

    def test_each_member_stops_by_itself(self):
        words = (*NET, "--epochs", 30, "--patience", 2, "--min-gain", 0.05, "--validation", 0.25)
        members = self.members(*SWEEP, *words, "--grid", "lr=0,0.01")
        self.assertLess(members[0]["epochs"], members[1]["epochs"])
        for member in members:
            rate = member["options"]["lr"]
            _, *epochs, done = self.events("train", *SWEEP[1:], *words, "--lr", rate)
            self.assertEqual(
                (member["epochs"], member["kept_epoch"]), (len(epochs), done["best_epoch"])
            )

    def test_no_held_out_row_is_in_the_scaling(self):
        """Changing one row leaves just the member that holds it out as it was, scaling and all."""

        def models(last):
            rows = [f"{i % 7},{i * i % 5},{i % 3 + 0.5}" for i in range(11)]
            Path("t.csv").write_text("\n".join(["a,b,y", *rows, last]))
            for member in range(3):
                words = ("sweep", "t.csv", *SWEEP[2:], *NET, "--folds", 3, "--only", member)
                self.minnow(*words, "-o", "m")
                yield Path("m").read_bytes()

        pairs = zip(list(models("1,2,0.25")), list(models("900,-50,70.5")), strict=True)
        self.assertEqual(sorted(one == other for one, other in pairs), [False, False, True])

    def test_a_diverging_member_harms_no_other(self):
        words = (*SWEEP, *NET, "--optimizer", "sgd", "--seeds", 2, "--top", 4, "--grid")
        sound = self.members(*words, "lr=0.1,0.2", "-o", "sound")
        mixed = self.members(*words, "lr=0.1,1e30,0.2", "-o", "mixed")
        self.assertEqual([m["id"] for m in mixed if m["diverged"]], [2, 3])
        for one, other in zip(sound, mixed[:2] + mixed[4:], strict=True):
            self.assertEqual([one[key] for key in FIGURES], [other[key] for key in FIGURES])
        self.assertTrue(read_tensors("sound") == read_tensors("mixed"))

    def test_when_all_diverge(self):
        Path("model").write_text("earlier")
        words = (*SWEEP, *NET, "--optimizer", "sgd", "--grid", "lr=1e30,1e35", "-o", "model")
        words += ("--overwrite",)
        result = self.minnow(*words, "--log", "l.csv", "--plot", "p.svg", status=1)
        self.assertRegex(result.stderr.splitlines()[-1], "every candidate diverged.*lower --lr")
        self.assertEqual(result.stdout.count("diverged"), 2)
        self.assertEqual(Path("model").read_text(), "earlier")

    def test_an_ensemble_is_the_mean_of_the_best(self):
        words = (*SWEEP, *MIXED, "--top", 2)
        best = [c for c in self.of_kind("candidate", *words, "-o", "model") if c["top"]]
        outputs = []
        for member in best[0]["member_ids"] + best[1]["member_ids"]:
            self.minnow(*words, "--only", member, "-o", "one")
            self.minnow("predict", "one", "data", "--device", DEVICE, "-o", "one.npy")
            outputs.append(read_npy("one.npy")[1])
        self.minnow("predict", "model", "data", "--device", DEVICE, "-o", "all.npy")
        self.assert_close(read_npy("all.npy")[1], [sum(o) / 4 for o in zip(*outputs, strict=True)])
        answers = [int(row[0]) for row in self.predictions("model", "data")[1:]]
        wrong = sum(one != other for one, other in zip(answers, self.test_labels, strict=True))
        self.assertAlmostEqual(self.scores("model", "data")["error"], wrong / 50)
        self.assertRegex(self.minnow("show", "model").stdout, "(?i)ensemble.* 4 ")


class Refusals(SweepCase):
    def test_wrong_usage(self):
        for message, *words in [
            ("did you mean.*lr", "--grid", "lrr=1,2"),
            ("fast", "--grid", "lr=0.1,fast"),
            ("width", "--layers", "dense({width}) dense"),
            ("--random", "--range", "lr=0.1:1"),
            ("--range", "--random", 3),
            ("--only|member", "--seeds", 3, "--only", 3),
            ("--fold does not apply.*--folds", "--fold", 1),
            ("--curves does not apply", "--curves"),
            ("--folds and --validation", "--folds", 2, "--validation", 0.2),
            ("limit of 10000000", "--seeds", 10_000_001),
            ("limit of 10000000", "--seeds", 2**62, "--folds", 4, "--grid", "lr=1,2"),
            ("--log has a column", "--layers", "dense({fold})", "--grid", "fold=3", "--log", "l"),
            ("name a .svg file", "--plot", "scores.png"),
            ("the same file", "-o", "out", "--log", "out"),
            ("would overwrite the input", "-o", "data/t10k-labels-idx1-ubyte"),
        ]:
            with self.subTest(words):
                self.refused(2, message, *SWEEP, *words)
        self.refused(1, "nowhere", *SWEEP, "--log", "nowhere/log.csv")

    def test_starts_with_different_losses(self):
        for loss in "cross-entropy", "binary-cross-entropy":
            self.minnow("train", "data", *NET, "--epochs", 0, "--loss", loss, "-o", loss)
        starts = "init=cross-entropy,binary-cross-entropy"
        self.refused(2, "different losses", *SWEEP, "--grid", starts)

    def test_a_model_of_too_many_nets(self):
        many = (*SWEEP, *NET, "--folds", 2, "--seeds", 50_001)
        message = "--top 50001 x 2 folds is past the limit of 100000 nets"
        self.refused(2, message, *many, "--top", 50_001, "-o", "model")
        for words in (  # these get as far as the checkpoint
            ("--top", 50_000, "-o", "model"),
            ("--top", 50_001),
            ("--top", 50_001, "-o", "model", "--seeds", 50_000),
            ("--top", 50_001, "-o", "model", "--only", 0),
        ):
            self.refused(3, "absent", *many, *words, "--resume", "absent")

    def test_train_points_to_sweep(self):
        for words in ("--grid", "lr=1,2"), ("--seeds", 2), ("--folds", 2):
            self.refused(2, "minnow sweep", "train", "data", *words)
        self.assertIn("minnow sweep", self.minnow("train", "--help").stdout)
        self.assertIn("sweep DATA", self.minnow("help").stdout)
        text = self.minnow("sweep", "--help").stdout
        self.assertIn("Example:\n  minnow sweep", text)
        self.assertNotRegex(text, "--curves|--fold N")


def finished(path):
    """How many members the checkpoint holds."""
    header = read_model(path)[0] if os.path.exists(path) else {}
    return max([0, *(entry["shape"][0] for name, entry in header.items() if "members" in name)])


class Stopping(SweepCase):
    def test_kill_and_resume(self):
        epochs = 1 if SANITIZED else 8
        words = (*SWEEP, *NET, "--epochs", epochs, "--batch", 1, "--seeds", 24, "--folds", 2)
        words += ("--top", 2, "-o", "model", "--log", "log.csv")
        wanted = self.members(*words), Path("model").read_bytes(), Path("log.csv").read_bytes()
        words += ("--checkpoint", "run", "--resume", "run")
        child = self.start_training(*words, "--checkpoint-every", 0, env={"MINNOW_WAVE": "1"})
        while not finished("run") and child.poll() is None:
            time.sleep(0.001)
        child.kill()
        child.wait()
        kept = finished("run")
        members = self.members(*words)
        self.assertEqual(sum(member.pop("resumed", False) for member in members), kept)
        self.assertGreater(kept, 0)
        self.assertTrue(
            (members, Path("model").read_bytes(), Path("log.csv").read_bytes()) == wanted
        )
        self.refused(2, "--lr", *words, "--lr", 0.5)

    def test_a_signal_keeps_the_finished_members(self):
        words = (*SWEEP[:4], *NET, "--grid", "epochs=1,2000000000", "-o", "model", "--json")
        child = self.start_training(*words, env={"MINNOW_WAVE": "1"})
        events = (json.loads(child.stdout.readline()) for _ in range(2))
        self.assertEqual([event["event"] for event in events], ["start", "member"])
        child.send_signal(signal.SIGINT)
        self.assertIn("--resume model.interrupted", child.stderr.read())
        self.assertEqual(child.wait(60), 130)
        self.assertFalse(os.path.exists("model"))
        child = self.start_training(*words, "--resume", "model.interrupted", "--checkpoint", "run")
        child.terminate()
        self.assertIn("--resume run", child.stderr.read())
        self.assertEqual(child.wait(60), 143)
        self.assertEqual((finished("model.interrupted"), finished("run")), (1, 1))

    def test_a_failure_keeps_the_finished_members(self):
        """Ten nets' metadata makes the model larger than the limit, but not the checkpoint."""
        words = (*SWEEP, "--layers", "dense", "--folds", 10, "-o", "model")
        self.minnow(*words, "--checkpoint", "whole")
        wanted, limit = Path("model").read_bytes(), os.path.getsize("whole")
        os.remove("model")
        result = self.minnow(
            *words,
            status=1,
            preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (limit, limit)),
        )
        self.assertIn("--resume model.interrupted", result.stderr)
        self.assertIn("10 of 10", self.minnow(*words, "--resume", "model.interrupted").stderr)
        self.assertEqual(Path("model").read_bytes(), wanted)

    def test_a_long_step_is_given_up(self):
        """That step takes plain many seconds."""
        Path("x").write_bytes(idx((2000, 6, 6), random.Random(1).randbytes(72000)))
        Path("y").write_bytes(idx((2000,), bytes(range(2)) * 1000))
        layers = "conv(64,3,pad=same) conv(64,11,pad=same) dense"
        words = ("sweep", "x", "--labels", "y", "--layers", layers, "--batch", "all", "--seeds", 2)
        child = self.start_training(*words, "--device", "plain", "-o", "model")
        time.sleep(0.2)
        child.terminate()
        self.assertEqual(child.wait(5), 143)
        self.assertTrue(os.path.exists("model.interrupted"))
