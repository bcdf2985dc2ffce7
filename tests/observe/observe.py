#!/usr/bin/env python3
"""Usage: observe.py PROGRAM [--ranks]"""

import json
import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM = sys.argv[1]
MPIRUN = [str(Path(__file__).parents[1] / "hosts/launcher.py"), "-np", "2"]
LAUNCHERS = [[], MPIRUN] if "--ranks" in sys.argv else [[]]
PLACE = re.compile(
    r"claims: host (\d) tile \d: busy (\S+) s, waiting (\S+) s, idle \S+ s, \d+ steals, (\d+) bytes"
)


def run(launcher, **variables):
    env = os.environ | {"CLAIMS_MANAGER": "private", "CLAIMS_TOPOLOGY": "numa:2 core:1 pu:1"}
    if launcher:
        env["ASAN_OPTIONS"] = "detect_leaks=0"  # Open MPI leaks
    command = [*launcher, PROGRAM]
    return subprocess.run(command, env=env | variables, capture_output=True, text=True, check=False)


class Observe(unittest.TestCase):
    def test_nothing_is_printed_unasked(self):
        result = run([], CLAIMS_STATS="0")
        self.assertEqual((result.returncode, result.stderr), (0, ""))

    def test_statistics_tell_who_worked_and_who_waited(self):
        for launcher in LAUNCHERS:
            errors = run(launcher, CLAIMS_STATS="1").stderr
            home, far = sorted(PLACE.findall(errors), key=lambda line: line[0])
            self.assertEqual((home[0], far[0]), ("0", "1" if launcher else "0"), errors)
            self.assertGreaterEqual(float(far[1]), 0.2, errors)
            self.assertGreaterEqual(float(home[2]), 0.1, errors)
            self.assertEqual(int(home[3]) >= 1000, bool(launcher), errors)
            self.assertEqual(errors.count("changes took"), 1, errors)

    def test_a_trace_has_the_spans_of_all_ranks(self):
        for launcher in LAUNCHERS:
            with tempfile.TemporaryDirectory() as folder:
                trace = Path(folder, "trace.json")
                trace.write_text("an older and longer file" * 10000)
                self.assertEqual(run(launcher, CLAIMS_TRACE=str(trace)).returncode, 0)
                spans = [event for event in json.loads(trace.read_text()) if event["ph"] == "X"]
            names = {span["name"] for span in spans}
            self.assertEqual(names, {"activity", "wait", "change", "move"})
            far = [s for s in spans if s["name"] == "activity" and s["args"]["tile"] == 1]
            self.assertGreaterEqual(sum(span["dur"] >= 2000 for span in far), 100)
            self.assertEqual({span["pid"] for span in far}, {2 if launcher else 1})

    def test_a_trace_that_cannot_be_written_is_an_error(self):
        result = run([], CLAIMS_TRACE="/no/such/folder/trace.json")
        self.assertEqual(result.returncode, 1)
        self.assertIn("cannot write /no/such/folder/trace.json: No such file", result.stderr)


unittest.main(argv=sys.argv[:1])
