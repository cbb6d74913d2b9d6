"""Tests scripts/install-packages on a PATH that holds nothing but mock programs."""

import shutil
import subprocess
import tempfile
import unittest
from pathlib import Path

SCRIPT = Path(__file__).resolve().parents[2] / "scripts/install-packages"
UPDATE = "apt-get update -qq"
INSTALL = "noninteractive apt-get install -qq -y --no-install-recommends"


class InstallPackages(unittest.TestCase):
    def setUp(self):
        self.bin = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.bin)
        self.log = self.bin / "log"
        self.log.touch()
        (self.bin / "env").symlink_to(shutil.which("env"))
        self.mock("id", "echo 0")
        self.mock("cc", 'read -r line; [ "$line" != "#include <jansson.h>" ]')
        self.mock("apt-get", 'echo $DEBIAN_FRONTEND apt-get "$@" >>"$LOG"')

    def mock(self, name, body):
        (self.bin / name).write_text(f"#!/bin/sh\n{body}\n")
        (self.bin / name).chmod(0o755)

    def install(self, *packages, status=0):
        """Returns what the script said, and the calls that it made."""
        done = subprocess.run(
            [SCRIPT, *packages],
            env={"PATH": str(self.bin), "LOG": str(self.log)},
            input="",
            capture_output=True,
            text=True,
        )
        self.assertEqual(done.returncode, status, done.stderr)
        return done.stdout + done.stderr, self.log.read_text().splitlines()

    def test_does_nothing_when_all_is_present(self):
        self.mock("cmake", "")
        self.assertEqual(self.install("gcc", "cmake", "zlib1g-dev"), ("", []))

    def test_names_and_installs_only_what_is_missing(self):
        said, calls = self.install("gcc", "cmake", "zlib1g-dev", "libjansson-dev")
        self.assertIn(": cmake libjansson-dev\n", said)
        self.assertEqual(calls, [UPDATE, f"{INSTALL} cmake libjansson-dev"])

    def test_finds_open_mpi_whose_wrapper_wants_a_word_that_is_no_option(self):
        self.mock("mpicc", 'for word; do [ "$word" = "${word#-}" ] && exit 0; done; exit 1')
        self.assertEqual(self.install("libopenmpi-dev"), ("", []))

    def test_uses_sudo_when_not_root(self):
        self.mock("id", "echo 1000")
        self.mock("sudo", 'echo sudo >>"$LOG"; "$@"')
        self.assertEqual(self.install("cmake")[1], ["sudo", UPDATE, "sudo", f"{INSTALL} cmake"])

    def test_gives_the_command_when_there_is_no_sudo(self):
        self.mock("id", "echo 1000")
        said, calls = self.install("cmake", status=1)
        self.assertIn("apt-get install cmake", said)
        self.assertEqual(calls, [])

    def test_lists_the_packages_when_there_is_no_apt(self):
        (self.bin / "apt-get").unlink()
        self.assertIn(": cmake\n", self.install("gcc", "cmake", status=1)[0])

    def test_goes_on_after_a_failed_update(self):
        self.mock("apt-get", '[ "$1" = install ]')
        self.install("cmake")

    def test_reports_a_failed_install(self):
        self.mock("apt-get", "exit 100")
        self.assertIn("could not install: cmake", self.install("cmake", status=1)[0])
