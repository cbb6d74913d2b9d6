"""Runs the tool ($MINNOW) on small generated files, and reads what it writes."""

import ast
import csv
import functools
import io
import json
import os
import random
import struct
import subprocess
import tempfile
import unittest
import zlib
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
MINNOW = os.path.abspath(os.environ.get("MINNOW", ROOT / "build/minnow"))
EXAMPLES = Path(os.environ.get("MINNOW_EXAMPLES", ROOT / "build/examples")).resolve()
DEVICE = os.environ.get("MINNOW_TEST_DEVICE", "cpu")
SANITIZED = "MINNOW_SANITIZED" in os.environ
SHARED = Path(os.environ.get("MINNOW_SHARED", "")).resolve()
needs_shared = unittest.skipUnless(os.environ.get("MINNOW_SHARED"), "MINNOW_SHARED is not set")
# A test of what a long run learns, whose code shorter tests take through the sanitizers.
long_training = unittest.skipIf(SANITIZED, "it trains for too long")

HEADER = "| Epoch | Train Loss | Train Err | Test Loss | Test Err |"
IMAGES, LABELS = "data/train-images-idx3-ubyte", "data/train-labels-idx1-ubyte"
TEST_IMAGES, TEST_LABELS = "data/t10k-images-idx3-ubyte", "data/t10k-labels-idx1-ubyte"
TRAIN = ("train", "data", "--layers", "dense(16) relu dense", "--epochs", "3", "--batch", "16")
TRAIN += ("--lr", "0.02", "--device", DEVICE)


def idx(shape, values):
    return struct.pack(f">4B{len(shape)}I", 0, 0, 8, len(shape), *shape) + bytes(values)


@functools.cache
def _draw_pair(rows, side):
    noise = random.Random(rows)
    classes = bytes(1 + noise.randrange(3) for _ in range(rows))
    pixels = bytes(
        noise.randrange(100) + 150 * (pixel % 3 == label - 1)
        for label in classes
        for pixel in range(side * side)
    )
    return pixels, classes


def write_pair(images, labels, rows, side=6):
    """Noisy images of three classes, 1 to 3, each bright in its own pixels. Returns the labels."""
    pixels, classes = _draw_pair(rows, side)
    Path(images).write_bytes(idx((rows, side, side), pixels))
    Path(labels).write_bytes(idx((rows,), classes))
    return list(classes)


def png_file(width, height, lines, bits=8, colour=False):
    """From the bytes of each scanline, however few the lines are."""
    head = struct.pack(">2I5B", width, height, bits, 2 * colour, 0, 0, 0)
    body = zlib.compress(b"".join(b"\0" + bytes(line) for line in lines))
    return b"\x89PNG\r\n\x1a\n" + b"".join(
        struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        for chunk in (b"IHDR" + head, b"IDAT" + body, b"IEND")
    )


def png(rows):
    """A grey image of 8 bits."""
    return png_file(len(rows[0]), len(rows), rows)


def write_table(path, header, rows):
    """The header has commas between its names."""
    with open(path, "w", newline="", encoding="utf-8") as file:
        csv.writer(file, lineterminator="\n").writerows([header.split(","), *rows])


def npy_header(shape, kind="|u1", length=118):
    text = repr({"descr": kind, "fortran_order": False, "shape": shape}).ljust(length - 1) + "\n"
    return b"\x93NUMPY\1\0" + struct.pack("<H", length) + text.encode()


def write_npy(path, values, shape=None, kind=None):
    """Nested lists, or a flat one with a shape. By default int64 if all are integers, and else
    float32."""
    axes = [len(values)]
    while isinstance(values[0], list | tuple):
        axes.append(len(values[0]))
        values = [value for part in values for value in part]
    kind = kind or ("<i8" if all(isinstance(value, int) for value in values) else "<f4")
    letter = {"|u1": "B", "<i4": "i", "<i8": "q", "<f4": "f"}[kind]
    body = struct.pack(f"<{len(values)}{letter}", *values)
    Path(path).write_bytes(npy_header(tuple(shape or axes), kind) + body)


def floats(content):
    return list(struct.unpack(f"<{len(content) // 4}f", content))


def read_npy(path):
    """Returns the shape of a float32 or float64 array, and its values as a flat list."""
    content = Path(path).read_bytes()
    end = 10 + struct.unpack_from("<H", content, 8)[0]
    header = ast.literal_eval(content[10:end].decode())
    assert content[:8] == b"\x93NUMPY\1\0" and end % 64 == 0
    assert not header["fortran_order"]
    letter = {"<f4": "f", "<f8": "d"}[header["descr"]]
    return header["shape"], [value for (value,) in struct.iter_unpack(f"<{letter}", content[end:])]


