"""minnow export --int8 on a Cortex-M3: its results, its costs, and the sizes that it prints."""

import gzip
import json
import math
import random
import re
import shutil
import struct
from pathlib import Path

import exported
import integers
from support import (
    IMAGES,
    LABELS,
    SHARED,
    TEST_IMAGES,
    TEST_LABELS,
    TRAIN,
    Case,
    needs_shared,
    write_npy,
    write_pair,
)

DIGITS = "conv(16,3) relu maxpool(2) conv(32,3) relu maxpool(2) dense"
COMPILER = ["arm-none-eabi-gcc", "-std=c99", "-Os", "-mthumb", "-mcpu=cortex-m3", "-nostdlib"]
SECTIONS = ["-ffunction-sections", "-fdata-sections", "-Wl,--gc-sections"]
LAYOUT = "-Wl,--section-start=.vectors=0,-Ttext=0x100,-Tbss=0x20000000,-e,reset,-u,vectors"
# Under -icount shift=0 an instruction takes a nanosecond, so a tick of the board's clock is 40.
QEMU = ["qemu-system-arm", "-M", "mps2-an385", "-cpu", "cortex-m3", "-icount", "shift=0"]
QEMU += ["-display", "none", "-serial", "none", "-monitor", "none", "-semihosting"]
FIRMWARE = Path(__file__).with_name("cortex_m3.c").resolve()
MNIST = SHARED / "data/mnist"


