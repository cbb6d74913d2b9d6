"""minnow export to C: the files compile cleanly, and give what `predict` gives."""

import array
import json
import math
import os
import random
import re
import shutil
import struct
from pathlib import Path

import exported
import integers
from integers import SANITIZE, STRICT
from support import SANITIZED, TRAIN, Case, floats, read_npy, write_npy

CORTEX = ["arm-none-eabi-gcc", "-std=c99", "-Os", "-mthumb", "-mcpu=cortex-m4", "-mfloat-abi=hard"]

FLOAT_ONLY = (
    "activations",
    "lone outputs among pairs",
    "windows",
    "folds of gauges",
    "autoencoder",
    "blocks on images",
    "one block and no more",
)

# The struct letters of each call's row and outputs.
CALLS = {"predict": "ff", "predict_with": "ff", "predict_doubles": "df", "predict_precise": "dd"}

# Outputs for the rows on stdin, from CALL.
MAIN = """
#include "net.h"
#include <stdio.h>
int main(void) {
  static IN in[NET_INPUTS];
  static OUT out[NET_OUTPUTS];
  static float work[NET_WORK];
  (void)work;
  while (fread(in, sizeof in, 1, stdin)) {
    CALL;
    fwrite(out, sizeof out, 1, stdout);
  }
#ifdef NET_CLASSES
  for (int i = 0; i < NET_CLASSES; i++)
    fprintf(stderr, "%s|", net_classes[i]);
#endif
}
"""

# The derivatives for the rows on stdin.
DERIVATIVES = """
#include "net.h"
#include <stdio.h>
int main(void) {
  static IN in[NET_INPUTS];
  static float out[NET_OUTPUTS], by[NET_OUTPUTS * NET_INPUTS], work[NET_DERIVATIVES_WORK + 1];
  work[NET_DERIVATIVES_WORK] = 7;
  while (fread(in, sizeof in, 1, stdin)) {
    CALL(in, out, by, work);
    fwrite(by, sizeof by, 1, stdout);
  }
  return work[NET_DERIVATIVES_WORK] != 7;
}
"""
# Outputs for the one row on stdin, from threads that run at once on stacks of 128 kB.
THREADS = """
#include "net.h"
#include <pthread.h>
#include <stdio.h>
static float in[NET_INPUTS], out[COUNT][NET_OUTPUTS];
static void *predict(void *own) {
  net_predict(in, own);
  return NULL;
}
int main(void) {
  pthread_t threads[COUNT];
  pthread_attr_t small;
  pthread_attr_init(&small);
  pthread_attr_setstacksize(&small, 128 << 10);
  int failed = !fread(in, sizeof in, 1, stdin);
  for (int i = 0; i < COUNT; i++)
    failed |= pthread_create(&threads[i], &small, predict, out[i]);
  for (int i = 0; i < COUNT; i++)
    pthread_join(threads[i], NULL);
  return failed || !fwrite(out, sizeof out, 1, stdout);
}
void *__wrap_malloc(size_t size) {
  return (void)size, NULL;
}
"""


