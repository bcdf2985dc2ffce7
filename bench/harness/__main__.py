"""Measures Claims against its peers. A ratio is the best peer's median cost over ours."""

import argparse
import math
import os
import runpy
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from . import report
from .measure import Plan, measure
from .model import Row
from .process import BenchError

SOURCE = Path(__file__).resolve().parents[2]


def positive(text: str) -> int:
    if int(text) < 1:
        raise ValueError(text)
    return int(text)


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog="scripts/bench", description=__doc__)
    add = parser.add_argument
    add("prefix", nargs="?", default="", metavar="PREFIX", help="of the rows to run, or ROW/CASE")
    add("--json", action="store_true", help="print one object a line")
    add("--list", action="store_true", help="name the rows and their cases")
    add("--rounds", type=positive, metavar="N", help="run each side N times")
    add("--seconds", type=float, default=math.inf, metavar="S", help="cut each row short after S")
    add("--build-dir", type=Path, default=SOURCE / "build-bench", metavar="DIR")
    steps = parser.add_mutually_exclusive_group()
    steps.add_argument("--build-only", action="store_true", help="build and measure nothing")
    steps.add_argument("--no-build", action="store_true", help="measure what is already built")
    return parser


def select_rows(prefix: str) -> list[Row]:
    rows = []
    for file in sorted(SOURCE.glob("bench/*/rows.py")):
        for row in runpy.run_path(str(file))["ROWS"]:
            cases = [case for case in row.cases if f"{row.name}/{case.name}".startswith(prefix)]
            if cases:
                rows.append(replace(row, cases=cases))
    return rows


def build(rows: list[Row], folder: Path) -> None:
    def call(*command: str | Path) -> None:
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{done.stdout}bench: {command[0]} failed")

    if not (folder / "build.ninja").exists():
        call("meson", "setup", folder, SOURCE, "-Dbench=true", "-Dtests=disabled")
    programs = {program.path for row in rows for program in row.programs()}
    call("ninja", "-C", folder, "bench-base", *sorted(programs))


def run_row(row: Row, plan: Plan, as_json: bool) -> bool:
    cpus = len(os.sched_getaffinity(0))
    if cpus < row.cores:
        print(f"bench: {row.name} needs {row.cores} cores and has {cpus}", file=sys.stderr)
        return False
    try:
        results = [measure(row, case, plan) for case in row.cases]
    except BenchError as error:
        print(f"bench: {row.name}: {error}", file=sys.stderr)
        return False
    print((report.as_json if as_json else report.as_text)(row, results), flush=True)
    return True


def main() -> int:
    parser = make_parser()
    options = parser.parse_args()
    rows = select_rows(options.prefix)
    if not rows:
        parser.error(f"no row starts with {options.prefix!r}; --list names them")
    if options.list:
        print("\n".join(f"{row.name}/{case.name}" for row in rows for case in row.cases))
        return 0
    plan = Plan(options.build_dir.resolve(), options.rounds, options.seconds)
    if not options.no_build:
        build(rows, plan.build)
    if options.build_only:
        return 0
    failures = sum(not run_row(row, plan, options.json) for row in rows)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
