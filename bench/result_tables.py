"""Lays results out as Markdown tables."""

import statistics

from random_nets import is_drawn
from results import Result, Row, by_machine, draw_ratios, fastest, figure

NOTHING = "–"


def step_cell(row: Row, result: Result | None, named: str = "") -> str:
    if not result:
        return NOTHING
    seconds = result.step_seconds
    time = f"{figure(seconds)} s" if row.task == "job" else figure(seconds * 1e6)
    notes = [named] if named else []
    notes += [f"{result.peak_bytes / 1e6:,.0f} MB"] if result.peak_bytes else []
    return f"{time} ({', '.join(notes)})" if notes else time


def agreement_cell(row: Row) -> str:
    ours, theirs, agrees = row.minnow(), row.witness(), row.agrees()
    answer = "yes" if agrees else "**no**"
    if gaps := row.output_gaps():
        return f"{answer}: outputs within {max(gaps):.0e}"
    if agrees is None or not ours or not theirs:
        return f"{ours.loss:#.4g}" if ours and ours.loss is not None else NOTHING
    return f"{answer}: {ours.loss:#.4g}, {theirs.loss:#.4g}"


def cells(row: Row, programs: list[str]) -> dict[str, str]:
    ours, best, rough = row.minnow(), fastest(row.peers()), fastest(row.peers(float32=False))
    found = {
        "Workload": row.workload,
        "Net": row.description if is_drawn(row.workload) else NOTHING,
        "Plan": ours.variant if ours else NOTHING,
        "minnow": step_cell(row, ours),
    }
    for program in programs:
        own = fastest([peer for peer in row.peers() if peer.program == program])
        found[program] = step_cell(row, own, own.variant if own and program == "PyTorch" else "")
    ratio = row.ratio()
    return found | {
        "TF32": step_cell(row, rough, rough.program if rough else ""),
        "First run, s": ", ".join(f"{r.first_seconds:.2f}" for r in (ours, best) if r) or NOTHING,
        "Ratio": f"**{figure(ratio)}×**" if ratio else NOTHING,
        "Same loss": agreement_cell(row),
    }


def table(rows: list[Row]) -> str:
    """Without the columns that would be empty."""
    programs = list(dict.fromkeys(peer.program for row in rows for peer in row.peers()))
    lines = [cells(row, programs) for row in rows]
    titles = [title for title in lines[0] if any(line[title] != NOTHING for line in lines)]
    alignment = ["---" if t in ("Workload", "Net", "Plan", "Same loss") else "--:" for t in titles]
    grid = [titles, alignment, *([line[title] for title in titles] for line in lines)]
    return "\n".join(f"| {' | '.join(line)} |" for line in grid)


def section(machine: str, rows: list[Row]) -> list[str]:
    versions = dict.fromkeys(f"{r.program} {r.version}" for row in rows for r in row.results)
    parts = [f"## {machine}", f"{', '.join(versions)}."]
    if named := [row for row in rows if not is_drawn(row.workload)]:
        parts.append(table(named))
    if drawn := [row for row in rows if is_drawn(row.workload)]:
        parts += ["### The random draw", table(drawn)]
    if ratios := draw_ratios(rows):
        worst = min(ratios, key=ratios.__getitem__)
        parts.append(
            f"Of the {len(ratios)} drawn, the worst ratio is **{figure(ratios[worst])}×** "
            f"({worst}) and the median **{figure(statistics.median(ratios.values()))}×**."
        )
    failures = [
        f"- {row.workload}: {what} failed: {' '.join(why.split())}"
        for row in rows
        for what, why in row.failures.items()
    ]
    return [*parts, "\n".join(failures)] if failures else parts


def tables(rows: list[Row]) -> str:
    parts = [
        "Microseconds for a step or a prediction, or seconds for a job, by each program's fastest\n"
        "variant. The ratio is to the fastest float32 peer. First runs and losses are minnow's,\n"
        "then that peer's."
    ]
    for machine, own in by_machine(rows).items():
        parts += section(machine, own)
    return "\n\n".join(parts) + "\n"
