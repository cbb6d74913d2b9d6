"""The harness of `make bench`: what it draws, how it judges, and that PyTorch does minnow's work.
Nothing here depends on how fast anything is."""

import math
import os
import subprocess
import sys
import tempfile
import unittest
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from unittest import mock

import torch

BENCH = Path(__file__).resolve().parents[2] / "bench"
sys.path.insert(0, str(BENCH))

import peer_torch  # noqa: E402
import records  # noqa: E402
import throughput  # noqa: E402
import torch_airbench  # noqa: E402
from case import Case  # noqa: E402
from convnets import convnet, residual_layers  # noqa: E402
from layers import stack  # noqa: E402
from minnow_driver import Trial, time_training  # noqa: E402
from result_tables import tables  # noqa: E402
from results import BFLOAT16, FLOAT32, PRECISIONS, Result, Row, load, save  # noqa: E402
from workload import Workload  # noqa: E402
from workloads import find_workloads  # noqa: E402

MINNOW = Path(os.environ["MINNOW"])


def result(program, step, precision=FLOAT32, loss=1.0, variant="plan", **more):
    return Result(program, "1", variant, 10, [10e-6 * step], 1, loss, precision, **more)


def row(*results, name="net", steps=40):
    return Row("card", name, "words", 0.05, group="throughput", steps=steps, results=[*results])


def small_cases(folder):
    """Every activation, and every loss both alone and in a population, with the optimisers.
    Then a residual net, whose loss depends on its running statistics."""
    kinds = [(loss, nets) for nets in (None, (3, 3)) for loss in throughput.LOSSES]
    others = cycle(throughput.EVERY_ACTIVATION), cycle(throughput.OPTIMIZERS)
    for number, ((loss, nets), activation, (optimizer, momentum)) in enumerate(
        zip(kinds, *others, strict=False)
    ):
        workload = Workload(
            (7,),
            stack(activation, 13, 3),
            batch=9,
            optimizer=optimizer,
            momentum=momentum,
            rate=0.02 if optimizer == "sgd" else 0.003,
            bias=number % 5 != 4,
            loss=loss,
            source="ridges",
            rows=(27 * 9, 0),
            passes=(2, 0),
            frugal=True,
            nets=nets,
        )
        case = Case(
            str(workload), workload, "cpu", folder / str(number), None, 2, False, PRECISIONS
        )
        case.write_files()
        yield case
    workload = convnet((3, 7, 10), residual_layers("gelu", 4, 6), batch=9, gpu_steps=0)
    workload = replace(workload, rate=0.01, rows=(27 * 9, 0), passes=(2, 0))
    case = Case("residual", workload, "cpu", folder / "residual", None, 2, False, PRECISIONS)
    case.write_files()
    yield case


