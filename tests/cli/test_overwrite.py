"""No output replaces another kind of file or an unfinished run; a failed save goes elsewhere."""

import os
import shutil
import signal
import zipfile
from pathlib import Path

from support import ROOT, TRAIN, Case, png_file, read_model, write_npy, write_weights

SWEEP = ("sweep", *TRAIN[1:], "--seeds", "2", "--top", "2")
BENCH = ("bench", "--layers", "dense(2)", "--device", "plain", "--steps", 1, "--runs", 1)
ENDLESS = ("--epochs", "1000000000")
TABLE = "id,size,kind,price\n" + "".join(
    f"r{i},{i % 7}.5,{'ab'[i % 2]}x,{i % 7 * 1.25 + i % 2}\n" for i in range(30)
)


class Replacing(Case):
    def assert_kept(self, path, *words):
        """The command, with `path` for its last word, is refused before it trains."""
        before = Path(path).read_bytes()
        result = self.minnow(*words, path, status=2)
        self.assertRegex(result.stderr, rf"\Aminnow: {path} is there already.*--overwrite.*\n\Z")
        self.assertEqual(Path(path).read_bytes(), before)

    def interrupt(self, *words):
        """Returns the file that it says to resume from."""
        child = self.start_training(*words)
        child.send_signal(signal.SIGTERM)
        said = child.communicate(timeout=60)[1]
        self.assertEqual(child.returncode, 143)
        return said.partition("--resume ")[2].splitlines()[0]


