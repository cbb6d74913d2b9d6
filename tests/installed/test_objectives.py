"""The estimators under quantiles, counts, logarithmic targets and label smoothing."""

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.metrics import r2_score

import minnow
from common import Case
from minnow import MinnowClassifier, MinnowRegressor

RANDOM = np.random.default_rng(0)
X = RANDOM.uniform(size=(1000, 2))
Y = np.exp(5 * X[:, 0] + RANDOM.normal(0, 0.1, 1000))
BAND = "quantile(0.05,0.5,0.95)"


class Objectives(Case):
    def test_quantiles_of_logarithms(self):
        settling = {"epochs": 200, "lr": 0.01, "schedule": "linear"}  # the gradient never shrinks
        model = MinnowRegressor(loss=BAND, target_scale="log", device="cpu", **settling).fit(X, Y)
        low, median, high = model.predict(X).T
        self.assertAlmostEqual(np.mean((low <= Y) & (high >= Y)), 0.9, delta=0.04)
        self.assertEqual(model.score(X, Y), r2_score(Y, median))
        model.save("model")
        loaded = minnow.load("model")
        self.assertEqual((loaded.loss, loaded.target_scale), (BAND, "log"))
        assert_array_equal(loaded.predict(X), model.predict(X))

    def test_each_target_has_its_levels(self):
        both = np.column_stack([Y, -Y])
        model = MinnowRegressor(loss=BAND, epochs=1).fit(X, both)
        self.assertEqual(model.predict(X).shape, (1000, 2, 3))
        self.assertEqual(model.score(X, both), r2_score(both, model.predict(X)[:, :, 1]))

    def test_poisson_recovers_a_rate(self):
        rates = 1000 * np.exp(X[:, 0])
        counts = np.random.default_rng(1).poisson(rates)
        assert_allclose(MinnowRegressor(loss="poisson").fit(X, counts).predict(X), rates, 0.1)

    def test_label_smoothing(self):
        sides = X[:, :1].round()
        model = MinnowClassifier("dense", label_smoothing=0.2, batch="all", lr=0.05, epochs=300)
        assert_allclose(model.fit(sides, sides[:, 0]).predict_proba(sides).max(axis=1), 0.9, 1e-3)
