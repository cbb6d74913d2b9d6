"""The estimators keep scikit-learn's rules, and behave in threads, forks and under Ctrl-C."""

import multiprocessing
import os
import pickle
import signal
import threading
import time
import tracemalloc
import warnings
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.datasets import load_digits, load_iris
from sklearn.exceptions import NotFittedError
from sklearn.model_selection import GridSearchCV
from sklearn.utils.estimator_checks import check_estimator

import minnow
from common import BIN, DEVICE, ROOT, Case
from minnow import MinnowClassifier, MinnowRegressor

X, Y = load_iris(return_X_y=True)
NET = "dense(16) tanh dense"


def classifier(**more):
    return MinnowClassifier(**{"layers": NET, "lr": 0.02, "epochs": 20, "device": DEVICE} | more)


def fit_and_predict(_):
    return (
        classifier(device="cpu", layers="dense(512) relu dense(256) dense")
        .fit(X, Y)
        .predict_proba(X)
    )


class Conformance(Case):
    def test_check_estimator(self):
        exempt = {"check_sample_weight_equivalence_on_dense_data": "batches are drawn by row"}
        for estimator in MinnowClassifier(), MinnowRegressor():
            with self.subTest(estimator), warnings.catch_warnings():
                warnings.simplefilter("ignore")
                results = check_estimator(estimator, expected_failed_checks=exempt)
                others = {r["check_name"] for r in results if r["status"] != "passed"}
                self.assertLessEqual(others, {*exempt, "check_array_api_input"})
                self.assertGreater(len(results), 50)

    def test_grid_search_in_two_processes(self):
        for estimator in classifier(), MinnowRegressor(NET, epochs=20):
            searches = [
                GridSearchCV(estimator, {"lr": [1e-5, 0.02]}, n_jobs=jobs, error_score="raise")
                for jobs in (1, 2)
            ]
            order = np.random.default_rng(0).permutation(len(X))
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", minnow.MinnowWarning)
                alone, together = (search.fit(X[order], Y[order]) for search in searches)
            self.assertEqual(together.best_params_, {"lr": 0.02})
            self.assertEqual(together.best_score_, alone.best_score_)

    def test_after_fork(self):
        wanted = fit_and_predict(0)
        with multiprocessing.get_context("fork").Pool(2) as pool:
            for found in pool.map_async(fit_and_predict, range(2)).get(60):
                assert_array_equal(found, wanted)

    def test_threads_share_a_model(self):
        model = classifier().fit(X, Y)
        with ThreadPoolExecutor(4) as pool:
            for found in pool.map(model.predict_proba, [X] * 40):
                assert_array_equal(found, model.predict_proba(X))

    def test_training_leaves_python_running_and_stops_on_ctrl_c(self):
        model = classifier(epochs=2**30, options={"eval_every": 0})
        ticks = []
        # A shell starts a background job with SIGINT ignored, and this fit would never end.
        before = signal.signal(signal.SIGINT, signal.default_int_handler)
        self.addCleanup(signal.signal, signal.SIGINT, before)

        def interrupt():
            while len(ticks) < 20 or not hasattr(model, "layers_"):
                ticks.append(time.sleep(0.01))
            os.kill(os.getpid(), signal.SIGINT)

        other = threading.Thread(target=interrupt)
        other.start()
        with self.assertRaises(KeyboardInterrupt):
            model.fit(X, Y)
        other.join()
        self.assertEqual(model.predict(X).shape, Y.shape)


