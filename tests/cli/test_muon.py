"""--optimizer muon, whiten and --init identity through the tool. test_pytorch has Muon's steps."""

import itertools
import random
from pathlib import Path

from support import DEVICE, Case, floats, read_tensors, write_npy

ON = ("--device", DEVICE)
LAYERS = "whiten(2) gelu conv(9,3) batchnorm(momentum=0.4) gelu dense"
RECIPE = ("--layers", LAYERS, "--init", "identity", "--optimizer", "muon", "--lr", 0.01, *ON)


def weights(path):
    return {name: floats(content) for name, (_, content) in read_tensors(path).items()}


def dot(one, other):
    return sum(a * b for a, b in zip(one, other, strict=True))


class Muon(Case):
    def test_a_run_resumes_to_the_same_bytes_and_leaves_the_whitening_alone(self):
        train = ("train", "data", *RECIPE, "--average", 0.1, "--weight-decay", 1)
        self.minnow(*train, "--epochs", 0, "-o", "start")
        self.minnow(*train, "--epochs", 2, "-o", "whole", "--threads", 1)
        self.minnow(*train, "--epochs", 1, "--checkpoint", "run")
        self.minnow(*train, "--epochs", 2, "--resume", "run", "-o", "resumed")
        self.assertEqual(Path("resumed").read_bytes(), Path("whole").read_bytes())
        start, end = weights("start"), weights("whole")
        self.assertEqual({name for name in end if end[name] == start[name]}, {"0.weight", "0.bias"})

    def test_a_member_of_a_sweep_is_that_of_train(self):
        both = ("data", *RECIPE[2:], "--folds", 2, "--epochs", 1, "--no-bias")
        grid = ("--layers", LAYERS.replace("(2)", "({k})"), "--grid", "k=1,2;muon-lr=0.001,0.03")
        self.minnow("sweep", *both, *grid, "--only", 7, "-o", "member")
        self.minnow("train", *both, *RECIPE[:2], "--muon-lr", 0.03, "--fold", 1, "-o", "alone")
        member, alone = weights("member"), weights("alone")
        for name in member | alone:  # a GPU's tiles follow from the whole sweep
            self.assert_close(member[name], alone[name], 0 if DEVICE == "cpu" else 1e-5)

    def test_check_finds_no_fault_but_a_wild_rate(self):
        self.minnow("check", "data", *RECIPE)
        words = ("--layers", "dense(8) relu dense", "--optimizer", "muon", *ON)
        words += ("--muon-lr", "1e38", "--weight-decay", 0)
        self.assertRegex(
            self.minnow("check", "data", *words, status=1).stdout,
            r"(?s)too\s+high.*1e38.*with\s+no\s+--muon-lr",
        )

    def test_what_can_do_nothing_is_noted(self):
        for note, words, idle, active in [
            ("this is adamw", ("--optimizer", "muon"), "whiten(2) batchnorm", "dense(4)"),
            ("changes nothing here", ("--init", "identity"), "whiten(2) dense(4)", "dense(36)"),
            ("normalises nothing", ("--batch", 1), "dense(4) batchnorm", "conv(2,3) batchnorm"),
        ]:
            for layers in idle, active:
                run = self.minnow(
                    "train", "data", "--layers", f"{layers} dense", *words, "--epochs=0"
                )
                self.assertEqual(note in run.stderr, layers == idle, layers)

    def test_refusals(self):
        for message, *words in [
            ("--muon-lr is for muon, not for adam", "--muon-lr", 0.1),
            ("--nesterov is for sgd, not for muon", "--optimizer", "muon", "--nesterov"),
            ("never take in a gradient", "--optimizer", "muon", "--momentum", 1),
            ("only be the first layer", "--layers", "relu whiten(2) dense"),
            ("nothing to learn", "--layers", "whiten(2) relu"),
            (r"too many arguments; write whiten\(K\)", "--layers", "whiten(2,stride=2) dense"),
            ("289 numbers, past the limit of 256", "--layers", "whiten(17) dense"),
            (r"those of whiten\(2\) are frozen", "--layers", LAYERS, "--l1", 0.1),
            ("a momentum from 0 to 1", "--layers", "batchnorm(0.4) dense"),
            ("a momentum from 0 to 1", "--layers", "batchnorm(momentum=2) dense"),
            ("identity", "--init", "identiy"),
        ]:
            with self.subTest(message):
                self.refused(3 if "--init" in words else 2, message, "train", "data", *words)


class StartingWeights(Case):
    def initial(self, layers, *words):
        self.minnow("train", *words, "--layers", layers, "--epochs", 0, "-o", "model", *ON)
        return weights("model")

    def test_whitening_follows_the_covariance_of_the_training_rows_patches(self):
        """With C that covariance and e the floor, the first filters W have W (C + e I) W^T = I."""
        noise, rows, size = random.Random(1), 40, 8
        images = [
            list(itertools.accumulate(noise.gauss(1, 3) for _ in range(24))) for _ in range(rows)
        ]
        wild = [[1e3 * noise.random() for _ in range(24)] for _ in range(10)]
        write_npy("x.npy", sum(images + wild, []), (rows + 10, 2, 3, 4))
        write_npy("y.npy", [row % 2 for row in range(rows + 10)])
        words = ("x.npy", "--labels", "y.npy", "--time", "rows", "--validation", 0.2)
        found = self.initial("whiten(2) relu dense", *words, "--scale", "none", "--no-bias")
        taps = [12 * c + 4 * y + x for c, y, x in itertools.product((0, 1), repeat=3)]
        corners = (0, 1, 2, 4, 5, 6)
        patches = [[image[at + tap] for tap in taps] for image in images for at in corners]
        means = [sum(column) / len(patches) for column in zip(*patches, strict=True)]
        squares = sum(dot(patch, patch) for patch in patches) / len(patches)
        floor = 5e-4 * (squares - dot(means, means)) / size
        filters = [found["0.weight"][at : at + size] for at in range(0, 2 * size * size, size)]
        units = zip(filters, found["0.bias"], strict=True)
        results = [[dot(w, patch) + b for patch in patches] for w, b in units]
        for i in range(size):
            self.assertEqual(results[size + i], [-value for value in results[i]])
            self.assertAlmostEqual(sum(results[i]) / len(patches), 0, delta=1e-5)
            for j in range(size):
                overlap = dot(filters[i], filters[j])
                covariance = dot(results[i], results[j]) / len(patches)
                self.assertAlmostEqual(covariance + floor * overlap, i == j, delta=1e-5)
                self.assertTrue(i == j or abs(overlap) < 1e-6)

    def test_identity_changes_only_the_filters_and_square_layers_that_can_pass_their_input(self):
        layers = "conv(2,3) conv(3,2) residual(conv(3,1)) dense(3) dense(3) dense(3)"
        wanted = self.initial(layers, "data")
        wanted["0.weight"][:9] = [0, 0, 0, 0, 1, 0, 0, 0, 0]
        wanted["1.weight"][:16] = [0, 0, 0, 1, 0, 0, 0, 0] + [0, 0, 0, 0, 0, 0, 0, 1]
        wanted["4.weight"] = [1, 0, 0, 0, 1, 0, 0, 0, 1]
        self.assertEqual(self.initial(layers, "data", "--init", "identity"), wanted)
