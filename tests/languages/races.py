#!/usr/bin/env python3
"""Usage: races.py SOURCE INCLUDE_FOLDER LIBRARY

A program's own ThreadSanitizer reports a race between activities, and nothing else.
"""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SOURCE, INCLUDE, LIBRARY = (Path(argument).resolve() for argument in sys.argv[1:])
CASES = ("spawn", "typed", "loop", "at", "team", "array", "event")
ENV = os.environ | {
    "CLAIMS_MANAGER": "private",
    "CLAIMS_TOPOLOGY": "numa:2 core:2 pu:1",
    "LD_LIBRARY_PATH": str(LIBRARY.parent),
    "TSAN_OPTIONS": "halt_on_error=1",
}


def has_tsan(compiler, program):
    command = [compiler, "-fsanitize=thread", "-xc", "-", "-o", program]
    return (
        shutil.which(compiler)
        and subprocess.run(command, input=b"int main(void) {}", check=False).returncode == 0
        and subprocess.run([program], check=False).returncode == 0
    )


def check(compiler, program):
    flags = ["-fsanitize=thread", "-O1", f"-I{INCLUDE}"]
    subprocess.run([compiler, *flags, SOURCE, LIBRARY, "-o", program], check=True)
    for case in CASES:
        for racy in ([], ["racy"]):
            command = [program, case, *racy]
            run = subprocess.run(command, env=ENV, capture_output=True, text=True, check=False)
            if racy:
                assert "global 'contested'" in run.stderr, (compiler, case, run.stderr)
            else:
                assert (run.returncode, run.stderr) == (0, ""), (compiler, case, run.stderr)


with tempfile.TemporaryDirectory() as folder:
    built = Path(folder, "races")
    checked = 0
    for name in ("gcc", "clang"):
        if has_tsan(name, built):
            check(name, built)
            checked += 1
        else:
            print(f"skipped {name}, whose ThreadSanitizer does not work here")
sys.exit(0 if checked else 77)
