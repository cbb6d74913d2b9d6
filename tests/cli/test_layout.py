"""The tool's source: its folders depend one way, and on the library's public header alone."""

import graphlib
import re
import unittest

from support import ROOT

CLI = ROOT / "cli"
# From the top down. No file includes one of a folder before its own.
ORDER = [
    "main.c",
    "mpi",
    "manual",
    "arguments",
    "commands",
    "files",
    "plots",
    "results",
    "job",
    "output",
    "signals",
]
INCLUDES = {
    path.relative_to(CLI).as_posix(): re.findall('#include "(.*)"', path.read_text("utf-8"))
    for path in CLI.rglob("*.[ch]")
}


def level(file):
    return ORDER.index(file.split("/")[0])


class Layout(unittest.TestCase):
    def test_each_folder_includes_only_those_below_it(self):
        self.assertEqual({file.split("/")[0] for file in INCLUDES}, set(ORDER))
        for file, headers in INCLUDES.items():
            for header in headers:
                with self.subTest(file=file, header=header):
                    self.assertIn(header, INCLUDES.keys())
                    self.assertGreaterEqual(level(header), level(file))

    def test_no_header_includes_itself_through_others(self):
        graphlib.TopologicalSorter(INCLUDES).prepare()
