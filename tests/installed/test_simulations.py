"""predict_derivatives against central differences, and MinnowAutoencoder on planted anomalies."""

import pickle

import numpy as np
import pandas as pd
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone

import minnow
from minnow import MinnowAutoencoder, MinnowClassifier, MinnowRegressor
from quiet import Quiet

SMOOTH = {"layers": "dense(12) tanh dense", "epochs": 10, "lr": 0.01}


def frame(rows=800):
    draw = np.random.default_rng(0)
    u, v = draw.uniform(-1, 1, (2, rows))
    numbers = np.stack([u, 10 * v, u + v, u - v, u * v], 1) + draw.normal(0, 0.02, (rows, 5))
    table = pd.DataFrame(numbers, columns=list("abcde"))
    table.insert(1, "side", np.where(u > 0, "right", "left"))
    return table


class Simulations(Quiet):
    def test_derivatives_have_the_shape_of_the_predictions_and_then_of_a_row(self):
        X = frame(200)
        classes = np.array([10, 2, 33])[np.digitize(X["c"], [-0.4, 0.4])]
        sigmoids = {"loss": "binary-cross-entropy"}
        shuffled = X[X.columns[::-1]].assign(spare=1.5)
        for estimator, y in [
            (MinnowRegressor(**SMOOTH), X["a"] ** 2),
            (MinnowRegressor(**SMOOTH, loss="quantile(0.1,0.9)"), X[["a", "c"]].to_numpy()),
            (MinnowClassifier(**SMOOTH), classes),
            (MinnowClassifier(**SMOOTH, **sigmoids), classes),
            (MinnowClassifier(**SMOOTH, **sigmoids), classes > 5),
        ]:
            estimator.fit(X, y)
            predict = getattr(estimator, "predict_proba", estimator.predict)
            found = estimator.predict_derivatives(shuffled[:9])
            self.assertEqual(found.shape, (*predict(X[:9]).shape, 7))
            for place, name in enumerate(shuffled):
                wanted = 0
                if name != "side":
                    step = 0.003 * X.get(name, X["a"]).std()
                    moved = (shuffled.assign(**{name: shuffled[name] + s}) for s in (step, -step))
                    wanted = np.subtract(*(predict(rows[:9]) for rows in moved)) / (2 * step)
                assert_allclose(found[..., place], wanted, atol=2e-3)

        images = np.random.default_rng(0).normal(size=(20, 4, 5))
        line = MinnowRegressor("dense", epochs=1).fit(images, images[:, 0, 0])
        change = line.predict(images + np.eye(4, 5)) - line.predict(images)
        assert_allclose(line.predict_derivatives(images).trace(axis1=1, axis2=2), change, atol=1e-5)

    def test_anomalies_rank_first(self):
        X = frame()
        planted = X.index[X["c"].abs() > 1.2][:4]
        X.loc[planted, "c"] *= -1
        X.loc[400::9, "d"] = np.nan
        model = MinnowAutoencoder().fit(X)
        errors = model.reconstruction_error(X)
        assert_array_equal(np.sort(np.argsort(errors)[-4:]), planted)
        self.assertEqual(model.predict(X).shape, (800, 7))
        model.save("model")
        for copy in minnow.load("model"), pickle.loads(pickle.dumps(model)):
            self.assertIsInstance(copy, MinnowAutoencoder)
            assert_array_equal(copy.reconstruction_error(X), errors)
        X.to_csv("rows.csv", index=False)
        printed = [float(row[0]) for row in self.predictions("model", "rows.csv")[1:]]
        assert_allclose(printed, errors, rtol=1e-4)

    def test_an_autoencoder_takes_a_validation_set_and_a_sweep(self):
        X = frame()
        brief = MinnowAutoencoder(epochs=3)
        for rows in X, X.drop(columns="side").to_numpy():
            fitted = clone(brief).fit(rows[:600], eval_set=rows[600:])
            ensemble = minnow.sweep(brief, rows, seeds=2, top=2).model
            self.assertIn("validation_loss", fitted.history_[-1])
            self.assertEqual(ensemble.reconstruction_error(rows).shape, (800,))
