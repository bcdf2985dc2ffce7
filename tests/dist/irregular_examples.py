#!/usr/bin/env python3
"""usage: irregular_examples.py NAME PROGRAM [ranks]

Runs an example of examples/irregular on one core, then on places that change, then on ranks.
"""

import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

MPIRUN = [str(Path(__file__).parents[1] / "hosts/launcher.py"), "-np", "3"]
CHANGES = ["places(3) && cores(4)", "cores(1)", "places(2) && cores(2)"]
MACHINE = "package:3 [numa(memory=1073741824)] core:2 pu:1"

# Tridiagonal (-1, 2, -1) of order 3, as an editor on Windows saves it. Its x is (1.5, 2, 1.5).
MATRIX = (
    "\ufeff%%MatrixMarket matrix coordinate real symmetric\r\n% comment\r\n\r\n3 3 5\r\n"
    "1 1 2\r\n2\t1 -1.0D0\r\n2 2 2\r\n 3 2 -1\r\n3 3 2e0"
)


def start(command: list[str]) -> subprocess.CompletedProcess[str]:
    env = {**os.environ, "CLAIMS_TOPOLOGY": MACHINE, "CLAIMS_MANAGER": "private"}
    env["OMP_NUM_THREADS"] = "1"
    env.pop("CLAIMS_TILE", None)
    return subprocess.run(command, env=env, text=True, capture_output=True, check=False)


def figures(command: list[str]) -> dict[str, float]:
    run = start(command)
    assert run.returncode == 0, run
    return {name: float(value) for name, value in map(str.split, run.stdout.splitlines())}


def read_files(program: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "a.mtx"
        for text in MATRIX, MATRIX.replace("\r\n", "\r"), MATRIX.replace(" ", "\u00a0"):
            path.write_bytes(text.encode())
            assert math.isclose(figures([program, str(path), "3", *CHANGES])["answer"], 5)
        for old, new, cause in [
            ("3 3 2e0", "4 3 2", "line 9: 4 is no whole number from 1 to 3"),
            (" 3 2 -1", "1 2 -1", "line 8: a symmetric file lists only one side"),
            ("3 3 5", "2147483647 2147483647 5", "fewer entries than rows"),
        ]:
            path.write_bytes(MATRIX.replace(old, new).encode())
            run = start([program, str(path), "3"])
            assert run.returncode != 0 and cause in run.stderr, run


def main(name: str, program: str, ranks: str = "") -> None:
    work = {"sparse_cg": ["12", "60"], "particles": ["24", "4"], "lu": ["530"]}[name]
    alone = figures([program, *work, "cores(1)"])
    runs = [figures([program, *work, *CHANGES])]
    if ranks:
        runs.append(figures([*MPIRUN, program, *work, *CHANGES]))
    for run in runs:
        assert run["answer"] == alone["answer"] > 0 and run["moves"] >= 2, (run, alone)
        assert run.get("residual", 0) < 1, run
    if name == "sparse_cg":
        read_files(program)


if __name__ == "__main__":
    main(*sys.argv[1:])
