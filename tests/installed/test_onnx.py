"""minnow export to ONNX: the checker passes it, and ONNX Runtime gives what `predict` gives."""

import json

import numpy as np
import onnx
import onnxruntime

from common import Case, exported


class Onnx(Case):
    def open_export(self):
        self.said = self.minnow("export", "model", "-o", "net.onnx").stderr
        onnx.checker.check_model("net.onnx", full_check=True)
        self.session = onnxruntime.InferenceSession("net.onnx")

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
