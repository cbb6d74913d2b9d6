"""What a sweep tells: its opening lines, leaderboard, advice, JSON, log and plot."""

import csv
import os
import shlex
import statistics
from pathlib import Path

from support import DEVICE, floats, read_tensors
from test_curves import SVG, read_log, read_plot, texts, ticks
from test_sweep import FIGURES, NET, SWEEP, SweepCase

RATES = (*SWEEP, *NET, "--optimizer", "sgd", "--grid", "lr=1e-3,.01,0.1,1e30", "--folds", 3)
XOR = (
    *("sweep", "xor.csv", "--layers", "dense(2) tanh dense", "--loss", "mse", "--lr", 0.1),
    *("--validation", 0, "--epochs", 40, "--device", DEVICE),
)


class Reports(SweepCase):
    def setUp(self):
        super().setUp()
        Path("xor.csv").write_text("a,b,y\n0,0,0\n0,1,1\n1,0,1\n1,1,0\n")

    def assert_fits_a_screen(self, text):
        self.assertLessEqual(len(text.splitlines()), 23)
        self.assertLessEqual(max(map(len, text.splitlines())), 100)

    def test_json(self):
        start, *events, ensemble, done = self.events(*RATES, "--top", 2)
        self.assertEqual((ensemble["event"], ensemble["rows"]), ("ensemble", 50))
        self.assertEqual([start[key] for key in ("members", "candidates", "folds")], [12, 4, 3])
        self.assertEqual((start["rows"], start["parameters"], start["device"]), (200, 323, DEVICE))
        self.assertGreater(done["seconds"], done["train_seconds"])
        members, candidates = {event["id"]: event for event in events[:12]}, events[12:]
        self.assertEqual([c["options"]["lr"] for c in candidates], [0.1, 0.01, 0.001, 1e30])
        self.assertEqual(
            [(c["rank"], c["top"], c["diverged"]) for c in candidates],
            [(1, True, False), (2, True, False), (3, False, False), (4, False, True)],
        )
        self.assertIsNone(candidates[3]["mean"])
        for candidate in candidates[:3]:
            folds = [members[number] for number in candidate["member_ids"]]
            losses = [member["validation_loss"] for member in folds]
            self.assertEqual([member["measure"] for member in folds], losses)
            self.assert_close(
                [candidate[key] for key in ("mean", "spread", *FIGURES)],
                [statistics.mean(losses), statistics.stdev(losses)]
                + [statistics.mean(member[key] for member in folds) for key in FIGURES],
            )

    def test_leaderboard(self):
        result = self.minnow(*RATES, "--top", 2)
        self.assertIn("4 configurations x 1 seed x 3 folds = 12 members", result.stderr)
        for fact in "Target:", "Task:", "Device:", "plan", "no -o", "held out", "{lr}":
            self.assertIn(fact, result.stderr)
        titles, first, *_, last, closing, _ = map(str.split, result.stdout.splitlines())
        self.assertEqual(
            " ".join(titles),
            "Rank Candidate Members lr Val Loss Spread Val Err Test Loss Test Err Epochs",
        )
        best = self.of_kind("candidate", *RATES)[0]
        self.assertEqual(first[:5], ["*", "1", "2", "6-8", "0.1"])
        keys = ("mean", "spread", "validation_error", "test_loss", "test_error", "epochs")
        self.assert_close(map(float, first[5:]), [best[key] for key in keys])
        self.assertEqual(last[:6], ["4", "3", "9-11", "1e30", "diverged", "-"])
        self.assertEqual(" ".join(closing), "* The best 2 make the model.")

    def test_the_measure_heads_its_column(self):
        rows = "".join(f"{i},{(i == 3) + 2 * (i == 7)},{i * 7 % 5 + i / 4}\n" for i in range(12))
        Path("t.csv").write_text("x,w,y\n" + rows)
        words = ("sweep", "t.csv", *SWEEP[2:], "--folds", 4)
        for wanted, *more in [
            ("Weighted Val Loss Spread Val RMSE Epochs", "--sample-weight", "w"),
            ("scale Val RMSE Spread Epochs", "--grid", "scale=none,standard"),
        ]:
            titles = self.minnow(*words, *more).stdout.splitlines()[0].split()
            self.assertEqual(" ".join(titles[3:]), wanted)
        members = self.members(*words, "--sample-weight", "w")
        plain = [member["measure"] == member["validation_loss"] for member in members]
        self.assertEqual(sum(plain), 2)  # the folds that hold out neither row 3 nor row 7

    def test_many_seeds(self):
        words = (*XOR, "--seeds", 101, "--top", 30)
        members = sorted(self.members(*words), key=lambda member: member["train_loss"])
        solved = sum(member["train_error"] == 0 for member in members)
        self.assertTrue(0 < solved < 101)
        text = self.minnow(*words, "--plot", "plot.svg").stdout
        self.assert_fits_a_screen(text)
        worst = members[-1]["train_loss"]
        self.assertRegex(text, rf"\n81 more: median training loss \S+, worst {worst:.5f}\n")
        median = float(text.split("median training loss ")[1].split(",")[0])
        self.assert_close([median], [members[60]["train_loss"]])
        self.assertRegex(text, rf"{solved} of 101 \(\S+%\) get no training row wrong")
        self.assertEqual(len(self.of_kind("candidate", *words)), 30)
        self.assertIn("Seeds, from the best to the worst", texts(read_plot()))

    def test_the_share_is_rounded(self):
        words = (*XOR[:2], *XOR[4:6], *XOR[8:], *NET, "--epochs", 200, "--seeds", 2)
        text = self.minnow(*words, "--init", "zeros", "--grid", "lr=0,0.1").stdout
        self.assertIn("0 of 4 (0%)", text)
        self.assertIn("4 of 6 (66.7%)", self.minnow(*words, "--grid", "lr=0,0.03,0.05").stdout)

    def test_many_long_names_fit(self):
        names = [f"a_rather_long_name_for_slope_number_{i}" for i in range(9)]
        layers = " ".join(["dense(2)", *(f"leaky_relu({{{name}}})" for name in names), "dense"])
        ranges = [word for name in names for word in ("--range", f"{name}=0:0.5")]
        result = self.minnow(*SWEEP, "--layers", layers, *ranges, "--random", 2, "--folds", 2)
        self.assert_fits_a_screen(result.stdout)
        self.assertIn("Val Loss", result.stdout)
        self.assertIn("--json has them all", result.stderr)

    def test_advice_is_a_command_that_trains_the_winner(self):
        os.rename("xor.csv", "it's xor.csv")
        layers = ("--layers", "dense({width}) tanh dense", "--grid", "width=1,2,16")
        words = ("sweep", "it's xor.csv", *XOR[4:], *layers, "--epochs", 10, "--seeds", 2)
        words += ("--scale", "none")  # centred, XOR has a zero gradient whose rounding steers Adam
        notes = self.minnow(*words).stderr
        self.assertIn("the best width, 16, is the highest", notes)
        [command] = [line for line in notes.splitlines() if line.strip().startswith("minnow train")]
        *_, epoch, _ = self.events(*shlex.split(command)[1:])
        self.assert_close([epoch["train_loss"]], [self.of_kind("candidate", *words)[0]["mean"]])
        draws = ("--range", "weight-decay=0.5:1", "--random", 3)
        self.assertNotIn("was tried", self.minnow(*RATES, *draws).stderr)

    def test_the_advised_command_holds_no_rows_out(self):
        Path("t.csv").write_text("g,x,y\n" + "".join(f"{i % 8},{i},{i / 3}\n" for i in range(40)))
        for split in (), ("--group", "g"), ("--time", "x"):
            notes = self.minnow("sweep", "t.csv", "--layers", "dense", "--epochs", 1, *split).stderr
            [command] = [line for line in notes.splitlines() if "  minnow train" in line]
            start, *_ = self.events(*shlex.split(command)[1:])
            self.assertNotIn("validation_rows", start)
            self.assertEqual(start["features"], 1 if "--group" in split else 2)

    def test_advice_tells_a_gap_from_the_option_of_its_name(self):
        words = ("--layers", "dropout({ drop }) dense", "--grid", "drop=0.25;lr=0.01")
        notes = self.minnow(
            *SWEEP, *words, "--grid", "optimizer=adam,sgd", "--momentum", 0.1
        ).stderr
        wanted = "data --layers 'dropout(0.25) dense(3)' --optimizer adam --lr 0.01 --momentum 0 "
        self.assertIn(wanted, notes)

    def test_advice_states_what_came_from_the_starting_model(self):
        self.minnow("train", *SWEEP[1:], "--layers", "dense", "--no-bias", "-o", "start")
        self.assertIn(
            "'dense(3)' --no-bias --init start", self.minnow(*SWEEP, "--init", "start").stderr
        )

    def test_log(self):
        members = self.members(*RATES, "--log", "log.csv")
        rows = read_log()
        self.assertEqual(list(rows[0]), ["member", "epoch", *FIGURES, "lr", "seed", "fold"])
        self.assertEqual(
            [(int(row["member"]), int(row["epoch"]), int(row["fold"])) for row in rows[:18]],
            [(i // 2, i % 2, i // 2 % 3) for i in range(18)],
        )
        last = {int(row["member"]): row for row in rows}
        for member in members:
            row = last[member["id"]]
            self.assertEqual(float(row["lr"]), member["options"]["lr"])
            self.assertEqual(
                [float(row[key]) if row[key] else None for key in FIGURES],
                [None if member["diverged"] else member[key] for key in FIGURES],
            )

    def test_no_error_rate_is_logged_for_a_diverged_net(self):
        words = (*SWEEP, *NET, "--optimizer", "sgd", "--grid", "lr=0.1,1e30", "--epochs", 3)
        self.minnow(*words, "--log", "log.csv", "--checkpoint", "run")
        rows = [row for row in read_log() if row["member"] == "1"]
        self.assertEqual({row[key] for row in rows for key in FIGURES}, {""})
        points = floats(read_tensors("run")["sweep.float.curves"][1])
        self.assertEqual([figure for figure in points[3 * 9 :] if figure == figure], [])

    def test_a_curve_ends_where_it_is_lost(self):
        words = (*SWEEP, *NET, "--optimizer", "sgd", "--grid", "lr=1e30,0.1", "--epochs", 4)
        self.assertEqual(self.members(*words, "--log", "log.csv"), self.members(*words))
        self.assertEqual(
            [(row["member"], int(row["epoch"]), bool(row["train_loss"])) for row in read_log()],
            [("0", 0, False), *(("1", epoch, True) for epoch in range(4))],
        )

    def test_plot(self):
        self.minnow(*RATES, "--grid", "schedule=constant,cosine", "--plot", "plot.svg")
        plot = read_plot()
        rates, schedules = plot.iterfind(f"{SVG}g[@class='panel']")
        self.assertLessEqual({"Diverged: 2", "Best", "Sweep on data"}, set(texts(plot)))
        self.assertLessEqual({"lr (log scale)", "1e30"}, set(texts(rates)))
        self.assertLessEqual({"schedule", "constant", "cosine"}, set(texts(schedules)))
        *dots, ring = schedules.iter(SVG + "circle")
        self.assertEqual((ring.get("cx"), ring.get("cy")), (dots[0].get("cx"), dots[0].get("cy")))
        (low, bottom), *_, (high, top) = ticks(schedules, "y")
        drawn = [low + (high - low) * (float(d.get("cy")) - bottom) / (top - bottom) for d in dots]
        candidates = self.of_kind("candidate", *RATES, "--grid", "schedule=constant,cosine")
        self.assert_close(drawn, [candidate["mean"] for candidate in candidates[:6]], 0.002)
        self.assertEqual(len(schedules.findall(f".//{SVG}path[@class='spread']")), 6)

    def test_the_axis_takes_in_the_bars(self):
        rows = "".join(f"{i},{300 if i == 5 else i}.5\n" for i in range(12))
        Path("t.csv").write_text("x,y\n" + rows)
        words = ("sweep", "t.csv", *SWEEP[2:], "--scale", "none", "--folds", 3, "--lr", 0)
        words += ("--seeds", 2)
        best = self.of_kind("candidate", *words, "--plot", "plot.svg")[0]
        self.assertGreater(best["spread"], best["mean"])
        (low, _), *_, (high, _) = ticks(read_plot().find(f"{SVG}g[@class='panel']"), "y")
        self.assertEqual(low, 0)
        self.assertGreaterEqual(high, best["mean"] + best["spread"])

    def test_plots_with_nothing_swept_or_with_outliers(self):
        for wanted, *words in [
            ("Fold", *SWEEP, *NET, "--folds", 3),
            ("Fold", *SWEEP, *NET, "--folds", 3, "--only", 1),
            ("Seed", *XOR, "--seeds", 3),
            ("Training loss (log scale)", *XOR, "--seeds", 40, "--epochs", 1000),
            ("Above the axis: 1", *XOR[:6], *XOR[8:], "--epochs", 1, "--grid", "lr=0,.01,.02,1e5"),
        ]:
            self.minnow(*words, "--plot", "plot.svg")
            self.assertIn(wanted, texts(read_plot()))

    def test_a_failed_log_costs_no_model(self):
        result = self.minnow(*RATES, "--log", "/dev/full", "-o", "model", status=1)
        self.assertIn("/dev/full", result.stderr)
        self.minnow("show", "model")

    def test_text_stays_text(self):
        names = ['=1+"<b>', "\033[2J"]
        for name in names:
            self.minnow("train", *XOR[1:], "--epochs", 0, "-o", name)
        words = (*XOR, "--epochs", 1, "--grid", "init=" + ",".join(names))
        result = self.minnow(*words, "--log", "log.csv", "--plot", "plot.svg")
        self.assertNotIn("\033", result.stdout + result.stderr)
        self.assertEqual([member["options"]["init"] for member in self.members(*words)], names)
        with open("log.csv", newline="") as log:
            self.assertEqual(next(csv.DictReader(log))["init"], "'" + names[0])
        self.assertIn(names[0], texts(read_plot()))
