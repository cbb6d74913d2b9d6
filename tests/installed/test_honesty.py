"""Splits that give honest scores, and partial_fit that keeps what was learnt."""

import pickle

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import root_mean_squared_error

import minnow
from common import DEVICE
from minnow import MinnowClassifier, MinnowRegressor
from quiet import Quiet

RANDOM = np.random.default_rng(0)
PEOPLE = np.repeat(np.arange(80), 8)
WINDOWS = RANDOM.normal(size=(80, 8))[PEOPLE] + RANDOM.normal(size=(640, 8)) / 100
LABELS = RANDOM.integers(2, size=80)[PEOPLE]  # which no model can know for a new person
FRAME = pd.DataFrame(WINDOWS).add_prefix("f")
DAYS = pd.Series(pd.date_range("2024-01-01", periods=640))


def classifier(**more):
    return MinnowClassifier("dense(64) relu dense", lr=0.01, epochs=30, device=DEVICE, **more)


class Splits(Quiet):
    def test_groups_and_times_in_every_form(self):
        def errors(x, **split):
            board, _ = minnow.sweep(classifier(), x, LABELS, folds=4, **split)
            alone = classifier(validation=0.5).fit(x, LABELS, **split)
            self.assertEqual(len(alone.predict(x)), 640)
            return board[0]["validation_error"], alone.history_[-1]["validation_error"]

        self.assertLess(max(errors(WINDOWS)), 0.1)
        names = [f"p{person}" for person in PEOPLE]
        by_group = errors(WINDOWS, groups=PEOPLE)
        self.assertGreater(min(by_group), 0.3)
        self.assertEqual(errors(FRAME, groups=names), by_group)
        self.assertEqual(errors(FRAME.assign(who=names), groups="who"), by_group)
        by_time = errors(WINDOWS, time="rows")
        self.assertGreater(min(by_time), 0.3)
        self.assertEqual(errors(FRAME, time=DAYS), by_time)
        self.assertEqual(errors(FRAME.assign(day=DAYS), time="day"), by_time)
        with self.assertRaisesRegex(ValueError, "640 rows, but groups has 3"):
            classifier().fit(WINDOWS, LABELS, groups=[1, 2, 3])

    def test_eval_set_is_scored_and_not_trained_on(self):
        gaps = WINDOWS.copy()
        gaps[600, 0] = np.nan
        for x in WINDOWS, gaps, FRAME.assign(id=np.arange(640), town=["a", "b"] * 320):
            train, own = (x[:480], LABELS[:480]), (x[480:], LABELS[480:])
            for eval_set in own, [own]:
                model = classifier().fit(*train, eval_set=eval_set)
                found = model.history_[-1]["validation_error"]
                self.assertAlmostEqual(found, 1 - model.score(*own))
            alone = classifier().fit(*train)
            assert_allclose(model.predict_proba(x), alone.predict_proba(x), atol=1e-3)
            board, best = minnow.sweep(classifier(), *train, eval_set=own)
            self.assertAlmostEqual(board[0]["validation_error"], 1 - best.score(*own), 5)
        with self.assertRaisesRegex(ValueError, "both say which rows"):
            classifier().fit(*train, groups=PEOPLE[:480], eval_set=own)


class Streams(Quiet):
    x = RANDOM.normal(500, 100, size=(600, 3))
    y = x @ [1, -2, 0.5] + 1000

    def test_a_first_call_with_one_row(self):
        model = MinnowRegressor("dense(32) relu dense", lr=0.01, device=DEVICE)
        model.partial_fit(self.x[:1], self.y[:1])
        for start in [*range(1, 600, 20)] * 5:
            model = pickle.loads(pickle.dumps(model))
            model.partial_fit(self.x[start : start + 20], self.y[start : start + 20])
        self.assertGreater(model.score(self.x, self.y), 0.98)
        self.assertEqual(model.n_iter_, 151)

    def test_categories_that_the_first_call_lacks(self):
        frame, y = pd.DataFrame({"town": ["a", "b", "c"] * 20}), [0, 1, 2] * 20
        model = MinnowClassifier(lr=0.01, device=DEVICE).partial_fit(frame[:1], y[:1], [0, 1, 2])
        for _ in range(30):
            model.partial_fit(frame, y)
        self.assertEqual(model.score(frame, y), 1)

    def test_a_loaded_model_goes_on_at_the_end_of_its_schedule(self):
        settings = {"lr": 0.02, "epochs": 200, "schedule": "cosine", "device": DEVICE}
        model = MinnowRegressor("dense(32) silu dense", **settings).fit(self.x, self.y)
        before = root_mean_squared_error(self.y, model.predict(self.x))
        for _ in range(2):
            model.save("model")
            model = minnow.load("model").partial_fit(self.x, self.y)
            self.assertLess(root_mean_squared_error(self.y, model.predict(self.x)), 1.1 * before)

    def test_partial_fit_follows_the_schedule_of_fit(self):
        model = classifier(schedule="cosine")
        for _ in range(30):
            model.partial_fit(WINDOWS, LABELS)
        whole = classifier(schedule="cosine").fit(WINDOWS, LABELS)
        assert_allclose(model.predict_proba(WINDOWS), whole.predict_proba(WINDOWS), atol=1e-3)

    def test_partial_fit_takes_the_steps_of_fit_under_each_schedule(self):
        for schedule in "constant", "cosine", "linear", "one-cycle":
            settings = {"schedule": schedule, "warmup": 0.4, "epochs": 10, "batch": "all"}
            model = classifier().set_params(**settings)
            for _ in range(10):
                model.partial_fit(WINDOWS, LABELS)
            whole = classifier().set_params(**settings).fit(WINDOWS, LABELS)
            assert_array_equal(model.predict_proba(WINDOWS), whole.predict_proba(WINDOWS))


class Digits(Quiet):
    def test_large_classes_come_back_from_a_file(self):
        for classes in [2**63 + 1, 2**63 + 2], [5, 2**64 - 1]:
            y = np.array(classes, np.uint64)[LABELS]
            model = classifier().fit(WINDOWS, y)
            model.save("model")
            found = minnow.load("model").predict(WINDOWS)
            self.assertEqual(found.dtype, np.uint64)
            assert_array_equal(found, model.predict(WINDOWS))

    def test_targets_with_a_large_offset(self):
        y = 1.7e9 + 30 * WINDOWS[:, 0]
        model = MinnowRegressor("dense", lr=0.05, device=DEVICE).fit(WINDOWS, y)
        self.assertGreater(model.score(WINDOWS, y), 0.9999)

    def test_balanced_classes_go_by_weight(self):
        y, weights = np.repeat([0, 0, 1], [10, 90, 10]), np.repeat([1, 0, 1], [10, 90, 10])
        model = classifier(class_weight="balanced", batch="all").set_params(epochs=200)
        found = model.fit(np.ones((110, 1)), y, weights).predict_proba([[1]])
        assert_allclose(found, [[0.5, 0.5]], atol=0.01)
