"""cmake/openacc.cmake, in a project of its own, with compilers that fail or are old."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PROJECT = f"""
cmake_minimum_required(VERSION 3.20)
project(trial C)
add_library(minnow_objects OBJECT empty.c)
include({ROOT}/cmake/openacc.cmake)
"""
BROKEN = """#!/bin/sh
case "$*" in
  -print-prog-name=*) echo /mkoffload ;;
  *-fopenacc*) exit 1 ;;
  *) exec cc "$@" ;;
esac
"""


class Build(unittest.TestCase):
    def setUp(self):
        self.top = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.top)
        self.source = self.top / "src"
        self.source.mkdir()
        (self.source / "CMakeLists.txt").write_text(PROJECT)
        (self.source / "empty.c").write_text("int nothing;\n")
        (self.top / "include").symlink_to(ROOT / "include")
        for folder in "backend", "base", "graph", "math", "model":
            (self.source / folder).symlink_to(ROOT / "src" / folder)

    def build(self, *flags):
        subprocess.run(
            ["cmake", "-S", self.source, "-B", self.top / "build", *flags],
            check=True,
            capture_output=True,
        )
        words = ["cmake", "--build", self.top / "build"]
        return subprocess.run(words, capture_output=True, text=True)

    def test_a_failure_is_a_warning(self):
        compiler = self.top / "broken-cc"
        compiler.write_text(BROKEN)
        compiler.chmod(0o755)
        built = self.build(f"-DCMAKE_C_COMPILER={compiler}")
        self.assertEqual(built.returncode, 0, built.stderr)
        self.assertIn("warning: the OpenACC module could not be built", built.stdout)
        self.assertNotEqual(self.build("-DMINNOW_WERROR=ON").returncode, 0)

    def test_gcc_11_builds_the_module(self):
        ask = "gcc-11 -print-prog-name=accel/nvptx-none/mkoffload"
        if not subprocess.getoutput(ask).startswith("/usr/lib"):
            self.skipTest("gcc-11-offload-nvptx is not installed")
        built = self.build("-DCMAKE_C_COMPILER=gcc-11", "-DMINNOW_WERROR=ON")
        self.assertEqual(built.returncode, 0, built.stderr)
        self.assertIn(b"sm_35", (self.top / "build/libminnow-openacc.so").read_bytes())