class Export(Case):
    def build_and_run(self, main, flags, rows, letter):
        """Returns its stdout and stderr for the rows, which are packed by that struct letter."""
        Path("main.c").write_text(main)
        self.run_program("cc", "-std=c99", *flags, *STRICT, "main.c", "net.c", "-lm", "-o", "run")
        Path("rows").write_bytes(struct.pack(f"{len(rows)}{letter}", *rows))
        with open("rows", "rb") as source, open("outputs", "wb") as sink:
            said = self.run_program("./run", stdin=source, stdout=sink).stderr
        return Path("outputs").read_bytes(), said

    def run_export(self, rows, call=None):
        """Through the call that the header prefers, unless one is named."""
        header = Path("net.h").read_text(encoding="utf-8")
        preferred = re.findall(r"Prefer this one.*\nvoid net_(\w+)", header)
        (call,) = [call] if call else preferred or ["predict"]
        given, taken = CALLS[call]
        types = {"f": "float", "d": "double"}
        flags = [f"-DIN={types[given]}", f"-DOUT={types[taken]}"]
        flags += [f"-DCALL=net_{call}(in, out{'' if call == 'predict' else ', work'})"]
        flags += SANITIZE if SANITIZED else ["-O2"]
        outputs, classes = self.build_and_run(MAIN, flags, rows, given)
        return list(array.array(taken, outputs)), classes.split("|")[:-1]

    def export(self, name):
        """Returns the notes, the rows as the export takes them, and what `predict` gives."""
        path, wanted = exported.train(self, name)
        said = self.minnow("export", "model", "-o", "net.c").stderr
        return said, exported.rows_of(path, *exported.documented_columns()), wanted

    def check_derivatives(self, path, rows):
        self.minnow("export", "model", "-o", "net.c")
        wide = "net_derivatives_doubles" in Path("net.h").read_text(encoding="utf-8")
        flags = ["-DNET_DERIVATIVES", f"-DIN={'double' if wide else 'float'}"]
        flags += [f"-DCALL=net_derivatives{'_doubles' * wide}"]
        found, _ = self.build_and_run(DERIVATIVES, flags, rows, "fd"[wide])
        self.minnow("predict", "model", path, "--derivatives", "--device=cpu", "-o", "slopes.npy")
        self.assert_close_to_scale(floats(found), read_npy("slopes.npy")[1], 1e-4)

    def test_every_kind_of_model_gives_what_predict_gives(self):
        exported.write_files()
        for name in exported.CASES:
            with self.subTest(name):
                path, wanted = exported.train(self, name)
                result = self.minnow("export", "model", "--int8", path, "-o", "net.c", "--json")
                rows = exported.rows_of(path, *exported.documented_columns())
                found, classes = self.run_export(rows)
                exported.check(self, name, result.stderr, found, wanted)
                found = integers.answers(integers.run_on_host(self, integers.packed(rows)))
                rms = exported.check_int8(self, found, wanted)
                self.assertAlmostEqual(
                    json.loads(result.stdout)["rms_difference"], rms, delta=rms / 1000
                )
                if name == "activations":
                    self.assertEqual(classes, sorted(exported.ODD_NAMES))
                if "autoencoder" in name:
                    self.assertIn("net0_spreads[1] = {\n  255.0f,", Path("net.c").read_text())
                if name == "folds of gauges":
                    kept = [None, ["east", "north", "south"], ["leak"], None]
                    self.assertEqual(exported.documented_columns()[1], [[], *kept])
                self.check_derivatives(path, rows)

    def test_blocks_in_sequence_share_the_room_for_their_skip_connections(self):
        write_npy("x", [0.5, 1, 2, 3, 5, 8], (2, 3))
        write_npy("y", [0, 1])
        for layers, skips in ("residual(tanh) residual(tanh)", 3), ("residual(residual(tanh))", 6):
            self.minnow(
                "train",
                "x",
                "--labels",
                "y",
                "--layers",
                f"{layers} dense",
                "--epochs",
                0,
                "-o",
                "model",
            )
            self.minnow("export", "model", "-o", "net.c")
            self.assertIn(f"#define NET_WORK {3 + skips}\n", Path("net.h").read_text())

    def test_a_far_target_keeps_its_digits(self):
        lines = [f"{x},{1_700_000_000 + 3 * x}" for x in range(-10, 11)] * 10
        Path("line.csv").write_text("\n".join(["x,due", *lines]))
        words = "line.csv", "--layers", "dense", "--lr", 0.05, "--epochs", 100, "--device", "cpu"
        for command in ("train",), ("sweep", "--folds", 3):
            self.minnow(*command, *words, "-o", "model")
            self.assertIn(
                "so call net_predict_precise", self.minnow("export", "model", "-o", "net.c").stderr
            )
            found = [due - 1_700_000_000 for due in self.run_export([-7, 2.5])[0]]
            self.assert_close(found, [-21, 7.5], 0.001)

    def test_a_floor_is_exactly_zero_beside_a_far_target(self):
        lines = [f"{x},{max(x - 150, 0) / 13},{50000.1 + x / 1000}" for x in range(300)]
        Path("t.csv").write_text("\n".join(["x,rain,level", *lines]))
        words = "t.csv", "--target", "rain,level", "--epochs", 20, "--device", "cpu", "-o", "model"
        for command in ("train",), ("sweep", "--folds", 3):
            self.minnow(*command, *words)
            self.minnow("export", "model", "-o", "net.c")
            found = self.run_export(range(300))[0]
            rows = self.predictions("model", "t.csv", "--device", "cpu")[1:]
            rain, level = ([float(row[i]) for row in rows] for i in range(2))
            self.assertEqual(min(found[::2]), 0)
            self.assert_close(found[::2], rain)
            self.assert_close([a - b for a, b in zip(found[1::2], level, strict=True)], [0] * 300)

    def test_the_calls_with_floats_round_what_the_precise_one_gives(self):
        exported.write_files()
        for name, call in (
            ("far target", "predict"),  # which must know -999.9 as a float
            ("far image", "predict_with"),
            ("folds of a far target", "predict_doubles"),
        ):
            _, rows, _ = self.export(name)
            rounded = list(array.array("f", self.run_export(rows)[0]))
            self.assertEqual(self.run_export(rows, call)[0], rounded)

    def test_a_sentinel_never_hides_a_category_or_a_zero(self):
        rows, wanted = exported.train_with_odd_sentinels(self)
        self.minnow("export", "model", "-o", "net.c")
        self.assert_close(self.run_export([cell for row in rows for cell in row])[0], wanted)

    def in_threads(self, count, *flags):
        Path("main.c").write_text(THREADS)
        flags = (*STRICT, "-Wstack-usage=2000", "-O1", "-pthread", f"-DCOUNT={count}", *flags)
        self.run_program("gcc", *flags, "main.c", "net.c", "-lm", "-o", "run")
        with open("row", "rb") as given, open("outputs", "wb") as taken:
            self.run_program("./run", stdin=given, stdout=taken)
        return floats(Path("outputs").read_bytes())

    def test_a_large_net_needs_no_large_stack(self):
        draw = random.Random(0)
        write_npy("y", [0, 1])
        layers = (
            "--layers",
            "conv(16,3) residual(relu) maxpool(32) layernorm dense",
            "--scale",
            "standard",
        )
        image = [draw.randrange(4) for _ in range(384 * 384)]
        for mean in 0.0, 1e5:  # beside the second a float is coarse, so the export takes doubles
            values = [mean + sign * value for sign in (1, -1) for value in image]
            write_npy("x", values, (2, 384, 384))
            Path("row").write_bytes(struct.pack(f"{len(values)}f", *values))
            self.minnow("train", "x", "--labels", "y", *layers, "--epochs", 0, "-o", "model")
            self.minnow("predict", "model", "x", "--device", "cpu", "-o", "wanted.npy")
            wanted = read_npy("wanted.npy")[1][:2]
            said = self.minnow("export", "model", "-o", "net.c").stderr
            self.assertEqual("net_predict_doubles" in said, mean > 0)
            self.assert_close(self.in_threads(3), wanted * 3)
        no_heap = "-Wl,--wrap=malloc"
        self.assertTrue(all(map(math.isnan, self.in_threads(1, no_heap))))
        self.assert_close(self.in_threads(1, no_heap, "-DNET_NO_HEAP"), wanted)
        self.run_program("c++", "-x", "c++", *STRICT, "-c", "net.c")

    def compile_all(self, *compiler):
        if SANITIZED:
            self.skipTest("a build with no sanitizers gives the compiler the same text")
        if not shutil.which(compiler[0]):
            self.skipTest(f"there is no {compiler[0]}")
        exported.write_files()
        for number, name in enumerate(FLOAT_ONLY + ("folds of targets", "folds of a far target")):
            path, _ = exported.train(self, name)
            self.minnow("export", "model", "--int8", path, "-o", f"net{number}.c")
        self.run_program(*compiler, *STRICT, "-c", *Path().glob("net?.c"))

    def test_it_is_cpp_too(self):
        self.compile_all("c++", "-x", "c++", "-O1")

    def test_clang_has_no_warning(self):
        self.compile_all("clang", "-std=c99")

    def test_it_compiles_for_a_cortex_m_and_needs_only_libm(self):
        self.compile_all(*CORTEX)
        listed = self.run_program("arm-none-eabi-nm", *Path().glob("net?.o")).stdout
        symbols = re.findall(r" (\w) (\w+)\n", listed)
        self.assertEqual({kind for kind, _ in symbols} - set("tTrRU"), set())  # nothing writable
        needed = {name for kind, name in symbols if kind == "U" and "__aeabi" not in name}
        libm = {"expf", "expm1f", "log1pf", "erfcf", "tanhf", "sinf", "sqrtf"}
        self.assertLessEqual(needed, libm | {"memset", "memcpy"})  # which GCC makes of loops
        for number in range(len(FLOAT_ONLY)):  # the chip has no doubles, so each would be a call
            listed = self.run_program("arm-none-eabi-nm", f"net{number}.o").stdout
            self.assertNotRegex(listed, r"__aeabi_(d|\w+2d)")

    def test_the_function_is_named_after_the_file(self):
        self.minnow(*TRAIN, "-o", "model")
        for file, name in ("My net.v2", "My_net_v2"), ("3d", "net_3d"):
            self.minnow("export", "model", "-o", f"data/{file}.c")
            self.run_program("cc", *STRICT, "-c", f"data/{file}.c", "-o", "net.o")
            self.assertIn(f" T {name}_predict\n", self.run_program("nm", "net.o").stdout)

    def test_it_replaces_an_export_but_nobody_elses_source(self):
        self.minnow(*TRAIN, "-o", "model")
        for _ in range(2):
            self.assertEqual(self.events("export", "model", "-o", "net.c")[0]["event"], "done")
        for own in "main.c", "main.h":
            Path(own).write_text("int mine;\n")
            self.refused(2, f"{own} is there already", "export", "model", "-o", "main.c")
            self.assertEqual([path.read_text() for path in Path().glob("main.*")], ["int mine;\n"])
            os.remove(own)
        self.assertEqual(list(Path().glob(".minnow*")), [])

    def test_wrong_usage(self):
        self.minnow(*TRAIN, "-o", "model")
        os.rename("model", "model.onnx")
        self.refused(2, "needs -o FILE", "export", "model.onnx")
        self.refused(2, "name a .onnx file, or a .c", "export", "model.onnx", "-o", "net.pt")
        self.refused(2, "would overwrite the input", "export", "model.onnx", "-o", "model.onnx")
        self.refused(2, "#include cannot name", "export", "model.onnx", "-o", 'a"b.c')
        self.refused(1, "its folder does not exist", "export", "model.onnx", "-o", "no/net.c")
        self.refused(3, "No such file", "export", "absent", "-o", "net.c")
