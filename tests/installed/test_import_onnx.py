"""What skl2onnx writes, and the patterns of other exporters, import and agree with ONNX Runtime."""

import warnings
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
from skl2onnx import to_onnx
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler

import common  # noqa: F401
import minnow

# isort: split
import onnx_writer
from imported import ImportCase, run_onnx

ROWS = np.random.default_rng(0).normal(3, 2, (60, 4)).astype(np.float32)
KINDS = ROWS[:, :3].argmax(1)


def export(targets, *steps, rows=ROWS, **options):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        pipeline = make_pipeline(*steps).fit(rows, targets)
        graph = to_onnx(pipeline, rows[:1], options={type(steps[-1]): options} if options else None)
    Path("net.onnx").write_bytes(graph.SerializeToString())


def mlp(kind, activation="relu"):
    return kind(hidden_layer_sizes=(6, 5), activation=activation, max_iter=20, random_state=0)


class Imports(ImportCase):
    def test_classifiers_keep_their_probabilities_and_labels(self):
        names = np.array(["pike", "é,*/", "cod"])
        for name, (targets, steps, options) in {
            "names": (names[KINDS], [StandardScaler(), mlp(MLPClassifier)], {}),
            "numbers": (KINDS * 5, [MinMaxScaler(), mlp(MLPClassifier, "tanh")], {"zipmap": False}),
            "two": (names[KINDS % 2], [mlp(MLPClassifier, "logistic")], {}),
        }.items():
            with self.subTest(name):
                export(targets, *steps, **options)
                self.agrees((4,), rows=ROWS, outputs=slice(1 if name == "two" else 0, None))
                labels = onnxruntime.InferenceSession("net.onnx").run(None, {"X": ROWS})[0]
                self.assertEqual(self.predictions("model", "x.npy")[1:], [[str(x)] for x in labels])

    def test_several_labels_for_a_row(self):
        export((ROWS[:, :3] > 3).astype(int), mlp(MLPClassifier), zipmap=False)
        self.agrees((4,), rows=ROWS)

    def test_regressors(self):
        for targets, rows in (ROWS[:, 0], ROWS), (ROWS[:, :2], ROWS.astype(np.float64)):
            export(targets, StandardScaler(), mlp(MLPRegressor), rows=rows)
            self.agrees((4,), rows=rows)

    def test_a_graph_for_a_data_frame_names_the_cure(self):
        frame = pd.DataFrame(ROWS, columns=list("abcd"))
        export(KINDS, StandardScaler(), mlp(MLPClassifier), rows=frame)
        with self.assertRaisesRegex(ValueError, "each column of a data frame.*asarray"):
            minnow.import_model("net.onnx")

    def test_the_patterns_of_pytorch_and_tf2onnx(self):
        for name, (shape, content) in onnx_writer.examples().items():
            with self.subTest(name):
                Path("net.onnx").write_bytes(content)
                said = self.agrees(shape)
                self.assertEqual("reads arrays so" in said, "last" in name)

    def test_python_takes_arrays_in_the_order_of_the_graph(self):
        for name in "image with channels last", "sequence with channels last":
            shape, content = onnx_writer.examples()[name]
            Path("net.onnx").write_bytes(content)
            rows = np.random.default_rng(0).normal(size=(3, *shape)).astype(np.float32)
            estimator, first = minnow.import_model("net.onnx"), np.moveaxis(rows, -1, 1)
            for X in rows, first:
                self.assert_close(estimator.predict(X).ravel(), run_onnx("net.onnx", rows).ravel())
            np.testing.assert_array_equal(
                np.moveaxis(estimator.predict_derivatives(rows), -1, 2),
                estimator.predict_derivatives(first),
            )

    def test_python_gets_an_estimator_that_trains_on(self):
        export(KINDS, StandardScaler(), mlp(MLPClassifier), zipmap=False)
        wanted = onnxruntime.InferenceSession("net.onnx").run(None, {"X": ROWS})[1]
        estimator = minnow.import_model("net.onnx", classes=["c", "b", "a"])
        order = [list(estimator.classes_).index(name) for name in "cba"]
        self.assert_close(estimator.predict_proba(ROWS)[:, order].ravel(), wanted.ravel())
        labels = np.array(list("cba"))[KINDS]
        before = estimator.score(ROWS, labels)
        for _ in range(100):
            estimator.partial_fit(ROWS, labels)
        self.assertGreater(estimator.score(ROWS, labels), before)
        Path("net.onnx").write_bytes(Path("net.onnx").read_bytes()[:100])
        with self.assertRaisesRegex(ValueError, "cut off"):
            minnow.import_model("net.onnx")
