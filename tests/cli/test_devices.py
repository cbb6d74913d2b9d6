"""opencl and openacc run where they say, or say why not. PoCL and the host stand in for GPUs."""

import glob
import json
import os
import shutil
import signal
import subprocess
from pathlib import Path

from support import IMAGES, LABELS, MINNOW, SANITIZED, Case, floats, idx, read_tensors

NET = ("--layers", "dense(5) tanh dense", "--epochs", "2", "--batch", "16")


class Backend(Case):
    """A subclass gives the backend's name, and the environment that puts it on the host."""

    name, on_host = "", {}

    def setUp(self):
        super().setUp()
        self.train = ("train", "data", *NET, "--device", self.name)
        if not self.listed()["usable"]:
            self.skipTest(self.listed()["detail"])

    def listed(self, **env):
        devices = self.events("devices", env=self.on_host | env)
        return next(each for each in devices if each["device_id"].startswith(self.name))

    def unusable(self, cause, **env):
        """The list and a run give the same cause."""
        self.assertFalse(self.listed(**env)["usable"])
        self.assertRegex(self.listed(**env)["detail"], cause)
        self.refused(4, cause, *self.train, "-o", "model", env=self.on_host | env)
        self.assertFalse(Path("model").exists())

    def test_it_says_host_and_agrees_with_plain(self):
        self.assertRegex(self.listed()["device_name"], "^host: ")
        self.assertIs(self.listed()["on_host"], True)
        self.assertIn("host: ", self.minnow(*self.train, env=self.on_host).stderr)
        start, *_ = self.events(*self.train, "-o", "model", env=self.on_host)
        self.assertEqual((start["device"], start["device_name"][:6]), (self.name, "host: "))
        self.assertEqual((start["device_id"], start["on_host"]), (self.listed()["device_id"], True))
        self.minnow(*self.train, "--device", "plain", "-o", "plain")
        for name, (_, content) in read_tensors("plain").items():
            self.assert_close(floats(read_tensors("model")[name][1]), floats(content))
        predict = ("predict", "model", "data", "--device")
        self.assertEqual(
            self.minnow(*predict, self.name, env=self.on_host).stdout,
            self.minnow(*predict, "plain").stdout,
        )

    def test_a_sweep_agrees_with_plain(self):
        def losses(device):
            words = ("sweep", "data", *NET, "--grid", "lr=0.01,0.1", "--folds", 2)
            events = self.events(*words, "--device", device, env=self.on_host)
            members = sorted((e for e in events if e["event"] == "member"), key=lambda e: e["id"])
            self.assertEqual(len(members), 4)
            return [member["validation_loss"] for member in members]

        self.assert_close(losses(self.name), losses("plain"), 1e-4)

    def test_a_profile_and_a_bench(self):
        events = self.events(*self.train, "--profile", env=self.on_host)
        costs = {(event.get("phase"), event.get("operation")) for event in events}
        self.assertLessEqual({("transfers", None), ("training", "dense 36 to 5")}, costs)
        self.assertEqual(("compiling", None) in costs, self.name == "opencl")
        net = (*NET[:2], "--shape", 36, "--mode", "predict", "--steps", 2)
        timing, _ = self.events("bench", *net, "--device", self.name, env=self.on_host)
        self.assertNotEqual(timing["round_trip_seconds"], timing["seconds"])

    def test_a_signal_saves_the_model(self):
        words = [MINNOW, *self.train, "--epochs", "1000000", "-o", "model", "--json"]
        pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}
        with subprocess.Popen(words, env=os.environ | self.on_host, **pipes) as child:
            while json.loads(child.stdout.readline())["event"] != "epoch":
                pass
            child.send_signal(signal.SIGINT)
            child.communicate(timeout=60)
        self.assertEqual(child.returncode, 130)
        self.minnow("show", "model.interrupted")


