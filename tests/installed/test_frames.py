"""A data frame is the table that the command would read from its CSV file."""

import io
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
from numpy.testing import assert_allclose, assert_array_equal

import minnow
from common import BIN, Case
from minnow import MinnowClassifier, MinnowRegressor
from quiet import Quiet

OPTIONS = {"layers": "dense(8) relu dense", "epochs": 10, "lr": 0.03, "device": "cpu"}
FLAGS = [word for name, value in OPTIONS.items() for word in (f"--{name}", value)]


def draw(rows=200):
    random = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "size": random.integers(99, size=rows) / 8,
            "town": random.choice(["Åre", "Bern", "Cork"], rows),
            "count": pd.array(random.integers(9, size=rows), "Int64"),
            "grade": pd.Categorical(random.choice(["b", "a"], rows), ["c", "b", "a"]),
            "member": pd.array(random.random(rows) < 0.5, "boolean"),
            "paid": random.random(rows) < 0.5,
        }
    )
    y = pd.Series(np.where((frame["size"] > 6) & (frame["town"] != "Cork"), "yes", "no"), name="y")
    for step, name in enumerate(frame.columns[:-1], 7):
        frame.loc[::step, name] = None
    return frame, y


X, Y = draw()


class Frames(Case):
    def setUp(self):
        super().setUp()
        X.assign(y=Y).to_csv("table.csv", index=False)

    def test_the_default_takes_dates_as_the_command_does(self):
        frame = X.assign(when=pd.date_range("2022-01-01", periods=len(X), freq="61h"))
        frame.assign(y=Y).to_csv("table.csv", index=False)
        with self.assertWarnsRegex(minnow.MinnowWarning, "month, weekday and hour"):
            model = MinnowClassifier(epochs=3, device="cpu").fit(frame, Y)
        self.minnow("train", "table.csv", "--epochs", 3, "--device", "cpu", "-o", "model")
        assert_array_equal(model.predict_proba(frame), minnow.load("model").predict_proba(frame))
        zoned = frame.assign(when=frame["when"].dt.tz_localize("Asia/Tokyo"))
        polar = pl.DataFrame(
            {
                name: frame[name].astype(object).where(frame[name].notna(), None).tolist()
                for name in X
            }
        )
        when = pl.Series(frame["when"].to_numpy()).dt.replace_time_zone("Asia/Tokyo")
        for other in zoned, polar.with_columns(when=when):
            assert_array_equal(model.predict_proba(other), model.predict_proba(frame))

    def test_pandas_and_polars_train_the_commands_model(self):
        self.run_program(BIN / "minnow", "train", "table.csv", *FLAGS, "-o", "theirs")
        read = pd.read_csv("table.csv").drop(columns="y")
        polars = pl.read_csv("table.csv", schema_overrides={"grade": pl.Categorical})
        for x, y in (X, Y), (read, Y), (X.astype(object), Y), (polars.drop("y"), polars["y"]):
            MinnowClassifier(**OPTIONS).fit(x, y).save("ours")
            self.assertEqual(Path("ours").read_bytes(), Path("theirs").read_bytes())

    def test_columns_go_by_name_or_else_by_position(self):
        model = MinnowClassifier(**OPTIONS).fit(X, Y)
        assert_array_equal(model.feature_names_in_, X.columns)
        wanted = model.predict_proba(X)
        assert_array_equal(model.predict_proba(X[X.columns[::-1]].assign(id=1)), wanted)
        plain = X.astype(object).where(X.notna(), None)
        assert_array_equal(model.predict_proba(plain.to_numpy().tolist()), wanted)
        assert_array_equal(model.predict_proba(X.to_numpy()), wanted)
        model.save("model")
        said = self.run_program(BIN / "minnow", "predict", "model", "table.csv").stdout
        assert_array_equal(pd.read_csv(io.StringIO(said))["prediction"], model.predict(X))

    def test_a_starting_model_finds_its_columns_too(self):
        MinnowClassifier(**OPTIONS).fit(X, Y).save("start")
        one, other = (
            MinnowClassifier(**OPTIONS, init="start").fit(x, Y).predict_proba(X)
            for x in (X, X[X.columns[::-1]].assign(id=1))
        )
        assert_array_equal(one, other)

    def test_targets_are_matched_by_name(self):
        x = pd.DataFrame({"x": np.linspace(0, 1, 60)})
        y = pd.DataFrame({"a": x.x, "b": 100 - 100 * x.x})

        def outcomes(rows, again):
            model = MinnowRegressor(epochs=20, random_state=0)
            model.fit(rows, y, eval_set=(rows[::3], again[::3]))
            history = [epoch["validation_loss"] for epoch in model.history_]
            stream = MinnowRegressor(random_state=0).partial_fit(rows[:30], y[:30])
            stream.partial_fit(rows[30:], again[30:])
            return (
                history,
                model.score(rows, again),
                model.partial_fit(rows, again).predict(rows).tolist(),
                stream.predict(rows).tolist(),
            )

        for rows in x, x.to_numpy():
            for again in y[["b", "a"]], pl.DataFrame({name: y[name].tolist() for name in "ba"}):
                self.assertEqual(outcomes(rows, again), outcomes(rows, y))

        MinnowRegressor(epochs=20, random_state=0).fit(x, y).save("m")
        loaded = minnow.load("m")
        self.assertEqual(loaded.score(x, y[["b", "a"]]), loaded.score(x, y))
        self.assertEqual(loaded.score(x, y.set_axis(["c", "b"], axis=1)), loaded.score(x, y))
        with self.assertRaisesRegex(ValueError, "'b' is target 2 of the model"):
            loaded.score(x, y.set_axis(["b", "c"], axis=1))

    def test_the_names_of_targets_outlast_arrays_and_come_from_init(self):
        x = pd.DataFrame({"x": np.linspace(0, 1, 60)})
        y = pd.DataFrame({"a": x.x, "b": 100 - 100 * x.x})
        swapped = y[["b", "a"]]

        def new(**more):
            return MinnowRegressor(epochs=20, random_state=0, **more)

        for second in y.to_numpy(), y.set_axis(["c", "d"], axis=1):
            stream = new().partial_fit(x[:30], y[:30]).partial_fit(x[30:], second[30:])
            stream.save("streamed", overwrite=True)
            for model in stream, minnow.load("streamed"):
                self.assertEqual(model.score(x, swapped), model.score(x, y))

        new().fit(x, y).save("named")
        new().fit(x, y.to_numpy()).save("unnamed")
        for init, first in ("named", y.to_numpy()), ("unnamed", y):
            one, other = (
                new(init=init).fit(x, first, eval_set=(x[::3], again[::3]))
                for again in (y, swapped)
            )
            self.assertEqual(
                one.history_[0]["validation_loss"], other.history_[0]["validation_loss"]
            )
            self.assertEqual(one.score(x, swapped), one.score(x, y))
        with self.assertRaisesRegex(ValueError, "in the model's order"):
            new(init="named").fit(x, swapped)
        with self.assertRaisesRegex(ValueError, "held-out set has 1 .* the training set has 2"):
            new().fit(x, y, eval_set=(x[::3], y.a[::3]))

    def test_unnamed_targets_and_arrays_with_gaps(self):
        numbers = X[["size", "count"]].astype(float)
        y = numbers.fillna(0).to_numpy() @ [[1, 2], [3, -1]]
        from_frame = MinnowRegressor(**OPTIONS).fit(numbers, y)
        from_array = MinnowRegressor(**OPTIONS).fit(numbers.to_numpy(), y)
        assert_array_equal(from_array.predict(numbers), from_frame.predict(numbers.to_numpy()))
        from_frame.save("model")
        self.run_program(BIN / "minnow", "predict", "model", "table.csv", "-o", "out.npy")
        assert_array_equal(np.load("out.npy"), from_frame.predict(numbers))

    def test_numbers_as_categories_survive_a_missing_cell(self):
        codes = pd.DataFrame({"code": pd.Categorical([10, 20, 30] * 20)})
        model = MinnowClassifier(**OPTIONS).fit(codes, ["a", "b", "a"] * 20)
        assert_array_equal(model.predict(pd.DataFrame({"code": [20, 30, np.nan]}))[:2], ["b", "a"])

    def test_an_unseen_category_is_a_warning_at_the_callers_line(self):
        model = MinnowClassifier(**OPTIONS).fit(X, Y)
        with self.assertWarnsRegex(minnow.MinnowWarning, '"Oslo" in column "town"') as caught:
            model.predict(X.assign(town="Oslo"))
        self.assertEqual(caught.filename, __file__)

    def test_names_need_not_be_text(self):
        numbers = X[["size", "count", "town"]].rename(columns={"count": 2020})
        model = MinnowClassifier(**OPTIONS).fit(numbers, Y)
        assert_array_equal(model.predict_proba(numbers.iloc[:, ::-1]), model.predict_proba(numbers))

    def test_a_category_that_reads_as_missing_reaches_the_command(self):
        for kind in pl.String, pl.Enum(["EU", "NA", "updated"]):
            frame = pl.DataFrame({"land": pl.Series(["NA", "EU", None] * 30, dtype=kind)})
            model = MinnowClassifier(**OPTIONS).fit(frame, ["a", "b", "b"] * 30)
            model.save("model")
            Path("new.csv").write_text("id,land\n1,NA\n2,EU\n3,null\n")
            self.run_program(BIN / "minnow", "predict", "model", "new.csv", "-o", "out.npy")
            assert_allclose(np.load("out.npy"), model.predict_proba(frame[:3]), atol=1e-6)

    def test_what_is_refused(self):
        model = MinnowClassifier(**OPTIONS).fit(X, Y)
        for frame, message in (
            (X.drop(columns="town"), "lacks columns .*'town'"),
            (
                X.assign(size="big"),
                r'row 1, column "size": "big" is not a number.*options\["missing"\]',
            ),
            (X.assign(size=np.inf), 'column "size", row 1 .* infinite'),
            (pd.concat([X, X["size"]], axis=1), "2 columns named 'size'"),
            (X.assign(town="a\0b"), "null character"),
            (X[:0], "no rows"),
        ):
            with self.subTest(message), self.assertRaisesRegex(ValueError, message):
                model.predict(frame)
        day = pd.Timestamp("2024-01-01")
        for cell in day - day, [1, 2]:
            with self.subTest(cell), self.assertRaisesRegex(TypeError, "'odd' holds"):
                model.fit(X.assign(odd=[cell] * len(X)), Y)
        with self.assertRaisesRegex(TypeError, "collect"):
            model.fit(pl.LazyFrame({"size": [1]}), Y)
        with self.assertRaisesRegex(ValueError, "pass a data frame"):
            model.fit(X[["town"]].dropna().to_numpy(), Y)
        for gap in None, np.nan, pd.NA:
            with self.subTest(gap), self.assertRaisesRegex(ValueError, "label at position 1"):
                model.fit(X[:3], np.array(["a", gap, "b"], object))
        with self.assertRaisesRegex(ValueError, "X has 200 rows, but y has 9"):
            model.fit(X, Y[:9])


