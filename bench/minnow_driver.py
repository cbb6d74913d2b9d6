"""Times minnow, through the commands that its users run."""

import math
import statistics
import time
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from case import Case
from command import events_of, output_of
from results import FLOAT32, MINNOW, Result, label


@cache
def version(minnow: Path) -> str:
    return output_of(minnow, "--version").split()[1]


def net_words(case: Case) -> list[object]:
    bias = [] if case.workload.bias else ["--no-bias"]
    return ["--layers", case.workload.net(), *bias, "--device", case.device]


def training_words(case: Case, passes: int) -> list[object]:
    """A pass over the rows is what minnow calls an epoch."""
    workload = case.workload
    return [
        *net_words(case),
        *([] if workload.own_weights else ["--init", case.weights_file]),
        *(["--scale", "none"] if workload.own_weights or workload.source == "ridges" else []),
        *("--loss", workload.loss, "--optimizer", workload.optimizer),
        *(["--momentum", workload.momentum] if workload.momentum else []),
        *(["--weight-decay", workload.decay()] if workload.decay() else []),
        *(
            ["--grid", f"lr={','.join(map(str, case.rates))}"]
            if workload.top_rate
            else ["--lr", workload.rate]
        ),
        *(["--seeds", len(case.rates)] if workload.nets and not workload.top_rate else []),
        *("--batch", workload.batch, "--epochs", passes),
        *([] if workload.shuffle else ["--no-shuffle"]),
    ]


def training_command(case: Case, passes: int) -> list[object]:
    verb: list[object] = ["sweep", "--validation", 0] if case.workload.nets else ["train"]
    data: list[object] = [case.inputs_file, "--labels", case.targets_file]
    return [*verb, *data, *training_words(case, passes), "--eval-every", 0]


def prediction_command(case: Case) -> list[object]:
    shape = ["--shape", *case.workload.shape, "--batch", case.workload.batch]
    return ["bench", "--mode", "predict", *net_words(case), *shape]


@dataclass(frozen=True)
class Trial:
    """One way to run minnow on a case."""

    minnow: Path
    case: Case
    precision: str = FLOAT32
    plan: str = ""  # to force
    limit: float | None = None  # the seconds after which a process is killed

    def __str__(self) -> str:
        return label(MINNOW, self.precision, self.plan)

    def events(self, *words: object) -> dict[str, list[dict[str, Any]]]:
        forcing = ["env", f"MINNOW_PLAN={self.plan}"] if self.plan else []
        rounding = [] if self.precision == FLOAT32 else ["--precision", self.precision]
        return events_of(*forcing, self.minnow, *words, *rounding, limit=self.limit)

    def result(
        self, event: dict[str, Any], steps: int, seconds: list[float], first: float, **more: Any
    ) -> Result:
        """`event` names the plan, and the precision that it really used."""
        used = event.get("precision", FLOAT32)
        plan = event["plan"] + ("" if used == self.precision else f" in {used}")
        more |= {"precision": self.precision, "forced": bool(self.plan)}
        return Result(MINNOW, version(self.minnow), plan, steps, seconds, first, **more)


def first_run(trial: Trial) -> float:
    """The seconds of a process that compiles the kernels and runs one pass or prediction."""
    begun = time.perf_counter()
    if trial.case.workload.task == "predict":
        trial.events(*prediction_command(trial.case), "--steps", 1, "--runs", 1)
    else:
        trial.events(*training_command(trial.case, 1))
    return time.perf_counter() - begun


def write_predictions(trial: Trial) -> None:
    """For the peers: the outputs that they must match, and the net as ONNX."""
    case, outputs = trial.case, trial.case.outputs_file(trial.precision)
    if case.workload.task != "predict" or trial.plan or outputs.exists():
        return
    bare = [*net_words(case), "--loss", case.workload.loss, "--scale", "none"]
    trial.events("predict", case.weights_file, case.inputs_file, *bare, "-o", outputs)
    if case.device == "cpu" and trial.precision == FLOAT32:
        model = case.folder / "model"
        scale = [] if case.workload.frugal else ["--scale", "none"]
        trial.events(*training_command(case, 0), *scale, "-o", model)
        output_of(trial.minnow, "export", model, "-o", case.onnx_file)


def time_prediction(trial: Trial, first_seconds: float | None) -> Result:
    case, first = trial.case, first_seconds or first_run(trial)
    (timing,) = trial.events(*prediction_command(case), "--runs", case.epochs - 1)["timing"]
    write_predictions(trial)
    return trial.result(timing, 1, [timing["seconds"]], first)


def sweep_epoch_seconds(trial: Trial, train_seconds: float) -> float:
    """A sweep reports only the time of all its steps. Its kernels are compiled by then, but a GPU's
    first pass also sets up their launches, so a sweep of just that pass is taken off. A draw spares
    that process, to minnow's cost."""
    case, passes = trial.case, trial.case.epochs * trial.case.passes
    if case.device != "cpu" and not case.drawn:
        first = trial.events(*training_command(case, 1))["done"][0]["train_seconds"]
        if train_seconds / passes < first < train_seconds / 2:  # else it is noise
            train_seconds, passes = train_seconds - first, passes - 1
    return train_seconds / passes * case.passes


def time_training(trial: Trial, first_seconds: float | None) -> Result:
    """Without `first_seconds`, the first run is this process less its warm epochs."""
    case, begun = trial.case, time.perf_counter()
    events = trial.events(*training_command(case, case.epochs * case.passes))
    whole = time.perf_counter() - begun
    if case.workload.nets:
        each = sweep_epoch_seconds(trial, events["done"][0]["train_seconds"])
        seconds = [each] * (case.epochs - 1)
        losses = [net.get("train_loss") for net in events["member"]]
    else:
        passes = [epoch["seconds"] for epoch in events["epoch"]]
        seconds = [
            sum(passes[n * case.passes : (n + 1) * case.passes]) for n in range(1, case.epochs)
        ]
        losses = [events["epoch"][-1].get("train_loss")]
    loss = statistics.median(math.inf if each is None else each for each in losses)
    first = first_seconds or whole - sum(seconds)
    return trial.result(events["start"][0], case.steps, seconds, first, loss=loss)


def time_trial(trial: Trial, first_seconds: float | None) -> Result:
    measure = time_prediction if trial.case.workload.task == "predict" else time_training
    return measure(trial, first_seconds)
