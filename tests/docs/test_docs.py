"""The manual's `minnow` commands run, its flags and make targets exist, and its links resolve.

A page's commands run in order in one folder. A file that they read and that is not there is made up
from its name, except for the README, whose reader has only the checkout. A sweep is cut to
two epochs, and a timing to one run. A walk-through is typed into a shell, every line of it, in a
copy of the checkout.
"""

import os
import random
import re
import shlex
import shutil
import sys
import zipfile
from pathlib import Path

from pages import PAGES, ROOT, WALK_THROUGHS, anchors, links, snippets, typed

sys.path.append(str(ROOT / "tests/cli"))

import onnx_writer  # noqa: E402
from support import MINNOW, Case, idx, png, read_model, write_model, write_npy  # noqa: E402

# The other programs that the manual shows, and why only a walk-through runs them. Their flags are
# not checked. Its pieces of C and Python are never run: they are not whole or need packages.
NOT_RUN = {
    "make": "it builds, installs or takes minutes; its targets and variables are checked",
    "sudo|apt|pip|python3|[.]|export": "it installs; tests/installed tries what is installed",
    "cc|gfortran|cmake|ctest|pkg-config|arm-none-eabi-gcc": "the tests compile the same",
    "mpirun|srun|sbatch": "it needs MPI or Slurm; plain minnow runs its sweep instead",
    "nsys|ncu|compute-sanitizer": "it needs a GPU; so does --device cuda, for which cpu stands in",
    "[.]ci/run|scripts/[a-z-]+": "it takes minutes",
    "printf": "the file that it writes is made up instead",
}
OTHER_PROGRAM = re.compile(rf"(\w+=\S+ )*({'|'.join(NOT_RUN)}) ")
MINNOW_COMMAND = re.compile(
    r"(?:^| )(?:\S*build/|\./)?minnow(?:-mpi)? (?!import [A-Z])([a-z]+(?: .*)?)$"
)
FLAG = re.compile(r"(?<![\w-])--[a-z][a-z\d-]*")
PLACEHOLDER = re.compile(r"(?<!\w)(DATA|MODEL|FILE|COMMAND)\b|…|\.\.\.")
ROWS = 40
FASHION_MNIST = "/usr/share/datasets/fashion-mnist"


def command_in(snippet):
    """The words after `minnow`, whatever launches it, up to any pipe or redirection."""
    found = MINNOW_COMMAND.search(snippet.text)
    return shlex.split(re.split(r" 2?[|>&]", found[1])[0]) if found else []


def operands(words):
    return words[1 : next((i for i, word in enumerate(words) if word[0] == "-"), None)]


def values(words, *flags):
    return [value for flag, value in zip(words, words[1:], strict=False) if flag in flags]


def whole_commands(page):
    """Without the synopses, and the sentences that only name a command."""
    for snippet in snippets(page):
        words = command_in(snippet)
        mention = words and snippet.inline and not operands(words)
        if words and not mention and not PLACEHOLDER.search(snippet.text):
            yield words


def write_table(path, columns):
    """The named columns and the last hold 1, 2 or 3, which serve as numbers and as classes."""
    noise, header = random.Random(0), ["first", *columns, "last"]
    rows = [[noise.random(), *noise.choices((1, 2, 3), k=len(header) - 1)] for _ in range(ROWS)]
    path.write_text("".join(",".join(map(str, row)) + "\n" for row in [header, *rows]))


def write_mnist(folder):
    folder.mkdir(parents=True)
    pixels, labels = random.Random(0).randbytes(ROWS * 784), [row % 10 for row in range(ROWS)]
    for part in "train", "t10k":
        (folder / f"{part}-images-idx3-ubyte").write_bytes(idx((ROWS, 28, 28), pixels))
        (folder / f"{part}-labels-idx1-ubyte").write_bytes(idx((ROWS,), labels))


def write_array(path, labels):
    noise = random.Random(0)
    inputs = [[noise.random() for _ in range(4)] for _ in range(ROWS)]
    write_npy(path, [row % 2 for row in range(ROWS)] if labels else inputs)


def write_picture(path):
    """A grey PNG under any name, since minnow goes by the content."""
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(png([random.Random(str(path)).randbytes(8)] * 8))


def make_up_data(name, columns, labels=False):
    file, _, array = name.partition(":")
    path = Path(file)
    if path.exists() and not array:
        return
    if path.suffix == ".npz":
        with zipfile.ZipFile(path, "a") as archive:
            for member, is_labels in ({array: labels} if array else {"x": 0, "y": 1}).items():
                write_array("array", is_labels)
                if f"{member}.npy" not in archive.namelist():
                    archive.write("array", f"{member}.npy")
    elif path.suffix == ".npy":
        write_array(path, labels)
    elif path.suffix in (".png", ".jpg"):
        write_picture(path)
    elif path.suffix:
        write_table(path, columns)
    elif "mnist" in path.name:
        write_mnist(path)
    else:
        for number in range(4):
            write_picture(path / f"class{number % 2}/{number}.png")


def make_up_onnx(name):
    """A net for MNIST's images and classes."""
    nodes = [onnx_writer.node("Flatten", "x", "flat"), onnx_writer.node("Gemm", "flat w", "y")]
    if not os.path.exists(name):
        tensors = {"w": onnx_writer.weights(784, 10)}
        Path(name).write_bytes(onnx_writer.model((1, 28, 28), nodes, tensors))