class Rules(Quiet):
    """A frame's columns get the rules of a file's."""

    def setUp(self):
        super().setUp()
        random, rows = np.random.default_rng(0), 200
        self.frame = pd.DataFrame(
            {
                "name": [f"Person {row}" for row in range(rows)],
                "id": np.arange(rows) * 3 + 1000,
                "day": pd.date_range("2024-01-01", periods=rows),
                "email": [f"p{row % 30}@example.org" for row in range(rows)],
                "town": random.choice(["Oslo", "oslo", "Oslo", "Rome"], rows),
                "rate": [f"{number}%" for number in random.integers(99, size=rows)],
                "paid": [
                    *(f"{x / 4}" for x in random.integers(999, size=rows - 2)),
                    " ",
                    "#DIV/0!",
                ],
                "x": random.integers(999, size=rows) / 8,
            }
        )
        self.y = pd.Series(np.where(self.frame["x"] > 60, "hi", "lo"), name="y")

    def test_the_model_is_the_commands(self):
        self.frame.assign(y=self.y).to_csv("t.csv", index=False)
        self.run_program(BIN / "minnow", "train", "t.csv", *FLAGS, "-o", "theirs")
        day = self.frame["day"]
        for days in day, day.dt.date, day.dt.tz_localize("UTC"), day.dt.to_period("D"):
            frame = self.frame.assign(day=days)
            model = MinnowClassifier(**OPTIONS).fit(frame, self.y)
            model.save("ours")
            self.assertEqual(Path("ours").read_bytes(), Path("theirs").read_bytes())
        self.assertNotIn(b"Person", Path("ours").read_bytes())
        assert_array_equal(model.feature_names_in_, frame.columns)
        wanted = model.predict_proba(frame)
        for x in frame[["x", "paid", "rate", "town"]], frame.to_numpy():
            assert_array_equal(minnow.load("ours").predict_proba(x), wanted)
        polars = pl.read_csv("t.csv", try_parse_dates=True, infer_schema_length=None)
        MinnowClassifier(**OPTIONS).fit(polars.drop("y"), polars["y"]).save("ours")
        self.assertEqual(Path("ours").read_bytes(), Path("theirs").read_bytes())

    def test_the_options_about_columns(self):
        options = {"numbers": "id", "text": ["email"], "drop": ["town", "rate", "paid"]}
        MinnowClassifier(**OPTIONS, options=options).fit(self.frame, self.y).save("model")
        self.assertEqual(list(minnow.load("model").feature_names_in_), ["id", "email", "x"])
        x, y = self.frame[["x"]], self.frame["x"].where(self.frame.index % 20 > 0, -9999)
        with self.assertRaisesRegex(ValueError, 'options={"missing": -9999}'):
            MinnowRegressor().fit(x, y)
        model = MinnowRegressor("dense", lr=0.05, options={"missing": -9999}).fit(x, y)
        assert_allclose(model.predict(x), x["x"], atol=0.5)
        assert_array_equal(model.predict([[-9999]]), model.predict([[np.nan]]))

    def test_a_total_goes_with_its_label_and_weight(self):
        frame = self.frame[["town", "x"]]
        total = pd.concat([frame, pd.DataFrame({"town": ["Total"], "x": [frame["x"].sum()]})])
        weights = np.arange(201) % 3 + 1
        one = MinnowClassifier(**OPTIONS).fit(frame, self.y, weights[:-1])
        other = MinnowClassifier(**OPTIONS).fit(total, [*self.y, "hi"], weights)
        assert_array_equal(one.predict_proba(total), other.predict_proba(total))

    def test_large_ids_stay_apart_beside_a_missing_one(self):
        ids = [2**62 + 1, 2**62 + 2, None] * 30
        for frame, options in (
            (pd.DataFrame({"a": pd.Categorical(pd.array(ids, "Int64"))}), None),
            (pd.DataFrame({"a": pd.array(ids, "Int64")}), {"text": "a"}),
            (pl.DataFrame({"a": ids}), {"text": "a"}),
        ):
            model = MinnowClassifier(**OPTIONS, options=options).fit(frame, ["p", "q", "q"] * 30)
            assert_array_equal(model.predict(frame)[:2], ["p", "q"])
            assert_array_equal(
                model.predict(pd.DataFrame({"a": pd.array(ids, "Int64")}))[:2], ["p", "q"]
            )
