"""NVRTC is found, and compiles, without the loader's cache or path. The card is a mock."""

import os
import re
import shutil
from pathlib import Path

from support import MINNOW, Case

MOCK_DRIVER = Path(MINNOW).parent / "tests/mock"
UNSET = "LD_LIBRARY_PATH", "MINNOW_NVRTC", "MINNOW_NVRTC_PATH", "CONDA_PREFIX", "CUDA_HOME"


def loader_of(program):
    return re.search(rb"/[\w/]+/ld-linux[\w.-]+", Path(program).read_bytes())[0].decode()


class WithoutTheLoader(Case):
    def run_bare(self, program, *words, status=0, **env):
        bare = (loader_of(program), "--inhibit-cache", "--library-path", MOCK_DRIVER, program)
        env = dict.fromkeys(UNSET, "") | {"MINNOW_CACHE": "cache"} | env
        return self.run_program(*bare, *words, status=status, env=env)

    def assert_compiled_by(self, folder):
        """The cache holds the path of the NVRTC that was found, and the kernels."""
        entries = [entry.read_bytes()[8:] for entry in Path("cache").iterdir()]
        self.assertTrue(any(entry.startswith(f"{folder}/libnvrtc".encode()) for entry in entries))
        self.assertTrue(any(entry.startswith(b"\x7fELF") for entry in entries))


class Tool(WithoutTheLoader):
    def setUp(self):
        super().setUp()
        named = os.environ.get("MINNOW_NVRTC", "/usr/local/cuda/lib64/libnvrtc.so")
        installed = Path(named).resolve().parent
        self.files = [*installed.glob("libnvrtc.so.*"), *installed.glob("libnvrtc-builtins.so.*")]
        if not self.files:
            self.skipTest("there is no NVRTC")
        self.minnow("train", "data", "--layers", "dense", "--epochs", 0, "-o", "model")

    def install(self, folder):
        Path(folder).mkdir(parents=True)
        for file in self.files:
            Path(folder, file.name).symlink_to(file)
        return Path(folder).resolve()

    def predict(self, **more):
        return self.run_bare(MINNOW, "predict", "model", "data", "--device", "cuda", **more)

    def test_in_conda_a_toolkit_or_a_listed_folder(self):
        here = os.getcwd()
        for folder, env in [
            ("conda/lib", {"CONDA_PREFIX": f"{here}/conda"}),
            ("toolkit/lib64", {"CUDA_HOME": f"{here}/toolkit"}),
            ("listed", {"MINNOW_NVRTC_PATH": f"{here}/none:{here}/listed"}),
        ]:
            shutil.rmtree("cache", ignore_errors=True)
            folder = self.install(folder)
            self.predict(**env)
            self.assert_compiled_by(folder)

    def test_through_a_link_to_it_alone(self):
        os.symlink(self.files[0], "libnvrtc.so")
        self.predict(MINNOW_NVRTC=os.path.abspath("libnvrtc.so"))
        self.assert_compiled_by(os.getcwd())

    def test_one_that_lacks_its_builtins_is_no_device(self):
        shutil.copy(self.files[0], "libnvrtc.so")
        said = self.predict(status=4, MINNOW_NVRTC=os.path.abspath("libnvrtc.so")).stderr
        self.assertIn("libnvrtc-builtins", said)
