"""Fortran programs build against an installed tree, through pkg-config and through CMake."""

import re
import shlex
import shutil
from pathlib import Path

from common import MINNOW, ROOT, Case
from support import write_weights

PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(reactor Fortran)
find_package(minnow REQUIRED)
add_executable(reactor reactor.f90)
target_link_libraries(reactor minnow::fortran)
"""
STRICT = "-std=f2008 -Wall -Wextra -Werror -fcheck=bounds -ffpe-trap=invalid,zero,overflow"


class Fortran(Case):
    def setUp(self):
        super().setUp()
        self.run_program("cmake", "--install", Path(MINNOW).parent, "--prefix", "stage")
        self.prefix = Path("stage").rename("moved").resolve()

    def test_the_example_follows_its_formula(self):
        source = Path(shutil.copy(self.prefix / "share/doc/minnow/examples/reactor.f90", "."))
        Path("CMakeLists.txt").write_text(PROJECT)
        self.run_program("cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.run_program("cmake", "--build", "out")
        self.run_program("out/reactor")
        training = re.search(r"minnow (train.*)\\\n!(.*)", source.read_text())
        self.minnow(*shlex.split(training[1] + training[2]))
        said = self.run_program("out/reactor", "rates").stdout
        self.assertLess(float(re.search(r"at most (\S+)", said)[1]), 0.01)

    def test_every_call(self):
        Path("rows.csv").write_text("width,height,depth,u,v\n.1,.5,.2,1.5,2.5\n.7,.3,.9,3.5,.5\n")
        tensors = {"0.weight": ([2, 3], [1, 2, 3, 4, 5, 6]), "0.bias": ([2], [7, 8])}
        write_weights("weights", tensors)
        net = "--target", "u,v", "--layers", "dense(2)", "--init", "weights"
        self.minnow("train", "rows.csv", *net, "--epochs", 0, "-o", "linear")
        lib = next(self.prefix.glob("lib*"))
        env = {"PKG_CONFIG_PATH": f"{lib}/pkgconfig", "LD_LIBRARY_PATH": str(lib)}
        module, libraries = (
            self.run_program("pkg-config", question, "minnow", env=env).stdout.split()
            for question in ("--variable=fortran_source", "--libs")
        )
        program = ROOT / "tests/installed/calls.f90"
        self.run_program("gfortran", *STRICT.split(), *module, program, *libraries, "-o", "calls")
        result = self.run_program("./calls", env=env, status=1)
        self.assertEqual(result.stdout, "passed\n")
        self.assertRegex(result.stderr, "minnow: .*nothing")
