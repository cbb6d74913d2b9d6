"""The wheel among its neighbours: the NVRTC that PyTorch pins, and scikit-learn's OpenMP."""

import sys
import sysconfig
from pathlib import Path

from common import BIN, Case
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
