#!/usr/bin/env python3
"""Usage: on_ranks.py [--whole] PROGRAM [ARGUMENT...]

Runs each test of a suite under mpirun, with a rank for each tile of its machine, up to four. Those
with a single tile have no places to separate, and are left out. Arguments choose tests by a part
of their name. With --whole, PROGRAM is one test, and gets the arguments.
"""

import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor

sys.dont_write_bytecode = True
from launcher import MPIRUN  # noqa: E402

MOST_RANKS = 4
SKIPPED = 77
# Starting ranks takes time, and all of them share the real cores.
SLOWDOWN = 3


def run(command: list[str], limit: float) -> tuple[str, str]:
    """The verdict, and what the test printed."""
    probe = subprocess.run(command, capture_output=True, text=True, timeout=limit, check=False)
    if probe.returncode != 0:
        return "skipped" if probe.returncode == SKIPPED else "failed", probe.stdout + probe.stderr
    words = probe.stdout.split()
    ranks = min(int(words[-1]), MOST_RANKS) if words[-2:-1] == ["tiles"] else 1
    if ranks == 1:
        return "left out", ""
    with tempfile.TemporaryDirectory() as folder:
        shared = os.path.join(folder, "shared")
        open(shared, "wb").close()
        job = subprocess.run(
            [*MPIRUN, "-np", str(ranks), *command],
            env={
                **os.environ,
                "TEST_SHARED_FILE": shared,
                "MPIEXEC_TIMEOUT": str(int(limit * SLOWDOWN)),
                "OMPI_MCA_orte_tmpdir_base": folder,
                "PRTE_MCA_prte_tmpdir_base": folder,
            },
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            check=False,
        )
    return "passed" if job.returncode == 0 else "failed", job.stdout


def list_tests(arguments: list[str]) -> dict[str, tuple[list[str], float]]:
    if arguments[0] == "--whole":
        return {os.path.basename(arguments[1]): (arguments[1:], 40.0)}
    program, *parts = arguments
    lines = subprocess.run([program], capture_output=True, text=True, check=True).stdout
    return {
        name: ([program, name], float(limit))
        for name, limit in map(str.split, lines.splitlines())
        if not parts or any(part in name for part in parts)
    }


def main() -> int:
    tests = list_tests(sys.argv[1:])
    verdicts = []
    with ThreadPoolExecutor(2) as pool:
        for name, (verdict, output) in zip(
            tests, pool.map(lambda test: run(*test), tests.values()), strict=True
        ):
            verdicts.append(verdict)
            if verdict != "left out":
                print(
                    f"{name}: {verdict}", output.strip() if verdict != "passed" else "", flush=True
                )
    words = ("passed", "failed", "skipped", "left out")
    print(", ".join(f"{verdicts.count(word)} {word}" for word in words))
    return 0 if "passed" in verdicts and "failed" not in verdicts else 1


if __name__ == "__main__":
    sys.exit(main())
