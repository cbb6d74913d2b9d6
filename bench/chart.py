"""Draws the ratios as SVG: bars for each workload, in a colour for each machine and precision."""

import math
import statistics
from html import escape

from results import DRAWS, FLOAT32, PRECISIONS, Row, by_machine, figure, group_ratios

# All of middling lightness, to show on a light page and on a dark one.
INK, COLOURS = "#7d8590", ["#2f81f7", "#e8710a", "#1aa77a", "#c65fb0", "#b39b00", "#8c7ae6"]
WIDTH, LEFT, RIGHT, LINE, BAR, GAP = 720, 140, 50, 18, 12, 9  # in pixels


def ratios(rows: list[Row], precision: str) -> dict[str, float]:
    named = [row for row in rows if row.group not in DRAWS]
    found = {row.workload: ratio for row in named if (ratio := row.ratio(precision))}
    for draw in DRAWS:
        if drawn := group_ratios(rows, draw, precision).values():
            found |= {f"{draw}, median": statistics.median(drawn), f"{draw}, worst": min(drawn)}
    return found


def legend(machine: str, rows: list[Row], precision: str) -> str:
    name = machine if precision == FLOAT32 else f"{machine}, {precision}"
    return name + " (peers from another run)" * any(row.mixes_runs(precision) for row in rows)


def ticks(least: float, most: float) -> list[float]:
    """Those of 1, 2, 5, 10 and so on that span the range."""
    powers = range(math.floor(math.log10(least)), math.ceil(math.log10(most)) + 1)
    steps = [digit * 10.0**power for power in powers for digit in (1, 2, 5)]
    first = max(step for step in steps if step <= least)
    last = min(step for step in steps if step >= most and step > first)
    return [step for step in steps if first <= step <= last]


def text(x: float, y: float, words: str, anchor: str = "", size: int = 0) -> str:
    more = (f' text-anchor="{anchor}"' if anchor else "") + (f' font-size="{size}"' if size else "")
    return f'<text x="{x:.0f}" y="{y:.0f}"{more}>{escape(words)}</text>'


def box(x: float, y: float, width: float, height: float, paint: str) -> str:
    return f'<rect x="{x:.0f}" y="{y:.0f}" width="{width:.0f}" height="{height:.0f}" {paint}/>'


def chart(rows: list[Row]) -> str | None:
    """None if no row has a ratio."""
    machines = {
        legend(name, own, precision): found
        for name, own in by_machine(rows).items()
        for precision in PRECISIONS
        if (found := ratios(own, precision))
    }
    if not machines:
        return None
    paints = {name: f'fill="{COLOURS[n % len(COLOURS)]}"' for n, name in enumerate(machines)}
    every = [1, *(ratio for found in machines.values() for ratio in found.values())]
    marks = ticks(min(every), max(every))

    def place(ratio: float) -> float:
        share = math.log(ratio / marks[0]) / math.log(marks[-1] / marks[0])
        return LEFT + share * (WIDTH - LEFT - RIGHT)

    title = "minnow's speed, as a multiple of the fastest peer's at the same precision"
    parts, y = [text(LEFT, LINE, title, size=15)], LINE + GAP
    for machine, paint in paints.items():
        parts += [box(LEFT, y, BAR, BAR, paint), text(LEFT + LINE, y + BAR - 1, machine)]
        y += LINE
    top = y = y + GAP
    names = dict.fromkeys(name for found in machines.values() for name in found)
    for name in sorted(names, key=lambda name: name.startswith(DRAWS)):
        bars = {machine: found[name] for machine, found in machines.items() if name in found}
        parts.append(text(LEFT - GAP, y + len(bars) * BAR / 2 + 4, name, "end"))
        for machine, ratio in bars.items():
            start, end = sorted(round(place(each)) for each in (1, ratio))
            parts.append(box(start, y, max(end - start, 1), BAR - 1, paints[machine]))
            parts.append(text(end + 4, y + BAR - 2, f"{figure(ratio)}×", size=11))
            y += BAR
        y += GAP
    grid = []
    for mark in marks:
        paint = f'opacity="{1 if mark == 1 else 0.25}"'
        grid.append(box(place(mark), top - GAP / 2, 1, y - top, paint))
        grid.append(text(place(mark), y + BAR, f"{mark:g}×", "middle"))
    opening = (
        f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {y + LINE}" width="{WIDTH}" '
        f'font-family="sans-serif" font-size="13" fill="{INK}" role="img">'
    )
    return "\n".join([opening, f"<title>{escape(title)}</title>", *grid, *parts, "</svg>\n"])
