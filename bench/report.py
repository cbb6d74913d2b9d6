"""Turns files of results, from one machine or several, into Markdown tables and a chart."""

import argparse
import sys
from pathlib import Path

from chart import chart
from result_tables import tables
from results import Row, load


def judge(rows: list[Row]) -> None:
    """Exits with a failure unless every program ran and minnow did the peers' work."""
    problems = [
        f"{row.workload} on {row.machine}: {problem}" for row in rows for problem in row.problems()
    ]
    if problems:
        sys.exit("\n".join(problems))


def publish(rows: list[Row], table_file: Path | None, chart_file: Path | None) -> None:
    text, picture = tables(rows), chart(rows)
    print(text, end="", flush=True)
    if table_file:
        table_file.write_text(text, "utf-8")
    if chart_file and picture:
        chart_file.write_text(picture, "utf-8")
    elif chart_file:
        chart_file.unlink(missing_ok=True)  # with no ratios, it would show an earlier run's
    judge(rows)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("files", type=Path, nargs="+", metavar="JSON", help="as run.py writes them")
    add("--table", type=Path, metavar="FILE.md", help="also write the tables there")
    add("--chart", type=Path, metavar="FILE.svg", help="draw the ratios there")
    args = parser.parse_args()
    publish(load(args.files), args.table, args.chart)


if __name__ == "__main__":
    main()
