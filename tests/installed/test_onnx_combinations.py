"""ONNX Runtime gives what `predict` gives for jobs drawn at random, in float32 and in int8."""

import json

import numpy as np
import onnxruntime

from common import test_combinations


class Onnx(test_combinations.Drawn):
    def run_export(self, job, *words):
        self.minnow("export", "model", *words, "-o", "net.onnx")
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.x64quantprecision", "1")
        options.intra_op_num_threads = 1
        session = onnxruntime.InferenceSession("net.onnx", options)
        about = session.get_modelmeta().custom_metadata_map
        columns = (json.loads(about.get(key, "null")) for key in ("columns", "categories"))
        (port,) = session.get_inputs()
        kind = {"tensor(float)": np.float32, "tensor(double)": np.float64}[port.type]
        rows = np.array(self.exported_rows(job, *columns), kind).reshape(-1, *port.shape[1:])
        return session.run(["output"], {"input": rows})[0].ravel().tolist()

    def check(self, job, *_):
        wanted = self.outputs("model", job.new)
        self.assert_agree(self.run_export(job), wanted, 1e-4, "ONNX")
        self.int8_error(self.run_export(job, "--int8", job.new), wanted)

    def test_each_job_exports(self):
        self.for_each_job(self.check)
