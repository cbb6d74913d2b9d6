"""minnow export to C: the files compile cleanly, and give what `predict` gives."""

import ast
import math
import os
import random
import re
import shutil
import struct
from pathlib import Path

import exported
from support import TRAIN, Case, floats, read_npy, write_npy

STRICT = [
    "-Wall",
    "-Wextra",
    "-Wpedantic",
    "-Wshadow",
    "-Wconversion",
    "-Wdouble-promotion",
    "-Werror",
]
CORTEX = ["arm-none-eabi-gcc", "-std=c99", "-Os", "-mthumb", "-mcpu=cortex-m4", "-mfloat-abi=hard"]
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

# Outputs for the rows on stdin: from net_predict, or with DOUBLES from net_predict_doubles.
MAIN = """
#include "net.h"
#include <stdio.h>
int main(void) {
  static float out[NET_OUTPUTS], work[NET_WORK];
  static DOUBLES in[NET_INPUTS];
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


def documented_columns():
    """The names and categories that net.h lists."""
    names, categories = [], []
    for line in Path("net.h").read_text(encoding="utf-8").split("\n"):
        if found := re.fullmatch(r' \*   (?:in\[\d+\]| +(\d+))  (".*")', line):
            literal = re.sub(
                r"[^ -~]", lambda c: "".join(f"\\{b:o}" for b in c[0].encode()), found[2]
            )
            text = ast.literal_eval("b" + literal.replace("?\\?", "??")).decode()
            if found[1] is None:
                names.append(text)
                categories.append(None)
            else:
                categories[-1] = [*(categories[-1] or []), text]
                assert len(categories[-1]) == int(found[1]) + 1
    return names, categories


class Export(Case):
    def run_export(self, rows):
        doubles = "const double *in" in Path("net.h").read_text(encoding="utf-8")
        call = (
            "net_predict_doubles(in, out, work)" if doubles else "net_predict(in, out), (void)work"
        )
        kind = "double" if doubles else "float"
        Path("main.c").write_text(MAIN.replace("DOUBLES", kind).replace("CALL", call))
        more = SANITIZE if os.environ.get("MINNOW_SANITIZED") else ["-O2"]
        self.run_program("cc", "-std=c99", *more, *STRICT, "main.c", "net.c", "-lm", "-o", "run")
        Path("rows").write_bytes(struct.pack(f"{len(rows)}{kind[0]}", *rows))
        with open("rows", "rb") as given, open("outputs", "wb") as taken:
            classes = self.run_program("./run", stdin=given, stdout=taken).stderr
        return floats(Path("outputs").read_bytes()), classes.split("|")[:-1]

    def test_every_kind_of_model_gives_what_predict_gives(self):
        exported.write_files()
        for name in exported.CASES:
            with self.subTest(name):
                path, wanted = exported.train(self, name)
                said = self.minnow("export", "model", "-o", "net.c").stderr
                self.assertEqual(
                    'too coarse for the large numbers of column "stamp"' in said,
                    name in ("timestamps", "folds of targets"),
                )
                found, classes = self.run_export(exported.rows_of(path, *documented_columns()))
                self.assert_close(found, wanted.values)
                if name == "activations":
                    self.assertEqual(classes, sorted(exported.ODD_NAMES))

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
        layers = ("--layers", "conv(16,3) relu maxpool(32) dense", "--scale", "standard")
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
        if not shutil.which(compiler[0]):
            self.skipTest(f"there is no {compiler[0]}")
        exported.write_files()
        names = "activations", "folds of targets", "lone outputs among pairs", "windows"
        for number, name in enumerate(names):
            exported.train(self, name)
            self.minnow("export", "model", "-o", f"net{number}.c")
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
        self.assertLessEqual(needed, {"expf", "erfcf", "tanhf", "memset"})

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
