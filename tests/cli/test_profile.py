"""--profile accounts for all of the time, counts the work exactly, and changes no result."""

from pathlib import Path

from support import DEVICE, TRAIN, Case

FORWARD = 2 * (36 * 16 + 16 * 3)  # for a row of TRAIN's net
STEP = 2 * FORWARD + 2 * 16 * 3
# A resident plan has no operations of its own.
APART = {"MINNOW_PLAN": "walk"} if DEVICE.startswith("cuda") else {}


class Profile(Case):
    def profile(self, *words, **more):
        """The phases by name, and the names of each one's operations."""
        events = self.events(*words, "--profile", **more)
        costs = [event for event in events if event["event"] == "profile"]
        phases = {cost["phase"]: cost for cost in costs if "operation" not in cost}
        self.assertAlmostEqual(sum(phase["share"] for phase in phases.values()), 1, places=6)
        self.assertLessEqual(sum(p["seconds"] for p in phases.values()), events[-1]["seconds"])
        operations = {}
        for name in phases:
            parts = [cost for cost in costs if cost["phase"] == name and "operation" in cost]
            operations[name] = [part["operation"] for part in parts]
            self.assertAlmostEqual(sum(part["share"] for part in parts), bool(parts), places=6)
        return phases, operations

    def test_training(self):
        phases, operations = self.profile(*TRAIN, "-o", "profiled", env=APART)
        self.assertLessEqual({"loading", "setup", "transfers", "other"}, set(phases))
        self.assertEqual(phases["training"]["flop_count"], 3 * 200 * STEP)
        self.assertEqual(phases["evaluation"]["flop_count"], 3 * 250 * FORWARD)
        forward = ["gather", "dense 36 to 16", "dense 16 to 3"]
        back = [] if DEVICE.startswith(("cuda", "opencl")) else ["loss", "dense back 16 to 3"]
        updates = ["dense update 16 to 3", "dense update 36 to 16"]
        self.assertEqual(operations["training"], forward + back + updates)
        self.assertEqual(operations["evaluation"], [*forward, "score"])
        self.minnow(*TRAIN, "-o", "unprofiled", env=APART)
        self.assertEqual(Path("profiled").read_bytes(), Path("unprofiled").read_bytes())

    def test_convolutions(self):
        layers = ("--layers", "conv(4,3) relu conv(2,2) dense")
        _, operations = self.profile(*TRAIN, *layers, env=APART)
        names = {"conv 1 to 4", "conv 4 to 2", "conv back 4 to 2", "conv update 1 to 4"}
        self.assertLessEqual(names, set(operations["training"]))

    def test_a_sweep_and_its_ensemble(self):
        words = ("sweep", *TRAIN[1:], "--seeds", 20, "--validation", 0.25, "--top", 2)
        phases, _ = self.profile(*words, "-o", "model")
        self.assertEqual(phases["training"]["flop_count"], 20 * 3 * 150 * STEP)
        for command, phase in ("predict", "prediction"), ("eval", "prediction"):
            phases, _ = self.profile(command, "model", "data", "--device", DEVICE)
            self.assertEqual(phases[phase]["flop_count"], 2 * 50 * FORWARD)
            self.assertIn("loading", phases)

    def test_the_table_leaves_the_results_alone(self):
        profiled = self.minnow(*TRAIN, "--profile")
        self.assertEqual(profiled.stdout, self.minnow(*TRAIN).stdout)
        self.assertRegex(profiled.stderr, r"\n  training +[\d.]+ +[\d.]+% +[\d.]+\n")
