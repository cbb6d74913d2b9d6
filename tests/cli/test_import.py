"""minnow import: its own exports, files that it must refuse, and other programs' weights."""

import math
import random
import struct
from pathlib import Path

import exported
import onnx_writer
from onnx_writer import field, integers, node, weights
from support import TEST_IMAGES, Case, read_npy, read_tensors, write_model, write_npy

FLAT = ("flat.npy", "--labels")
AMOUNTS = (*FLAT, "amounts.npy", "--layers", "dense(5) tanh dense")
# The arguments of train, and the loss that the export shows.
ON_ARRAYS = {
    "activations": (
        (*FLAT, "kinds.npy", "--layers", f"{exported.DEEP} dense"),
        "cross-entropy",
    ),
    "blocks": ((*FLAT, "amounts.npy", "--no-bias", "--layers", exported.BLOCKS), "mse"),
    "two classes": ((*FLAT, "flags.npy", "--layers", "dense(1)"), "binary-cross-entropy"),
    "bins and floors": ((*FLAT, "amounts.npy"), "mse"),
    "robust": ((*AMOUNTS, "--scale", "robust", "--loss", "huber"), "mse"),
    "unscaled": ((*AMOUNTS, "--scale", "none", "--loss", "mae"), "mse"),
    "log targets": ((*AMOUNTS, "--target-scale", "log"), "mse"),
    "counts": ((*AMOUNTS, "--loss", "poisson"), "poisson"),
    "quantiles": ((*AMOUNTS, "--loss", exported.BAND, "--target-scale", "log"), exported.BAND),
    "binned quantiles": (
        (*FLAT, "amounts.npy", "--loss", "quantile(0.3,0.6)"),
        "quantile(0.3,0.6)",
    ),
    "large offsets": (("far.npy", "--labels", "far.npy", "--layers", "dense(3) dense"), "mse"),
    "binned offsets": (("far.npy", "--labels", "amounts.npy", "--bins", "4"), "mse"),
    "a block after a global pool": (
        ("data", "--layers", "conv(3,3) globalmaxpool flatten residual(layernorm dense(3)) dense"),
        "cross-entropy",
    ),
    "own target": (("flat.npy", "--labels", "flat.npy"), "mse"),
    "whitened": (("data", "--layers", "whiten(2) gelu conv(3,3) batchnorm dense"), "cross-entropy"),
}


class Import(Case):
    def outputs(self, model, rows, *more):
        self.minnow("predict", model, rows, *more, "-o", "outputs.npy")
        return read_npy("outputs.npy")


class OwnExports(Import):
    def round_trip(self, rows):
        self.minnow("export", "model", "-o", "net.onnx")
        (done,) = [
            each for each in self.events("import", "net.onnx", "-o", "again") if "loss" in each
        ]
        (shape, found), (wanted_shape, wanted) = (self.outputs(m, rows) for m in ("again", "model"))
        self.assertEqual(shape, wanted_shape)
        self.assert_close(found, wanted)
        return done

    def test_every_case_of_the_exports_on_arrays(self):
        exported.write_files()
        for name, (words, rows) in exported.CASES.items():
            if words[0] == "train" and not words[1].endswith(".csv"):
                with self.subTest(name):
                    exported.train(self, name)
                    self.round_trip(rows)

    def test_every_loss_and_scaling_comes_back_and_trains_on(self):
        draw = random.Random(0)
        rows = [[draw.gauss(3, 2) for _ in range(4)] for _ in range(60)]
        write_npy("flat.npy", rows)
        write_npy("far.npy", [[1e6 + 10 * row[0], row[1]] for row in rows])
        write_npy("amounts.npy", [[math.exp(row[0] / 2), 1 + row[1] ** 2] for row in rows])
        write_npy("kinds.npy", [5 + 2 * (i % 3) for i in range(60)])
        write_npy("flags.npy", [i % 2 for i in range(60)])
        for name, (words, loss) in ON_ARRAYS.items():
            with self.subTest(name):
                self.minnow("train", *words, "--epochs", 2, "-o", "model")
                data = words[:1] if words[0] == "data" else words[:3]
                done = self.round_trip(TEST_IMAGES if words[0] == "data" else words[0])
                self.assertEqual(done["loss"], loss)
                self.minnow("train", *data, "--init", "again", "--epochs", 1, "-o", "model")
                self.assertNotEqual(read_tensors("model"), read_tensors("again"))

    def test_layers_classes_and_weights_come_back_as_they_were(self):
        layers = "conv(3,3,pad=same) gelu maxpool(2) dense(6) residual(layernorm sin(3)) dense(3)"
        self.minnow(
            "train", "data", "--layers", layers.removesuffix("(3)"), "--epochs=1", "-o=model"
        )
        self.round_trip(TEST_IMAGES)
        self.assertEqual(read_tensors("again"), read_tensors("model"))
        self.assertEqual(*(self.predictions(model, TEST_IMAGES) for model in ("again", "model")))

    def test_autoencoders_give_the_same_errors(self):
        draw = random.Random(0)
        write_npy("flat.npy", [[draw.gauss(3, 2) for _ in range(4)] for _ in range(60)])
        for rows, more in ("flat.npy", []), (TEST_IMAGES, ["--autoencoder"]):
            self.minnow("train", rows, "--autoencoder", "--epochs", 1, "-o", "model")
            self.minnow("export", "model", "-o", "net.onnx")
            self.minnow("import", "net.onnx", *more, "-o", "again")
            found, wanted = (self.predictions(model, rows) for model in ("again", "model"))
            self.assertEqual(found[0], wanted[0])
            self.assert_close(*([float(row[0]) for row in each[1:]] for each in (found, wanted)))

    def test_tables_and_ensembles_are_refused_with_the_reason(self):
        Path("t.csv").write_text("a,b\n" + "".join(f"{i % 7}.5,{i % 3}.5\n" for i in range(20)))
        for cause, words in {
            "table's model": ("train", "t.csv"),
            "ensemble": ("sweep", "data", "--layers", "dense", "--seeds", 2, "--top", 2),
        }.items():
            self.minnow(*words, "--epochs", 1, "-o", "model")
            self.minnow("export", "model", "-o", "net.onnx")
            self.refused(3, cause, "import", "net.onnx", "-o", "again")


