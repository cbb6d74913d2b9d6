"""Input just past each limit is refused by name, and before it could fill a small memory."""

import gzip
import math
import os
import random
import resource
import struct
import zipfile
from pathlib import Path

from support import (
    IMAGES,
    SANITIZED,
    TRAIN,
    Case,
    idx,
    npy_header,
    png_file,
    read_metadata,
    replace_metadata,
    write_npy,
)

CAP = 2 * 10**9  # not under ASan, which reserves terabytes of addresses


def limit(*spellings):
    """A pattern for a message that names a limit, with or without commas between the digits."""
    figure = "|".join(f"{s:,}".replace(",", ",?") if isinstance(s, int) else s for s in spellings)
    return rf"limit.*\b({figure})\b|\b({figure})\b.*limit"


def write_sparse(path, start, zeros):
    Path(path).write_bytes(start)
    os.truncate(path, len(start) + zeros)


def write_zeros(path, shape, kind="|u1"):
    write_sparse(path, npy_header(shape, kind), math.prod(shape) * int(kind[2]))


def png(width, height, rows):
    """A black image of one bit a pixel, that holds only its first `rows` rows."""
    return png_file(width, height, [bytes((width + 7) // 8)] * rows, bits=1)


def jpeg(width, height):
    """The headers of a progressive grey image, for which a decoder must hold every block."""
    frame = b"\xff\xc2" + struct.pack(">HB2H4B", 11, 8, height, width, 1, 1, 0x11, 0)
    scan = b"\xff\xda" + struct.pack(">H6B", 8, 1, 1, 0, 0, 0, 0)
    return b"\xff\xd8" + frame + scan + b"\xff\xd9"


def write_images(content, name, count=2):
    for number in range(count):
        path = Path(f"images/{number % 2}/{number}{name}")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


class Capped(Case):
    def minnow(self, *words, **more):
        def cap():
            resource.setrlimit(resource.RLIMIT_AS, (CAP, CAP))

        return super().minnow(*words, preexec_fn=None if SANITIZED else cap, **more)


class Limits(Capped):
    def refused_array(self, message, shape):
        write_zeros("y.npy", shape[:1])
        write_zeros("x.npy", shape)
        write_sparse("x.idx", idx(shape, b""), math.prod(shape))
        Path("x.npy.gz").write_bytes(gzip.compress(npy_header(shape)))
        for name in "x.npy", "x.idx", "x.npy.gz":
            self.refused(3, f"{name}.*({message})", "train", name, "--labels", "y.npy")
        with zipfile.ZipFile("both.npz", "w") as archive:
            archive.writestr("x.npy", npy_header(shape))
            archive.writestr("y.npy", npy_header(shape[:1]))
        self.refused(3, f"both.npz.*({message})", "train", "both.npz")

    def refused_metadata(self, message, change):
        self.minnow(*TRAIN, "--epochs", "0", "-o", "model")
        replace_metadata("model", read_metadata("model") | change)
        self.refused(3, f"model.*({message})", "show", "model")

    def test_rows(self):
        self.refused_array(limit(2**31 - 1), (2**31, 1))

    def test_parameters(self):
        write_npy("x.npy", [[0.5], [1.5]])
        net = ("--no-bias", "--layers", f"dense({2**30}) dense(1)")
        self.refused(2, limit(2**31 - 1), "train", "x.npy", "--labels", "x.npy", *net)
        self.refused_metadata(limit(2**31 - 1), {"layers": f"dense({2**31 // 37 + 1})"})

    def test_inputs(self):
        self.refused_array(limit(2**24), (2, 2**24 + 1))
        self.refused(2, f"--shape.* {2**24} values", *TRAIN, "--shape", "97x257x673")  # 2**24 + 1
        inputs = {"shape": [2**24 + 1], "scaling": {"kind": "none"}}
        self.refused_metadata(limit(2**24), {"inputs": inputs})
        write_images(png(97 * 257, 673, rows=673), ".png")
        self.refused(3, limit(2**24), "train", "images", "--layers", "dense")

    def test_table_columns(self):
        Path("wide.csv").write_text(("1," * 2**20 + "1\n") * 2)
        self.refused(3, f"wide.csv.*({limit(2**20)})", "train", "wide.csv")

    def test_one_cell(self):
        cell = "x" * (2**24 + 1)
        for content in cell, f'"{cell}"':
            Path("long.csv").write_text(f"a,b\n1,2\n{content},3\n")
            self.refused(3, f"long.csv.*line 3.*({limit(2**24, '16 MiB')})", "train", "long.csv")
        write_sparse("long.csv", f'a,b\n1,2\n"{cell * 2}'.encode(), 2 * CAP)
        self.refused(3, f"long.csv.*line 3.*({limit(2**24, '16 MiB')})", "train", "long.csv")

    def test_categories_are_pooled(self):
        for count in 1000, 1001:
            rows = (f"town {row % count},{row % 2}\n" for row in range(5 * count))
            Path("towns.csv").write_text("town,class\n" + "".join(rows))
            notes = self.minnow("train", "towns.csv", "--epochs", "0").stderr
            self.assertEqual("pool" in notes, count > 1000, notes)
        self.assertRegex(notes, r'"town".*\b1,?000\b')

    def test_classes(self):
        write_zeros("x.npy", (100_001, 1))
        write_npy("y.npy", list(range(100_001)))
        Path("y.idx").write_bytes(struct.pack(">4B100002i", 0, 0, 12, 1, 100_001, *range(100_001)))
        for labels in ("y.npy", "--loss", "cross-entropy"), ("y.idx",):
            self.refused(3, limit(100_000), "train", "x.npy", "--labels", *labels)
        rows = "".join(f"{row % 7},c{row}\n" for row in range(100_001))
        Path("many.csv").write_text("x,class\n" + rows * 3)
        self.refused(3, limit(100_000), "train", "many.csv", "--target", "class")
        self.refused_metadata(limit(100_000), {"classes": list(map(str, range(100_001)))})

    def test_layers(self):
        self.minnow(*TRAIN, "--epochs", "0", "--layers", "relu " * 1023 + "dense")
        self.refused(2, limit(1024), *TRAIN, "--layers", "relu " * 1024 + "dense")
        self.refused_metadata(limit(1024), {"layers": "relu " * 1024 + "dense(3)"})

    def test_one_image(self):
        for name, content in [
            (".png", png(2**14, 2**14 + 1, rows=1)),
            (".png", png(15790321, 17, rows=1)),  # 2**28 + 1
            (".jpg", jpeg(2**14, 2**14 + 1)),
        ]:
            write_images(content, name)
            self.refused(3, f"0{name}.*({limit(2**28)})", "train", "images", "--shape", "1x8x8")

    def test_model_header(self):
        write_sparse("model", struct.pack("<Q", 10**8 + 1) + b"{", 10**8)
        self.refused(3, f"model.*({limit('100.0 MB')})", "show", "model")

    def test_the_header_of_a_sweeps_model_from_its_tensors(self):
        """Only the deep nets are too many, and there is no knowing that they will lose."""
        layers = f"layers=dense,{'dense(1) ' * 10}dense"
        words = ("sweep", "data", "--grid", layers, "--seeds", 60_000, "--top", 60_000)
        message = "could not be saved: --top 60000 .* limit of 100.0 MB; lower --top"
        self.refused(2, message, *words, "-o", "model")

    def test_npy_header(self):
        write_npy("y.npy", [0, 1])
        words = ("train", "x.npy", "--labels", "y.npy", "--epochs", "0")
        Path("x.npy").write_bytes(npy_header((2, 1), length=10_000) + b"\1\2")
        self.minnow(*words)
        Path("x.npy").write_bytes(npy_header((2, 1), length=10_001) + b"\1\2")
        self.refused(3, f"x.npy.*({limit(10_000)})", *words)

    def test_header_claims_more_than_its_file_holds(self):
        Path(IMAGES).write_bytes(gzip.compress(idx((200, 2**12, 2**12), bytes(100))))
        self.refused(3, f"{IMAGES}.*claims.*3.4 GB", *TRAIN)


if not SANITIZED:

    class WideSweeps(Case):
        def write_table(self, columns):
            noise = random.Random(1)
            lines = [",".join([*(f"gene_{i}" for i in range(columns)), "kind"])]
            for row in range(40):
                lines.append(",".join([*map(str, noise.randbytes(columns)), "ab"[row % 2]]))
            Path("wide.csv").write_text("\n".join(lines))

        if "MINNOW_TEST_LONG" in os.environ:  # a quarter of a minute

            def test_20_folds_of_50000_columns_are_saved(self):
                self.write_table(50_000)
                words = ("sweep", "wide.csv", "--layers", "dense", "--epochs", 1, "--folds", 20)
                self.minnow(*words, "--device", "cpu", "-o", "model")
                self.assertEqual(len(self.predictions("model", "wide.csv", "--device", "cpu")), 41)

        def test_more_scaling_than_a_header_holds(self):
            noise = random.Random(1)
            Path("x").write_bytes(idx((14, 250_000), noise.randbytes(14 * 250_000)))
            Path("y").write_bytes(idx((14,), [0, 1] * 7))
            words = ("sweep", "x", "--labels", "y", "--layers", "dense", "--scale", "standard")
            message = "could not be saved: --top 1 x 14 folds .* 100.0 MB; lower --folds"
            self.refused(2, message, *words, "--folds", 14, "-o", "model")

    class TooLargeForMemory(Capped):
        def too_large(self, needed, *words):
            self.refused(1, f"needs {needed} GB.* 2.0 GB", *words, "--device", "cpu", "-o", "model")
            self.assertFalse(Path("model").exists())

        def test_array(self):
            write_zeros("x.npy", (20_000_000, 32), "<f4")
            write_zeros("y.npy", (20_000_000,))
            self.too_large(r"2\.\d", "train", "x.npy", "--labels", "y.npy")

        def test_but_not_categories(self):
            """One input for each would take 2.4 GB."""
            rows = "".join(
                f"t{row % 1000},t{row % 999},t{row % 998},{row % 2}\n" for row in range(200_000)
            )
            Path("towns.csv").write_text("a,b,c,class\n" + rows)
            words = ("train", "towns.csv", "--layers", "dense", "--epochs", 0, "--device", "cpu")
            self.assertIn("as 2997 numbers", self.minnow(*words).stderr)

        def test_images(self):
            write_images(png(2**12, 2**12, rows=2**12), ".png", count=150)
            self.too_large(r"2\.5", "train", "images", "--shape", "4096x4096")

        def test_the_nets_of_an_ensemble(self):
            """Each has its own copy of the columns' names."""
            names = ",".join(f"c{i}" + "x" * 1000 for i in range(100))
            Path("named.csv").write_text(f"{names}\n" + f"{'1.5,' * 99}2.5\n{'3.5,' * 99}0.5\n")
            words = ("sweep", "named.csv", "--layers", "dense", "--validation", 0)
            self.too_large(r"[\d.]+", *words, "--seeds", 20_000, "--top", 20_000)

        def test_weights(self):
            self.too_large(r"[\d.]+", *TRAIN, "--layers", "dense(30000) dense(20000) dense")

        def test_weights_with_their_optimizer(self):
            self.too_large(r"[\d.]+", *TRAIN, "--layers", "dense(20000) dense(20000) dense")

        def test_activations(self):
            layers = "conv(1,1,pad=1000) conv(200,1) maxpool(2006) dense"
            self.too_large(r"[\d.]+", *TRAIN, "--layers", layers)
