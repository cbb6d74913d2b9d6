"""Missing values in y, columns that say they are categories, and messages in Python's terms."""

import numpy as np
import pandas as pd
import polars as pl
from numpy.testing import assert_array_equal

import minnow
from common import ROOT, Case
from minnow import MinnowClassifier, MinnowRegressor
from minnow._library import message
from quiet import Quiet

RANDOM = np.random.default_rng(0)
ARRAY = RANDOM.normal(size=(200, 2))
FRAME = pd.DataFrame(ARRAY, columns=["a", "b"])
GOOD = np.arange(200) % 10 > 0
LABELS = np.where(GOOD, ARRAY[:, 0] > 0, -9999)
TARGETS = np.where(GOOD, ARRAY @ [2, 1], -9999)
OPTIONS = {"layers": "dense", "epochs": 30, "lr": 0.05, "device": "cpu"}
MISSING = {"missing": -9999}


class Truth(Quiet):
    def test_rows_with_a_missing_label_are_skipped(self):
        weights, groups = np.arange(200) % 3 + 1, np.arange(200) // 5
        model = MinnowClassifier(**OPTIONS, validation=0.2, options=MISSING)
        for x in ARRAY, ARRAY.tolist(), FRAME, pl.DataFrame(ARRAY):
            model.fit(ARRAY[GOOD], LABELS[GOOD], weights[GOOD], groups=groups[GOOD])
            wanted = model.predict_proba(ARRAY)
            model.fit(x, LABELS, weights, groups=groups)
            assert_array_equal(model.classes_, [0, 1])
            assert_array_equal(model.predict_proba(x), wanted)
        model = MinnowClassifier(**OPTIONS, options={"missing": ["unknown", 7]})
        words = np.where(GOOD, np.where(LABELS, "Yes", "yes"), "UNKNOWN")
        model.fit(FRAME[:100], words[:100], eval_set=(FRAME[100:], words[100:]))
        assert_array_equal(model.classes_, ["Yes", "yes"])
        model = MinnowClassifier(**OPTIONS, options=MISSING)
        for _ in range(2):
            model.partial_fit(ARRAY, LABELS, classes=np.unique(LABELS))
        assert_array_equal(model.classes_, [0, 1])

    def test_a_sentinel_among_labels_is_a_class_with_a_warning(self):
        with self.assertWarnsRegex(minnow.MinnowWarning, "y has -9999 in 20 of 200 rows"):
            model = MinnowClassifier(**OPTIONS).fit(ARRAY, LABELS)
        assert_array_equal(model.classes_, [-9999, 0, 1])

    def test_a_sentinel_among_targets(self):
        for x, y in (ARRAY, TARGETS), (FRAME, TARGETS), (FRAME, pd.Series(TARGETS, name="depth")):
            for method in "fit", "partial_fit":
                with self.assertRaisesRegex(ValueError, "^y has -9999 in 20 of 200 rows"):
                    getattr(MinnowRegressor(**OPTIONS), method)(x, y)
            with self.assertWarnsRegex(minnow.MinnowWarning, '20 rows.*"(y|depth)" is missing'):
                model = MinnowRegressor(**OPTIONS, options=MISSING).fit(x, y)
            self.assertGreater(model.score(x[GOOD], y[GOOD]), 0.99)
            model.save("model")
            model = minnow.load("model").partial_fit(x, y)
            self.assertGreater(model.score(x[GOOD], y[GOOD]), 0.9)
            model = MinnowRegressor(**OPTIONS).fit(x, y, sample_weight=GOOD)
            self.assertGreater(model.score(x[GOOD], y[GOOD]), 0.99)
            model = MinnowRegressor(**OPTIONS, options={"numbers": "y"})
            model.fit(x, y, eval_set=(x[:100], y[:100])).partial_fit(x, y)
            self.assertLess(model.predict(x).mean(), -500)

    def test_the_training_set_as_eval_set(self):
        with self.assertWarnsRegex(minnow.MinnowWarning, "eval_set is the training set"):
            MinnowClassifier(**OPTIONS).fit(ARRAY, GOOD, eval_set=(ARRAY, GOOD))

    def test_times_as_text(self):
        days = pd.Series(pd.date_range("2024-01-01", periods=200)).sample(frac=1, random_state=0)
        model = MinnowClassifier(**OPTIONS, validation=0.2)
        wanted = model.fit(ARRAY, GOOD, time=days).history_
        for time in days.astype(str), [f"{day:%Y-%m-%dT%H:%M}Z" for day in days]:
            self.assertEqual(model.fit(ARRAY, GOOD, time=time).history_, wanted)
        with self.assertRaisesRegex(ValueError, "write dates as 2024-12-31"):
            model.fit(ARRAY, GOOD, time=days.dt.strftime("%d-%m-%y"))
        with self.assertRaisesRegex(ValueError, "time is missing at position 0"):
            model.fit(ARRAY, GOOD, time=days.astype(str).where(GOOD, None))


class Categories(Quiet):
    def test_a_categorical_column_stays_one(self):
        for names in [*map(str, range(30)), "other"], ["5%", "10%", "20%"], ["Aa", "aa", "b"]:
            cells = names * 10
            y = np.arange(len(cells)) % len(names) % 2  # which no line through numbers fits
            for x in (
                pd.DataFrame({"a": pd.Categorical(cells)}),
                pl.DataFrame({"a": cells}, {"a": pl.Categorical}),
                pl.DataFrame({"a": cells}, {"a": pl.Enum(names)}),
            ):
                self.assertEqual(MinnowClassifier(**OPTIONS).fit(x, y).score(x, y), 1)

    def test_format_1_tells_padded_categories_apart(self):
        content = (ROOT / "tests/formats/classifier-1.safetensors").read_bytes()
        with open("padded", "wb") as file:
            file.write(content.replace(b'blue\\"', b' red\\"'))
        x = pd.read_csv(ROOT / "tests/formats/plants.csv")
        wanted = minnow.load(ROOT / "tests/formats/classifier-1.safetensors").predict_proba(x)
        assert_array_equal(minnow.load("padded").predict_proba(x.replace("blue", " red")), wanted)


class Messages(Case):
    def test_options_are_spelled_as_in_python(self):
        for said, wanted in [
            ("an input unless you --drop it; or", "an input unless you drop it; or"),
            ("give --missing -9999 to leave", 'give options={"missing": -9999} to leave'),
            ("give --missing 99.9", 'give options={"missing": 99.9}'),
            ("use --decimal comma.", 'use options={"decimal": "comma"}.'),
            ("give --class-weight balanced", 'give class_weight="balanced"'),
            ("give --time rows", 'give time="rows"'),
            ("in --text or --drop", 'in options["text"] or options["drop"]'),
            ("--group with this column", "groups= with this column"),
            ("lower --lr to --layer 1", "lower lr to --layer 1"),
        ]:
            self.assertEqual(message(said.encode()), wanted)
