"""The estimators' precision: that of training is not that of their predictions."""

import pickle
import warnings

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal

import minnow
from common import Case
from minnow import MinnowClassifier, MinnowRegressor

X = np.random.default_rng(0).normal(size=(640, 64)).astype(np.float32)
Y = X[:, 0] * X[:, 1] + X[:, 2]
WIDE = {"layers": "dense(256) relu dense(256) relu dense", "batch": 256, "epochs": 1}


class Precision(Case):
    def test_a_model_predicts_in_float32_unless_asked(self):
        warnings.filterwarnings("ignore", ".*no faster plan")
        model = MinnowRegressor(**WIDE, precision="bfloat16", device="cpu").fit(X, Y)
        model.partial_fit(X, Y).save("model")
        loaded = minnow.load("model").set_params(device="cpu")
        self.assertEqual(loaded.precision, "bfloat16")
        exact = loaded.predict(X)
        rounded = model.predict(X, precision="bfloat16")
        self.assertEqual((rounded != exact).any(), model.precision_ == "bfloat16")
        assert_allclose(rounded, exact, atol=0.05)
        assert_array_equal(model.predict(X), exact)
        assert_array_equal(pickle.loads(pickle.dumps(model)).predict(X), exact)

    def test_falling_back_is_a_warning(self):
        net = MinnowClassifier("dense", epochs=1, precision="bfloat16", device="plain")
        with self.assertWarnsRegex(minnow.MinnowWarning, "uses float32"):
            model = minnow.sweep(net, X, Y > 0, seeds=2, top=2).model
        self.assertEqual((model.precision, model.precision_), ("bfloat16", "float32"))
        with self.assertWarnsRegex(minnow.MinnowWarning, "uses float32"):
            model.predict(X, precision="bfloat16")
        with self.assertRaisesRegex(ValueError, "float32.bfloat16"):
            model.predict_proba(X, precision="float16")