class Int8(Case):
    def export(self, *words):
        (done,) = self.events("export", "model", *words, "-o", "net.c")
        return done

    def train(self, data, layers, epochs=1):
        words = "--layers", layers, "--epochs", epochs, "--device", "cpu"
        self.minnow("train", data, *words, "-o", "model")

    def linked(self, call):
        """The flash of all that the call needs from net.c, and what it needs from elsewhere."""
        flags = *SECTIONS, f"-Wl,-e,{call},--warn-unresolved-symbols"
        said = self.run_program(*COMPILER, *flags, "net.c", "-o", "linked").stderr
        flash, data, bss = self.run_program("arm-none-eabi-size", "linked").stdout.split()[6:9]
        self.assertEqual(data, "0")
        self.assertLess(int(bss), 4)  # the linker's own padding
        return int(flash), set(re.findall(r"undefined reference to .(\w+)", said))

    def on_chip(self, rows, done):
        """Holds the printed sizes to the real ones. Returns the outputs and the instructions."""
        for tool in COMPILER[0], QEMU[0]:
            if not shutil.which(tool):
                self.skipTest(f"there is no {tool}")
        call, given, taken = "net_predict", "float", "float"
        if "rows" in done:
            call, taken = "net_predict_int8", "int32_t"
            given = "uint8_t" if integers.takes_bytes() else "int32_t"
        flash, needed = self.linked(call)
        if "rows" in done:
            self.assertLessEqual(needed, {"memcpy", "memset"})  # so no soft float, nor any libm
        flags = *SECTIONS, LAYOUT, "-I.", f"-DPREDICT={call}", f"-DIN={given}", f"-DOUT={taken}"
        self.run_program(*COMPILER, *flags, FIRMWARE, "net.c", "-lgcc", "-o", "firmware")
        Path("rows").write_bytes(rows)
        self.run_program(*QEMU, "-kernel", "firmware")
        stack, ticks = struct.unpack("<2I", Path("cost").read_bytes())
        self.assertAlmostEqual(done["flash_bytes"], flash, delta=500)
        self.assertTrue(stack <= done["ram_bytes"] <= stack + 250, (stack, done))
        return Path("outputs").read_bytes(), 40 * ticks

    def assert_runs_as_on_host(self, rows, done):
        wanted = integers.run_on_host(self, rows)
        found, instructions = self.on_chip(rows, done)
        self.assertEqual(found, wanted)
        self.assertGreater(instructions, done["multiply_adds"])
        return instructions

    def test_the_digit_net_fits_a_small_chip(self):
        write_pair(IMAGES, LABELS, 100, side=28)
        write_pair(TEST_IMAGES, TEST_LABELS, 10, side=28)
        self.train("data", DIGITS)
        pixels = Path(IMAGES).read_bytes()[16 : 16 + 8 * 784]
        done = self.export("--int8", "data")
        self.assertEqual(done["rows"], 100)  # the training rows
        self.assertEqual(done["multiply_adds"], 26 * 26 * 16 * 9 + 11 * 11 * 32 * 144 + 800 * 3)
        self.assertLess(self.assert_runs_as_on_host(pixels, done), 6e6)
        self.assertLess(done["ram_bytes"], 8000)
        done = self.export()
        self.on_chip(struct.pack("784f", *pixels[:784]), done)
        self.assertLess(done["ram_bytes"], 4 * 16 * 26 * 26 / 2)  # half of one whole convolution

    @needs_shared
    def test_mnist_loses_at_most_a_fifth_of_a_point(self):
        self.train(MNIST, DIGITS)
        done = self.export("--int8", MNIST)
        pixels = gzip.decompress((MNIST / "t10k-images-idx3-ubyte.gz").read_bytes())[16:]
        labels = gzip.decompress((MNIST / "t10k-labels-idx1-ubyte.gz").read_bytes())[8:]
        outputs = struct.iter_unpack("10i", integers.run_on_host(self, pixels, "-O3"))
        right = sum(
            row.index(max(row)) == label for row, label in zip(outputs, labels, strict=True)
        )
        _, *predicted = self.predictions("model", MNIST, "--device", "cpu")
        in_float = sum(int(row[0]) == label for row, label in zip(predicted, labels, strict=True))
        self.assertGreater(in_float, 9700)
        self.assertGreaterEqual(right, in_float - 20)
        self.assertLess(self.assert_runs_as_on_host(pixels[: 8 * 784], done), 6e6)

    def test_other_nets_are_as_quick_for_their_size(self):
        write_pair(IMAGES, LABELS, 40, side=16)
        write_pair(TEST_IMAGES, TEST_LABELS, 10, side=16)
        for layers in (
            "dense(100) tanh layernorm dense(50) relu dense",
            "conv(12,5,pad=same) batchnorm gelu avgpool(2) residual(conv(12,3,pad=same) relu "
            "conv(12,3,pad=same)) maxpool(3,stride=2) conv(30,1) relu globalavgpool dense",
        ):
            with self.subTest(layers):
                self.train("data", layers)
                done = self.export("--int8", "data")
                pixels = Path(IMAGES).read_bytes()[16 : 16 + 4 * 256]
                self.assertLess(
                    self.assert_runs_as_on_host(pixels, done), 7 * done["multiply_adds"]
                )

    def test_tables_with_dates_categories_and_missing_cells_run_there_too(self):
        exported.write_files()
        for name in "encoded", "folds of gauges":
            with self.subTest(name):
                path, _ = exported.train(self, name)
                done = self.export("--int8", path)
                cells = exported.rows_of(path, *exported.documented_columns())
                self.assertTrue(any(map(math.isnan, cells)))
                self.assert_runs_as_on_host(integers.packed(cells), done)
                flash = self.export()["flash_bytes"]
                self.assertAlmostEqual(flash, self.linked("net_predict")[0], delta=500)

    def test_no_integer_that_goes_in_overflows_another(self):
        exported.write_files()
        path, _ = exported.train(self, "encoded")
        self.export("--int8", path)
        extremes = -(2**31), 1 - 2**31, -1, 0, 2**31 - 1
        rows = struct.pack("20i", *(cell for cell in extremes for _ in range(4)))
        trap = "-fsanitize=undefined", "-fsanitize-undefined-trap-on-error"
        fares = integers.answers(integers.run_on_host(self, rows, *trap))
        self.assertTrue(all(0 <= fare < 50 for fare in fares), fares)

    def test_the_float_call_stays_as_it_is(self):
        self.minnow(*TRAIN, "-o", "model")
        sizes = self.export()
        head, *floats = Path("net.c").read_text().partition("#include <math.h>")
        self.export("--int8", "data")
        start, optional = Path("net.c").read_text().split("#ifndef NET_INT8_ONLY\n")
        self.assertTrue(start.startswith(head))
        self.assertEqual(optional, "".join(floats) + "#endif\n")
        (done,) = self.events("export", "model", "-o", "net.onnx")
        self.assertEqual(done | {"seconds": 0}, sizes | {"seconds": 0})

    def test_it_says_how_well_it_agrees(self):
        write_pair(IMAGES, LABELS, 2500)
        self.minnow(*TRAIN, "-o", "model")
        said = self.minnow("export", "model", "--int8", IMAGES, "-o", "net.c").stderr
        self.assertRegex(said, r"class for 100.00% of 2000 of the 2500 rows; .*\nSize: .* 624 mul")

    def test_a_wild_row_does_not_spoil_the_others(self):
        draw = random.Random(0)
        rows = [(draw.gauss(0, 1), draw.gauss(50, 10)) for _ in range(4000)]

        def write(path, rows):
            Path(path).write_text(
                "".join(["a,b,y\n", *(f"{a},{b},{a + b / 10}\n" for a, b in rows)])
            )

        write("rows.csv", rows)
        self.train("rows.csv", "dense(8) relu dense", 20)
        write("wild.csv", rows[:3000] + [(1e7, 50)] * 2 + rows[3002:])  # one of the two is drawn
        result = self.minnow("export", "model", "--int8", "wild.csv", "-o", "net.c", "--json")
        self.assertRegex(result.stderr, r"without 1 row of wild.csv \(row 300[12]\)")
        self.assertEqual(len(re.findall(r"row \d", result.stderr)), 1)  # none by sample index
        self.assertEqual(json.loads(result.stdout)["rows"], 1999)
        cells = [cell for row in rows[:100] for cell in row]
        found = integers.answers(integers.run_on_host(self, integers.packed(cells)))
        _, *wanted = self.predictions("model", "rows.csv", "--device", "cpu")
        for one, (other,) in zip(found, wanted[:100], strict=True):
            self.assertAlmostEqual(one, float(other), delta=0.1)  # of a range of 10

        words = "export", "model", "-o", "net.c", "--int8"
        self.assertNotIn("Note", self.minnow(*words, "rows.csv").stderr)
        write("few.csv", rows[:1])
        self.assertIn("its ranges from only 1 row,", self.minnow(*words, "few.csv").stderr)

    def test_wrong_usage(self):
        self.minnow(*TRAIN, "-o", "model")
        words = "export", "model", "-o", "net.c"
        write_npy("narrow.npy", [[0.5, 1.5]])
        self.refused(3, "the model takes", *words, "--int8", "narrow.npy")
        self.refused(3, "No such file", *words, "--int8", "absent.csv")
        self.refused(2, "--int8 needs a value", *words, "--int8")
        self.refused(2, "--header describes the rows of --int8", *words, "--header", "no")
        write_npy("wide.npy", [0.5, 1.5] * 65537, (2, 65537))
        write_npy("y.npy", [0, 1])
        self.minnow(
            "train", "wide.npy", "--labels=y.npy", "--layers=dense", "--epochs=0", "-o=model"
        )
        self.refused(2, "adds up 65537 numbers; int8 takes at most", *words, "--int8", "wide.npy")
        self.assertEqual(list(Path().glob("net.*")), [])
