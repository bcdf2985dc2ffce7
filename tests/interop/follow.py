"""<claims/omp.h> with each compiler's OpenMP. Usage: follow.py PROGRAM..."""

import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

SCENARIOS = re.findall(r'\{"(\w+)", \1\}', Path(__file__).with_name("follow.c").read_text())
ENV = {
    **{name: value for name, value in os.environ.items() if "OMP_" not in name},
    "CLAIMS_TOPOLOGY": "node:2 core:4 pu:1",
    "CLAIMS_MANAGER": "private",
    "OMP_NUM_THREADS": "5",
    "OMP_WAIT_POLICY": "passive",  # simulated cores share real ones
}


class Follow(unittest.TestCase):
    def check(self, scenario: str, **env: str) -> None:
        for program in sys.argv[1:]:
            with self.subTest(program=program, scenario=scenario):
                subprocess.run([program, scenario], env={**ENV, **env}, timeout=20, check=True)

    def test_scenarios(self) -> None:
        self.assertTrue(SCENARIOS)
        for scenario in SCENARIOS:
            self.check(scenario)

    def test_openmp_may_not_bind_threads_itself(self) -> None:
        self.check("follows_reinvades", OMP_PROC_BIND="true")


unittest.main(argv=sys.argv[:1])