class Graphs(Import):
    def write(self, row, nodes, **tensors):
        Path("net.onnx").write_bytes(onnx_writer.model(row, nodes, tensors))

    def not_imported(self, cause, *more, status=3):
        self.refused(status, cause, "import", "net.onnx", "-o", "model", *more)
        self.assertFalse(Path("model").exists())

    def test_what_the_layers_cannot_express_is_refused_by_name(self):
        pool = {"kernel_shape": [2, 2], "strides": [2, 2]}
        tensors = {"k": weights(2, 2, 1, 1), "w": weights(2, 2, 2, 2), "half": weights(2, 1, 1, 1)}
        tensors |= {"six": weights(values=[6]), "zero": weights(values=[0])}
        tensors |= {"pads": integers(0, 0, 1, 1, 0, 0, 1, 1), "shape": integers(-1, 5, 2, 5)}
        for cause, nodes in {
            "operators LSTM, Resize$": [node("LSTM", "a", "b"), node("Resize", "b", "y")],
            r"node 1 \(Conv\): it has group=2": [node("Conv", "a half", "y", group=2)],
            "dilations of 2": [node("Conv", "a w", "y", dilations=[2, 2])],
            "it has pads": [node("MaxPool", "a", "y", pads=[1, 1, 1, 1], **pool)],
            "ceil_mode": [node("AveragePool", "a", "y", ceil_mode=1, **pool)],
            "follows a Pad": [node("Pad", "a pads", "b"), node("MaxPool", "b", "y", **pool)],
            "mode": [node("Pad", "a pads", "y", mode="reflect")],
            'attribute "spin"': [node("Relu", "a", "y", spin=1)],
            "approximate": [node("Gelu", "a", "y", approximate="tanh")],
            "alpha is 0.5": [node("Elu", "a", "y", alpha=0.5)],
            "bounds": [node("Clip", "a zero six", "y")],
            "not the whole of a row": [node("Softmax", "a", "y", axis=1)],
            "both have layers": [node("Conv", "x k", "b"), node("Add", "a b", "y")],
            "joins two branches": [node("Mul", "a x", "y")],
            "picks a part": [node("Gather", "a zero", "y", axis=1)],
            "side by side": [node("Concat", "a x", "y", axis=1)],
            "first to last": [node("Transpose", "a", "y", perm=[0, 1, 3, 2])],
            "cannot rearrange": [node("Reshape", "a shape", "b"), node("GlobalMaxPool", "b", "y")],
            r"\(Exp\) is no part": [node("Exp", "a", "b"), node("Relu", "b", "y")],
            "not finite": [node("Div", "a zero", "y")],
            '"b" is not': [node("Relu", "b", "y")],
        }.items():
            with self.subTest(cause):
                self.write((2, 5, 5), [node("Conv", "x k", "a"), *nodes], **tensors)
                self.not_imported(cause)

    def test_further_inputs_and_outputs_are_named(self):
        nodes = [node("MatMul", "x w", "a"), node("Relu", "a", "y")]
        for cause, ports in {
            '2 inputs, the last being "mask"': ("x mask", "y"),
            r"np.array\(layer.mean\)": ("x sequential/normalization/Sub/y:0", "y"),
            "no input": ("", "y"),
            'outputs, "y" and "a"': ("x", "y a"),
        }.items():
            content = onnx_writer.model((1,), nodes, {"w": weights(1, 1)}, *ports)
            Path("net.onnx").write_bytes(content)
            self.not_imported(cause)

    def gives(self, row, wanted):
        self.minnow("import", "net.onnx", "-o", "model", "--overwrite")
        write_npy("x.npy", [row])
        self.assert_close(self.outputs("model", "x.npy")[1], wanted)

    def test_a_skip_connection_may_subtract(self):
        for operands, wanted in {"x a": [-6, -8], "a x": [6, 8]}.items():
            nodes = [node("MatMul", "x w", "a"), node("Sub", operands, "y")]
            self.write((2,), nodes, w=weights(2, 2, values=[1, 2, 3, 4]))
            self.gives([1.0, 2.0], wanted)

    def test_a_lone_output_may_be_picked(self):
        nodes = [node("MatMul", "x w", "a"), node("Gather", "a first", "y", axis=1)]
        self.write((2,), nodes, w=weights(2, 1, values=[3, 4]), first=field(2, 7) + field(7, 0))
        self.gives([1.0, 2.0], [11])

    def test_an_image_may_be_pooled_one_side_at_a_time(self):
        for axis, wanted in {2: [10], 3: [14]}.items():
            nodes = [node("ReduceMax", "x", "a", axes=[axis], keepdims=0)]
            nodes += [node("ReduceMean", "a", "b", axes=[2], keepdims=0)]
            self.write((1, 2, 3), [*nodes, node("MatMul", "b w", "y")], w=weights(1, 1, values=[2]))
            self.gives([[[1.0, 8.0, 0.0], [6.0, 2.0, 1.0]]], wanted)

    def test_a_file_that_is_cut_off_anywhere_is_refused(self):
        whole = onnx_writer.model((1,), [node("MatMul", "x w", "y")], {"w": weights(1, 1)})
        for size in range(1, len(whole)):
            Path("net.onnx").write_bytes(whole[:size])
            self.not_imported("cut off")

    def test_a_header_that_claims_too_much_is_refused(self):
        product = [node("MatMul", "x w", "y")]
        for cause, tensor in {
            "claims 1000000000 numbers, but it holds 1": weights(10**9, values=[1]),
            "claims 1e.18 numbers; the limit": weights(10**9, 10**9, values=[1]),
            "external_data=False": field(1, [1, 1]) + field(2, 1) + field(14, 1),
        }.items():
            self.write((1,), product, w=tensor)
            self.not_imported(f'tensor "w": .*{cause}')
        self.write((2**20, 2**20), product)
        self.not_imported("the input claims")
        self.write((1,), [node("ConstantOfShape", "n", "w"), *product], n=integers(10**9))
        self.not_imported("asks for 8.0 GB")
        self.write((1,), product * 65537)
        self.not_imported("65537 nodes; the limit is 65536")
        Path("net.onnx").write_bytes(field(1, 8) + b"\x3a" + onnx_writer.varint(2**40))
        self.not_imported(f"claims {2**40} bytes, but only 0 follow")

    def test_other_files_are_named(self):
        for cause, content in {"empty": b"", "web page": b"<html>", "not an ONNX": b"PK"}.items():
            Path("net.onnx").write_bytes(content)
            self.not_imported(cause)
        self.write((1,), [node("MatMul", "x w", "y")], w=weights(1, 1))
        self.refused(3, "minnow import", "show", "net.onnx")
        self.refused(2, "would overwrite the input", "import", "net.onnx", "-o", "net.onnx")

    def test_options_add_what_the_file_does_not_say(self):
        self.write((2,), [node("MatMul", "x w", "y")], w=weights(2, 2, values=[1, 0, 0, 1]))
        self.not_imported("names 3, but the net tells 2", "--classes", "a,b,c", status=2)
        self.not_imported("has 3 numbers", "--mean", "1,2,3", status=2)
        self.not_imported("above 0", "--divide", "0", status=2)
        self.not_imported("needs --layers", "--shape", "1x2", status=2)
        scaling = "--divide", "10", "--mean", "1,3", "--deviation", "2"
        write_npy("x.npy", [[50.0, 50.0]])
        said = self.minnow("import", "net.onnx", *scaling, "-o", "model").stderr
        self.assertIn("--loss cross-entropy", said)
        self.assert_close(self.outputs("model", "x.npy")[1], [2, 1])
        self.minnow("import", "net.onnx", *scaling, "--classes", "dog,cat", "-o", "model")
        self.assert_close(self.outputs("model", "x.npy")[1][:1], [1 / (1 + math.exp(-1))])
        self.assertEqual(self.predictions("model", "x.npy")[1], ["dog"])


