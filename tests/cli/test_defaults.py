"""With no options but the columns, other people's tables give models as good as scikit-learn's."""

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
