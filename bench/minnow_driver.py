"""Times minnow, through the commands that its users run."""

import math
import statistics
import time
from functools import cache
from pathlib import Path

from case import Case
from command import events_of, output_of
from results import MINNOW, Result


@cache
def version(minnow: Path) -> str:
    return output_of(minnow, "--version").split()[1]


def net_words(case: Case) -> list[object]:
    bias = [] if case.workload.bias else ["--no-bias"]
    return ["--layers", case.workload.net(), *bias, "--device", case.device]


def training_words(case: Case, epochs: int) -> list[object]:
    workload = case.workload
    return [
        *net_words(case),
        *(["--scale", "none"] if workload.own_weights else ["--init", case.weights_file]),
        *("--loss", workload.loss, "--optimizer", workload.optimizer),
        *(["--momentum", workload.momentum] if workload.momentum else []),
        *(["--weight-decay", workload.decay()] if workload.decay() else []),
        *(
            ["--grid", f"lr={','.join(map(str, case.rates))}"]
            if workload.top_rate
            else ["--lr", workload.rate]
        ),
        *(["--seeds", len(case.rates)] if workload.nets and not workload.top_rate else []),
        *("--batch", workload.batch, "--epochs", epochs * case.pick(workload.passes)),
        *([] if workload.shuffle else ["--no-shuffle"]),
    ]


def command(minnow: Path, case: Case, epochs: int) -> list[object]:
    verb: list[object] = ["sweep", "--validation", 0] if case.workload.nets else ["train"]
    data: list[object] = [case.inputs_file, "--labels", case.targets_file]
    return [minnow, *verb, *data, *training_words(case, epochs), "--eval-every", 0]


def prediction_command(minnow: Path, case: Case) -> list[object]:
    shape = ["--shape", *case.workload.shape, "--batch", case.workload.batch]
    return [minnow, "bench", "--mode", "predict", *net_words(case), *shape]


def first_run(minnow: Path, case: Case) -> float:
    """The seconds of a process that compiles the kernels and runs one epoch or prediction."""
    begun = time.perf_counter()
    if case.workload.task == "predict":
        output_of(*prediction_command(minnow, case), "--steps", 1, "--runs", 1)
    else:
        output_of(*command(minnow, case, 1))
    return time.perf_counter() - begun


def write_predictions(minnow: Path, case: Case) -> None:
    """For the peers: the outputs that they must match, and the net as ONNX."""
    bare = [*net_words(case), "--loss", case.workload.loss, "--scale", "none"]
    output_of(
        minnow, "predict", case.weights_file, case.inputs_file, *bare, "-o", case.outputs_file
    )
    if case.device == "cpu":
        model = case.folder / "model"
        output_of(*command(minnow, case, 0), "--scale", "none", "-o", model)
        output_of(minnow, "export", model, "-o", case.onnx_file)


def time_prediction(minnow: Path, case: Case, first_seconds: float | None) -> Result:
    first = first_seconds or first_run(minnow, case)
    (timing,) = events_of(*prediction_command(minnow, case), "--runs", case.epochs - 1)["timing"]
    write_predictions(minnow, case)
    return Result(MINNOW, version(minnow), timing["plan"], 1, [timing["seconds"]], first)


def time_training(minnow: Path, case: Case, first_seconds: float | None) -> Result:
    """Without `first_seconds`, the first run is this process less its warm epochs."""
    begun = time.perf_counter()
    events = events_of(*command(minnow, case, case.epochs))
    whole = time.perf_counter() - begun
    if case.workload.nets:
        seconds = [events["done"][0]["train_seconds"] / case.epochs] * (case.epochs - 1)
        losses = [net.get("train_loss") for net in events["member"]]
    else:
        seconds = [epoch["seconds"] for epoch in events["epoch"][1:]]
        losses = [events["epoch"][-1].get("train_loss")]
    loss = statistics.median(math.inf if each is None else each for each in losses)
    first, plan = first_seconds or whole - sum(seconds), events["start"][0]["plan"]
    return Result(MINNOW, version(minnow), plan, case.steps, seconds, first, loss)


def time_case(minnow: Path, case: Case, first_seconds: float | None) -> Result:
    measure = time_prediction if case.workload.task == "predict" else time_training
    return measure(minnow, case, first_seconds)
