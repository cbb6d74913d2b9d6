"""Holds an imported net to ONNX Runtime. Its users put tests/cli on the path."""

import numpy as np
import onnxruntime

from support import Case


def run_onnx(path, rows):
    """The last output, a row at a time, as a fixed batch of one needs."""
    session = onnxruntime.InferenceSession(path)
    (port,) = session.get_inputs()
    kind = {"float": np.float32, "double": np.float64, "uint8": np.uint8}[port.type[7:-1]]
    batch = port.shape[0] if isinstance(port.shape[0], int) else 1
    found = [session.run(None, {port.name: np.array([row] * batch, kind)})[-1] for row in rows]
    tables = [[list(each[0].values())] if isinstance(each, list) else each for each in found]
    return np.array([np.reshape(table, (batch, -1))[0] for table in tables])


class ImportCase(Case):
    def agrees(self, shape, *options, rows=None, outputs=slice(None)):
        """Imports net.onnx, compares those of its outputs, and returns what the tool said."""
        if rows is None:
            rows = np.random.default_rng(0).normal(size=(5, *shape)).astype(np.float32)
        np.save("x.npy", rows)
        said = self.minnow("import", "net.onnx", "-o", "model", *options).stderr
        self.minnow("predict", "model", "x.npy", "-o", "y.npy", "--overwrite")
        wanted = run_onnx("net.onnx", rows)[:, outputs]
        self.assert_close(np.load("y.npy").ravel(), wanted.ravel())
        return said

    def not_imported(self, cause, *options, status=3):
        self.refused(status, cause, "import", "net.onnx", "-o", "model", *options)
