"""The calls in tests/symbols.txt are a promise: a release may add to them, and never take one."""

import re
from pathlib import Path

from support import MINNOW, ROOT, Case

PROMISED = (ROOT / "tests/symbols.txt").read_text().split()


class Symbols(Case):
    def test_the_header_declares_them_and_nothing_else(self):
        header = (ROOT / "include/minnow/minnow.h").read_text()
        declared = re.findall(r"^MINNOW_API [^(]*\b(minnow_\w+)\(", header, re.M)
        self.assertEqual(sorted(declared), PROMISED)

    def test_the_library_exports_them_and_nothing_else(self):
        library = Path(MINNOW).with_name("libminnow.so")
        exported = self.run_program("nm", "-Dj", "--defined-only", library).stdout
        own = [name for name in exported.split() if "___sancov_" not in name]  # a fuzzing build's
        self.assertEqual(sorted(own), PROMISED)
