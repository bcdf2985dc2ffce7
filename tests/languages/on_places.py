#!/usr/bin/env python3
"""Runs each language's test and heat example on places of one process, and on two ranks."""

import argparse
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

MPIRUN = [str(Path(__file__).parents[1] / "hosts/launcher.py"), "-np", "2"]
CHANGES = ["cores(1)", "cores(1,all)", "places(2)", "places(1)"]


def output(command, launcher):
    env = os.environ | {"CLAIMS_TOPOLOGY": "numa:2 core:2 pu:1"}
    if launcher:
        env["ASAN_OPTIONS"] = "abort_on_error=1:detect_leaks=0"  # Open MPI leaks
        env["CLAIMS_TOPOLOGY"] = "core:2 pu:1"
    env["CLAIMS_MANAGER"] = "private"
    with tempfile.TemporaryDirectory() as folder:
        words = [*launcher, os.path.abspath(command[0]), *command[1:]]
        return subprocess.check_output(words, env=env, cwd=folder, text=True, timeout=90)


def plain_energy():
    rows, columns = range(1, 97), range(1, 81)
    u = [[0.0] * 82 for _ in range(98)]
    for i in rows:
        u[i][1:81] = [float((i - 1) * (j + 2) % 17) for j in columns]
    for _ in range(24):
        old = [row[:] for row in u]
        for i in rows:
            above, row, below = old[i - 1 : i + 2]
            u[i][1:81] = [
                0.2 * (((above[j] + below[j]) + (row[j - 1] + row[j + 1])) + row[j])
                for j in columns
            ]
    return math.fsum(value * value for row in u for value in row)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("--heat", nargs="+")
    parser.add_argument("--tests", nargs="*")
    parser.add_argument("--ranks", action="store_true")
    options = parser.parse_args()
    expected = [([test], "passed\n") for test in options.tests]
    result = f"energy {plain_energy():.16E}, on up to 2 places\n"
    expected += [([program, *CHANGES], result) for program in options.heat]
    for launcher in [[], MPIRUN] if options.ranks else [[]]:
        for command, text in expected:
            if (printed := output(command, launcher)) != text:
                sys.exit(f"{launcher + command} printed {printed!r}, not {text!r}")


if __name__ == "__main__":
    main()
