"""A table gives the same model and predictions however it is saved; a broken one is refused."""

import csv
import gzip
import io
import random
from pathlib import Path

from support import SHARED, Case, needs_shared, read_tensors

NAMES = ["mass", "home town", "count", "kind"]
OUTSIDE = SHARED / "data/outside/tables"


def make_rows():
    noise = random.Random(5)
    return [
        [
            "NA" if row == 7 else f"{noise.uniform(-9, 9):.2f}",
            noise.choice(["Zürich", "New York", 'The "Hub", MA']),
            str(noise.randrange(3000)),
            noise.choice(["cat", "sea lion"]),
        ]
        for row in range(40)
    ]


ROWS = make_rows()


def spelled(rows, **dialect):
    out = io.StringIO()
    csv.writer(out, **{"lineterminator": "\n", **dialect}).writerows(rows)
    return out.getvalue()


CLEAN = spelled([NAMES, *ROWS])
GERMAN = [[mass.replace(".", ","), *rest] for mass, *rest in ROWS]
DRESSED = [[a.replace("-", "\u2212"), b, f"${int(c):,}", d] for a, b, c, d in ROWS]
SPELLINGS = {
    "semicolons": spelled([NAMES, *GERMAN], delimiter=";", lineterminator="\r\n"),
    "tabs": "\ufeff" + spelled([NAMES, *ROWS], delimiter="\t").rstrip(),
    "blanks": spelled([NAMES, *ROWS], delimiter=" ").replace("\n", "  \n "),
    "quotes": spelled([NAMES, *GERMAN], quoting=csv.QUOTE_ALL),
    "title": "Pets of 2024,,,\n,,,\n" + CLEAN.replace("\n", "\n\n"),
    "no header": spelled(ROWS),
    "index": spelled([["", *NAMES], *([i, *row] for i, row in enumerate(ROWS))]),
    "dressed": spelled([NAMES, *DRESSED]),
}


class Tables(Case):
    def setUp(self):
        super().setUp()
        Path("t.csv").write_text(CLEAN, encoding="utf-8")

    def tensors(self, *words, **more):
        self.minnow("train", *words, "--epochs", "2", "--device", "cpu", "-o", "m", **more)
        return read_tensors("m")

    def test_each_spelling_gives_the_same_model(self):
        wanted = self.tensors("t.csv")
        for name, text in SPELLINGS.items():
            with self.subTest(name):
                Path("other").write_bytes(text.encode())
                self.assertEqual(self.tensors("other"), wanted)
        Path("t.tsv").write_bytes(gzip.compress(CLEAN.encode()))
        self.assertEqual(self.tensors("t.tsv"), wanted)
        self.assertEqual(self.tensors("-", input=CLEAN), wanted)
        for encoding in ("windows-1252", "utf-16"):
            Path("other").write_bytes(CLEAN.encode(encoding))
            self.refused(3, "--encoding", "train", "other")
            self.assertEqual(self.tensors("other", "--encoding", encoding), wanted)

    def test_each_spelling_gives_the_same_predictions(self):
        self.tensors("t.csv")
        wanted = self.predictions("m", "t.csv", "--probabilities")
        self.assertEqual(len(wanted), 1 + len(ROWS))
        shuffled = [
            [" COUNT", "note", "Mass", "Home Town"],
            *([c, "x", a, b] for a, b, c, _ in ROWS),
        ]
        others = {"shuffled": spelled(shuffled), "inputs": spelled(row[:3] for row in ROWS)}
        for name, text in (SPELLINGS | others).items():
            with self.subTest(name):
                Path("other").write_bytes(text.encode())
                self.assertEqual(self.predictions("m", "other", "--probabilities"), wanted)

    def test_true_and_false_are_one_and_zero(self):
        def write(name, no, yes):
            rows = ([mass, (no, yes)[int(n) % 2], (no, yes)[k == "cat"]] for mass, _, n, k in ROWS)
            Path(name).write_text(spelled([["mass", "tame", "cat"], *rows]))

        write("digits", "0", "1")
        write("words", "False", "True")
        self.tensors("digits")
        self.assertEqual(*(self.minnow("eval", "m", name).stdout for name in ("digits", "words")))

    def test_a_long_file_is_read_twice_and_a_pipe_once_to_the_same_end(self):
        text = "".join(f"{row % 977};{row % 3}\n" for row in range(60000)) + "1,5;0,5\n"
        Path("long").write_text(text)
        options = ("--layers", "dense", "--batch", "4096")
        wanted = self.tensors("long", *options)
        self.assertEqual(wanted["0.weight"][0], [1, 1])
        self.assertEqual(self.tensors("-", *options, input=text), wanted)
        with open("long") as file:
            self.assertEqual(self.tensors("-", *options, stdin=file), wanted)

    def test_predictions_line_up_after_a_long_gap(self):
        self.tensors("t.csv")
        gap = 150000  # lines of separators that fill more than the text's window
        Path("gaps").write_text("id,mass,home town,count\n" + ",,,\n" * gap + "z,1,x,2\n,,,\n")
        rows = self.predictions("m", "gaps", "--keep", "id")
        self.assertEqual(len(rows), 1 + gap + 1)
        self.assertIn("z", rows[-1])

    def test_refusals_name_the_place_and_the_cure(self):
        for status, message, text, *options in [
            (3, 'line 42, column "mass": "4O" is not a number.*--text or --drop', "4O,x,1,cat"),
            (3, 'line 42, column "count": "inf" is infinite', "1,x,inf,cat"),
            (3, 'line 42, column "kind": the row ends early', "1,x,1"),
            (3, "line 42, column 5: the row goes on", "1,x,y,1,cat"),
            (3, "line 42, column 2: a quote is never closed", '1,"x,1,cat'),
            (2, "mostly missing.*--target", "1,x,1,\n" * 41),
            (2, "nearly unique.*--target", "".join(f"1,x,1,id{i}\n" for i in range(50))),
            (2, 'did you mean "count"', "", "--target", "cuont"),
        ]:
            with self.subTest(message):
                Path("bad").write_text(CLEAN + text, encoding="utf-8")
                self.refused(status, message, "train", "bad", *options)

    @needs_shared
    def test_other_peoples_tables_have_their_published_sizes(self):
        """A number is one feature, a date three, and text one for each common category."""
        for name, rows, inputs, *options in [
            ("auto-mpg.data", 398, 7, "--target", "1"),
            ("banknote_authentication.csv", 1372, 4),
            ("breast-cancer-wisconsin.data", 699, 9, "--drop", "1"),
            ("Concrete_Data.csv", 1030, 8),
            ("iris.data", 150, 4),
            ("penguins.csv", 344, 5 + 3 + 2, "--target", "species"),
            ("penguins_raw.csv", 344, 7 + 3 + 1 + 3 + 1 + 2 + 2 + 3 + 3, "--target", "species"),
            ("seeds_dataset.csv", 210, 7),
            ("winequality-red.csv", 1599, 11),
        ]:
            with self.subTest(name):
                events = self.events("train", OUTSIDE / name, "--epochs", "1", *options)
                start = next(event for event in events if event["event"] == "start")
                self.assertEqual((start["rows"], start["features"]), (rows, inputs))