class Training(Case):
    def test_it_is_the_model_that_the_command_trains(self):
        np.savez("iris.npz", x=X, y=Y)
        options = "--layers", NET, "--lr", 0.02, "--epochs", 20, "--seed", 3, "--device", DEVICE
        self.run_program(BIN / "minnow", "train", "iris.npz", *options, "-o", "theirs")
        model = classifier(random_state=3).fit(X, Y)
        model.save("ours")
        with open("ours", "rb") as ours, open("theirs", "rb") as theirs:
            self.assertEqual(ours.read(), theirs.read())
        self.assertEqual(minnow.load("theirs").random_state, 3)
        self.assertEqual((model.n_iter_, model.layers_), (20, "dense(16) tanh dense(3)"))
        self.assertEqual(model.device_.split(":")[0], DEVICE)
        self.assertAlmostEqual(1 - model.history_[-1]["train_error"], model.score(X, Y))

    def test_partial_fit_goes_on_through_a_pickle(self):
        model = classifier()
        for _ in range(3):
            model = pickle.loads(pickle.dumps(model.partial_fit(X, Y)))
        assert_array_equal(model.predict_proba(X), classifier(epochs=3).fit(X, Y).predict_proba(X))
        before = model.predict_proba(X)
        assert_array_equal(model.set_params(lr=0).partial_fit(X, Y).predict_proba(X), before)

    def test_a_pickle_has_the_best_weights_of_a_run_that_stopped_early(self):
        model = classifier(epochs=None, patience=3, lr=0.3).fit(X, Y)
        self.assertLess(model.best_epoch_, model.n_iter_)
        copy = pickle.loads(pickle.dumps(model))
        assert_array_equal(copy.predict_proba(X), model.predict_proba(X))

    def test_partial_fit_takes_classes_that_come_later(self):
        model = classifier().partial_fit(X[:100], Y[:100], classes=[0, 1, 2])
        self.assertEqual(model.partial_fit(X[100:], Y[100:]).predict_proba(X).shape, (150, 3))
        with self.assertRaisesRegex(ValueError, "y has 7, which is not among"):
            model.partial_fit(X[:1], [7])

    def test_weights(self):
        for model, weights in (classifier(), Y != 1), (classifier(class_weight={1: 0}), None):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore", minnow.MinnowWarning)
                self.assertEqual(set(model.fit(X, Y, weights).predict(X)), {0, 2})

    def test_classes_keep_their_type_and_order(self):
        for classes in (
            ["10", "9", "b"],
            ["10", "8", "9"],
            [-2.0, 5.0, 2.0**40],
            [False, True, True],
        ):
            y = np.array(classes)[Y]
            model = classifier(layers="dense(9) relu dense(1)" if classes[0] is False else NET)
            self.assertGreater(model.fit(X, y).score(X, y), 0.9)
            self.assertEqual(model.predict(X).dtype, y.dtype)
            model.save("model")
            loaded = minnow.load("model").set_params(device=DEVICE)
            wanted = y.astype(int) if classes[1] == "8" else y  # a file has only the spelling
            self.assertEqual(loaded.score(X, wanted), model.score(X, y))

    def test_a_loaded_model_knows_how_it_was_trained(self):
        model = MinnowRegressor(NET, epochs=5, optimizer="sgd", options={"no-bias": True})
        model.fit(X[:, :2], X[:, 2:]).save("model")
        loaded = minnow.load("model")
        assert_array_equal(loaded.predict(X[:, :2]), model.predict(X[:, :2]))
        again = clone(loaded).fit(X[:, :2], X[:, 2:])
        assert_array_equal(again.predict(X[:, :2]), model.predict(X[:, :2]))
        with self.assertRaises(FileNotFoundError):
            minnow.load("absent")
        with self.assertRaisesRegex(ValueError, "call export"):
            model.save("model.onnx")

    def test_a_file_of_another_kind_is_replaced_only_on_request(self):
        model = classifier().fit(X, Y)
        for write, name in (model.save, "out"), (model.export, "out.onnx"), (model.export, "out.c"):
            Path(name).write_text("a,b\n1,2\n")
            with self.assertRaisesRegex(FileExistsError, f"{name} is there already.*overwrite"):
                write(name)
            self.assertEqual(Path(name).read_text(), "a,b\n1,2\n")
            write(name, overwrite=True)
            write(name)

    def test_a_sweep_whose_model_could_not_be_saved_is_refused(self):
        deep = classifier(layers="dense(1) " * 10 + "dense")
        with self.assertRaisesRegex(ValueError, "could not be saved"):
            minnow.sweep(deep, X, Y, seeds=100_000, top=100_000)

    def test_a_later_releases_options_are_left_behind(self):
        classifier().fit(X, Y).save("model")
        saved = Path("model").read_bytes().replace(b"minnow_crc32", b"no_checksum_")
        Path("model").write_bytes(saved.replace(b"adam", b"lion").replace(b"momentum", b"patterns"))
        with self.assertWarnsRegex(minnow.MinnowWarning, "optimizer='lion'"):
            loaded = minnow.load("model")
        self.assertGreater(loaded.partial_fit(X, Y).score(X, Y), 0.8)

    def test_images(self):
        digits = load_digits()
        model = classifier(layers="conv(8,3) relu maxpool(2) dense", epochs=3)
        self.assertGreater(
            model.fit(digits.images, digits.target).score(digits.data, digits.target), 0.9
        )
        with self.assertRaisesRegex(ValueError, r"images of \(4, 16\), but"):
            model.predict(digits.images.reshape(-1, 4, 16))
        with self.assertRaisesRegex(ValueError, "channels seem to come last"):
            model.fit(np.zeros((4, 8, 8, 3)), [0, 1, 0, 1])

    def test_float32_is_not_copied_and_float64_keeps_its_digits(self):
        rows = np.random.default_rng(0).normal(size=(2000, 500)).astype(np.float32)
        tracemalloc.start()
        MinnowRegressor("dense", epochs=3, device="cpu").fit(rows, rows[:, 0]).predict(rows)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        self.assertLess(peak, rows.nbytes / 10)
        near, far = (classifier().fit(X + shift, Y).predict_proba(X + shift) for shift in (0, 1e9))
        assert_allclose(far, near, atol=1e-4)

    def test_probabilities_sum_to_one_in_float64(self):
        for loss in "cross-entropy", "binary-cross-entropy":
            sums = classifier(loss=loss).fit(X, Y).predict_proba(X).sum(axis=1)
            assert_allclose(sums, 1, rtol=1e-14)

    def test_rows_of_weight_0_are_left_out(self):
        kept = np.arange(len(X)) % 10 > 0
        model = MinnowRegressor(NET, epochs=100, lr=0.01)
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            model.fit(X, np.where(kept, X[:, 0], -9999), kept)
        self.assertGreater(model.score(X[kept], X[kept, 0]), 0.99)

    def test_failures_are_pythons_own(self):
        for more, kind, message in (
            ({"layers": "dense(4) rleu dense"}, ValueError, 'did you mean "relu"'),
            ({"layers": (64, 32)}, TypeError, "layers is text"),
            ({"weight_decay": -1}, ValueError, "^weight_decay "),
            ({"options": {"no_shufle": True}}, ValueError, "did you mean"),
            ({"options": {"lr": 1}}, ValueError, "a parameter of its own"),
            ({"options": {"seed": 1}}, ValueError, "^random_state is a parameter"),
            ({"random_state": -1}, ValueError, "^random_state takes"),
            ({"options": {"seeds": 2}}, ValueError, "see minnow.sweep"),
            ({"init": "absent"}, ValueError, "absent"),
            ({"options": {"target": "y"}}, ValueError, "has no use"),
            ({"loss": "mse"}, ValueError, "does not suit a MinnowClassifier"),
            ({"target_scale": "log"}, ValueError, "is for a MinnowRegressor"),
            ({"device": "cuda:99"}, minnow.DeviceError, "cuda"),
            (
                {"optimizer": "sgd", "lr": 1e38, "layers": "dense(9) dense"},
                minnow.DivergedError,
                "lr",
            ),
        ):
            model = classifier(**more)
            with self.subTest(more), self.assertRaisesRegex(kind, message):
                model.fit(X, Y)
            with self.assertRaises(NotFittedError):
                model.predict(X)

    def test_the_pipeline_example(self):
        said = self.run_program(BIN / "python", ROOT / "examples/pipeline.py").stdout
        self.assertGreater(float(said.split()[-1]), 0.93)


