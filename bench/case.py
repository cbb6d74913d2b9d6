"""A workload on one device, with the files that every program reads for it."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np
from safetensors.numpy import save_file

from data import Data, make_classes, make_curves, make_images, make_ridges, make_xor, read_images
from layers import BatchNorm
from results import DRAWS, FLOAT32
from workload import Workload


@dataclass(frozen=True)
class Case:
    name: str
    workload: Workload
    device: str
    folder: Path  # its own, for the files below
    images: Path | None  # the folder of its IDX files, if it has any
    epochs: int
    compiled: bool  # whether torch.compile is asked for
    precisions: tuple[str, ...] = (FLOAT32,)

    def pick(self, pair: tuple[int, int]) -> int:
        return pair[self.device != "cpu"]

    @property
    def rows(self) -> int:
        return self.pick(self.workload.rows)

    @property
    def batches(self) -> int:
        """With the short last one."""
        return -(-self.rows // self.workload.batch)

    @property
    def passes(self) -> int:
        return self.pick(self.workload.passes)

    @property
    def steps(self) -> int:
        """In what is timed as an epoch."""
        return self.batches * self.passes

    @property
    def rates(self) -> list[float]:
        """One for each net."""
        rate, nets = self.workload.rate, self.pick(self.workload.nets or (1, 1))
        return [float(each) for each in np.geomspace(rate, self.workload.top_rate or rate, nets)]

    @property
    def drawn(self) -> bool:
        return self.workload.group in DRAWS

    @property
    def brief(self) -> bool:
        """If so, a peer runs only those of its variants that can win."""
        return self.drawn or self.workload.frugal

    @property
    def deep_convnet(self) -> bool:
        """If so, fusing gains much, and a peer takes long to compile."""
        return self.workload.has(BatchNorm)

    @property
    def large(self) -> bool:
        """Whether a step is all arithmetic, so that unrolling gains nothing and fusing may."""
        return not self.brief and self.workload.batch * self.workload.multiply_adds() > 4e9

    @property
    def inputs_file(self) -> Path:
        return self.folder / "inputs.npy"

    @property
    def targets_file(self) -> Path:
        return self.folder / "targets.npy"

    @property
    def weights_file(self) -> Path:
        return self.folder / "start.safetensors"

    def outputs_file(self, precision: str) -> Path:
        """What minnow predicts for the inputs."""
        return self.folder / f"outputs-{precision}.npy"

    @property
    def onnx_file(self) -> Path:
        return self.folder / "model.onnx"

    def data(self) -> Data:
        return Data(np.load(self.inputs_file, "r"), np.load(self.targets_file, "r"))

    def make_data(self) -> Data:
        shape, (outputs,) = self.workload.shape, self.workload.shapes()[-1]
        if self.images:
            data = read_images(self.images, shape)
            rows = np.arange(self.rows) % len(data.targets)
            return Data(data.raw[rows], data.targets[rows])
        if self.workload.source == "xor":
            return make_xor()
        if self.workload.source == "ridges":
            return make_ridges(self.rows, shape[0], outputs, self.workload.loss)
        if len(shape) > 1:
            return make_images(self.rows, shape, outputs)
        make = make_curves if self.workload.loss == "mse" else make_classes
        return make(self.rows, shape[0], outputs)

    def write_files(self) -> None:
        self.folder.mkdir(parents=True)
        save_file(self.workload.start(), self.weights_file)
        if self.workload.task != "job":
            data = self.make_data()
            np.save(self.inputs_file, data.raw)
            np.save(self.targets_file, data.targets)
