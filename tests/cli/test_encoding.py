"""The default for tables: what its encodings make a net see, and what goes on working with them."""

import math
import random
import statistics
from datetime import datetime, timedelta
from pathlib import Path

from support import DEVICE, Case, long_training, read_npy, read_tensors, write_table

ON = ("--device", DEVICE)


def draw_table(path, header, row, count, seed=1):
    draw = random.Random(seed)
    write_table(path, header, (row(draw) for _ in range(count)))


def trip(draw):
    """A date, a column to embed, one that is one-hot, a number that may be missing, and a fare."""
    when = datetime(2021, 1, 1) + timedelta(minutes=draw.randrange(1_000_000))
    stop, line, km = draw.randrange(60), draw.randrange(3), draw.uniform(0, 9)
    fare = 1 + km + 3 * (stop % 2) + line + 4 * (when.hour > 17)
    return [when, f"s{stop}", "abc"[line], "" if draw.random() < 0.02 else km, fare]


def write_trips(path="trips.csv", count=700, seed=1):
    draw_table(path, "when,stop,line,km,fare", trip, count, seed)


class Encodings(Case):
    def score(self, *words):
        self.minnow("train", "train.csv", *words, *ON, "-o", "model")
        return self.scores("model", "test.csv", *ON)

    def tables(self, header, row, count=600):
        draw_table("train.csv", header, row, count)
        draw_table("test.csv", header, row, 300, seed=2)

    def append(self, line):
        Path("train.csv").write_text(Path("train.csv").read_text() + line)

    def test_one_wild_cell_spoils_nothing(self):
        self.tables("x,z,y", lambda d: [x := d.gauss(0, 1), d.random(), "hi" if x > 0 else "lo"])
        self.append("999999,0.5,hi\n" * 2)
        self.assertLess(self.score()["error"], 0.03)
        self.assertLess(self.score("--layers", "dense", "--scale", "robust")["error"], 0.1)
        self.assertGreater(self.score("--preset", "none")["error"], 0.3)

    def test_the_net_sees_that_a_cell_is_missing(self):
        for tick in 1, "yes":
            self.tables(
                "x,member,y",
                lambda d, tick=tick: [d.random(), cell := d.choice([tick, ""]), 1 if cell else 0],
            )
            self.assertEqual(self.score("--epochs", 5)["error"], 0)
            self.assertGreater(self.score("--epochs", 5, "--indicators", "no")["error"], 0.3)

    def test_bins_find_a_narrow_step(self):
        self.tables("x,y", lambda d: [x := d.randrange(30), 0.5 + (x in (7, 19))], 1000)
        self.assertLess(self.score("--epochs", 8)["rmse"], 0.05)
        self.assertGreater(self.score("--epochs", 8, "--bins", 0)["rmse"], 0.15)

    @long_training
    def test_dates_and_embeddings_are_learnt(self):
        write_trips("train.csv", 2000)
        write_trips("test.csv", 300, seed=2)
        self.assertLess(self.score("--epochs", 20)["rmse"], 0.8)
        self.assertEqual(read_tensors("model")["embedding.weight"][0], [8, 64])
        self.assertGreater(self.score("--epochs", 20, "--dates", "no")["rmse"], 1.5)

    def test_a_date_gives_only_what_holds_for_later_rows(self):
        """Its month too would be a clock, where the rows have not been through a year."""

        def day(draw):
            days = draw.randrange(200)
            return [f"{datetime(2021, 1, 1) + timedelta(days):%Y-%m-%d}", days + 0.5]

        draw_table("train.csv", "day,y", day, 300)
        self.minnow("train", "train.csv", "--epochs", 5, *ON, "-o", "model")
        Path("new.csv").write_text("day\n2021-01-04\n2021-06-07\n2031-11-03\n2021-01-05\n")
        *mondays, tuesday = self.predictions("model", "new.csv", *ON)[1:]
        self.assertEqual(mondays, mondays[:1] * 3)
        self.assertNotEqual(tuesday, mondays[0])

    def test_times_in_their_usual_spellings(self):
        for spelling, late in (
            ("%H:%M", lambda when: when.hour >= 12),
            ("%b-%Y", lambda when: when.month > 6),
            ("%Y%m%d", lambda when: when.weekday() > 4),
        ):

            def row(draw, spelling=spelling, late=late):
                when = datetime(2015, 1, 1) + timedelta(minutes=draw.randrange(4_000_000))
                return [when.strftime(spelling), "late" if late(when) else "early"]

            with self.subTest(spelling):
                self.tables("when,y", row)
                self.assertLess(self.score("--epochs", 30)["error"], 0.03)

    def predict_cells(self, *cells, **more):
        Path("new.csv").write_text("\n".join(["when", *cells]))
        result = self.minnow("predict", "model", "new.csv", **more)
        return result.stdout.split()[1:], result.stderr

    def train_on_times(self, spelling, days=700, more=""):
        def row(draw):
            when = datetime(2021, 1, 1) + timedelta(minutes=draw.randrange(days * 1440))
            return [when.strftime(spelling), when.month + when.hour / 7]

        draw_table("train.csv", "when,y", row, 300)
        self.append(more)
        self.minnow("train", "train.csv", "--epochs", 3, "-o", "model")

    def test_months_are_right_in_every_century(self):
        self.train_on_times("%Y-%m-%d")
        days = [datetime(year, 3, 1) for year in (1600, 1700, 1900, 2100, 2200, 2400, 9999)]
        days += [day - timedelta(days=1) for day in days]
        usual = [datetime(2021, 2, 10) + timedelta(days=day) for day in range(40)]
        alike = {(day.month, day.weekday()): day for day in usual}
        twins = [alike[day.month, day.weekday()] for day in days]
        self.assertEqual(
            *(self.predict_cells(*(f"{day:%Y-%m-%d}" for day in some))[0] for some in (days, twins))
        )

    def test_a_bad_date_has_its_line(self):
        self.train_on_times("%Y-%m-%d")
        for bad in "soon", "2022-02-30", "20221399":
            said = self.predict_cells("2022-02-05", "", "2022-02-05", bad, status=3)[1]
            self.assertIn(f'line 5, column "when": "{bad}" is not a date', said)

    def test_the_model_keeps_the_order_of_day_and_month(self):
        for spelling, cell in ("%d/%m/%Y %H:%M", "05/02/2022"), ("%m/%d/%Y %H:%M", "02/05/2022"):
            self.train_on_times(spelling, more="NaT,3.5\n")
            self.assertEqual(*(self.predict_cells(f"{c} 10:00")[0] for c in (cell, "2022-02-05")))

    def test_times_count_as_written_and_doubt_is_named(self):
        self.train_on_times("%Y-%m-%dT%H:%M+09:00")
        (zoned, plain), said = self.predict_cells("2022-02-05T05:00+09:00", "2022-02-05 05:00")
        self.assertEqual(zoned, plain)
        self.assertNotIn("has no", said)
        self.assertIn("has no time of day", self.predict_cells("2022-02-05")[1])
        self.assertIn("has no date", self.predict_cells("10:00")[1])
        self.assertIn("may have the day first", self.predict_cells("22-02-05 10:00", status=3)[1])
        self.refused(2, "leave --dates out", "train", "train.csv", "--init", "model", "--dates=no")

    def test_a_placeholder_does_not_make_a_year_of_a_season(self):
        self.train_on_times("%Y-%m-%d", 90, "1970-01-01,3.5\n")
        (january, march), _ = self.predict_cells("2021-01-04", "2021-03-01")
        self.assertEqual(january, march)

    def test_a_target_that_was_never_negative_is_not_predicted_so(self):
        self.tables("x,y", lambda d: [x := d.gauss(0, 1), max(x, 0) * 10.5])
        self.score("--epochs", 3)
        self.assertEqual(min(float(row[0]) for row in self.predictions("model", "test.csv")[1:]), 0)
        self.append("0,-0.5\n")
        self.score("--epochs", 3)
        self.assertLess(min(float(row[0]) for row in self.predictions("model", "test.csv")[1:]), 0)

    def test_one_far_row_is_counted(self):
        self.tables("x,y", lambda d: [x := d.random(), x + 0.5])
        self.score("--epochs", 1)
        self.assertNotIn("far outside", self.minnow("predict", "model", "test.csv").stderr)
        Path("test.csv").write_text(Path("test.csv").read_text() + "50,1\n")
        said = self.minnow("predict", "model", "test.csv").stderr
        self.assertRegex(said, '1 row of test.csv lies far outside .* "x"')

    def test_with_layers_a_number_stays_one_input(self):
        self.tables("x,z,y", lambda d: [d.random(), d.random(), d.random()])
        for words, inputs in ((), 2), (("--bins", 7), 16):
            self.score("--layers", "dense", "--epochs", 0, *words)
            self.assertEqual(read_tensors("model")["0.weight"][0], [1, inputs])

    def test_images_take_no_encoding(self):
        self.refused(2, "are for columns", "train", "data", "--bins", 4)


