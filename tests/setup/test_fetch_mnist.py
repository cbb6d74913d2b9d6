"""Tests scripts/fetch-mnist against a local folder."""

import gzip
import os
import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/fetch-mnist"
SHARED = os.environ.get("MINNOW_SHARED")
FIRST, SECOND = "train-images-idx3-ubyte.gz", "train-labels-idx1-ubyte.gz"
needs_mnist = unittest.skipUnless(SHARED, "MINNOW_SHARED is not set")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


@unittest.skipUnless(shutil.which("curl"), "curl is not installed")
class FetchMnist(unittest.TestCase):
    def setUp(self):
        root = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, root)
        self.mirror, self.folder = root / "mirror", root / "my data/mnist"
        self.mirror.mkdir()

    def fill_mirror(self):
        for path in Path(SHARED, "data/mnist").glob("*.gz"):
            shutil.copyfile(path, self.mirror / path.name)

    def fetch(self, status=0):
        environment = {**os.environ, "MNIST_URL": self.mirror.as_uri()}
        done = subprocess.run(
            [SCRIPT, self.folder], env=environment, capture_output=True, text=True
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout + done.stderr

    def test_a_missing_file_is_named(self):
        self.assertIn(f"{FIRST}: the download failed", self.fetch(status=1))
        self.assertEqual(contents(self.folder), {})

    def test_other_contents_are_refused(self):
        for wrong in (b"", b"<html>Not found</html>", gzip.compress(b"not MNIST")):
            with self.subTest(wrong):
                (self.mirror / FIRST).write_bytes(wrong)
                self.assertIn(f"{FIRST}: wrong SHA-256", self.fetch(status=1))
                self.assertEqual(contents(self.folder), {})

    @needs_mnist
    def test_downloads_once_however_the_files_were_compressed(self):
        self.fill_mirror()
        labels = self.mirror / SECOND
        labels.write_bytes(gzip.compress(gzip.decompress(labels.read_bytes()), 1))
        self.fetch()
        self.assertTrue(contents(self.folder) == contents(self.mirror))
        self.assertNotIn("Downloading", self.fetch())

    @needs_mnist
    def test_a_cut_off_download_is_not_kept(self):
        self.fill_mirror()
        labels = self.mirror / SECOND
        labels.write_bytes(labels.read_bytes()[:-4])  # it still inflates to the right bytes
        self.assertIn(f"{SECOND}: wrong SHA-256", self.fetch(status=1))
        self.assertEqual(list(contents(self.folder)), [FIRST])

    @needs_mnist
    def test_a_damaged_copy_is_replaced(self):
        self.fill_mirror()
        self.folder.mkdir(parents=True)
        (self.folder / SECOND).write_bytes(b"damaged")
        self.fetch()
        self.assertTrue(contents(self.folder) == contents(self.mirror))
