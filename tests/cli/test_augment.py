"""--augment and --tta; batchnorm's short batches; sequences; and CIFAR-10's files."""

import hashlib
import itertools
import json
import random
import tarfile
from pathlib import Path

from support import DEVICE, MINNOW, ROOT, Case, floats, read_npy, read_tensors, write_npy

ON = ("--device", DEVICE)
NET = ("--layers", "conv(4,3) batchnorm relu maxpool(2) dense", "--batch", 16, *ON)
HEIGHT, WIDTH = 5, 7


def viewed(image, flipped, down, right):
    def within(index, count):
        return min(max(index, 0), count - 1)

    lines = [image[y * WIDTH : (y + 1) * WIDTH][:: -1 if flipped else 1] for y in range(HEIGHT)]
    return [
        lines[within(y - down, HEIGHT)][within(x - right, WIDTH)]
        for y in range(HEIGHT)
        for x in range(WIDTH)
    ]


class Augment(Case):
    def seen(self, augment, seed):
        """One step of a linear net from zeros leaves the image that it saw in its weights."""
        words = ("--layers", "dense(1)", "--no-bias", "--init", "zeros", "--scale", "none")
        words += ("--optimizer", "sgd", "--lr", 1, "--epochs", 1, "--seed", seed, *ON)
        self.minnow("train", "x.npy", "--labels", "y.npy", *words, "--augment", augment, "-o", "m")
        return floats(read_tensors("m")["0.weight"][1])

    def test_each_image_is_seen_through_one_of_its_views(self):
        image = [float(1 + i) for i in range(HEIGHT * WIDTH)]
        write_npy("x.npy", image, (1, HEIGHT, WIDTH))
        write_npy("y.npy", [0.5])
        views = list(itertools.product((0, 1), (-1, 0, 1), (-1, 0, 1)))
        images = [viewed(image, *view) for view in views]
        found = [views[images.index(self.seen("flip shift(1)", seed))] for seed in range(14)]
        self.assertEqual([len(set(part)) for part in zip(*found, strict=True)], [2, 3, 3])
        cut = [self.seen("cutout(2)", seed) for seed in range(4)]
        self.assertEqual(max(pixels.count(0) for pixels in cut), 4)
        self.assertTrue(all(a in (0, b) for one in cut for a, b in zip(one, image, strict=True)))

    def test_a_run_resumes_to_the_same_bytes(self):
        words = ("train", "data", *NET, "--augment", "flip shift(1) cutout(2)")
        self.minnow(*words, "--epochs", 3, "-o", "whole", "--threads", 1)
        self.minnow(*words, "--epochs", 1, "--checkpoint", "run")
        self.minnow(*words, "--epochs", 3, "--resume", "run", "-o", "resumed")
        self.assertEqual(Path("whole").read_bytes(), Path("resumed").read_bytes())

    def test_scores_are_of_the_images_as_they_are(self):
        events = self.events("train", "data", *NET, "--augment", "flip", "--epochs", 1, "-o", "m")
        scores = self.events("eval", "m", "data", *ON)[1]
        self.assert_close([events[-2]["test_loss"]], [scores["loss"]])

    def test_a_sweep_tries_several(self):
        words = ("data", *NET, "--epochs", 2, "--validation", 0.2)
        events = self.events("sweep", *words, "--grid", "augment=none,flip shift(1)")
        members = {e["options"]["augment"]: e for e in events if e["event"] == "member"}
        for augment, member in members.items():
            alone = self.events("train", *words, "--augment", augment)[-2]
            self.assert_close([member["validation_loss"]], [alone["validation_loss"]], 1e-3)
        self.assertEqual(len({member["validation_loss"] for member in members.values()}), 2)

    def test_tta_averages_the_views(self):
        draw = random.Random(1)
        images = [[draw.random() for _ in range(HEIGHT * WIDTH)] for _ in range(20)]
        write_npy("y.npy", [i % 2 for i in range(20)])

        def write_view(*view):
            pixels = [pixel for image in images for pixel in viewed(image, *view)]
            write_npy("x.npy", pixels, (20, HEIGHT, WIDTH))

        def outputs(*words):
            self.minnow("predict", "model", "x.npy", *words, *ON, "-o", "out.npy")
            return read_npy("out.npy")[1]

        write_view(0, 0, 0)
        words = ("x.npy", "--labels", "y.npy", *NET, "--augment", "flip shift(2)", "--epochs", 2)
        words += ("--test", "x.npy", "--test-labels", "y.npy", "--tta", "-o", "model")
        last = self.events("train", *words)[-2]
        scores = self.events("eval", "model", "x.npy", "--labels", "y.npy", "--tta", *ON)[1]
        self.assert_close([last["test_loss"]], [scores["loss"]])
        found, each = outputs("--tta"), []
        for flipped, move in itertools.product((0, 1), (-1, 0, 1)):
            write_view(flipped, move, move)
            each.append(outputs())
        self.assert_close(found, [sum(numbers) / 6 for numbers in zip(*each, strict=True)])

    def test_what_is_refused(self):
        for message, *words in (
            ('cannot take "turn', "--augment", "flip turn(3)"),
            ("cannot take", "--augment", "shift(0)"),
            ("would leave nothing", "--augment", "shift(6)"),
            ("it has none", "--tta"),
        ):
            self.refused(2, message, "train", "data", *NET, *words)
        write_npy("x.npy", [float(i) for i in range(32)], (2, 1, 4, 4))
        words = (
            "train",
            "x.npy",
            "--labels",
            "x.npy",
            "--layers",
            "conv(1,1)",
            "--augment",
            "flip",
        )
        self.refused(2, "the targets are images too", *words)


