"""sweep --search: its rounds, its ensemble, its estimate, and that it repeats and resumes."""

import json
import signal
import statistics
import subprocess
import time
from pathlib import Path

from support import DEVICE, MINNOW, SANITIZED, Case, long_training, read_metadata
from test_encoding import draw_table, write_trips

SEARCH = ("sweep", "trips.csv", "--search", 12, "--folds", 2, "--top", 3, "--device", DEVICE)
SMALL = ("--layers", "dense(16) gelu dense", "--bins", 4)


def of_kind(events, kind):
    return [event for event in events if event["event"] == kind]


def has_paused_member(checkpoint):
    if not Path(checkpoint).exists():
        return False
    about = read_metadata(checkpoint)
    return bool(about.get("search", {}).get("paused"))


class Search(Case):
    def setUp(self):
        super().setUp()
        write_trips()

    def test_it_drops_poor_candidates_and_saves_the_chosen(self):
        write_trips("test.csv", 300, seed=2)
        events = self.events(*SEARCH, *SMALL, "-o", "model")
        candidates = of_kind(events, "candidate")
        chosen = [candidate for candidate in candidates if candidate["top"]]
        self.assertEqual((len(candidates), len(chosen)), (4, 3))
        self.assertEqual(len(self.events("show", "model")[0]["members"]), 2 * len(chosen))
        (estimate,) = of_kind(events, "estimate")
        found = self.scores("model", "test.csv")["rmse"]
        self.assertLess(found, 1.1 * estimate["validation_rmse"])
        self.assertLess(found, 1.5)

    def test_with_few_choices_left_no_two_candidates_are_the_same_net(self):
        fixed = "--layers", "dense(4) gelu dense", "--lr", 0.01, "--weight-decay", 0, "--epochs", 2
        fixed += "--l1", 0, "--seed", 7
        candidates = of_kind(self.events(*SEARCH, *fixed), "candidate")
        self.assertEqual(len({candidate["mean"] for candidate in candidates}), 4)
        best = candidates[0]
        words = "--seed", best["seed"], "--split-seed", 7, "--bins", best["options"]["bins"]
        words += "--preset", "table", "--folds", 2, "--device", DEVICE
        losses = [
            self.events("train", "trips.csv", *fixed, *words, "--fold", fold)[-2]["train_loss"]
            for fold in (0, 1)
        ]
        self.assert_close([statistics.mean(losses)], [best["train_loss"]], 1e-4)

    @long_training
    def test_the_choice_does_not_flatter_the_estimate(self):
        """On noise, the best of many seems better than a guess only to the rows that chose it."""
        chosen, judged = [], []
        for seed in range(4):
            draw_table(
                "noise.csv",
                "a,b,c,y",
                lambda d: [*(d.random() for _ in "abc"), d.gauss(0, 1)],
                90,
                seed,
            )
            events = self.events(
                "sweep", "noise.csv", "--search", 16, "--top", 1, *SMALL, "--device", DEVICE
            )
            chosen.append(of_kind(events, "candidate")[0]["validation_rmse"])
            judged.append(of_kind(events, "estimate")[0]["validation_rmse"])
        self.assertLess(statistics.mean(chosen), statistics.mean(judged))

    def test_threads_and_waves_change_no_byte(self):
        self.minnow(*SEARCH, *SMALL, "-o", "one", "--threads", 1)
        self.minnow(*SEARCH, *SMALL, "-o", "other", env={"MINNOW_WAVE": "3"})
        self.assertEqual(Path("one").read_bytes(), Path("other").read_bytes())

    def test_it_resumes_members_that_were_under_way(self):
        epochs = 200 if SANITIZED else 1500  # so that the signal comes before the end
        words = [str(word) for word in (*SEARCH, *SMALL, "--epochs", epochs, "--json")]
        self.minnow(*words, "-o", "whole")
        words += [
            "--checkpoint",
            "run",
            "--resume",
            "run",
            "--checkpoint-every",
            "0",
            "-o",
            "resumed",
        ]
        with subprocess.Popen(
            [MINNOW, *words], stdout=subprocess.PIPE, stderr=subprocess.DEVNULL
        ) as run:
            while run.poll() is None and not has_paused_member("run"):
                time.sleep(0.002)
            run.send_signal(signal.SIGINT)
            stopped = [json.loads(line) for line in run.stdout]
        self.assertEqual(of_kind(stopped, "estimate"), [])
        self.assertTrue(has_paused_member("run"))
        self.minnow(*words)
        self.assertEqual(Path("whole").read_bytes(), Path("resumed").read_bytes())

    def test_other_splits_and_images(self):
        for words in (
            ("trips.csv", *SMALL, "--validation", 0.3),
            ("trips.csv", *SMALL, "--group", "stop", "--folds", 2),
            ("trips.csv", *SMALL, "--time", "when", "--folds", 2),
            ("trips.csv", *SMALL, "--loss", "quantile(0.1,0.9)", "--folds", 2),
            ("data", "--folds", 2),
        ):
            with self.subTest(words):
                events = self.events(
                    "sweep", *words, "--search", 3, "--epochs", 4, "--device", DEVICE
                )
                self.assertGreater(of_kind(events, "estimate")[0]["rows"], 20)

    def test_what_it_cannot_go_with(self):
        self.refused(2, "chooses its own members", *SEARCH, "--grid", "lr=0.1,0.2")
        self.refused(
            2, "leave --validation 0 out", "sweep", "trips.csv", "--search=2", "--validation=0"
        )
