#!/usr/bin/env python3
"""Usage: refusals.py UNWINDING COMPILER...

No exception passes through the library, and no closure that cannot travel compiles.
"""

import os
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).resolve().parent
TERMINATED = 3
CASES = 5

unwinding, *compiler = sys.argv[1:]
for call in ("for", "async", "team", "array", "infect"):
    env = os.environ | {"CLAIMS_MANAGER": "private"}
    status = subprocess.run([unwinding, call], env=env, timeout=60, check=False).returncode
    assert status == TERMINATED, f"an exception in {call} gave {status}"

command = [*compiler, "-std=c++17", "-fsyntax-only", f"-I{HERE}/../../include"]
command.append(f"{HERE}/cannot_travel.cpp")
subprocess.run(command, check=True)
errors = subprocess.run([*command, "-DWRONG"], capture_output=True, text=True, check=False).stderr
refusals = [line for line in errors.splitlines() if "error" in line and "cannot travel" in line]
assert len(refusals) == CASES, errors
