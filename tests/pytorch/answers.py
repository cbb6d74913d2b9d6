"""The file of PyTorch's answers, which lets the test run where PyTorch is not installed."""

import json
import math
import zlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path

from cases import Run
from problem import Shapes

PATH = Path(__file__).with_name("answers.json")
MOST_NUMBERS = 307  # a prime, so that no row or channel falls on the same sums as the next


@dataclass(frozen=True)
class Answer:
    stamp: int  # of the run that was recorded
    shapes: Shapes
    outputs: int
    # Folded: each tensor at the end, "loss" after each epoch, "predictions", and "layer N".
    arrays: dict[str, list[float]]


def stamp(run: Run) -> int:
    return zlib.crc32(repr(run).encode())


def fold(values: Sequence[float]) -> list[float]:
    """A short array as it is, and a long one as interleaved sums, in which every value counts."""
    return [math.fsum(values[i::MOST_NUMBERS]) for i in range(min(len(values), MOST_NUMBERS))]


def read() -> dict[str, Answer]:
    return {name: Answer(**fields) for name, fields in json.loads(PATH.read_text()).items()}


def write(answers: dict[str, Answer]) -> None:
    """A line for each run."""
    lines = (
        f"{json.dumps(name)}:{json.dumps(asdict(answer), separators=(',', ':'), allow_nan=False)}"
        for name, answer in answers.items()
    )
    PATH.write_text("{\n" + ",\n".join(lines) + "\n}\n")
