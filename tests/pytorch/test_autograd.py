"""predict --derivatives is PyTorch's autograd in float64, in the data's own units. The
preprocessing here is written from docs/model-format.md."""

import json
import sys
from pathlib import Path

import numpy as np
import torch
from safetensors import safe_open
from safetensors.torch import load_file

import net
from cases import RUNS

sys.path.append(str(Path(__file__).resolve().parents[1] / "cli"))

from support import Case  # noqa: E402

TOLERANCE = 1e-5  # of the largest derivative by the same input, or in an image by any
SITES = ["a", "b", "c"]


def tensor(values):
    return torch.tensor(values, dtype=torch.float64)


def by_group(values, width):
    return tensor(values).repeat_interleave(width // len(values))


def scaled(rows, scaling):
    if "mean" not in scaling:
        return rows / scaling.get("by", 1)
    mean, deviation = (by_group(scaling[key], rows.shape[1]) for key in ("mean", "deviation"))
    return (rows - mean) / deviation


def encoded(cells, about):
    """A text cell is its place in SITES, and NaN is missing."""
    features, extras, numbers = [], [], []
    encoding = about["inputs"]["encoding"]
    columns = zip(cells.T, about["table"]["inputs"], encoding["variables"], strict=True)
    for column, field, variable in columns:
        missing = column.isnan()
        if "categories" in field:
            features += [(column == SITES.index(name)).double() for name in field["categories"]]
            numbers += [False] * len(field["categories"])
            continue
        column = torch.where(missing, field["mean"], column)
        features.append(column)
        numbers.append(True)
        edges = variable.get("edges", [])
        for low, high in zip(edges, edges[1:], strict=False):
            extras.append(0.3 * ((column - low) / (high - low)).clamp(0, 1))
        for start, end in variable.get("tails", []):
            extras.append(9 * ((column - start) / (end - start)).clamp(0, 1))
        extras += [missing.double()] if variable.get("indicator") else []
    z = scaled(torch.stack(features, 1), about["inputs"]["scaling"])
    z = torch.where(torch.tensor(numbers), z / (1 + z**2 / 9).sqrt(), z)
    inputs = torch.cat([z, torch.stack(extras, 1)], 1)
    return torch.nn.functional.pad(inputs, (0, -inputs.shape[1] % 16))


def linked(outputs, about):
    loss = about["loss"]
    if loss == "cross-entropy":
        return outputs.softmax(1)
    if loss == "binary-cross-entropy":
        return outputs.sigmoid()
    scaling = about["targets"]["scaling"]
    logarithm = scaling["kind"] == "log"
    scaling = scaling.get("then", scaling)
    outputs = outputs.sort(1).values if loss.startswith("quantile") else outputs
    if "mean" in scaling:
        mean, deviation = (by_group(scaling[k], outputs.shape[1]) for k in ("mean", "deviation"))
        outputs = outputs * deviation + mean
    outputs = outputs.exp() if logarithm or loss == "poisson" else outputs
    floored = torch.tensor(about["targets"].get("never_negative", [False]))
    return torch.where(floored, outputs.relu(), outputs)


def predicted(path, rows):
    with safe_open(path, "pt") as file:
        about = json.loads(file.metadata()["minnow"])
    if "table" in about:
        inputs = encoded(rows, about)
    else:
        inputs = scaled(rows.flatten(1), about["inputs"]["scaling"]).reshape(rows.shape)
    module = net.build(about["layers"], inputs.shape[1:], about["bias"]).double()
    module.load_state_dict(load_file(path), strict=False)
    return linked(module(inputs).flatten(1), about)


class Autograd(Case):
    def check(self, path, rows, nets=("model",)):
        self.minnow("predict", "model", path, "--derivatives", "-o", "found.npy")
        rows = rows.double().requires_grad_()
        sums = sum(predicted(each, rows) for each in nets).sum(0) / len(nets)
        slopes = [torch.autograd.grad(total, rows, retain_graph=True)[0] for total in sums]
        wanted = torch.stack(slopes, 1).flatten(2).numpy()
        largest = np.abs(wanted).max(axis=(0, 1) if path.endswith(".csv") else None)
        self.assertGreater(largest.max(), 0)
        gap = (np.abs(np.load("found.npy") - wanted) / np.maximum(largest, 1e-30)).max()
        self.assertLess(gap, TOLERANCE)

    def test_every_net_on_standardised_arrays(self):
        torch.manual_seed(0)
        for name, run in RUNS.items():
            with self.subTest(name):
                rows = 50 + 20 * torch.randn(40, *run.shape)
                outputs = net.build(run.layers, run.shape, run.bias)(rows).flatten(1)
                np.save("x.npy", rows.numpy())
                wide = 1 if run.layers.endswith("softmax") else 300
                np.save("y.npy", wide * torch.rand(outputs.shape).numpy())
                words = "--layers", run.layers, "--loss", "mse", *["--no-bias"] * (not run.bias)
                self.minnow(
                    "train", "x.npy", "--labels", "y.npy", *words, "--epochs", 2, "-o", "model"
                )
                self.check("x.npy", rows)

    def write_table(self, path, count, seed):
        draw = np.random.default_rng(seed)
        site, load = draw.integers(3, size=count), draw.lognormal(3, 1, count)
        stamp, gap = 1.7e9 + draw.uniform(0, 900, count), draw.normal(0, 1e-3, count)
        cost = np.sqrt(load) * (1 + site) * np.exp(300 * gap + (stamp - 1.7e9) / 900)
        gap[::6] = np.nan
        size = np.array(["small", "middling", "large"])[np.digitize(cost, [10, 20])]
        cells = np.array(SITES)[site], load, stamp, gap, cost, size, cost > 15
        lines = (",".join(map(str, row)) for row in zip(*cells, strict=True))
        Path(path).write_text("\n".join(["site,load,stamp,gap,cost,size,dear", *lines]))
        return tensor(np.stack([site, load, stamp, gap], 1))

    def test_tables_through_their_encoding_and_every_link(self):
        self.write_table("train.csv", 600, 1)
        rows = self.write_table("rows.csv", 50, 2)
        cost, size = (
            ("--target", "cost", "--drop", "size,dear"),
            ("--target", "size", "--drop", "cost,dear"),
        )
        one_output = "--target", "dear", "--drop", "cost,size", "--loss", "binary-cross-entropy"
        for words in [
            cost,
            (*cost, "--target-scale", "log"),
            (*cost, "--loss", "poisson"),
            (*cost, "--loss", "quantile(0.45,0.5,0.55)"),
            size,
            one_output,
        ]:
            with self.subTest(words):
                self.minnow("train", "train.csv", *words, "--epochs", 8, "-o", "model")
                self.check("rows.csv", rows)

        folds = "sweep", "train.csv", *size, "--epochs", 8, "--folds", 2
        self.minnow(*folds, "-o", "model")
        for member in "01":
            self.minnow(*folds, "--only", member, "-o", member)
        self.check("rows.csv", rows, nets="01")