class Layers(Case):
    def test_a_last_batch_of_one_row_leaves_the_running_statistics_alone(self):
        for rows in 4, 5:
            write_npy("x.npy", [[float(i * i)] for i in range(rows)])
            write_npy("y.npy", [i % 2 for i in range(rows)])
            words = ("--layers", "batchnorm dense", "--scale", "none", "--batch", 4, "--no-shuffle")
            self.minnow("train", "x.npy", "--labels", "y.npy", *words, "--epochs=1", *ON, "-o", "m")
            found = [floats(read_tensors("m")[f"0.running_{n}"][1])[0] for n in ("mean", "var")]
            self.assert_close(found, [0.35, 0.9 + 4.9 / 3])

    def test_prediction_folds_batchnorm_and_gives_what_the_layers_do(self):
        layers = "conv(4,3) batchnorm relu residual(conv(4,1) batchnorm) dense(5) batchnorm dense"
        for bias in (), ("--no-bias",):
            words = ("--layers", layers, "--loss", "mse", "--epochs", 2, *bias, *ON)
            trained = self.events("train", "data", *words, "-o", "model")[-2]
            scored = self.events("eval", "model", "data", "--profile", *ON)
            loss = next(event["loss"] for event in scored if "baseline_loss" in event)
            self.assert_close([loss], [trained["test_loss"]])
            operations = {event["operation"].split()[0] for event in scored if "operation" in event}
            self.assertEqual(operations & {"conv", "batchnorm"}, {"conv"})

    def test_check_passes_a_net_with_batchnorm(self):
        layers = "conv(4,3) maxpool(2) batchnorm relu dense(9) batchnorm tanh dense"
        self.assertRegex(
            self.minnow("check", "data", "--layers", layers, *ON).stdout, "ok +gradients"
        )

    def test_sequences_come_with_their_channels_first_or_last(self):
        draw = random.Random(1)
        rows = [[[draw.gauss(c, 1 + c) for _ in range(11)] for c in range(3)] for _ in range(8)]
        write_npy("first.npy", rows)
        write_npy("last.npy", [list(zip(*row, strict=True)) for row in rows])
        write_npy("y.npy", [i % 2 for i in range(8)])
        words = (
            "--labels",
            "y.npy",
            "--layers",
            "conv1d(4,3) relu globalavgpool dense",
            "--epochs=2",
        )
        self.minnow("train", "first.npy", *words, *ON, "-o", "one")
        self.minnow("train", "last.npy", "--channels-last", *words, *ON, "-o", "other")
        self.assertEqual(read_tensors("one"), read_tensors("other"))
        self.assertEqual(read_tensors("one")["0.weight"][0], [4, 3, 3])


