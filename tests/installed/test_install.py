"""`cmake --install`, as `make install` runs it, gives a tree that works wherever it is moved."""

import os
import re
import shutil
from pathlib import Path

from common import MINNOW, ROOT, Case

BUILD = Path(MINNOW).parent
PROJECT = """
cmake_minimum_required(VERSION 3.20)
project(app C)
find_package(minnow 0.1 REQUIRED)
add_executable(app arrays.c)
target_link_libraries(app minnow::minnow)
"""
ASK_BASH = """
source "$1"; shift
COMP_WORDS=("$@") COMP_CWORD=$(($# - 1))
_minnow minnow "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
echo "${COMPREPLY[@]}"
"""


class Installed(Case):
    def setUp(self):
        super().setUp()
        stage = {"DESTDIR": os.path.abspath("stage")}
        self.run_program("cmake", "--install", BUILD, "--prefix", "/opt/fish", env=stage)
        self.prefix = Path("stage/opt/fish").rename("moved").resolve()
        self.lib = next(self.prefix.glob("lib*"))
        shutil.copy(ROOT / "examples/arrays.c", ".")

    def run_app(self, program, **more):
        self.run_program(program, **more)
        tool = self.prefix / "bin/minnow"
        self.assertIn("dense", self.run_program(tool, "show", "xor.safetensors").stdout)

    def test_pkg_config(self):
        path = {"PKG_CONFIG_PATH": f"{self.lib}/pkgconfig"}
        flags = self.run_program("pkg-config", "--cflags", "--libs", "minnow", env=path).stdout
        self.run_program(
            "cc", "-Wall", "-Wextra", "-Werror", "arrays.c", *flags.split(), "-o", "app"
        )
        self.run_app("./app", env={"LD_LIBRARY_PATH": str(self.lib)})
        self.assertIn("[libminnow.so.0]", self.run_program("readelf", "-d", "app").stdout)

    def test_find_package(self):
        Path("CMakeLists.txt").write_text(PROJECT)
        self.run_program("cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={self.prefix}")
        self.run_program("cmake", "--build", "out")
        self.run_app("out/app")

    def test_nothing_points_back_at_the_checkout(self):
        files = [path for path in self.prefix.rglob("*") if path.is_file()]
        self.assertEqual([path for path in files if bytes(ROOT) in path.read_bytes()], [])

    def test_the_tool_and_the_library_find_the_openacc_module(self):
        if not (BUILD / "libminnow-openacc.so").exists():
            self.skipTest("the OpenACC module was not built")
        host = {"ACC_DEVICE_TYPE": "host", "LD_LIBRARY_PATH": ""}
        train = "train", "data", "--epochs", 1, "--device", "openacc"
        self.run_program(self.prefix / "bin/minnow", *train, env=host)
        source = Path("arrays.c").read_text()
        source = re.sub(
            r"(.*options_set\(options, )\"lr\".*\n", r'\g<0>\1"device", "openacc") ||\n', source
        )
        self.assertIn("openacc", source)
        Path("app.c").write_text(source)
        link = f"-L{self.lib}", f"-Wl,-rpath,{self.lib}", "-lminnow"
        self.run_program("cc", f"-I{self.prefix}/include", "app.c", *link, "-o", "app")
        self.run_app("./app", env=host)

    def options_by_command(self):
        commands = re.findall(r"^  ([a-z]+) .*  [A-Z]", self.minnow("help").stdout, re.M)
        self.assertIn("export", commands)
        helps = {name: self.minnow("help", name).stdout for name in commands}
        return {
            name: re.findall(r"^  (?:-o, )?(--[a-z\d-]+)", helps[name], re.M) for name in commands
        }

    def test_the_man_page_has_every_option_and_no_warning(self):
        page = self.prefix / "share/man/man1/minnow.1"
        shown = self.run_program("man", "--warnings", "-l", page, env={"MANWIDTH": "80"})
        self.assertEqual(shown.stderr, "")
        parts = dict(re.findall(r"^minnow ([a-z]+).*\n((?: .*\n|\n)*)", shown.stdout, re.M))
        for command, options in self.options_by_command().items():
            self.assertEqual([name for name in options if name not in parts[command]], [])

    def test_bash_completes_commands_options_and_choices(self):
        script = self.prefix / "share/bash-completion/completions/minnow"

        def offered(*words):
            return self.run_program(
                "bash", "-c", ASK_BASH, "-", script, "minnow", *words
            ).stdout.split()

        for command, options in self.options_by_command().items():
            self.assertIn(command, offered(command[0]))
            self.assertEqual(offered(command, "--"), options)
        self.assertEqual(offered("train", "--optimizer", "ad"), ["adam", "adamw"])
        self.assertEqual(offered("train", "--device", "=", "cu"), ["cuda"])
        self.assertEqual(offered("bench", "--device", "p"), ["plain"])

    def test_zsh_completes(self):
        script = self.prefix / "share/zsh/site-functions"
        session = f"""
            zmodload zsh/zpty
            zpty shell zsh -f
            zpty -w shell 'fpath+=({script}); autoload compinit; compinit -u -D'
            zpty -w shell 'minnow() {{ print -r "<$*>" }}'
            zpty -w shell $'minnow tra\\t--optim\\ts\\t--init z\\t-o arr\\t'
            zpty -r shell said '*<train*>*'
            print -r "$said"
        """
        said = self.run_program("timeout", 60, "zsh", "-fc", session).stdout
        self.assertIn("<train --optimizer=sgd --init zeros -o arrays.c>", said)
