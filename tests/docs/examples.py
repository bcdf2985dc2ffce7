#!/usr/bin/env python3
"""usage: examples.py NAME PROGRAM...: run an example on a simulated machine and check it."""

import difflib
import os
import subprocess
import sys
from pathlib import Path

EXAMPLES = Path(__file__).parents[2] / "examples"


def run(program: str, topology: str) -> list[str]:
    env = {**os.environ, "CLAIMS_TOPOLOGY": topology, "CLAIMS_MANAGER": "private"}
    env.pop("CLAIMS_TILE", None)
    return subprocess.check_output([program], env=env, text=True).splitlines()


def invade(program: str) -> None:
    lines = run(program, "core:4 pu:1")
    assert sorted(lines) == [f"hello from core {n} of 3" for n in (1, 2, 3)], lines


def two_tasks(program: str) -> None:
    lines = run(program, "core:2 pu:1")
    assert {line.split(",")[0] for line in lines} == {"log 2 = 0.693147", "pi = 3.141593"}, lines


def cg(fixed: str, malleable: str) -> None:
    three_tiles = "package:3 [numa(memory=1073741824)] core:1 pu:1"
    result, places = run(fixed, three_tiles)
    assert abs(float(result.split()[1]) - 0.07367) < 2e-5 and places == "on 1 place(s)", result
    lines = run(malleable, three_tiles)
    assert lines == [result, "on 3 place(s)"], lines


def cg_lines() -> None:
    fixed, malleable = (
        (EXAMPLES / f"cg_{form}.c").read_text().splitlines()
        for form in ("fixed", "malleable")
    )
    added = [line for line in difflib.ndiff(fixed, malleable) if line.startswith("+")]
    assert 0 < len(added) <= 5, added


def tree_search(program: str) -> None:
    *places, result = run(program, "package:3 [numa(memory=1073741824)] core:2 pu:1")
    assert places == [f"places: {count}" for count in (3, 1, 3)], places
    _, found, _, expected, _ = result.split()
    assert found == expected and int(found) > 50, result


def cholesky(program: str) -> None:
    lines = run(program, "core:4 pu:1")
    assert lines == ["order 288, cores 4: the factor is right"], lines


if __name__ == "__main__":
    CHECKS = {"invade": invade, "two-tasks": two_tasks, "cg": cg, "cg-lines": cg_lines}
    CHECKS |= {"tree-search": tree_search, "cholesky": cholesky}
    CHECKS[sys.argv[1]](*sys.argv[2:])
