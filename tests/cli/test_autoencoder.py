"""--autoencoder: rows are their own targets, and planted anomalies have the largest errors."""

import math
import random
import re
from pathlib import Path

from support import DEVICE, Case, read_metadata, read_npy, replace_metadata, write_npy, write_table

ROWS = 1200
COLUMNS = "id,a,b,c,d,e,f,zone"
ZONES = "north", "south", "east"
TRAIN = "train", "--autoencoder", "--device", DEVICE


def readings(noise):
    """Six gauges that follow two hidden quantities, one of them with a large offset."""
    u, v = noise.uniform(-1, 1), noise.uniform(-1, 1)
    exact = [u, 100 * v, u + v, math.sin(2 * u) - v, 1.7e9 + 20 * (u - v), u * v]
    sizes = [1, 100, 1, 1, 20, 1]
    return [value + noise.gauss(0, 0.02 * size) for value, size in zip(exact, sizes, strict=True)]


def plant_table(path):
    """A twentieth of the cells are missing. Returns the anomalies, none odd in any one cell but
    the last, whose cell is wild."""
    noise = random.Random(1)
    rows = []
    for row in range(ROWS):
        cells = readings(noise)
        rows.append([row, *cells, ZONES[(cells[0] > -0.3) + (cells[0] > 0.4)]])
    planted = [row[0] for row in rows if abs(row[1]) > 0.8 and abs(row[3]) > 1][:7]
    for row in planted[:3]:
        rows[row][3] *= -1
    for row in planted[3:6]:
        rows[row][7] = ZONES[2 - ZONES.index(rows[row][7])]
    rows[planted[6]][2] = 1e6
    for row in rows:
        if row[0] not in planted:
            row[1:] = ["" if noise.random() < 0.05 else cell for cell in row[1:]]
    write_table(path, COLUMNS, rows)
    return planted