class Cifar(Case):
    NAMES = [f"kind{i}" for i in range(9, -1, -1)]

    def write_folder(self):
        draw = random.Random(1)
        folder = Path("cifar/cifar-10-batches-bin")
        folder.mkdir(parents=True)
        (folder / "batches.meta.txt").write_text("\n".join(self.NAMES) + "\n\n")
        for name in "data_batch_1", "data_batch_2", "test_batch":
            records = [bytes([i]) + draw.randbytes(3072) for i in range(10)]
            (folder / f"{name}.bin").write_bytes(b"".join(records))
        return folder, records

    def test_its_files_are_a_training_set_and_a_test_set(self):
        folder, records = self.write_folder()
        words = ("--layers", "identity dense", "--epochs", 30, "--lr", 0.01, "-o", "model")
        events = self.events("train", "cifar", *words)
        self.assertEqual((events[0]["rows"], "test_error" in events[-2]), (20, True))
        self.assertEqual(self.events("show", "model")[0]["inputs"]["shape"], [3, 32, 32])
        self.minnow("predict", "model", folder, "--layer", 0, "-o", "pixels.npy")
        self.assert_close(read_npy("pixels.npy")[1], [b / 255 for r in records for b in r[1:]])
        (folder / "data_batch_2.bin").replace(folder / "test_batch.bin")
        self.assertEqual([row[0] for row in self.predictions("model", folder)[1:]], self.NAMES)

    def test_the_record_example_has_the_net_of_airbench(self):
        self.write_folder()
        words = (ROOT / "examples/cifar10-record.sh", "cifar", "--epochs", 0, "--json")
        lines = self.run_program(*words, env={"MINNOW": MINNOW}).stdout.splitlines()
        filters = 9 * (24 * 64 + 64 * 64 + 64 * 256 + 3 * 256 * 256)
        others = 24 * (12 + 1) + 4 * 2 * (64 + 256 + 256) + 256 * 10
        self.assertEqual(json.loads(lines[0])["parameters"], filters + others)

    def test_a_damaged_file_is_named(self):
        folder, records = self.write_folder()
        (folder / "data_batch_2.bin").write_bytes(records[0][:-1])
        self.refused(3, "data_batch_2.bin is not a whole number", "train", folder)
        (folder / "data_batch_2.bin").write_bytes(records[0] + b"\x0a" + records[0][1:])
        self.refused(3, "data_batch_2.bin, record 2: the class is 10", "train", folder)

    def test_the_download_is_checked(self):
        folder, _ = self.write_folder()
        with tarfile.open("copy.tar.gz", "w:gz") as archive:
            archive.add(folder, folder.name)
        env = {"CIFAR10_URL": Path("copy.tar.gz").resolve().as_uri()}
        fetch = ROOT / "scripts/fetch-cifar10", "got"
        self.assertIn("wrong SHA-256", self.run_program(*fetch, env=env, status=1).stderr)
        self.assertEqual(list(Path().glob("got*")), [])
        env["CIFAR10_SHA256"] = hashlib.sha256(Path("copy.tar.gz").read_bytes()).hexdigest()
        self.run_program(*fetch, env=env)
        Path("got/test_batch.bin").write_bytes(b"damaged")
        self.assertNotIn("Downloading", self.run_program(*fetch, env=env).stdout)
        self.minnow("train", "got", "--layers", "dense", "--epochs", 1)