class ChannelsLast(Case):
    def train(self, last, targets, layers):
        np.save("x.npy", last)
        np.save("y.npy", targets)
        words = "--labels", "y.npy", "--channels-last", "--layers", layers, "--epochs", 1
        self.minnow("train", "x.npy", *words, "-o", "model")

    def test_the_layout_is_the_one_that_the_command_finds(self):
        for shape in (3, 3, 3), (4, 5, 3), (5, 3, 3), (3, 5, 3), (5, 5, 1), (4, 4), (7, 2):
            last = np.random.default_rng(0).normal(size=(6, *shape)).astype(np.float32)
            self.train(last, np.arange(6) / 2, "dense")
            for rows in last, np.moveaxis(last, -1, 1):
                np.save("x.npy", np.ascontiguousarray(rows))
                self.minnow("predict", "model", "x.npy", "-o", "found.npy")
                wanted = np.load("found.npy").ravel()
                assert_allclose(minnow.load("model").predict(rows), wanted, rtol=1e-5, atol=1e-6)

    def test_target_images_have_it_too(self):
        last = np.random.default_rng(0).normal(size=(64, 4, 5, 3)).astype(np.float32)
        first = np.moveaxis(last, -1, 1)
        self.train(last, 2 * last, "conv(3,1)")
        one, other = (minnow.load("model").partial_fit(rows, 2 * rows) for rows in (last, first))
        assert_array_equal(one.predict(first), other.predict(first))


