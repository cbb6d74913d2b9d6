"""What was measured, how it is judged, and the JSON file that keeps it."""

import json
import math
import statistics
from dataclasses import asdict, dataclass, field, replace
from pathlib import Path

MINNOW = "minnow"
FLOAT32, BFLOAT16, TF32 = "float32", "bfloat16", "TF32"
PRECISIONS = FLOAT32, BFLOAT16  # minnow's; a peer's TF32 is shown, but not counted
DRAWS = "draw", "wide-draw"
# The most that bfloat16 may move minnow's loss, as a share of it, and a predicted output.
BFLOAT16_LOSS_DRIFT, BFLOAT16_OUTPUT_GAP = 0.02, 0.05


def label(program: str, precision: str, variant: str) -> str:
    return ", ".join(filter(None, [program, "" if precision == FLOAT32 else precision, variant]))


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
    precision: str = FLOAT32  # that was asked for
    output_gap: float | None = None  # of a peer's prediction: the farthest from minnow's
    peak_bytes: int | None = None  # of a whole process
    forced: bool = False  # minnow's plan was
    age: int = 0  # how many files of results back it was measured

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
    group: str = ""
    steps: int = 0  # in all the epochs
    results: list[Result] = field(default_factory=list)
    failures: dict[str, str] = field(default_factory=dict)  # why, by what failed
    untuned: list[str] = field(default_factory=list)  # precisions that lack an autotuned variant
    skipped: dict[str, list[str]] = field(default_factory=dict)  # peers' variants, by precision

    @property
    def key(self) -> tuple[str, str, str]:
        """The same for the same work on the same machine."""
        return self.machine, self.workload, self.description

    def at(self, precision: str) -> list[Result]:
        return [result for result in self.results if result.precision == precision]

    def minnow(self, precision: str) -> Result | None:
        """With the plan that it chose."""
        return fastest([r for r in self.at(precision) if r.program == MINNOW and not r.forced])

    def forced(self, precision: str) -> list[Result]:
        return [result for result in self.at(precision) if result.forced]

    def peers(self, precision: str) -> list[Result]:
        return [result for result in self.at(precision) if result.program != MINNOW]

    def ratio(self, precision: str) -> float | None:
        ours, theirs = self.minnow(precision), fastest(self.peers(precision))
        return theirs.step_seconds / ours.step_seconds if ours and theirs else None

    def mixes_runs(self, precision: str) -> bool:
        """Whether the two times of its ratio are from different runs."""
        ours, theirs = self.minnow(precision), fastest(self.peers(precision))
        return bool(ours and theirs and ours.age != theirs.age)

    def regret(self, precision: str) -> float | None:
        """The chosen plan's time over the best plan's, if any other was forced."""
        chosen, best = self.minnow(precision), fastest(self.forced(precision))
        return max(chosen.step_seconds / best.step_seconds, 1) if chosen and best else None

    def witness(self, precision: str) -> Result | None:
        """The peer that minnow's loss is held against: the fastest that did the whole work."""
        return fastest([peer for peer in self.peers(precision) if peer.loss is not None])

    def output_gaps(self, precision: str) -> list[float]:
        return [peer.output_gap for peer in self.peers(precision) if peer.output_gap is not None]

    def same_loss(self, ours: Result | None, theirs: Result | None) -> bool | None:
        """None if there is nothing to compare."""
        if not ours or not theirs or ours.loss is None or theirs.loss is None:
            return None
        return math.isfinite(ours.loss) and math.isclose(
            ours.loss, theirs.loss, rel_tol=self.tolerance
        )

    def agrees(self, precision: str) -> bool | None:
        if gaps := self.output_gaps(precision):
            most = self.tolerance if precision == FLOAT32 else BFLOAT16_OUTPUT_GAP
            return all(gap <= most for gap in gaps)
        return self.same_loss(self.minnow(precision), self.witness(precision))

    def rounding_drift(self) -> float | None:
        """How far minnow's loss in bfloat16 is above its loss in float32, as a share of that."""
        exact, rounded = self.minnow(FLOAT32), self.minnow(BFLOAT16)
        if not exact or not rounded or not exact.loss or rounded.loss is None:
            return None
        return rounded.loss / exact.loss - 1

    def drifts(self) -> bool:
        drift = self.rounding_drift()
        return drift is not None and not abs(drift) <= BFLOAT16_LOSS_DRIFT  # as NaN is not

    def problems(self) -> list[str]:
        found = [f"{what} failed" for what in self.failures]
        if self.drifts():
            found.append(f"{BFLOAT16} moves minnow's loss by over {BFLOAT16_LOSS_DRIFT:.0%}")
        for precision in PRECISIONS:
            if self.agrees(precision) is False:
                found.append(f"minnow and its peer disagree in {precision}")
            found += [
                f"{forced.variant} and the chosen plan disagree in {precision}"
                for forced in self.forced(precision)
                if self.same_loss(forced, self.minnow(precision)) is False
            ]
        return found

    def inherit(self, earlier: "Row") -> None:
        """Takes the results of each program and precision that has none here. A loss stays only if
        it is of as many steps, and a prediction's gap only beside the minnow that it is from."""
        again = {(result.program, result.precision) for result in self.results}
        for result in earlier.results:
            if (result.program, result.precision) in again:
                continue
            loss = result.loss if earlier.steps == self.steps else None
            gap = None if (MINNOW, result.precision) in again else result.output_gap
            self.results.append(replace(result, loss=loss, output_gap=gap, age=result.age + 1))
        inherited = [p for p in PRECISIONS if any(peer.age for peer in self.peers(p))]
        self.untuned += [p for p in earlier.untuned if p in inherited]
        self.skipped = {p: v for p, v in earlier.skipped.items() if p in inherited} | self.skipped


def by_machine(rows: list[Row]) -> dict[str, list[Row]]:
    return {row.machine: [r for r in rows if r.machine == row.machine] for row in rows}


def group_ratios(rows: list[Row], group: str, precision: str) -> dict[str, float]:
    return {row.workload: r for row in rows if row.group == group and (r := row.ratio(precision))}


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
            if earlier := rows.get(row.key):
                again = {result.program for result in row.results}
                row.inherit(earlier)
                kept = {
                    w: why for w, why in earlier.failures.items() if w.split(",")[0] not in again
                }
                row.failures = kept | row.failures
            rows[row.key] = row
    return list(rows.values())