class Manual(Case):
    def make_up_inputs(self, words, columns):
        data, models = operands(words), values(words, "--init")
        if words[0] == "import" and data[0].endswith(".onnx"):
            return make_up_onnx(data[0])
        if words[0] in ("eval", "predict", "show", "import", "export"):
            models.append(data.pop(0))
        elif words[0] not in ("train", "sweep", "check"):
            return
        data = data or ["table.csv"]
        for name in data + values(words, "--test"):
            make_up_data(name, columns)
        for name in values(words, "--labels", "--test-labels"):
            make_up_data(name, columns, labels=True)
        for name in models:
            if name not in ("auto", "identity", "zeros") and not os.path.exists(name):
                self.make_up_model(name, data[0], words)

    def make_up_model(self, name, data, words):
        """Bare weights if the command describes their net."""
        net = [f"--layers={layers}" for layers in values(words, "--layers")]
        net += {"--no-bias"}.intersection(words)
        self.minnow("train", data, *net, "--epochs", 1, "-o", name)
        if net:
            header, body = read_model(name)
            del header["__metadata__"]
            write_model(name, header, body)

    def run_briefly(self, words):
        words = [re.sub(r"(cpu,)?(cuda|opencl|openacc)\S*", "cpu", word) for word in words]
        brief = {"sweep": ["--epochs", "2"], "bench": ["--runs", "1"]}.get(words[0], [])
        if words[0] == "check":  # whose status is 1 if it finds a fault
            self.run_program("sh", "-c", '"$@" >report || grep FAULT report', "-", MINNOW, *words)
        else:
            self.minnow(*words, *brief, input="")

    def test_commands_run(self):
        top, count = Path.cwd(), 0
        for page in sorted({*PAGES} - {*WALK_THROUGHS}):
            (top / page.name).mkdir()
            os.chdir(top / page.name)
            os.symlink(ROOT / "examples", "examples")
            commands = list(whole_commands(page))
            named = values(sum(commands, []), "--target", "--drop", "--group", "--keep", "--text")
            columns = sorted({column for names in named for column in names.split(",")})
            for words in commands:
                count += 1
                with self.subTest(page=page.name, command=shlex.join(words)):
                    if page.name != "README.md":
                        self.make_up_inputs(words, columns)
                    self.run_briefly(words)
        self.assertGreater(count, 20)

    def walk_through(self, name):
        """Returns what the page's commands print. Fashion-MNIST is made up, and gets two epochs."""
        os.mkdir("build")
        for folder in "examples", "fortran", "include":
            os.symlink(ROOT / folder, folder)
        os.symlink(MINNOW, "build/minnow")
        for library in Path(MINNOW).parent.glob("libminnow.so*"):
            os.symlink(library, Path("build", library.name))
        write_mnist(Path("fashion-mnist"))
        lines = typed(ROOT / "docs" / name)
        if not shutil.which("gfortran"):  # tests/installed needs it, and runs the same program
            lines = [line for line in lines if "fortran" not in line]
        script = "\n".join(lines).replace(FASHION_MNIST, "../fashion-mnist")
        script = script.replace("train clothes", "train clothes --epochs 2")
        return self.run_program("sh", "-exc", script).stdout

    def test_the_walk_through_of_a_table(self):
        self.assertIn("\nA1,perch,", self.walk_through("first-table.md"))

    def test_the_walk_through_of_images(self):
        self.assertIn("file,prediction\n0.png,", self.walk_through("first-images.md"))

    def test_the_walk_through_of_a_simulation(self):
        gaps = re.findall(r"at most (\S+) from the formula", self.walk_through("simulations.md"))
        self.assertLess(max(map(float, gaps)), 0.01)

    def test_flags_exist(self):
        commands = re.findall(r"^  ([a-z]+) .*  [A-Z]", self.minnow("help").stdout, re.M)
        flags = {name: FLAG.findall(self.minnow("help", name).stdout) for name in commands}
        flags["help"] = []
        sources = "".join(path.read_text("utf-8") for path in ROOT.glob("bench/*.py"))
        of_tool = sum(flags.values(), ["--version", "--name"])  # the last stands for any
        of_benchmarks = re.findall(r'"(--[a-z-]+)"', sources)
        for page in PAGES:
            for snippet in snippets(page):
                with self.subTest(page=page.name, code=snippet.text):
                    if words := command_in(snippet):
                        self.assertIn(words[0], list(flags))
                        text, known = " ".join(words), flags[words[0]]
                    elif re.search("BENCH_|bench/|scripts/bench", snippet.text):
                        text, known = snippet.text, [*of_benchmarks, "--help"]
                    elif OTHER_PROGRAM.match(snippet.text):
                        continue
                    else:
                        text = snippet.text
                        known = of_tool + of_benchmarks * (page.name == "performance.md")
                    self.assertEqual([flag for flag in FLAG.findall(text) if flag not in known], [])

    def test_make_has_the_targets_and_variables(self):
        files = ROOT / "Makefile", *ROOT.glob("scripts/*")
        source = "".join(path.read_text("utf-8") for path in files)
        known = re.findall(r"^([\w-]+):", source, re.M) + re.findall(r"\$[({](\w+)", source)
        for page in PAGES:
            for snippet in snippets(page):
                if found := re.match(r"(?:sudo )?make ([^&|;]*)", snippet.text):
                    names = [word.split("=")[0] for word in shlex.split(found[1])]
                    with self.subTest(page=page.name, code=snippet.text):
                        self.assertEqual([n for n in names if n not in known and n[0] != "-"], [])

    def test_links_resolve(self):
        for page in PAGES:
            for path, anchor in links(page):
                with self.subTest(page=page.name, link=path.name):
                    self.assertTrue(path.exists(), f"there is no {path}")
                    if anchor:
                        self.assertIn(anchor, anchors(path))

    def test_the_readme_lists_every_page(self):
        listed = {path for path, _ in links(ROOT / "README.md")} | {ROOT / "README.md"}
        self.assertEqual([page.name for page in PAGES if page not in listed], [])