class Sweeps(Case):
    def test_the_leaderboard_and_the_best_model(self):
        board, model = minnow.sweep(
            MinnowClassifier("dense({width}) relu dense", epochs=30, device=DEVICE),
            X,
            Y,
            grid={"width": [2, 32], "weight_decay": [0, 0.001]},
            ranges={"lr": (1e-3, 1e-1, "log")},
            random=3,
            folds=3,
            top=2,
        )
        means = [row["mean"] for row in board]
        self.assertEqual((len(board), means), (12, sorted(means)))
        self.assertEqual((board[0]["param_width"], board[0]["validation_loss"]), (32, means[0]))
        self.assertEqual({row["param_weight_decay"] for row in board}, {0, 0.001})
        self.assertEqual((model.layers_, model.layers), ("ensemble(6)", "dense(32) relu dense(3)"))
        self.assertAlmostEqual(model.lr, board[0]["param_lr"])
        self.assertGreater(pickle.loads(pickle.dumps(model)).score(X, Y), 0.95)
        self.assertGreater(clone(model).fit(X, Y).score(X, Y), 0.9)
        with self.assertRaisesRegex(ValueError, "ensemble cannot be trained further"):
            model.partial_fit(X, Y)

    def test_a_search(self):
        board, model = minnow.sweep(MinnowClassifier(device=DEVICE), X, Y, search=3, folds=2, top=2)
        self.assertEqual(sum(row["top"] for row in board), 2)
        self.assertEqual((model.layers_, set(model.estimate_)), ("ensemble(4)", {"loss", "error"}))
        self.assertLess(model.estimate_["error"], 0.2)
        self.assertGreater(clone(model).fit(X, Y).partial_fit(X, Y).score(X, Y), 0.9)

    def test_the_estimator_sets_the_task_and_is_left_alone(self):
        for kind in MinnowClassifier, MinnowRegressor:
            estimator = kind(epochs=20, lr=0.01)
            board, model = minnow.sweep(estimator, X, Y, grid={"random_state": [4, 7]})
            self.assertIsInstance(model, kind)
            self.assertEqual({row["param_random_state"] for row in board}, {4, 7})
            self.assertEqual(model.random_state, board[0]["seed"])
            self.assertEqual(vars(estimator), vars(kind(epochs=20, lr=0.01)))

    def test_no_option_is_passed_over(self):
        for name in "folds", "top", "eval_every":
            with self.assertRaisesRegex(ValueError, name):
                minnow.sweep(classifier(options={name: 2}), X, Y)
        with self.assertRaisesRegex(TypeError, "one dict"):
            minnow.sweep(classifier(), X, Y, grid=[{"batch": [8, 16]}])
        with self.assertRaisesRegex(TypeError, "not ndarray"):
            minnow.sweep(X, X, Y)