class Kinds(Replacing):
    def test_each_output_replaces_its_own_kind_and_no_other(self):
        self.minnow(*TRAIN, "--layers", "conv(2,3) relu dense", "-o", "net")
        predict = ("predict", "net", "data")
        commands = {  # by the name of a file of their kind
            "model": [(*TRAIN, "-o"), (*SWEEP, "-o")],
            "run": [(*TRAIN, "--checkpoint"), (*SWEEP, "--checkpoint")],
            "log.csv": [(*TRAIN, "--log"), (*SWEEP, "--log")],
            "plot.svg": [(*TRAIN, "--plot"), (*SWEEP, "--plot"), (*BENCH, "--plot")],
            "answers.csv": [(*predict, "-o"), (*predict, "--probabilities", "-o")],
            "answers.npy": [(*predict, "-o"), (*predict, "--layer", 0, "-o")],
            "maps.png": [(*predict, "--layer", 0, "-o"), (*predict, "--layer", 1, "-o")],
            "net.onnx": [("export", "net", "-o")],
            "net.c": [("export", "net", "-o")],
        }
        for name, several in commands.items():
            Path(name).touch()
            for words in several * 2:
                self.minnow(*words, name)
        write_weights("weights", {"0.weight": ([1, 1], [0.5])})
        write_npy("array", [[0.5, 0.25, 0.25]] * 50)
        contents = {name: Path(name).read_bytes() for name in (*commands, "weights", "array")}
        contents |= {
            "table": TABLE.encode(),
            "another log": b"epoch,train_loss,accuracy\n0,0.5,0.9\n",
            "drawing": b'<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9"/>\n',
            "photo": png_file(1, 1, [[255] * 3], colour=True),
            "another onnx": b"\x08\x08\x12\x07pytorch" + bytes(40),
        }
        for name, several in commands.items():
            target = "target" + Path(name).suffix
            for kind in contents.keys() - {name}:
                with self.subTest(output=name, over=kind):
                    Path(target).write_bytes(contents[kind])
                    self.assert_kept(target, *several[0])
            for words in several:
                Path(target).write_text(TABLE)
                self.assert_kept(target, *words)
                self.minnow(*words, target, "--overwrite")
                self.assertNotEqual(Path(target).read_bytes(), TABLE.encode())

    def test_it_is_refused_before_the_data_is_read(self):
        Path("other.csv").write_text(TABLE)
        os.symlink("other.csv", "link")
        for option in "-o", "--checkpoint", "--log", "--plot":
            self.assert_kept("link", "train", "unread.csv", option)

    def test_a_file_in_the_data_folder(self):
        Path("data/notes").write_text("mine")
        self.assert_kept("data/notes", *TRAIN, "-o")

    def test_an_input_is_never_replaced(self):
        Path("table.csv").write_text(TABLE)
        self.refused(2, "the input", "train", "table.csv", "-o", "table.csv", "--overwrite")
        words = ("--validation-data", "table.csv", "--log", "table.csv", "--overwrite")
        self.refused(2, "the input", *TRAIN, *words)

    def test_nor_is_a_file_beside_the_data(self):
        write_npy("keys.npy", list(range(200)))
        for option in "--group", "--time", "--sample-weight":
            self.refused(
                2, "the input", *TRAIN, option, "keys.npy", "-o", "keys.npy", "--overwrite"
            )
        with zipfile.ZipFile("all.npz", "w") as archive:
            archive.write("keys.npy")
        self.refused(
            2, "the input", *TRAIN, "--group", "all.npz:keys", "-o", "all.npz", "--overwrite"
        )
        Path("table.csv").write_text(TABLE)
        for _ in range(2):  # a column is no file
            self.minnow("train", "table.csv", "--group", "kind", "--epochs", 1, "-o", "kind")

    def test_true_values_under_the_header_of_predictions(self):
        Path("table.csv").write_text(TABLE)
        train = ("train", "table.csv", "--drop", "id", "--epochs", 1, "-o", "model")
        predict = ("predict", "model", "table.csv")
        self.minnow(*train)
        for keep, table in [
            (("--keep", "id,size,kind"), TABLE),
            (("--keep", "size,kind"), "size,kind,price\n0.5,ax,1.2345679\n"),
            (("--keep", "id"), "id,price\nr0,1.5\nr1,250000\n"),
            ((), "price\n1.25\n19.99\n"),
            ((), "price\nNaN\n19.99\n"),
            ((), "price\n1.2345679\n2.3456788\ninf\n"),
            ((), "price\n1e50\n19.99\n"),
        ]:
            Path("out.csv").write_text(table)
            self.refused(2, "there already.*--overwrite", *predict, *keep, "-o", "out.csv")
            self.assertEqual(Path("out.csv").read_text(), table)
            self.minnow(*predict, *keep, "-o", "out.csv", "--overwrite")
            self.minnow(*predict, *keep, "-o", "out.csv")
        self.minnow(*train, "--seed", 1)
        self.minnow(*predict, "-o", "out.csv")

    def test_the_header_of_a_c_export(self):
        self.minnow(*TRAIN, "-o", "model")
        Path("main.h").write_text("int mine;\n")
        self.refused(2, "main.h is there already.*--overwrite", "export", "model", "-o", "main.c")
        self.minnow("export", "model", "-o", "main.c", "--overwrite")
        self.assertIn("main_predict", Path("main.h").read_text())

    def test_a_damaged_model_is_still_a_model(self):
        self.minnow(*TRAIN, "-o", "model")
        os.truncate("model", os.path.getsize("model") - 100)
        self.minnow(*TRAIN, "-o", "model")

    def test_an_open_descriptor_is_added_to(self):
        self.minnow(*TRAIN, "-o", "model")
        Path("all").write_text("earlier\n")
        with open("all", "a") as file:
            self.minnow("predict", "model", "data", "-o", "/dev/stdout", stdout=file)
        self.assertTrue(Path("all").read_text().startswith("earlier\nprediction\n"))

    def test_predictions_are_told_from_data_by_their_columns(self):
        Path("table.csv").write_text(TABLE)
        for target in "kind", "price":
            words = ("--target", target, "--drop", "id", "--epochs", 1)
            self.minnow("train", "table.csv", *words, "-o", target)
        kind, price = (("predict", model, "table.csv") for model in ("kind", "price"))
        for earlier, later in [
            ((*kind, "--keep", "id"), kind),
            ((*kind, "--keep", "id,size", "--probabilities"), price),
            (kind, (*kind, "--keep", "id,size", "--probabilities")),
            (price, (*price, "--keep", "id")),
            ((*price, "--keep", "id,size"), (*price, "--keep", "size,id", "--layer", 0)),
            ((*price, "--keep", "price"), (*price, "--keep", "price")),
            ((*price, "--layer", 0), kind),
        ]:
            self.minnow(*earlier, "-o", "out.csv", "--overwrite")
            self.minnow(*later, "-o", "out.csv")
        for words, table in [
            (price, "id,price\nr0,1.5\n"),
            ((*price, "--keep", "id"), "id,size,price\nr0,2,1.5\n"),
            (price, "price,size\n1.5,2\n"),
            (kind, "kind\nax\n"),
            (kind, "size,weight,prediction\n1,2,ax\n"),
            (kind, "prediction,outcome\nax,bx\n"),
        ]:
            Path("out.csv").write_text(table)
            self.assert_kept("out.csv", *words, "-o")

    def test_names_that_need_quotes(self):
        Path("odd.csv").write_text('x,"=a,""b""\nc"\n' + "1,2.5\n2,3.5\n3,5.25\n")
        self.minnow("train", "odd.csv", "--epochs", 1, "-o", "model")
        for _ in range(2):
            self.minnow("predict", "model", "odd.csv", "-o", "out.csv")


