"""A model of the library's: making, training, running, saving and pickling it."""

import json
import math
import os
import tempfile
from collections.abc import Callable, Mapping
from ctypes import byref, c_char_p
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minnow._data import Data, Inputs, kinds_of
from minnow._library import OUTPUT_EXPORT, OUTPUT_MODEL, ExportReport, Handle, each, lib, text
from minnow._watch import OBSERVER, Watch

Settings = Mapping[str, Any]  # by the options' own names; None is the default
Path = str | os.PathLike[str]


def spell_option(value: Any) -> str:
    return str(value).lower() if isinstance(value, bool | np.bool_) else str(value)


def make_options(settings: Settings) -> Handle:
    options = Handle(lib.minnow_options_free, lib.minnow_options_create)
    for name, value in settings.items():
        if value is not None:
            lib.minnow_options_set(options, text(name), text(spell_option(value)))
    lib.minnow_options_observe(options, OBSERVER, None)
    return options


class Model:
    def __init__(self, create: Callable[..., int], *arguments: Any):
        self._handle = Handle(lib.minnow_model_free, create, *arguments)
        self._options = lib.minnow_model_options(self._handle)
        self._settings: dict[str, Any] = {}
        self._can_go_on = False  # from a checkpoint, which opens with the last weights
        lib.minnow_options_observe(self._options, OBSERVER, None)
        self.classes = [name.decode() for name in each(lib.minnow_model_class, self._handle)]
        self.outputs: int = lib.minnow_model_outputs(self._handle)
        self.quantiles = [level[0] for level in each(lib.minnow_model_quantile, self._handle)]
        self.is_ensemble = bool(lib.minnow_model_member(self._handle, 0))
        self.is_autoencoder: bool = lib.minnow_model_is_autoencoder(self._handle)
        targets = kinds_of(lib.minnow_model_target, self._handle)
        self.target_names = [kind.name for kind in targets]
        kinds = kinds_of(lib.minnow_model_input, self._handle, [kind.place + 1 for kind in targets])
        shape = self.option("shape")
        self.inputs = Inputs(
            len(kinds) or lib.minnow_model_features(self._handle),
            kinds,
            tuple(map(int, shape.split("x"))) if shape else (),
            lib.minnow_model_columns(self._handle) - len(targets),
            bool(shape) and self._reads_channels_last(),
        )

    def _reads_channels_last(self) -> bool:
        metadata = self.metadata()
        entries = metadata.get("preprocessing", [metadata])
        return all(entry["inputs"].get("channels_last") for entry in entries)

    def option(self, name: str) -> str | None:
        value = lib.minnow_options_get(self._options, text(name))
        return None if value is None else str(value.decode())

    def metadata(self) -> dict[str, Any]:
        found = c_char_p()
        lib.minnow_model_metadata(self._handle, byref(found))
        return dict(json.loads(found.value or b""))

    @cached_property
    def missing(self) -> list[str]:
        """The words of the option "missing" that it was trained with."""
        return list(self.metadata().get("table", {}).get("missing", ()))

    def steer(self, settings: Settings) -> None:
        """Sets only what has changed, so threads that predict together only read the model."""
        for name, value in settings.items():
            spelled = None if value is None else text(spell_option(value))
            if name not in self._settings or self._settings[name] != spelled:
                lib.minnow_options_set(self._options, text(name), spelled)
                self._settings[name] = spelled

    def at_precision(self, precision: str | None) -> "Model":
        """A copy that predicts at it, so that the model stays as it is for other threads."""
        if precision in (None, "float32"):
            return self
        copy = Model(lib.minnow_model_combine, byref(self._handle._as_parameter_), 1)
        copy.steer({"precision": precision})
        return copy

    def train(self, data: Data, watch: Watch) -> None:
        try:
            watch.run(lambda: lib.minnow_train(self._handle, data.handle, None))
        finally:
            if watch.device:
                self._can_go_on = watch.best_epoch is None

    def interpret(self, data: Data, settings: Settings) -> None:
        """Reads a table's text and missing cells as the training table's were read."""
        if self.inputs.kinds:
            data.interpret(self._handle, make_options(data.with_targets_as_given(dict(settings))))

    def _fill(self, call: Callable[..., int], data: Data, *arrays: NDArray[Any]) -> None:
        def work() -> None:
            self.interpret(data, {})
            call(self._handle, data.handle, 0, data.rows, *(each.ctypes.data for each in arrays))

        Watch().run(work)

    def predict(self, data: Data) -> NDArray[np.float64]:
        outputs = np.empty((data.rows, self.outputs), np.float64)
        self._fill(lib.minnow_predict_double, data, outputs)
        return outputs

    def spread(self, data: Data) -> NDArray[np.float64]:
        means = np.empty((data.rows, self.outputs), np.float64)
        spreads = np.empty(means.shape, np.float32)
        self._fill(lib.minnow_predict_spread, data, means, spreads)
        return spreads.astype(np.float64)

    def derivatives(self, data: Data) -> NDArray[np.float64]:
        """[rows, outputs, the columns of X], which may be more than the model's, in any order."""
        own = np.empty((data.rows, self.outputs, self.inputs.width), np.float32)
        self._fill(lib.minnow_predict_derivatives, data, own)
        derivatives = np.zeros((data.rows, self.outputs, data.width))
        derivatives[:, :, data.places] = own
        shaped = derivatives.reshape(data.rows, self.outputs, *(data.shape or [data.width]))
        return np.moveaxis(shaped, 2, -1) if data.channels_last else shaped

    def errors(self, data: Data) -> NDArray[np.float64]:
        errors = np.empty(data.rows)
        self._fill(lib.minnow_predict_errors, data, errors, np.empty(data.rows, np.uintp))
        return errors

    def _write(self, write: Callable[..., Any], path: Path, output: int, overwrite: bool) -> None:
        name, former = os.fsencode(path), self.option("overwrite")
        try:
            if name and not overwrite:
                lib.minnow_output_check(name, output, self._options)
        except ValueError as refusal:
            raise FileExistsError(str(refusal)) from None
        try:
            self.steer({"overwrite": True} if overwrite else {})
            Watch().run(lambda: write(self._handle, name))
        finally:
            self.steer({"overwrite": former} if overwrite else {})

    def save(self, path: Path, overwrite: bool) -> None:
        if os.fsdecode(path).lower().endswith((".onnx", ".c")):
            raise ValueError(f"save writes safetensors; for {os.fsdecode(path)}, call export")
        self._write(lib.minnow_model_save, path, OUTPUT_MODEL, overwrite)

    def export(self, path: Path, overwrite: bool, rows: Data | None) -> dict[str, float]:
        figures: dict[str, float] = {}

        def write(model: Handle, name: bytes) -> None:
            if rows is not None:
                self.interpret(rows, {})
            calibration = None if rows is None else rows.handle
            made = Handle(
                lib.minnow_export_report_free, lib.minnow_export, model, calibration, name
            )
            report = ExportReport.from_address(made._as_parameter_.value or 0)
            for key, *_ in ExportReport._fields_[: None if report.rows else 3]:
                if not math.isnan(getattr(report, key)):
                    figures[key] = getattr(report, key)

        self._write(write, path, OUTPUT_EXPORT, overwrite)
        return figures

    def __getstate__(self) -> tuple[bytes, bool]:
        """A checkpoint, so that the optimiser goes on where it was."""
        save = lib.minnow_model_save_checkpoint if self._can_go_on else lib.minnow_model_save
        with tempfile.TemporaryFile() as file:
            save(self._handle, b"/proc/self/fd/%d" % file.fileno())
            return file.read(), self._can_go_on

    def __setstate__(self, state: tuple[bytes, bool]) -> None:
        content, can_go_on = state
        Model.__init__(self, lib.minnow_model_load_bytes, content, len(content))
        self._can_go_on = can_go_on