class Autoencoder(Case):
    def errors(self, *words):
        header, *rows = self.predictions(*words)
        return [float(row[header.index("reconstruction_error")]) for row in rows]

    def assert_rank_first(self, planted, errors):
        ranked = sorted(range(len(errors)), key=errors.__getitem__, reverse=True)
        self.assertEqual(sorted(ranked[: len(planted)]), sorted(planted))

    def test_anomalies_in_a_table_rank_first(self):
        planted = plant_table("rows.csv")
        self.minnow(*TRAIN, "rows.csv", "-o", "model")
        self.assert_rank_first(planted, self.errors("model", "rows.csv"))
        header, *rows = self.predictions("model", "rows.csv", "--keep", "id")
        self.assertEqual(header, ["id", "reconstruction_error", "worst_input"])
        self.assertEqual(rows[planted[6]][::2], [str(planted[6]), "b"])
        for _ in range(2):  # the second replaces the first
            self.minnow("predict", "model", "rows.csv", "-o", "errors.csv")
        self.assertIn(
            "| zone=north", self.minnow("eval", "model", "rows.csv", "--importance").stdout
        )

        usual = [0, 0, 0, 0, 0, 1.7e9, 0]
        write_table("new.csv", COLUMNS, [[*usual, "south"], [*usual, "west"], [1, *["NA"] * 7]])
        events = [e for e in self.events("predict", "model", "new.csv") if "row" in e]
        known, unseen, empty = (event["reconstruction_error"] for event in events)
        self.assertGreater(unseen, 10 * known)
        self.assertEqual((events[1]["worst_input"], empty), ("zone", None))
        self.assertEqual(self.predictions("model", "new.csv")[-1], ["", ""])
        header = self.predictions("model", "new.csv", "--derivatives")[0]
        self.assertIn("zone=south", header)
        self.assertNotIn("prediction", "".join(header))

    def test_anomalies_in_an_array_rank_first(self):
        noise = random.Random(2)
        mix = [[noise.gauss(0, 1) for _ in range(3)] for _ in range(12)]
        rows = []
        for _ in range(ROWS):
            hidden = [noise.gauss(0, 1) for _ in range(3)]
            sums = (sum(w * h for w, h in zip(row, hidden, strict=True)) for row in mix)
            rows.append([value + noise.gauss(0, 0.05) for value in sums])
        planted = range(0, ROWS, 120)
        for row in planted:  # each cell comes from another row
            rows[row] = [rows[row + 1 + column][column] for column in range(12)]
        write_npy("rows.npy", rows)
        self.minnow(*TRAIN, "rows.npy", "-o", "model")
        errors = self.errors("model", "rows.npy")
        self.assert_rank_first(planted, errors)

        self.minnow("predict", "model", "rows.npy", "-o", "rebuilt.npy")
        shape, rebuilt = read_npy("rebuilt.npy")
        self.assertEqual(shape, (ROWS, 12))
        metadata = read_metadata("model")
        spreads = metadata["targets"]["scaling"]["deviation"]
        gaps = [(rebuilt[i] - rows[0][i]) / spreads[i] for i in range(12)]
        self.assert_close(errors[:1], [sum(gap**2 for gap in gaps) / 12])

    def test_images_need_no_labels(self):
        for path in Path("data").glob("*labels*"):
            path.unlink()
        for layers in [], ["--layers", "conv(4,3,pad=same) relu conv(1,3,pad=same)"]:
            events = self.events(*TRAIN, "data", *layers, "--epochs", 2, "-o", "model")
            loss = [event["test_loss"] for event in events if event["event"] == "epoch"][-1]
            errors = self.errors("model", "data")
            self.assert_close([sum(errors) / 50], [loss])

    def test_other_ways_to_train(self):
        plant_table("rows.csv")
        brief = "rows.csv", "--epochs", 2
        sets = "--validation-data", "rows.csv", "--test", "rows.csv"
        self.minnow(*TRAIN, *brief, *sets, "--checkpoint", "saved", "-o", "first")
        self.minnow(*TRAIN, *brief, *sets, "--resume", "saved", "-o", "resumed")
        self.assertEqual(Path("resumed").read_bytes(), Path("first").read_bytes())
        self.minnow("train", *brief, "--init", "first", "-o", "further")
        self.minnow("sweep", *TRAIN[1:], *brief, "--seeds", 2, "--top", 2, "-o", "both")
        folds = "--drop", "zone", "--folds", 2
        self.minnow("sweep", *TRAIN[1:], *brief, *folds, "-o", "folds")
        for model in "further", "both", "folds":
            self.assertEqual(len(self.errors(model, "rows.csv")), ROWS)

    def test_an_export_names_the_outputs(self):
        lines = [
            f"{'ab'[row % 2]},2021-0{1 + row % 9}-1{row % 7} 0{row % 5}:30,{1.7e9 + row / 4}\n"
            for row in range(60)
        ]
        Path("rows.csv").write_text("".join(["side,when,stamp\n", *lines]))
        self.minnow("train", "rows.csv", "--autoencoder", "--epochs", 0, "-o", "model")
        said = self.minnow("export", "model", "-o", "net.c").stderr
        self.assertIn('large numbers of target column "stamp"', said)
        wanted = ['"side": near 1 for "a"', '"side": near 1 for "b"']
        wanted += ['"when": its month', '"when": its weekday', '"when": its hour', '"stamp"']
        self.assertEqual(
            re.findall(r"out\[(\d)\]  (.*)", Path("net.h").read_text()),
            [(str(index), name) for index, name in enumerate(wanted)],
        )

    def test_refusals(self):
        plant_table("rows.csv")
        for message, *words in [
            ("leave --target out", "--target", "a"),
            ("not with poisson", "--loss", "poisson"),
            ("not with quantile", "--loss", "quantile(0.5)"),
            ("no logarithms", "--target-scale", "log"),
            ("one for each of its 9 inputs", "--layers", "dense(2)"),
            ('column "zone".*--validation', "--folds", 2, "--fold", 0),
        ]:
            self.refused(2, message, *TRAIN, "rows.csv", *words)
        self.refused(2, "--search", "sweep", "rows.csv", "--autoencoder", "--search", 2)
        self.refused(3, "at least two", *TRAIN, "rows.csv", "--drop", "b,c,d,e,f,zone")

        self.minnow("train", "rows.csv", "--target", "a", "--epochs", 0, "-o", "model")
        self.refused(2, "no autoencoder", *TRAIN, "rows.csv", "--init", "model")
        metadata = read_metadata("model")
        metadata["options"]["autoencoder"] = True
        replace_metadata("model", metadata)
        self.refused(3, "autoencoder", "predict", "model", "rows.csv")