class Unfinished(Replacing):
    def test_a_rerun_keeps_the_checkpoint(self):
        for command in TRAIN, SWEEP:
            words = (*command, *ENDLESS)
            self.assertEqual(self.interrupt(*words, "--checkpoint", "run"), "run")
            shutil.copy("run", "earlier")
            self.assert_kept("run", *words, "--checkpoint")
            self.assert_kept("run", *words, "--resume", "earlier", "--checkpoint")
            self.assert_kept("run", *command, "-o")
            self.interrupt(*words, "--checkpoint", "run", "--resume", "./run")
            self.minnow(*command, "--checkpoint", "run", "--overwrite")

    def test_checkpoints_of_format_1(self):
        for name in "checkpoint-1", "sweep-checkpoint-1":
            shutil.copyfile(ROOT / f"tests/formats/{name}.safetensors", "run")
            self.assert_kept("run", *TRAIN, "--checkpoint")

    def test_an_interrupted_run_replaces_only_the_one_that_it_resumed(self):
        for command, name in (TRAIN, "net"), (SWEEP, "nets"):
            words = (*command, *ENDLESS, "-o", name, "--overwrite")
            first, second, third = (f"{name}.interrupted{end}" for end in ("", ".2", ".3"))
            self.assertEqual(self.interrupt(*words, "--lr", "0.01"), first)
            earlier = Path(first).read_bytes()
            self.assertEqual(self.interrupt(*words), second)
            self.assertEqual(self.interrupt(*words, "--resume", second), second)
            self.assertEqual(self.interrupt(*words), third)
            self.assertEqual(Path(first).read_bytes(), earlier)


class FailedSave(Replacing):
    def run_and_meanwhile(self, words, change, **more):
        """Makes the change once the outputs have been checked, and returns the last line."""
        os.mkfifo("gate")  # a checkpoint's pipe, which holds the run up until it is read
        child = self.start_training(*words, "--checkpoint", os.path.abspath("gate"), **more)
        change()
        Path("gate").read_bytes()
        said = child.communicate(timeout=60)[1]
        os.remove("gate")
        self.assertEqual(child.returncode, 1 + ("--overwrite" in said), said)
        return next(line for line in said.splitlines() if line.startswith("minnow: "))

    def assert_rescued(self, said, path):
        self.assertTrue(said.endswith(f"; the model is saved as {path} instead"), said)
        self.assertEqual(Path(path).read_bytes(), Path("expected").read_bytes())

    def test_a_full_disk(self):
        for command, path in (TRAIN, "full.rescued"), (SWEEP, "full.rescued.2"):
            self.minnow(*command, "-o", "expected")
            said = self.minnow(*command, "-o", "/dev/full", status=1).stderr
            self.assert_rescued(said[said.index("minnow: cannot write") :].splitlines()[0], path)

    def test_the_folder_is_gone(self):
        for command in TRAIN, SWEEP:
            self.minnow(*command, "-o", "expected")
            os.mkdir("out")
            said = self.run_and_meanwhile((*command, "-o", "out/model"), lambda: os.rmdir("out"))
            self.assert_rescued(said, "model.rescued")
            os.remove("model.rescued")

    def test_the_current_folder_is_gone(self):
        self.minnow(*TRAIN, "-o", "expected")
        words = ("train", os.path.abspath("data"), *TRAIN[2:], "-o", "model")
        home, scratch = os.path.abspath("home"), os.path.abspath("scratch")
        for folder in scratch, home:
            os.mkdir(folder)
            os.mkdir("here")
            env = {"HOME": home, "TMPDIR": scratch}
            said = self.run_and_meanwhile(words, lambda: os.rmdir("here"), cwd="here", env=env)
            self.assert_rescued(said, f"{folder}/model.rescued")
            self.assertEqual(os.stat(f"{folder}/model.rescued").st_mode & 0o077, 0)

    def test_another_file_has_taken_the_name(self):
        self.minnow(*TRAIN, "-o", "expected")
        words = (*TRAIN, "-o", "data/model")
        said = self.run_and_meanwhile(words, lambda: Path("data/model").write_text(TABLE))
        self.assert_rescued(said, "data/model.rescued")
        self.assertEqual(Path("data/model").read_text(), TABLE)

    def test_a_checkpoint_that_is_the_only_output(self):
        self.minnow(*TRAIN, "--checkpoint", "expected")
        said = self.minnow(*TRAIN, "--checkpoint", "/dev/full", status=1).stderr
        self.assertIn("--resume full.interrupted", said)
        self.assertEqual(read_model("full.interrupted"), read_model("expected"))
