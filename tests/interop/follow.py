"""<claims/omp.h> with each compiler's OpenMP. Usage: follow.py PROGRAM..."""

import glob
import os
import re
import subprocess
import sys
import unittest
from pathlib import Path

SCENARIOS = re.findall(r'\{"(\w+)", \1\}', Path(__file__).with_name("follow.c").read_text())
WITH_THREAD_DATA = [program for program in sys.argv[1:] if "thread-data" in Path(program).name]
PLAIN = [program for program in sys.argv[1:] if program not in WITH_THREAD_DATA]
ENV = {
    **{name: value for name, value in os.environ.items() if "OMP_" not in name},
    "CLAIMS_TOPOLOGY": "node:2 core:4 pu:1",
    "CLAIMS_MANAGER": "private",
    "OMP_NUM_THREADS": "5",
    "OMP_WAIT_POLICY": "passive",  # simulated cores share real ones
}


class Follow(unittest.TestCase):
    def check(self, scenario: str, programs: list[str] = PLAIN, **env: str) -> None:
        for program in programs:
            with self.subTest(program=program, scenario=scenario):
                subprocess.run([program, scenario], env={**ENV, **env}, timeout=20, check=True)

    def test_scenarios(self) -> None:
        self.assertTrue(SCENARIOS)
        for scenario in SCENARIOS:
            self.check(scenario)

    def test_openmp_may_not_bind_threads_itself(self) -> None:
        self.check("follows_reinvades", OMP_PROC_BIND="true")

    def test_thread_data_keeps_the_team(self) -> None:
        for scenario in ("elastic_team", "chosen_team", "follows_reinvades"):
            self.check(scenario, WITH_THREAD_DATA)

    def test_dynamic_adjustment_off_keeps_the_team(self) -> None:
        for scenario in ("elastic_team", "chosen_team", "follows_reinvades"):
            self.check(scenario, OMP_DYNAMIC="false")

    def test_dynamic_adjustment_overrides_thread_data(self) -> None:
        self.check("gives_and_takes_elastic_cores", WITH_THREAD_DATA, OMP_DYNAMIC="true")

    def test_openblas_chooses_no_size(self) -> None:
        libraries = glob.glob("/usr/lib/*/openblas-openmp/libopenblas.so.0")
        if not libraries:
            self.skipTest("OpenBLAS's OpenMP build is not installed")
        self.check("openblas", OPENBLAS_LIBRARY=libraries[0])


unittest.main(argv=sys.argv[:1])