def write_weights(path, tensors):
    """Bare weights, from a shape and a flat list of values for each name."""
    header, body = {}, b""
    for name, (shape, values) in tensors.items():
        offsets = [len(body), len(body) + 4 * len(values)]
        header[name] = {"dtype": "F32", "shape": shape, "data_offsets": offsets}
        body += struct.pack(f"<{len(values)}f", *values)
    write_model(path, header, body)


def read_model(path):
    """Returns a safetensors file's header and the bytes after it."""
    content = Path(path).read_bytes()
    end = 8 + struct.unpack_from("<Q", content)[0]
    return json.loads(content[8:end]), content[end:]


def write_model(path, header, body):
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    Path(path).write_bytes(struct.pack("<Q", len(text)) + text + body)


def read_metadata(path):
    return json.loads(read_model(path)[0]["__metadata__"]["minnow"])


def replace_metadata(path, metadata):
    """Leaves the file with no checksum, so that its reader gets as far as the metadata."""
    header, body = read_model(path)
    write_model(path, header | {"__metadata__": {"minnow": json.dumps(metadata)}}, body)


def read_tensors(path):
    header, body = read_model(path)
    return {
        name: (entry["shape"], body[slice(*entry["data_offsets"])])
        for name, entry in header.items()
        if name != "__metadata__"
    }


def table_rows(text):
    return [[float(cell) for cell in line.strip("|").split("|")] for line in text.splitlines()[1:]]


class Case(unittest.TestCase):
    """Each test starts in a folder of its own, with 200 training and 50 test rows in data/."""

    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        os.chdir(folder.name)
        os.mkdir("data")
        write_pair(IMAGES, LABELS, 200)
        self.test_labels = write_pair(TEST_IMAGES, TEST_LABELS, 50)

    def run_program(self, *words, status=0, env=None, stdout=subprocess.PIPE, **more):
        result = subprocess.run(
            [str(word) for word in words],
            stdout=stdout,
            stderr=subprocess.PIPE,
            env={**os.environ, **(env or {})},
            encoding="utf-8",
            timeout=900,
            **more,
        )
        self.assertEqual(result.returncode, status, result.stderr)
        return result

    def minnow(self, *words, **more):
        return self.run_program(MINNOW, *words, **more)

    def start(self, *words, env=None, stdout=subprocess.PIPE, **more):
        """Leaves the tool running, at most until the test ends."""
        child = subprocess.Popen(
            [MINNOW, *map(str, words)],
            stdout=stdout,
            stderr=subprocess.PIPE,
            env={**os.environ, **(env or {})},
            encoding="utf-8",
            **more,
        )
        self.addCleanup(child.communicate)
        self.addCleanup(child.kill)
        return child

    def start_training(self, *words, **more):
        """Returns once the tool has named its device."""
        child = self.start(*words, **more)
        while not child.stderr.readline().startswith("Device:"):
            self.assertIsNone(child.poll())
        return child

    def events(self, *words, **more):
        lines = self.minnow(*words, "--json", **more).stdout.splitlines()
        return [json.loads(line, parse_constant=self.fail) for line in lines]

    def of_kind(self, kind, *words, **more):
        return [event for event in self.events(*words, **more) if event["event"] == kind]

    def scores(self, *words):
        (event,) = self.of_kind("eval", "eval", *words)
        return event

    def predictions(self, *words):
        return list(csv.reader(io.StringIO(self.minnow("predict", *words).stdout)))

    def assert_close(self, found, wanted, tolerance=1e-5):
        for one, other in zip(found, wanted, strict=True):
            self.assertAlmostEqual(one, other, delta=tolerance * max(1, abs(other)))

    def assert_close_to_scale(self, found, wanted, share):
        """Within a share of the largest that is wanted."""
        largest = max(map(abs, wanted))
        self.assertGreater(largest, 0)
        self.assert_close([a / largest for a in found], [b / largest for b in wanted], share)

    def refused(self, status, message, *words, **more):
        """The run ends with `status` and a last line that matches `message`, and has no results."""
        result = self.minnow(*words, status=status, **more)
        self.assertRegex(result.stderr.splitlines()[-1], f"^minnow: .*(?:{message})")
        self.assertEqual(result.stdout, "")
