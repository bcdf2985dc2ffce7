#!/usr/bin/env python3
"""Usage: counting.py PROGRAM. Checks how the traffic at rank 0 grows with ranks and cores."""

import os
import subprocess
import sys

sys.dont_write_bytecode = True
from launcher import MPIRUN  # noqa: E402


def count(ranks: int, cores: int) -> dict[str, tuple[int, int]]:
    env = {
        **os.environ,
        "CLAIMS_TOPOLOGY": f"pack:{ranks} numa:1 core:{cores} pu:1",
        "CLAIMS_MANAGER": "private",
        "MPIEXEC_TIMEOUT": "200",
    }
    command = [*MPIRUN, "-np", str(ranks), sys.argv[1], str(cores)]
    output = subprocess.check_output(command, env=env, stdin=subprocess.DEVNULL, text=True)
    print(f"{ranks} ranks of {cores} cores:", output.replace("\n", "; "), flush=True)
    return {name: (int(a), int(b)) for name, a, b in map(str.split, output.splitlines())}


few, many, wide = count(8, 1), count(64, 1), count(8, 8)
for each in (few, many, wide):
    assert each["unchanged"] == (0, 0)
    assert each["flood"] == (20000, 0)
for name in ("offers", "change", "team", "sum", "large-sum", "visits"):
    # The logarithm of 64 is twice that of 8.
    assert 0 < many[name][0] <= 2 * few[name][0], name
# An unchanged team is a message to each of four children and one back, whatever its size.
assert few["team"] == many["team"] == wide["team"]
assert few["team"][0] == 8
assert few["visits"][0] == many["visits"][0]
assert few["sum"] == wide["sum"]
assert many["sum"][1] - many["team"][1] == 2 * (few["sum"][1] - few["team"][1])
assert few["large-sum"] == wide["large-sum"]
assert many["large-sum"][1] < 1.25 * few["large-sum"][1]
