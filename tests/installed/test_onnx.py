"""minnow export to ONNX: the checker passes it, and ONNX Runtime gives what `predict` gives."""

import json

import numpy as np
import onnx
import onnxruntime

from common import Case, exported


class Onnx(Case):
    def open_export(self, *words):
        self.said = self.minnow("export", "model", *words, "-o", "net.onnx").stderr
        onnx.checker.check_model("net.onnx", full_check=True)
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.x64quantprecision", "1")
        self.session = onnxruntime.InferenceSession("net.onnx", options)

    def export(self, name):
        path, wanted = exported.train(self, name)
        self.open_export()
        found = self.session.get_modelmeta().custom_metadata_map
        self.about = {key: json.loads(value) for key, value in found.items()}
        (port,) = self.session.get_inputs()
        self.assertEqual((port.name, port.shape[0]), ("input", "batch"))
        rows = exported.rows_of(path, self.about.get("columns"), self.about.get("categories"))
        kind = {"tensor(float)": np.float32, "tensor(double)": np.float64}[port.type]
        return np.array(rows, kind).reshape(-1, *port.shape[1:]), wanted

    def outputs(self, rows):
        return self.session.run(["output"], {"input": rows})[0]

    def test_every_kind_of_model_gives_what_predict_gives(self):
        exported.write_files()
        for name in exported.CASES:
            with self.subTest(name):
                rows, wanted = self.export(name)
                found = self.outputs(rows)
                self.assertEqual(rows.dtype == np.float64, name in exported.COARSE_INPUTS)
                self.assertEqual(found.dtype == np.float64, name in exported.COARSE_OUTPUTS)
                self.assertEqual(found.shape, wanted.shape)
                exported.check(self, name, self.said, found.ravel().tolist(), wanted)
                self.assert_close(self.outputs(rows[:1]).ravel(), found[0].ravel())
                self.open_export("--int8", exported.CASES[name][1])
                exported.check_int8(self, self.outputs(rows).ravel().tolist(), wanted)

    def test_int8_has_a_scale_for_each_channel_and_runs_in_integers(self):
        layers = "conv(5,3) batchnorm relu maxpool(2) dense(7) relu dense"
        self.minnow("train", "data", "--layers", layers, "--epochs", 1, "-o", "model")
        self.open_export("--int8", "data")
        graph = onnx.load("net.onnx").graph
        constants = {each.name: onnx.numpy_helper.to_array(each) for each in graph.initializer}
        scales = {node.input[0]: node.input[1] for node in graph.node if len(node.input) == 3}
        for name, channels in ("0.weight", 5), ("4.weight", 7), ("6.weight", 3):
            self.assertEqual(constants[name].dtype, np.int8)
            self.assertEqual(constants[scales[name]].shape, (channels,))
            largest = np.abs(constants[name]).reshape(channels, -1).max(1)
            self.assertEqual(largest.tolist(), [127] * channels)
        options = onnxruntime.SessionOptions()
        options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_EXTENDED
        options.optimized_model_filepath = "fused.onnx"
        onnxruntime.InferenceSession("net.onnx", options)
        operators = [node.op_type for node in onnx.load("fused.onnx").graph.node]
        self.assertEqual([operators.count(name) for name in ("QLinearConv", "QGemm")], [1, 2])

    def test_a_sentinel_never_hides_a_category_or_a_zero(self):
        rows, wanted = exported.train_with_odd_sentinels(self)
        self.open_export()
        self.assert_close(self.outputs(np.array(rows, np.float32)).ravel(), wanted)

    def test_the_metadata_names_things_and_any_other_number_is_an_unseen_category(self):
        exported.write_files()
        rows, _ = self.export("activations")
        names = sorted(exported.ODD_NAMES)
        self.assertEqual(self.about["columns"], ["size", "colour", "a*/", "year", "rare"])
        self.assertEqual(self.about["categories"][:3], [None, names, None])
        self.assertEqual((self.about["classes"], self.about["targets"]), (names, ["kind"]))
        rows = rows[[0] * 6]
        rows[:, 1] = -1, 0.5, len(names), 1e30, np.inf, 0
        *unseen, seen = self.outputs(rows).tolist()
        self.assertEqual(unseen, unseen[:1] * 5)
        self.assertNotEqual(seen, unseen[0])