class Weights(Import):
    """With no biases, the three layers take the row (1, 2) to (5, 2), (2, 5) and 12."""

    LAYERS = "--layers", "dense(2) relu dense(2) relu dense", "--no-bias"
    VALUES = [1, 2, 0, 1], [0, 1, 1, 0], [1, 2]

    def write(self, names, dtype="F32", values=VALUES):
        header, body = {}, b""
        for name, numbers in sorted(zip(names.split(), values, strict=True)):
            letter = {"F16": "e", "F64": "d"}.get(dtype, "f")
            start = 2 if dtype == "BF16" else 0
            content = b"".join(struct.pack(f"<{letter}", value)[start:] for value in numbers)
            header[f"{name}.weight"] = {"dtype": dtype, "shape": [len(numbers) // 2, 2]}
            header[f"{name}.weight"]["data_offsets"] = [len(body), len(body) + len(content)]
            body += content
        write_model("weights", header, body)
        write_npy("x.npy", [[1.0, 2.0]])

    def test_ordinary_names_and_every_precision_load(self):
        for names, dtype in {
            "0 2 4": "F16",
            "module.0 module.2 module.4": "BF16",
            "fc2 fc10 head": "F64",
            "net.layers.0 net.layers.1 net.layers.2": "F32",
        }.items():
            with self.subTest(names):
                self.write(names, dtype)
                layers = self.LAYERS[0], self.LAYERS[1] + "(1)", self.LAYERS[2]
                self.assertEqual(self.outputs("weights", "x.npy", *layers)[1], [12])

    def test_a_guess_is_refused_with_the_files_own_tensors(self):
        self.write("encoder decoder head")
        own = r"the file has decoder.weight \[2, 2\], encoder.weight \[2, 2\], head.weight \[1, 2\]"
        self.refused(3, f"both .*{own}", "import", "weights", *self.LAYERS, "-o", "model")
        self.write("fc1 fc2 fc3", "I32")
        self.refused(3, "is I32", "import", "weights", *self.LAYERS, "-o", "model")

    def test_numbers_that_leave_the_order_in_doubt_are_refused(self):
        self.write("fc1 fc head")
        self.refused(3, 'both "fc.weight" and', "import", "weights", *self.LAYERS, "-o", "model")
        self.write("up3 up2 up1")
        self.refused(3, 'both "up2.weight" and', "import", "weights", *self.LAYERS, "-o", "model")

    def test_two_lists_are_not_taken_for_two_blocks(self):
        """The row (1, 2) goes to (5, 2), (2, 5), (12, 5) and 22."""
        values = [self.VALUES[i] for i in (0, 1, 0, 2)]
        layers = "--layers", "dense(2) dense(2) dense(2) dense(1)", "--no-bias"
        self.write("block1.0 block1.2 block2.0 head", values=values)
        self.assertEqual(self.outputs("weights", "x.npy", *layers)[1], [22])
        self.write("fc1.0 fc2.0 fc1.1 head", values=values)
        self.refused(3, 'and "fc2.0.weight" fit', "import", "weights", *layers, "-o", "model")

    def test_bare_weights_export_directly(self):
        self.write("fc1 fc2 fc3")
        self.minnow("export", "weights", *self.LAYERS, "--divide", 4, "-o", "net.onnx")
        self.minnow("import", "net.onnx", "-o", "model")
        self.assertEqual(self.outputs("model", "x.npy")[1], [3])
        self.refused(3, "bare weights.*--layers", "export", "weights", "-o", "net.c")
        self.refused(2, "needs --layers", "export", "model", "--divide", 4, "-o", "net.c")
        self.refused(2, "knows its net", "export", "model", *self.LAYERS, "-o", "net.c")
