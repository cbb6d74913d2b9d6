"""Calls the int8 half of the C export net.c, by the convention that its header states."""

import array
import math
import re
from pathlib import Path

from support import SANITIZED

STRICT = [
    "-Wall",
    "-Wextra",
    "-Wpedantic",
    "-Wshadow",
    "-Wconversion",
    "-Wdouble-promotion",
    "-Werror",
]
SANITIZE = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]

# Outputs for the rows on stdin.
MAIN = """
#include "net.c"
#include <stdio.h>
int main(void) {
  static Int8Cell in[NET_INPUTS];
  static int32_t out[NET_OUTPUTS];
  while (fread(in, sizeof in, 1, stdin)) {
    net_predict_int8(in, out);
    fwrite(out, sizeof out, 1, stdout);
  }
}
"""


def _units(side):
    """The origin and the step of each INPUT, or of each OUTPUT."""
    header = Path("net.h").read_text(encoding="utf-8").replace("\\\n", "")
    origins, steps = (
        [float(word) for word in re.search(f"INT8_{side}_{name} {{(.*)}}", header)[1].split(",")]
        for name in ("ORIGINS", "STEPS")
    )
    places = int(re.search(rf"NET_{side}S (\d+)", header)[1]) // len(steps)
    return [unit for unit in zip(origins, steps, strict=True) for _ in range(places)]


def takes_bytes():
    return "net_predict_int8(const uint8_t" in Path("net.h").read_text(encoding="utf-8")


def packed(cells):
    """The rows' numbers, in one flat list, as the bytes that net_predict_int8 takes."""
    units = _units("INPUT")
    units *= len(cells) // len(units)
    listed = re.search(r"NAN or (.*) stands for a missing", Path("net.h").read_text("utf-8"))
    sentinels = [float(word) for word in listed[1].split(" or ")] if listed else []
    codes = (
        -(2**31) if math.isnan(cell) or cell in sentinels else round((cell - origin) / step)
        for cell, (origin, step) in zip(cells, units, strict=True)
    )
    return array.array("B" if takes_bytes() else "i", codes).tobytes()


def answers(content):
    """The numbers that the bytes of its outputs stand for."""
    codes, units = array.array("i", content), _units("OUTPUT")
    units *= len(codes) // len(units)
    return [origin + step * code for code, (origin, step) in zip(codes, units, strict=True)]


def run_on_host(case, rows, *flags):
    Path("int8.c").write_text(MAIN)
    flags += tuple(SANITIZE if SANITIZED else ())
    case.run_program("cc", "-std=c99", *flags, *STRICT, "-DNET_INT8_ONLY", "int8.c", "-o", "int8")
    Path("rows").write_bytes(rows)
    with open("rows", "rb") as source, open("outputs", "wb") as sink:
        case.run_program("./int8", stdin=source, stdout=sink)
    return Path("outputs").read_bytes()
