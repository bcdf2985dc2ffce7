#!/usr/bin/env python3
"""Usage: dump.py CLAIMS PROGRAM [--ranks]"""

import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

CLAIMS, PROGRAM = sys.argv[1:3]
MPIRUN = [str(Path(__file__).parents[1] / "hosts/launcher.py"), "-np", "2"]
LAUNCHERS = [[], MPIRUN] if "--ranks" in sys.argv else [[]]
ENV = os.environ | {"CLAIMS_MANAGER": "private", "CLAIMS_TOPOLOGY": "numa:2 core:1 pu:1"}
EXPECTED = {
    "team": ("member 0, in late_member", "a barrier or .* call", "member 1, in late_member"),
    "finish": ("in app", "a finish or call", "in far_activity"),
}


def dump(pid):
    return subprocess.run([CLAIMS, "dump", str(pid)], capture_output=True, text=True, check=False)


def check_hang(launcher, mode):
    waiter, wait, culprit = EXPECTED[mode]
    env = ENV | ({"ASAN_OPTIONS": "detect_leaks=0"} if launcher else {})  # Open MPI leaks
    with tempfile.TemporaryDirectory() as folder:
        flag = Path(folder, "flag")
        command = [*launcher, PROGRAM, mode, flag]
        with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, text=True) as program:
            try:
                pid, tid = program.stdout.readline().split()
                result = dump(program.pid)
            finally:
                flag.touch()
    assert (result.returncode, program.returncode) == (0, 0), result
    host = " of host 1" if launcher else ""
    for pattern in (
        rf"host {1 if launcher else 0}: pid {pid} on ",
        rf"at place 0, {waiter}.*\n +has waited .* in {wait}, for thread {tid}{host}\n",
        rf"thread {tid} at place 1, {culprit}.*\n +runs",
    ):
        assert re.search(pattern, result.stdout), (pattern, result.stdout)


def check_other_program():
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as program:
        result = dump(program.pid)
    assert result.returncode == 1 and "does not answer" in result.stderr, result
    assert "there is no process" in dump(program.pid).stderr
    assert dump("1x").returncode == 2


with ThreadPoolExecutor() as pool:
    checks = [pool.submit(check_other_program)]
    for each in LAUNCHERS:
        for kind in EXPECTED:
            check_hang(each, kind)
    checks[0].result()