class DefaultModel(Case):
    def setUp(self):
        super().setUp()
        write_trips()
        self.train = ("train", "trips.csv", *ON)

    def test_it_resumes_to_the_same_bytes(self):
        self.minnow(*self.train, "--epochs", 4, "--l1", 0.1, "-o", "whole")
        self.minnow(*self.train, "--epochs", 2, "--l1", 0.1, "--checkpoint", "run")
        self.minnow(*self.train, "--epochs", 4, "--l1", 0.1, "--resume", "run", "-o", "resumed")
        self.assertEqual(Path("whole").read_bytes(), Path("resumed").read_bytes())

    def test_init_keeps_the_encoding(self):
        self.minnow(*self.train, "--epochs", 2, "-o", "first")
        write_trips("more.csv", 200, seed=3)
        self.minnow("train", "more.csv", "--init", "first", "--epochs", 0, *ON, "-o", "second")
        self.assertEqual(*(self.predictions(name, "more.csv") for name in ("first", "second")))
        self.refused(2, "keeps its own encoding", *self.train, "--init", "first", "--bins", 3)

    def test_layers_and_check(self):
        self.minnow(*self.train, "--epochs", 1, "-o", "model")
        self.minnow("predict", "model", "trips.csv", "--layer", 1, *ON, "-o", "hidden.npy")
        self.assertEqual(read_npy("hidden.npy")[0], (700, 128))
        shown = self.minnow("show", "model").stdout
        self.assertRegex(
            shown, r"when +dates .*\n.*stop .*; embedded\n.*\n.*km .* bins; a missing cell"
        )
        self.assertNotIn("FAULT", self.minnow("check", "trips.csv", *ON).stdout)

    def test_a_member_of_a_sweep_is_what_train_gives(self):
        """Each fold numbers its own categories, over one copy of the cells."""
        split = ("--folds", 3, "--epochs", 2)
        members = self.of_kind("member", "sweep", "trips.csv", *split, *ON)
        for member in members:
            alone = self.events(*self.train, *split, "--fold", member["fold"])[-2]
            self.assert_close([member["validation_loss"]], [alone["validation_loss"]], 1e-3)
        self.assertEqual(len(members), 3)

    @long_training
    def test_the_average_is_smoother_than_the_weights(self):
        def roughness(*words):
            events = self.events(*self.train, "--epochs", 25, "--lr", 0.02, *words)
            logs = [math.log(e["train_loss"]) for e in events if e["event"] == "epoch"][10:]
            return statistics.stdev(b - a for a, b in zip(logs, logs[1:], strict=False))

        self.assertLess(roughness(), roughness("--average", 0) / 2)

    def test_l1_drops_a_useless_input(self):
        draw_table("t.csv", "x,noise,y", lambda d: [x := d.random(), d.random(), x + 0.5], 640)
        words = ("--layers", "dense", "--lr", 0.01, "--epochs", 60, "--l1", 0.5)
        self.minnow("train", "t.csv", *words, *ON, "-o", "model")
        Path("new.csv").write_text("x,noise\n0.9,0\n0.9,1\n0.1,0\n")
        high, same, low = (float(row[0]) for row in self.predictions("model", "new.csv")[1:])
        self.assertEqual(high, same)
        self.assertGreater(high - low, 0.6)
