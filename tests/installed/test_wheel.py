"""The wheel's licences, and its neighbours: PyTorch's NVRTC and scikit-learn's OpenMP."""

import re
import shutil
import sys
import sysconfig
import unittest
from importlib import metadata
from pathlib import Path

from common import BIN, ROOT, Case
from test_nvrtc import WithoutTheLoader

PACKAGES = Path(sysconfig.get_path("purelib"))
PREDICT = """
import minnow
model = minnow.MinnowRegressor("dense", epochs=1, device="cpu").fit([[0], [1]], [0, 1])
model.set_params(device="cuda").predict([[0]])
"""
BOUND = {"OMP_PROC_BIND": "true"}
COUNT_CORES = """
import ctypes, pathlib, minnow
class Device(ctypes.Structure):
    _fields_ = [("id", ctypes.c_char_p), ("usable", ctypes.c_bool),
                ("name", ctypes.c_char_p), ("detail", ctypes.c_char_p)]
@ctypes.CFUNCTYPE(None, ctypes.POINTER(Device), ctypes.c_void_p)
def show(device, _):
    if device[0].id == b"cpu":
        print(device[0].detail.decode())
ctypes.CDLL(pathlib.Path(minnow.__file__).parent / "native/libminnow.so").minnow_devices(show, None)
"""


@unittest.skipUnless(shutil.which("dpkg"), "the licences come from Debian packages")
class Licences(Case):
    def setUp(self):
        super().setUp()
        (self.licences,) = PACKAGES.glob("minnow_nn-*.dist-info/licenses")
        self.bundled = self.licences / "bundled"

    def test_every_bundled_library_has_that_of_its_package(self):
        notice = (self.bundled / "NOTICE").read_text()
        packages = dict(re.findall(r"^(lib\S+): (\S+), \S+=\S+$", notice, re.M))
        libraries = [path.name for path in (PACKAGES / "minnow_nn.libs").iterdir()]
        self.assertGreater(len(libraries), 5)
        self.assertCountEqual(packages, libraries)
        for library, package in packages.items():
            with self.subTest(library):
                stem = library.split(".so")[0].rsplit("-", 1)[0]
                self.assertIn(f"/{stem}.so", self.run_program("dpkg", "-L", package).stdout)
                original = Path("/usr/share/doc", package, "copyright").read_bytes()
                self.assertEqual((self.bundled / package / "copyright").read_bytes(), original)

    def test_the_lgpl_of_libexif_is_there_in_full(self):
        texts = [path.read_text() for path in self.bundled.glob("common-licenses/LGPL*")]
        self.assertIn("END OF TERMS AND CONDITIONS", "".join(texts))

    def test_the_licence_field_owns_to_the_lgpl(self):
        terms = metadata.metadata("minnow-nn")["License-Expression"].split(" AND ")
        self.assertLessEqual({"MIT", "LGPL-2.1-or-later"}, set(terms))

    def test_the_metadata_lists_them_with_minnows_own(self):
        files = [path for path in self.licences.rglob("*") if path.is_file()]
        declared = metadata.metadata("minnow-nn").get_all("License-File")
        self.assertCountEqual([self.licences / name for name in declared], files)
        self.assertEqual((self.licences / "LICENSE").read_text(), (ROOT / "LICENSE").read_text())

    def test_a_library_from_no_package_gets_a_warning(self):
        for folder in "wheel/a.libs", "wheel/a.dist-info/licenses":
            Path(folder).mkdir(parents=True)
        Path("wheel/a.libs/libhomemade-0123abcd.so.1").touch()
        Path("wheel/a.dist-info/METADATA").write_text("Name: a\n\n")
        run = self.run_program(sys.executable, ROOT / "scripts/add_licences.py", "wheel")
        self.assertIn("licence of libhomemade", run.stderr)


class Nvrtc(WithoutTheLoader):
    def test_in_the_same_environment(self):
        self.run_bare(sys.executable, "-c", PREDICT)
        self.assert_compiled_by(PACKAGES / "nvidia/cu13/lib")

    def test_elsewhere_on_the_path_of_python(self):
        Path("nvidia").symlink_to(PACKAGES / "nvidia")
        self.run_bare(sys.executable, "-c", PREDICT)
        self.assert_compiled_by(Path.cwd() / "nvidia/cu13/lib")


class Cores(Case):
    def test_openmp_binding_takes_none_from_the_package_or_its_command(self):
        def cores(*words, **env):
            listed = self.run_program(*words, env=env).stdout
            return next(line for line in listed.splitlines() if line.startswith("cpu"))

        wanted = cores(BIN / "minnow", "devices")
        self.assertEqual(cores(sys.executable, "-m", "minnow", "devices", **BOUND), wanted)
        counted = self.run_program(sys.executable, "-c", COUNT_CORES, env=BOUND).stdout
        self.assertIn(f": {counted.strip()}", wanted)
