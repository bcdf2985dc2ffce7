#!/usr/bin/env python3
"""Usage: overrun.py PROGRAM

A program's own AddressSanitizer sees an overrun of an array of any size, and nothing else.
"""

import os
import subprocess
import sys

env = os.environ | {"CLAIMS_MANAGER": "private", "CLAIMS_TOPOLOGY": "numa:2 core:1 pu:1"}
for length in (100, 100_000, 1 << 18, 3_000_001):
    for offset in (0, 1):
        command = [sys.argv[1], str(length), str(offset)]
        run = subprocess.run(command, env=env, capture_output=True, text=True, check=False)
        reported = "AddressSanitizer" in run.stderr and "write_at_end" in run.stderr
        assert (reported, run.returncode == 0) == (offset == 1, offset == 0), (command, run.stderr)
