"""Measures Claims against its peers. A ratio is the best peer's median cost over ours."""

import argparse
import math
import os
import runpy
import subprocess
import sys
import tempfile
from dataclasses import replace
from fnmatch import fnmatchcase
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
    add("prefixes", nargs="*", metavar="PREFIX", help="of ROW/CASE, to run; * matches any text")
    add("--json", action="store_true", help="print one object a line")
    add("--list", action="store_true", help="name the rows and their cases")
    add("--rounds", type=positive, metavar="N", help="run each side N times")
    add("--seconds", type=float, default=math.inf, metavar="S", help="cut each row short after S")
    add("--build-dir", type=Path, default=SOURCE / "build-bench", metavar="DIR")
    steps = parser.add_mutually_exclusive_group()
    steps.add_argument("--build-only", action="store_true", help="build and measure nothing")
    steps.add_argument("--no-build", action="store_true", help="measure what is already built")
    return parser


def select_rows(prefixes: list[str]) -> list[Row]:
    def is_chosen(name: str) -> bool:
        return any(fnmatchcase(name, f"{prefix}*") for prefix in prefixes)

    rows = []
    for file in sorted(SOURCE.glob("bench/*/rows.py")):
        for row in runpy.run_path(str(file))["ROWS"]:
            cases = [case for case in row.cases if is_chosen(f"{row.name}/{case.name}")]
            if cases:
                rows.append(replace(row, cases=cases))
    return rows


def build(rows: list[Row], folder: Path) -> None:
    def call(*command: str | Path) -> None:
        done = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=False)
        if done.returncode != 0:
            sys.exit(f"{done.stdout}bench: {command[0]} failed")

    if groups := sorted({row.packages for row in rows if row.packages}):
        call("sh", "-c", '. "$0" && install_packages "$@"', SOURCE / "scripts/setup.sh", *groups)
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
    options = parser.parse_intermixed_args()
    for prefix in options.prefixes:
        if not select_rows([prefix]):
            parser.error(f"no row starts with {prefix!r}; --list names them")
    rows = select_rows(options.prefixes or [""])
    if options.list:
        print("\n".join(f"{row.name}/{case.name}" for row in rows for case in row.cases))
        return 0
    folder = options.build_dir.resolve()
    if not options.no_build:
        build(rows, folder)
    if options.build_only:
        return 0
    with tempfile.TemporaryDirectory(prefix="claims-bench-") as scratch:
        plan = Plan(folder, Path(scratch), options.rounds, options.seconds)
        failures = sum(not run_row(row, plan, options.json) for row in rows)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
