"""A model remembers that its arrays have their channels last."""

import itertools
import math
from pathlib import Path

import onnx_writer
from support import Case, write_npy

ROWS = 6
LAST = "last.npy", "--channels-last"
QUICK = "--labels", "y.npy", "--layers", "dense", "--epochs", 1


def write_both(channels, *plane):
    """The same rows as first.npy and last.npy."""
    rows, each, places = range(ROWS), range(channels), range(math.prod(plane))
    first = [math.sin(n + 2 * c + p * p) for n, c, p in itertools.product(rows, each, places)]
    last = [math.sin(n + 2 * c + p * p) for n, p, c in itertools.product(rows, places, each)]
    write_npy("first.npy", first, (ROWS, channels, *plane))
    write_npy("last.npy", last, (ROWS, *plane, channels))
    write_npy("flat.npy", first, (ROWS, len(first) // ROWS))
    write_npy("y.npy", [n / 2 for n in rows])


class Remembered(Case):
    def agrees(self, *words):
        """Flat rows have their channels first under any model."""
        self.assertEqual(self.predictions("model", *words), self.predictions("model", "flat.npy"))

    def test_where_the_axes_are_equal_it_decides_unless_the_option_is_given(self):
        for shape in (3, 3, 3), (4, 4):
            write_both(*shape)
            self.minnow("train", *LAST, *QUICK, "-o", "model")
            self.agrees("last.npy")
            self.agrees("first.npy", "--channels-last=false")

    def test_an_array_that_fits_only_with_its_channels_first_is_read_so(self):
        for shape in (3, 4, 5), (3, 5, 3), (3, 3, 5), (1, 5, 5), (2, 7):
            write_both(*shape)
            self.minnow("train", *LAST, *QUICK, "-o", "model")
            self.agrees("last.npy")
            self.agrees("first.npy")

    def test_grey_images_may_lack_their_axis(self):
        write_both(1, 4, 5)
        self.minnow("train", *LAST, *QUICK, "-o", "model")
        write_both(4, 5)
        self.agrees("first.npy")

    def test_an_ensemble_and_a_model_that_goes_on_keep_it(self):
        write_both(3, 3, 3)
        self.minnow("sweep", *LAST, *QUICK, "--seeds=2", "--top=2", "--validation=0", "-o", "model")
        self.agrees("last.npy")
        self.minnow("train", *LAST, *QUICK, "-o", "parent")
        for words, name in (LAST, "told"), (["last.npy"], "model"):
            self.minnow("train", *words, *QUICK, "--init", "parent", "-o", name, "--overwrite")
        self.assertEqual(Path("told").read_bytes(), Path("model").read_bytes())
        self.agrees("last.npy")

    def test_an_import_has_it_and_an_export_says_that_it_differs(self):
        Path("net.onnx").write_bytes(onnx_writer.examples()["image with channels last"][1])
        self.minnow("import", "net.onnx", "-o", "model")
        write_both(3, 6, 8)
        self.agrees("last.npy")
        self.assertIn("takes them first", self.minnow("export", "model", "-o", "net.c").stderr)
