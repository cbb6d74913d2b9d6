"""What was measured, how it is judged, and the JSON file that keeps it."""

import json
import math
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path

from random_nets import is_drawn

MINNOW = "minnow"


@dataclass(frozen=True)
class Result:
    """Of one variant of one program."""

    program: str
    version: str
    variant: str  # for minnow, its plan
    steps: int  # in an epoch
    seconds: list[float]  # of each warm epoch
    first_seconds: float  # to compile and run the first
    loss: float | None = None  # over all the rows at the end; none unless it did the whole work
    float32: bool = True
    output_gap: float | None = None  # of a peer's prediction: the farthest from minnow's
    peak_bytes: int | None = None  # of a whole process

    @property
    def step_seconds(self) -> float:
        return statistics.median(self.seconds) / self.steps


def fastest(results: list[Result]) -> Result | None:
    return min(results, key=lambda result: result.step_seconds, default=None)


@dataclass
class Row:
    """One workload on one device."""

    machine: str
    workload: str
    description: str
    tolerance: float  # of the loss, as a share of it, or of a predicted output
    task: str = "train"
    results: list[Result] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)  # why, by what failed

    def minnow(self) -> Result | None:
        return fastest([result for result in self.results if result.program == MINNOW])

    def peers(self, float32: bool = True) -> list[Result]:
        return [r for r in self.results if r.program != MINNOW and r.float32 == float32]

    def ratio(self) -> float | None:
        ours, theirs = self.minnow(), fastest(self.peers())
        return theirs.step_seconds / ours.step_seconds if ours and theirs else None

    def witness(self) -> Result | None:
        """The peer that minnow's loss is held against: the fastest that did the whole work."""
        return fastest([peer for peer in self.peers() if peer.loss is not None])

    def output_gaps(self) -> list[float]:
        return [peer.output_gap for peer in self.peers() if peer.output_gap is not None]

    def agrees(self) -> bool | None:
        """None if there is nothing to compare."""
        if gaps := self.output_gaps():
            return all(gap <= self.tolerance for gap in gaps)
        ours, theirs = self.minnow(), self.witness()
        if not ours or not theirs or ours.loss is None or theirs.loss is None:
            return None
        return math.isfinite(ours.loss) and math.isclose(
            ours.loss, theirs.loss, rel_tol=self.tolerance
        )


def by_machine(rows: list[Row]) -> dict[str, list[Row]]:
    return {row.machine: [r for r in rows if r.machine == row.machine] for row in rows}


def draw_ratios(rows: list[Row]) -> dict[str, float]:
    return {row.workload: r for row in rows if is_drawn(row.workload) and (r := row.ratio())}


def figure(number: float) -> str:
    """With three digits, or all of those before the point."""
    return f"{number:,.0f}" if number >= 99.95 else f"{number:#.3g}"


def save(rows: list[Row], path: Path) -> None:
    """A run that is killed leaves a whole file."""
    draft = path.with_name(path.name + ".part")
    draft.write_text("[\n" + ",\n".join(json.dumps(asdict(row)) for row in rows) + "\n]\n")
    draft.replace(path)


def load(paths: list[Path]) -> list[Row]:
    """Where files hold the same work on the same machine, a program's last results count."""
    rows: dict[tuple[str, str, str], Row] = {}
    for path in paths:
        try:
            found = [
                Row(**fields | {"results": [Result(**result) for result in fields["results"]]})
                for fields in json.loads(path.read_text())
            ]
        except (OSError, ValueError, TypeError, KeyError) as error:
            raise SystemExit(f"cannot read results from {path}: {error}") from None
        for row in found:
            key = row.machine, row.workload, row.description
            if earlier := rows.get(key):
                again = {result.program for result in row.results}
                row.results += [r for r in earlier.results if r.program not in again]
                kept = {
                    w: why for w, why in earlier.failures.items() if w.split(",")[0] not in again
                }
                row.failures = kept | row.failures
            rows[key] = row
    return list(rows.values())
