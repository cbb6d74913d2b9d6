"""Tables of any size, generated from a fixed seed. The last column is one of three classes."""

import random
from collections.abc import Callable
from pathlib import Path

Cell = Callable[[random.Random], str]
TOWNS = [f"town {number}" for number in range(40)] + ['"Lake, North"', '"Lake, South"']


def short(draw: random.Random) -> str:
    return f"{draw.gauss(0, 10):.3f}"


def full(draw: random.Random) -> str:
    return repr(draw.gauss(0, 10))


def whole(draw: random.Random) -> str:
    return str(draw.randrange(100_000))


def with_missing(draw: random.Random) -> str:
    return short(draw) if draw.random() < 0.9 else draw.choice(["", "NA"])


def town(draw: random.Random) -> str:
    return draw.choice(TOWNS)


def answer(draw: random.Random) -> str:
    return draw.choice(["yes", "no", "unsure"])


TABLES: dict[str, list[Cell]] = {
    "short floats": [short] * 20,
    "full floats": [full] * 20,
    "mixed with text": [short, whole, town, with_missing, answer] * 4,
}


def write_table(path: Path, cells: list[Cell], size: float) -> int:
    """Writes rows until the file has `size` bytes, and returns how many."""
    draw, rows = random.Random(1), 0
    with path.open("w") as file:
        size -= file.write("".join(f"x{i}," for i in range(len(cells))) + "class\n")
        while size > 0:
            size -= file.write("".join(f"{cell(draw)}," for cell in cells) + f"{rows % 3}\n")
            rows += 1
    return rows
