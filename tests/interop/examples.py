"""The examples of docs/existing-programs.md. Usage: examples.py EXPECTED COMMAND..."""

import os
import subprocess
import sys

expected, *command = sys.argv[1:]
env = {"CLAIMS_TOPOLOGY": "core:4 pu:1", "CLAIMS_MANAGER": "private", "OMP_WAIT_POLICY": "passive"}
env.update(
    {name: value for name, value in os.environ.items() if not name.startswith(("CLAIMS", "OMP_"))}
)
output = subprocess.check_output(command, env=env, text=True)
assert output == expected + "\n", output
