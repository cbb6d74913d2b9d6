"""The hints that a sweep gives for common slips, and its notes on a doubtful model."""

import re
from pathlib import Path

from test_sweep import NET, SWEEP, SweepCase


class Slips(SweepCase):
    def test_a_list_for_one_option(self):
        self.refused(2, '0.2"; to try each, write --grid lr=0.1,0.2$', *SWEEP, "--lr", "0.1,0.2")
        self.refused(2, "--grid batch=8,16$", *SWEEP, "--batch", "8,16")
        self.refused(2, "not a comma$", *SWEEP, "--lr", "0,001")
        self.refused(2, '"2,3"$', *SWEEP, "--folds", "2,3")
        self.refused(2, '"0.1,0.2"$', "train", "data", "--lr", "0.1,0.2")

    def test_that_hint_is_for_just_what_can_be_swept(self):
        usage = self.minnow("sweep", "--help").stdout
        names = re.findall(
            r"^  --([a-z-]+) \S", usage[usage.index("Net:") : usage.index("Checkpoints:")], re.M
        )
        self.assertIn("min-gain", names)
        for name in sorted(set(names) - {"layers", "init", "augment"}):  # these take any text
            hint = self.minnow("sweep", "data", f"--{name}", "x,y", status=2).stderr
            refusal = self.minnow("sweep", "data", "--grid", f"{name}=x,y", status=2).stderr
            self.assertEqual("--grid" in hint, "cannot be swept" not in refusal, name)

    def test_evaluations_that_nothing_would_show(self):
        for count, words in (1, [2]), (0, [0]), (0, [2, "--log", "log.csv"]):
            notes = self.minnow(*SWEEP, *NET, "--eval-every", *words).stderr
            self.assertEqual(notes.count("--eval-every is for"), count)

    def test_a_shape_for_bench_may_be_a_number(self):
        words = ("bench", "--layers", "dense(2)", "--device", "plain", "--steps", 1, "--runs", 1)
        timings = self.of_kind("timing", *words, "--grid", "shape=10,2x3")
        self.assertEqual([timing["features"] for timing in timings], [10, 6])

    def test_two_names_in_one_grid(self):
        words = ("--grid", "lr=1,2", "batch=8,16")
        self.refused(2, "repeat --grid .*--grid batch=8,16", *SWEEP, *words)
        self.refused(2, '"batch=8".*repeat --grid', *SWEEP, "--grid", "lr=0.1,0.2,batch=8,16")
        words = ("--layers", "dense({w}) dense", "--grid", "w=4,8,lr=0.1,0.2")
        self.refused(2, '"lr=0.1".*repeat --grid', *SWEEP, *words)

    def test_a_name_with_no_gap(self):
        self.refused(2, r"relu dropout\({dropout}\) dense", *SWEEP, "--grid", "dropout=0.1,0.2")
        words = (*SWEEP, "--grid", "width=8,16")
        self.refused(2, r'--layers "dense\({width}\) relu dense"', *words)
        self.refused(2, "its {w} has no values", *words, "--layers", "dense({w}) dense")

    def test_a_range_of_shares(self):
        words = (*SWEEP, "--layers", "dense(8) dropout({p}) dense", "--random", 4, "--range")
        self.refused(2, "write p=0:1.0$", *words, "p=0:1")
        self.minnow(*words, "p=0:1.0")

    def test_a_decimal_comma(self):
        self.refused(2, '"001" .*decimal point', *SWEEP, "--grid", "lr=0,001")
        words = ("--layers", "dropout({p}) dense", "--grid", "p=0,05")
        self.refused(2, '"05" .*decimal point', *SWEEP, *words)
        self.assertEqual(len(self.members(*SWEEP, *NET, "--grid", "lr=0,0.001,1")), 3)

    def test_the_plain_tool_under_mpirun(self):
        for count, env in [
            (1, {"OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_RANK": "0"}),
            (0, {"OMPI_COMM_WORLD_SIZE": "2", "OMPI_COMM_WORLD_RANK": "1"}),
            (1, {"PMI_SIZE": "2"}),
            (0, {"PMI_SIZE": "1"}),
        ]:
            self.assertEqual(self.minnow(*SWEEP, *NET, env=env).stderr.count("minnow-mpi"), count)


class Doubts(SweepCase):
    def notes(self, *words):
        rows = (f"{i},{'' if i % 9 == 0 else i % 4},{3 * i + 500}\n" for i in range(60))
        Path("t.csv").write_text("a,b,y\n" + "".join(rows))
        return self.minnow("sweep", "t.csv", *SWEEP[2:], *NET, "--epochs", 20, *words).stderr

    def test_a_winner_that_is_no_better_than_a_guess(self):
        for words in (), ("--folds", 3), ("--folds", 3, "--only", 2):
            self.assertIn("than a guess:", self.notes("--grid", "lr=1e3,1e4", *words))
            self.assertNotIn("guess", self.notes("--grid", "lr=0.03,1e4", *words))

    def test_a_far_worse_candidate_in_the_model(self):
        words = ("--grid", "lr=0.03,0.031,1e4", "--top")
        self.assertRegex(self.notes(*words, 3), "1 candidate far worse.*--top 2 leaves it out")
        self.assertNotIn("far worse", self.notes(*words, 2))

    def test_the_same_net_twice_in_the_model(self):
        words = ("--random", 2, "--range", "lr=0.03:0.03", "--folds", 2, "--top")
        self.assertIn("candidates 0 and 1 have the same seed", self.notes(*words, 2))
        self.assertNotIn("same seed", self.notes(*words, 1))
        zeros = ("--init", "zeros", "--lr", 0, "--seeds", 2, "--top", 4)  # all of these tie
        self.assertNotIn("same seed", self.notes(*zeros))
        self.assertIn("members 0 and 2 have", self.notes(*zeros, "--grid", "weight-decay=0,0.1"))