class OpenCL(Backend):
    name = "opencl"

    def setUp(self):
        drivers = glob.glob("/etc/OpenCL/vendors/*pocl*.icd")
        if not drivers:
            self.skipTest("PoCL is not installed")
        self.on_host = {"OCL_ICD_VENDORS": drivers[0]}
        super().setUp()

    def test_no_platform(self):
        os.mkdir("none")
        self.unusable("no OpenCL platform.*install", OCL_ICD_VENDORS=os.path.abspath("none"))

    def test_a_platform_with_no_device(self):
        self.unusable('platform "Portable.* finds no device', POCL_DEVICES="none")

    def test_devices_keep_their_numbers(self):
        two = self.on_host | {"POCL_DEVICES": "pthread basic"}
        net = (*NET[:2], "--shape", 36, "--steps", 1, "--threads", 1, "--json")
        done = self.minnow("bench", *net, "--device", "opencl:1,opencl,opencl:00", env=two)
        *timings, _ = map(json.loads, done.stdout.splitlines())
        self.assertEqual([timing["device_id"] for timing in timings], ["opencl:1", "opencl:0"])
        self.assertIn("--threads does not reach OpenCL", done.stderr)

    def test_no_such_device(self):
        self.refused(4, "no device 7", *self.train, "--device", "opencl:7", env=self.on_host)

    def test_groups_fit_the_device(self):
        for most, group in (256, 256), (255, 128), (100, 64):
            listed = self.listed(POCL_MAX_WORK_GROUP_SIZE=str(most), MINNOW_OPENCL_GROUP="256")
            self.assertIn(f"groups of {group},", listed["detail"])
        self.unusable("allows 32 threads", POCL_MAX_WORK_GROUP_SIZE="32")

    def test_a_buffer_that_is_too_large(self):
        small = self.on_host | {"POCL_MEMORY_LIMIT": "1"}  # gigabytes; a buffer has a quarter
        wide = ("--layers", "dense(5000) dense(5000) dense")
        self.refused(1, "the net needs a buffer of .* allows", *self.train, *wide, env=small)
        Path(IMAGES).write_bytes(idx((300, 1000, 1000), bytes(300_000_000)))
        Path(LABELS).write_bytes(idx((300,), [1, 2, 3] * 100))
        words = ("train", IMAGES, "--labels", LABELS, "--layers", "dense", "--batch", 1)
        self.refused(1, "the data needs a buffer", *words, "--device", "opencl", env=small)

    def test_a_failed_build_shows_the_log(self):
        broken = self.on_host | {"POCL_EXTRA_BUILD_FLAGS": "-Dread_block=missing_word+"}
        words = (*self.train, "--layers", "conv(2,3) dense")
        said = self.minnow(*words, status=1, env=broken).stderr
        self.assertRegex(said, r"could not build the kernels.*\n  error: backend/gpu/conv\.cl:\d+")

    def test_a_signal_does_not_fail_a_build(self):
        words = [MINNOW, *self.train, "--epochs", "1000000", "-o", "model"]
        env = os.environ | self.on_host | {"POCL_CACHE_DIR": os.path.abspath("pocl")}
        with subprocess.Popen(words, env=env, stderr=subprocess.PIPE, text=True) as child:
            # PoCL makes a program's folder once it has preprocessed the source to a .tmp file.
            while child.poll() is None and not glob.glob("pocl/*.tmp") + glob.glob("pocl/*/"):
                pass
            child.send_signal(signal.SIGINT)
            said = child.communicate(timeout=60)[1]
        self.assertEqual(child.returncode, 130, said)

    def test_built_programs_are_cached(self):
        """Under Oclgrind, since PoCL has a cache of its own."""
        if not shutil.which("oclgrind") or SANITIZED:
            self.skipTest("Oclgrind cannot be used")
        Path("rows.csv").write_text("x,y\n1,0.5\n2,0.7\n")
        self.minnow("train", "rows.csv", "--layers", "dense", "--epochs", 0, "-o", "model")

        def predict():
            words = ("oclgrind", MINNOW, "predict", "model", "rows.csv", "--device", "opencl")
            answers = self.run_program(*words, env={"MINNOW_CACHE": "cache"}).stdout
            (entry,) = Path("cache").iterdir()
            return answers, entry, entry.stat().st_ino  # a new entry is a new file

        answers, entry, _ = built = predict()
        self.assertEqual(predict(), built)
        entry.write_bytes(b"damaged")
        self.assertEqual(predict()[0], answers)
        self.assertNotEqual(entry.read_bytes(), b"damaged")


class OpenACC(Backend):
    name, on_host = "openacc", {"ACC_DEVICE_TYPE": "host"}

    def test_it_never_takes_the_host_unasked(self):
        self.on_host = {}
        self.unusable("set ACC_DEVICE_TYPE=host", CUDA_VISIBLE_DEVICES="-1")

    def test_another_kind_of_device(self):
        self.unusable("must be nvidia or host", ACC_DEVICE_TYPE="radeon")


del Backend  # it is no test by itself
