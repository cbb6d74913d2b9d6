"""With no options but the columns, real tables and small noisy ones give good models."""

import random
import statistics
from pathlib import Path

from support import SHARED, Case, needs_shared

TABLES = SHARED / "data/outside/tables"
IDS = "studyName,Sample Number,Individual ID,Date Egg,Comments"
FOLDS = 5

# The file, its header lines, the options, and the better baseline of data/outside/SOURCES.md.
ACCURACIES = [
    ("winequality-red.csv", 1, (), 0.619),
    ("penguins.csv", 1, ("--target", "species"), 0.994),
    ("penguins_raw.csv", 1, ("--target", "Species", "--drop", IDS), 0.994),
    ("iris.data", 0, (), 0.953),
    ("breast-cancer-wisconsin.data", 0, ("--drop", "1"), 0.963),
    ("seeds_dataset.csv", 0, (), 0.938),
    ("banknote_authentication.csv", 0, (), 1.0),
]
RMSES = [
    ("winequality-red.csv", 1, ("--loss", "mse"), 0.653),
    ("auto-mpg.data", 0, ("--target", "1", "--drop", "9"), 2.738),
    ("Concrete_Data.csv", 0, (), 5.587),
]


@needs_shared
class Defaults(Case):
    def cross_validate(self, name, header, options, figure):
        lines = [line for line in (TABLES / name).read_text("utf-8-sig").splitlines() if line]
        rows = lines[header:]
        random.Random(0).shuffle(rows)
        figures = []
        for fold in range(FOLDS):
            others = [row for i, row in enumerate(rows) if i % FOLDS != fold]
            Path("train").write_text("\n".join(lines[:header] + others))
            Path("test").write_text("\n".join(lines[:header] + rows[fold::FOLDS]))
            self.minnow("train", "train", *options, "-o", "model")
            figures.append(self.scores("model", "test")[figure])
        mean = statistics.mean(figures)
        print(f"{name}: {figure} {mean:.4f}")
        return mean

    def test_classes(self):
        for name, header, options, baseline in ACCURACIES:
            with self.subTest(name):
                accuracy = 1 - self.cross_validate(name, header, options, "error")
                self.assertGreaterEqual(accuracy, baseline - 0.02)

    def test_targets(self):
        for name, header, options, baseline in RMSES:
            with self.subTest(name):
                self.assertLessEqual(
                    self.cross_validate(name, header, options, "rmse"), baseline * 1.05
                )


class SmallTables(Case):
    @staticmethod
    def write_noisy_plane(name, rows, seed):
        """The target is the sum of two of the six inputs, and noise of deviation 1."""
        draw = random.Random(seed).gauss
        inputs = [[draw(0, 1) for _ in range(6)] for _ in range(rows)]
        lines = (",".join(f"{n:.4f}" for n in [*x, x[0] + x[1] + draw(0, 1)]) for x in inputs)
        Path(name).write_text("a,b,c,d,e,f,y\n" + "\n".join(lines))

    def held_out(self, *words):
        (start,) = self.of_kind("start", "train", *words, "-o", "model")
        return start.get("validation_rows", 0)

    def test_noise_is_not_learnt_by_heart(self):
        self.write_noisy_plane("test.csv", 1000, seed=9)
        errors = []
        for seed in range(3):
            self.write_noisy_plane("train.csv", 120, seed)
            self.assertEqual(self.held_out("train.csv"), 24)
            errors.append(self.scores("model", "test.csv")["rmse"])
        self.assertLess(statistics.mean(errors), 1.2)

    def test_when_rows_are_held_out(self):
        once = ("--patience", "1", "--epochs", "1")
        for rows, options, wanted in (49, (), 0), (50, (), 10), (149, ("--preset", "none"), 0):
            self.write_noisy_plane("train.csv", rows, seed=0)
            self.assertEqual(self.held_out("train.csv", *once, *options), wanted)

    def test_every_row_of_a_truth_table_is_learnt(self):
        answers = random.Random(0).choices(["no", "yes"], k=64)
        rows = (f"{','.join(f'{i:06b}')},{answer}\n" for i, answer in enumerate(answers))
        Path("gate.csv").write_text("a,b,c,d,e,f,y\n" + "".join(rows))
        self.assertEqual(self.held_out("gate.csv"), 0)
        self.assertEqual(self.scores("model", "gate.csv")["error"], 0)
        Path("gate.csv").write_text(
            Path("gate.csv").read_text() + "0,0,0,0,0,0,no\n0,0,0,0,0,0,yes"
        )
        self.assertEqual(self.held_out("gate.csv"), 13)


class RowsOfWeight0(Case):
    def assert_idle(self, header, rows, idle, command, *options):
        """The idle rows, among the others and after them, leave the model as it was."""
        models = []
        for among, after in ([], []), (idle[:20], idle[20:]):
            parts = (rows[:9], 1), (among, 0), (rows[9:], 1), (after, 0)
            lines = (f"{weight},{row}" for part, weight in parts for row in part)
            Path("t.csv").write_text("\n".join([f"w,{header}", *lines]))
            brief = ("--sample-weight", "w", "--patience", 2, "--epochs", 3, "--overwrite")
            self.minnow(command, "t.csv", *brief, *options, "-o", "model")
            models.append(self.scores("model", "test.csv"))
        self.assertEqual(*models)

    def test_no_split_or_default_counts_them(self):
        SmallTables.write_noisy_plane("test.csv", 900, seed=0)
        header, *rows = Path("test.csv").read_text().splitlines()
        for count, *words in (
            (40, "train"),
            (60, "train"),
            (200, "train", "--time", "rows"),
            (60, "train", "--validation-data", "test.csv"),
            (200, "sweep", "--seeds", 2),
            (60, "sweep", "--folds", 3),
            (60, "sweep", "--folds", 3, "--time", "rows"),
        ):
            with self.subTest(count=count, words=words):
                self.assert_idle(header, rows[:count], rows[count:], *words)

    def test_they_leave_a_truth_table_whole(self):
        rows = [f"{','.join(f'{i:06b}')},{'yes' if i % 3 else 'no'}" for i in range(64)]
        Path("test.csv").write_text("\n".join(["a,b,c,d,e,f,y", *rows]))
        idle = ["0,0,0,0,0,0,yes", "2,2,2,2,0,0,no"] * 15
        self.assert_idle("a,b,c,d,e,f,y", rows, idle, "train")
