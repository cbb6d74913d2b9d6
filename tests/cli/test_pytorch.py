"""A few steps through the tool end where PyTorch's do in float64: see ../pytorch/cases.py.

Runs on $MINNOW_TEST_DEVICE if that is set, and otherwise on every usable device but OpenCL on the
host, which would take seconds to compile each net.
"""

import json
import math
import os
import subprocess
import sys
from array import array
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from support import (
    MINNOW,
    ROOT,
    Case,
    read_npy,
    read_tensors,
    write_npy,
    write_weights,
)

sys.path.append(str(ROOT / "tests/pytorch"))

import answers  # noqa: E402
from cases import IMAGES, MUON, ODD_PLACES, ROW_WISE, RUNS, STACKS  # noqa: E402
from problem import draw  # noqa: E402

TOLERANCE = 1e-4
LEAST_MOVE = 50 * TOLERANCE  # of some value in each tensor
# Each device's plans, with the runs that a plan must take and those that it may refuse.
PLANS = {
    "plain": {"": (RUNS, {})},
    "cpu": {"dense": (RUNS, {}), "sparse": ({}, STACKS | ODD_PLACES | ROW_WISE)},
    "cuda": {
        "walk": (RUNS, {}),
        "planes": ({}, IMAGES | MUON),
        "resident-units": (STACKS, ODD_PLACES),
        "resident-rows": (STACKS | ROW_WISE, ODD_PLACES | IMAGES),
        # These share their loss and their update, and take seconds to compile each net.
        **{
            plan: (dict(list(STACKS.items())[third::3]), {})
            for third, plan in enumerate(["fused", "streamed", "tiled"])
        },
    },
    "opencl": {"walk": (RUNS, {})},
    "openacc": {"loops": (RUNS, {})},
}
ANSWERS = answers.read()


def write_problem(folder, run, answer, problem):
    """Returns the file of inputs, and the options that name the other files."""
    inputs, labels, weights, start = (folder / n for n in ("x.npy", "y.npy", "w.npy", "start"))
    write_npy(inputs, problem.inputs, (run.rows, *run.shape), "|u1" if run.pixels else "<f4")
    if problem.labels:
        write_npy(labels, problem.labels, kind="<i4")
    else:
        write_npy(labels, problem.targets, (run.rows, answer.outputs // run.outputs_each), "<f4")
    write_weights(start, {name: (answer.shapes[name], v) for name, v in problem.start.items()})
    options = ["--labels", labels, "--init", start]
    if run.sample_weight:
        write_npy(weights, problem.sample_weights)
        options += ["--sample-weight", weights]
    return inputs, options


def training_options(run):
    options = ["--no-shuffle"]
    for name in ("layers", "loss", "optimizer", "lr", "schedule", "batch", "epochs", "scale"):
        options += [f"--{name}", getattr(run, name)]
    options += ["--weight-decay", run.weight_decay, "--seed", run.seed]
    for name in ("muon_lr", "momentum", "warmup", "label_smoothing"):
        options += [f"--{name.replace('_', '-')}", getattr(run, name)] if getattr(run, name) else []
    options += ["--target-scale", run.target_scale]
    options += ["--nesterov"] if run.nesterov else []
    options += ["--beta1", run.betas[0], "--beta2", run.betas[1]] if run.betas else []
    options += ["--class-weight", "balanced"] if run.class_weight else []
    return options if run.bias else [*options, "--no-bias"]


def largest_gap(these, those):
    gaps = [abs(this - that) for this, that in zip(these, those, strict=True)]
    return math.inf if any(map(math.isnan, gaps)) else max(gaps)


class AgainstPyTorch(Case):
    def devices(self):
        if device := os.environ.get("MINNOW_TEST_DEVICE"):
            return [device]
        usable = {
            each["device_id"].split(":")[0]
            for each in self.events("devices")
            if each["usable"] and not each["device_name"].startswith("host: ")
        }
        return [device for device in PLANS if device in usable]

    def results(self, name, device, plan, may_refuse):
        """The arrays that PyTorch's answer has, unfolded; none if the plan may refuse, and does."""
        run, answer = RUNS[name], ANSWERS[name]
        problem = draw(run, answer.shapes, answer.outputs)
        folder = Path(f"{name}, {device} {plan}")
        folder.mkdir()
        inputs, files = write_problem(folder, run, answer, problem)
        model, output = folder / "model.safetensors", folder / "output.npy"
        where, env = ("--device", device), {"MINNOW_PLAN": plan}

        words = ["train", inputs, *files, *training_options(run), *where, "--json", "-o", model]
        trained = subprocess.run(
            [MINNOW, *map(str, words)], env=os.environ | env, capture_output=True, text=True
        )
        if may_refuse and trained.returncode == 2 and f"{plan} plan" in trained.stderr:
            return {}
        self.assertEqual(trained.returncode, 0, trained.stderr)
        events = [json.loads(line) for line in trained.stdout.splitlines()]
        found = {"loss": [event["train_loss"] for event in events if event["event"] == "epoch"]}

        for tensor, (shape, content) in read_tensors(model).items():
            found[tensor] = array("f", content)
            self.assertEqual(shape, answer.shapes[tensor])
            moved = largest_gap(found[tensor], problem.start[tensor])
            if run.layers.startswith("whiten") and tensor.startswith("0."):
                self.assertEqual(moved, 0, f"{tensor} is frozen")
            else:
                self.assertGreater(moved, LEAST_MOVE, f"{tensor} has hardly moved")

        if not plan.startswith("resident"):  # which only trains
            peeks = {f"layer {layer}": ("--layer", layer) for layer in run.peek}
            for what, options in {"predictions": (), **peeks}.items():
                self.minnow("predict", model, inputs, *options, *where, "-o", output, env=env)
                found[what] = read_npy(output)[1]
        return found

    def test_the_answers_are_up_to_date(self):
        self.assertEqual(
            {name: answer.stamp for name, answer in ANSWERS.items()},
            {name: answers.stamp(run) for name, run in RUNS.items()},
            "run tests/pytorch/record.py",
        )

    def test_every_run(self):
        for device in self.devices():
            for plan, runs in PLANS[device.split(":")[0]].items():
                self.check_plan(device, plan, *runs)

    def check_plan(self, device, plan, required, optional):
        # Most of a run on a GPU is start-up, which other runs can overlap.
        with ThreadPoolExecutor(min(os.cpu_count(), 12)) as pool:
            futures = {
                name: pool.submit(self.results, name, device, plan, name in optional)
                for name in required | optional
            }
        gaps = []
        for name, future in futures.items():
            with self.subTest(name, device=device, plan=plan):
                for what, values in future.result().items():
                    gap = largest_gap(answers.fold(values), ANSWERS[name].arrays[what])
                    gaps.append((gap, name, what))
                    self.assertLessEqual(gap, TOLERANCE, what)
        self.assertTrue(gaps, f"{device} {plan} took no run")
        taken, (gap, name, what) = len({name for _, name, _ in gaps}), max(gaps)
        print(
            f"{device} {plan}".strip() + f": {taken} runs, at worst {gap:.1e} off ({name}: {what})"
        )