class Workloads(unittest.TestCase):
    def test_any_seed_covers_the_wide_draw_within_its_limits(self):
        for seed in range(20):
            drawn = list(throughput.wide_draw(seed, gpu=True).values())
            self.assertEqual(len(drawn), 24)
            self.assertEqual({w.layers[1] for w in drawn}, set(throughput.EVERY_ACTIVATION))
            self.assertEqual({w.loss for w in drawn}, set(throughput.LOSSES))
            self.assertEqual({len(w.layers) // 2 for w in drawn}, {1, 2, 3, 4, 5, 6})
            self.assertEqual(sum(bool(w.nets) for w in drawn), 12)
            self.assertTrue(131_072 < max(w.batch for w in drawn) <= 262_144)
            for workload in drawn:
                flops = 6 * workload.batch * workload.multiply_adds() * (workload.nets or [1])[0]
                self.assertLess(flops, 0.02 * 67e12)  # 20 ms at an H100's peak
                self.assertLessEqual(4 * workload.rows[1] * workload.shape[0], 2**28)
                self.assertGreaterEqual(workload.rows[1] * workload.passes[1], 8 * workload.batch)

    def test_a_short_step_has_a_long_pass(self):
        table = throughput.throughput(gpu=True)["table"]
        self.assertGreaterEqual(table.rows[1] // table.batch, 200)

    def test_a_spelled_out_net(self):
        digits, eight = find_workloads(["784-64-10,32", "5-7-2,300,8"], 0, gpu=False).values()
        self.assertEqual((digits.source, digits.batch, digits.nets), ("mnist", 32, None))
        self.assertEqual((eight.shape, eight.net()), ((5,), "dense(7) relu dense(2)"))
        self.assertEqual((eight.batch, eight.nets), (300, (8, 8)))
        self.assertRaises(SystemExit, find_workloads, ["5-7-2,300,0"], 0, False)


class Judging(unittest.TestCase):
    def test_a_ratio_is_to_the_fastest_peer_at_the_same_precision(self):
        both = row(
            *(result("minnow", 10), result("JAX", 40), result("PyTorch", 30)),
            *(result("minnow", 8, BFLOAT16), result("JAX", 4, BFLOAT16), result("JAX", 1, "TF32")),
            result("minnow", 5, variant="other", forced=True),
        )
        self.assertAlmostEqual(both.ratio(FLOAT32), 3)
        self.assertAlmostEqual(both.ratio(BFLOAT16), 0.5)
        self.assertAlmostEqual(both.regret(FLOAT32), 2)
        exact, rounded = tables([both]).split("### Throughput, bfloat16")
        self.assertNotIn("loses", exact)
        self.assertIn("minnow loses net (**0.500×**)", rounded)

    def test_losses_must_agree(self):
        for other, problems in [
            (result("minnow", 1, BFLOAT16, 1.019), 0),
            (result("minnow", 1, BFLOAT16, 0.979), 1),
            (result("minnow", 1, BFLOAT16, math.inf), 1),
            (result("JAX", 1, FLOAT32, 1.04), 0),
            (result("JAX", 1, FLOAT32, 1.06), 1),
            (result("minnow", 1, FLOAT32, 1.06, forced=True), 1),
        ]:
            self.assertEqual(len(row(result("minnow", 1), other).problems()), problems, other)

    def test_a_ratio_across_runs_is_marked(self):
        with tempfile.TemporaryDirectory() as folder:
            old, new = Path(folder, "old"), Path(folder, "new")
            save([row(result("minnow", 20), result("JAX", 40, loss=2))], old)
            save([row(result("minnow", 10), steps=80)], new)
            self.assertNotIn("†", tables(load([old])))
            (merged,) = load([old, new])
        self.assertIn("**4.00×**†", tables([merged]))
        self.assertEqual(merged.problems(), [])  # the peer's loss was after other steps


class Records(unittest.TestCase):
    def test_the_last_evaluation_is_what_the_last_epoch_spent_outside_its_steps(self):
        events = [
            (1.0, {"event": "start"}),
            (3.0, {"event": "epoch", "seconds": 1.5}),
            (4.5, {"event": "epoch", "seconds": 1.0, "test_error": 0.25}),
        ]
        args = mock.Mock(device="cpu")
        with mock.patch("records.timed_events", return_value=events):
            self.assertEqual(
                records.run_example(args, "cifar10", 0)[0], records.Run(0.75, 2.5, 0.5)
            )
            self.assertEqual(records.run_example(args, "mnist", 0)[0], records.Run(0.75, 2.5, 0))

    def test_whitened_patches_have_unit_covariance(self):
        images = torch.randn(40, 3, 8, 8, generator=torch.manual_seed(0)).cumsum(1).cumsum(3)
        bank = torch_airbench.filter_bank(torch_airbench.whitening_filters(images), 2)
        values = torch.conv2d(images, bank[:12]).transpose(0, 1).flatten(1)
        torch.testing.assert_close(
            values @ values.T / values.shape[1], torch.eye(12), atol=0.02, rtol=0
        )

    def test_an_augmented_image_is_a_crop_of_its_row_and_mirrored_if_asked(self):
        images = torch_airbench.padded(torch.randn(3, 3, 32, 32), 2)
        order, flips = torch.tensor([2, 0, 1]), torch.tensor([True, False, False])
        for row, image in zip(order, torch_airbench.augment(images, order, flips), strict=True):
            crops = images[row].unfold(0, 32, 1).unfold(1, 32, 1).flatten(0, 1)
            unflipped = image.flip(2) if flips[row] else image
            self.assertTrue(any(torch.equal(crop, unflipped) for crop in crops))


class Running(unittest.TestCase):
    def setUp(self):
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def bench(self, *words, json, status=0):
        command = [sys.executable, "-B", BENCH / "run.py", "--minnow", MINNOW, "--device", "cpu"]
        command += ["--epochs", "2", "--json", self.folder / json, *words]
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        self.assertEqual(done.returncode, status, done.stderr)
        return load([self.folder / json])

    def test_pytorch_reaches_minnows_loss(self):
        """Also by the GPU's path, with each graph's work done where it would be replayed."""

        def capture(warm_up, work):
            warm_up()
            return work

        optimizer = peer_torch.make_optimizer
        for patch in (
            mock.patch("peer_torch.capture", capture),
            mock.patch("peer_torch.make_optimizer", lambda *given: optimizer(*given[:2], False)),
            mock.patch("torch.cuda.synchronize"),
        ):
            patch.start()
            self.addCleanup(patch.stop)
        for case in small_cases(self.folder):
            ours = time_training(Trial(MINNOW, case), None)
            self.assertEqual((ours.steps, len(ours.seconds)), (54, 1))
            exact, graphed = peer_torch.Mode(), peer_torch.Mode(graphed=True)
            for mode, tolerance in (exact, 1e-4), (replace(graphed, precision=BFLOAT16), 5e-3):
                with self.subTest(case=case.name, mode=mode):
                    runner = peer_torch.start_training(case, mode)
                    for _ in range(case.epochs):
                        runner.epoch()
                    self.assertAlmostEqual(runner.loss() / ours.loss, 1, delta=tolerance)

    def test_saved_peers_and_forced_plans(self):
        work = "--workloads", "table", "narrow-predict"
        for first in self.bench(*work, "--peers", "torch", json="first.json"):
            self.assertTrue(first.agrees(FLOAT32))
            self.assertFalse(first.mixes_runs(FLOAT32))
        saved = "--against", self.folder / "first.json"
        for again in self.bench(*work, *saved, "--plans", "sparse", "lanes", json="again.json"):
            self.assertTrue(again.mixes_runs(FLOAT32))
            (forced,) = again.forced(FLOAT32)  # lanes is for sweeps, and refuses
            self.assertIn("sparse", forced.variant)

    def test_a_skipped_variant_is_named(self):
        rows = self.bench("--workloads", "table", "--peers", "torch", "--skip", "eager", json="a")
        self.assertEqual(rows[0].peers(FLOAT32), [])
        self.assertIn("--skip left out PyTorch, eager.", tables(rows))

    def test_a_failure_does_not_end_the_run(self):
        limited = "--peers", "--process-limit", "1e-6"
        rows = self.bench("--workloads", "table", "narrow-4k", *limited, json="a.json", status=1)
        self.assertEqual(["killed after" in row.failures["minnow"] for row in rows], [True, True])
