"""Lays results out as Markdown tables."""

import statistics

from results import (
    FLOAT32,
    PRECISIONS,
    TF32,
    Result,
    Row,
    by_machine,
    fastest,
    figure,
    group_ratios,
)

NOTHING, OTHER_RUN = "–", "†"
# The groups that have a table and a summary of their own.
TITLES = {
    "draw": "The random draw",
    "throughput": "Throughput",
    "wide-draw": "The wide draw",
    "images": "Images",
}
TEXT_COLUMNS = "Workload", "Net", "Plan", "Forced plans", "Same loss"


def step_cell(row: Row, result: Result | None, named: str = "") -> str:
    if not result:
        return NOTHING
    seconds = result.step_seconds
    time = f"{figure(seconds)} s" if row.task == "job" else figure(seconds * 1e6)
    notes = [named] if named else []
    notes += [f"{result.peak_bytes / 1e6:,.0f} MB"] if result.peak_bytes else []
    return f"{time} ({', '.join(notes)})" if notes else time


def agreement_cell(row: Row, precision: str) -> str:
    ours, theirs, agrees = row.minnow(precision), row.witness(precision), row.agrees(precision)
    answer = "yes" if agrees else "**no**"
    if gaps := row.output_gaps(precision):
        return f"{answer}: outputs within {max(gaps):.0e}"
    if agrees is None or not ours or not theirs:
        return f"{ours.loss:#.4g}" if ours and ours.loss is not None else NOTHING
    return f"{answer}: {ours.loss:#.4g}, {theirs.loss:#.4g}"


def drift_cell(row: Row, precision: str) -> str:
    drift = row.rounding_drift()
    if precision == FLOAT32 or drift is None:
        return NOTHING
    return f"**{drift:+.2%}**" if row.drifts() else f"{drift:+.2%}"


def ratio_text(row: Row, precision: str) -> str:
    ratio = row.ratio(precision)
    return f"**{figure(ratio)}×**{OTHER_RUN * row.mixes_runs(precision)}" if ratio else NOTHING


def cells(row: Row, precision: str, programs: list[str]) -> dict[str, str]:
    ours, peers = row.minnow(precision), row.peers(precision)
    found = {
        "Workload": row.workload,
        "Net": row.description if row.group in TITLES else NOTHING,
        "Plan": ours.variant if ours else NOTHING,
        "minnow": step_cell(row, ours),
    }
    for program in programs:
        own = fastest([peer for peer in peers if peer.program == program])
        found[program] = step_cell(row, own, own.variant if own and program == "PyTorch" else "")
    rough = fastest(row.peers(TF32)) if precision == FLOAT32 else None
    firsts = [f"{r.first_seconds:.2f}" for r in (ours, fastest(peers)) if r]
    forced = [step_cell(row, r, r.variant) for r in row.forced(precision)]
    regret = row.regret(precision)
    return found | {
        "TF32": step_cell(row, rough, rough.program if rough else ""),
        "First run, s": ", ".join(firsts) or NOTHING,
        "Ratio": ratio_text(row, precision),
        "Same loss": agreement_cell(row, precision),
        "From float32's loss": drift_cell(row, precision),
        "Forced plans": ", ".join(forced) or NOTHING,
        "Chosen over best": figure(regret) if regret else NOTHING,
    }


def table(rows: list[Row], precision: str) -> str:
    """Without the columns that would be empty."""
    programs = list(dict.fromkeys(peer.program for row in rows for peer in row.peers(precision)))
    lines = [cells(row, precision, programs) for row in rows]
    titles = [title for title in lines[0] if any(line[title] != NOTHING for line in lines)]
    alignment = ["---" if title in TEXT_COLUMNS else "--:" for title in titles]
    grid = [titles, alignment, *([line[title] for title in titles] for line in lines)]
    return "\n".join(f"| {' | '.join(line)} |" for line in grid)


def summary(rows: list[Row], group: str, precision: str) -> list[str]:
    sentences = []
    if group in TITLES and (ratios := group_ratios(rows, group, precision)):
        worst = min(ratios, key=ratios.__getitem__)
        mark = OTHER_RUN * any(row.mixes_runs(precision) for row in rows)
        sentences.append(
            f"Of {len(ratios)}, the worst ratio is **{figure(ratios[worst])}×**{mark} ({worst}) "
            f"and the median **{figure(statistics.median(ratios.values()))}×**{mark}."
        )
    if lost := [row for row in rows if (row.ratio(precision) or 1) < 1]:
        named = (f"{row.workload} ({ratio_text(row, precision)})" for row in lost)
        sentences.append(f"minnow loses {', '.join(named)}.")
    if regrets := {row.workload: regret for row in rows if (regret := row.regret(precision))}:
        worst = max(regrets, key=regrets.__getitem__)
        sentences.append(
            f"The chosen plan takes at most **{figure(regrets[worst])}** times as long as the best "
            f"({worst})."
        )
    if untuned := [row.workload for row in rows if precision in row.untuned]:
        sentences.append(f"--compile-limit left out a peer's autotuning for {', '.join(untuned)}.")
    if skipped := dict.fromkeys(what for row in rows for what in row.skipped.get(precision, [])):
        sentences.append(f"--skip left out {'; '.join(skipped)}.")
    return [" ".join(sentences)] if sentences else []


def section(machine: str, rows: list[Row]) -> list[str]:
    versions = dict.fromkeys(f"{r.program} {r.version}" for row in rows for r in row.results)
    parts = [f"## {machine}", f"{', '.join(versions)}."]
    for group, title in {"": "Named workloads", **TITLES}.items():
        own = [row for row in rows if (row.group if row.group in TITLES else "") == group]
        for precision in PRECISIONS:
            if timed := [row for row in own if row.minnow(precision) or row.peers(precision)]:
                parts += [f"### {title}, {precision}", table(timed, precision)]
                parts += summary(timed, group, precision)
    if any(row.mixes_runs(precision) for row in rows for precision in PRECISIONS):
        parts.append(f"{OTHER_RUN} minnow and its peer were not timed in the same run.")
    failures = [
        f"- {row.workload}: {what} failed: {' '.join(why.split())}"
        for row in rows
        for what, why in row.failures.items()
    ]
    return [*parts, "\n".join(failures)] if failures else parts


def tables(rows: list[Row]) -> str:
    parts = [
        "Microseconds for a step or a prediction, or seconds for a job, by each program's fastest\n"
        "variant. The ratio is to the fastest peer at the same precision. First runs and losses\n"
        "are minnow's, then that peer's."
    ]
    for machine, own in by_machine(rows).items():
        parts += section(machine, own)
    return "\n\n".join(parts) + "\n"
