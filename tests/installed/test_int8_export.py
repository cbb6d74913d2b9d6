"""export(int8=X) from Python: its figures are those of the file that it writes."""

import numpy as np
import onnxruntime
import pandas as pd

import minnow
from common import Case


class Int8Export(Case):
    def test_a_frame_with_categories_and_gaps_calibrates(self):
        draw = np.random.default_rng(0)
        size, side = draw.normal(size=300), draw.integers(2, size=300)
        y = 3 * size + side
        size[::9] = np.nan
        X = pd.DataFrame({"size": size, "side": np.array(["left", "right"])[side]})
        model = minnow.MinnowRegressor(epochs=3, device="cpu").fit(X, y)
        plain, figures = model.export("net.onnx"), model.export("net.onnx", int8=X)
        self.assertEqual(list(plain), ["flash_bytes", "ram_bytes", "multiply_adds"])
        self.assertEqual(set(figures) - set(plain), {"rows", "rms_difference", "max_difference"})
        self.assertLess(figures["flash_bytes"], plain["flash_bytes"] / 3)
        options = onnxruntime.SessionOptions()
        options.add_session_config_entry("session.x64quantprecision", "1")
        rows = np.column_stack([size, side]).astype(np.float32)
        (found,) = onnxruntime.InferenceSession("net.onnx", options).run(None, {"input": rows})
        rms = np.sqrt(np.mean((found.ravel() - model.predict(X)) ** 2))
        self.assertAlmostEqual(figures["rms_difference"], rms, delta=rms / 4)
        self.assertLess(rms, y.std() / 50)
        with self.assertRaises(ValueError):
            model.export("net.onnx", int8=X[["size"]])
        with self.assertRaisesRegex(TypeError, "as in int8=X, not True"):
            model.export("net.onnx", int8=True)
