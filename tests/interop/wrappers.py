"""The wrappers change nothing that a program sees, and `claims run --lend` balances ranks.

Usage: wrappers.py BUILD_FOLDER MPIRUN TEST_CLASS
"""

import os
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

BUILD, MPIRUN = Path(sys.argv[1]).resolve(), sys.argv[2]
HERE, CLAIMS = BUILD / "tests/interop", BUILD / "apps/claims/claims"
ENV = {
    **{k: v for k, v in os.environ.items() if not re.match("G?OMP_|KMP_|CLAIMS_TOPOLOGY", k)},
    "CLAIMS_MANAGER": "private",
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_mpi_yield_when_idle": "0",  # as with a real core for each rank
    "OMPI_MCA_pml": "ob1",
    "OMPI_MCA_btl": "self,vader",  # the others take seconds to start
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "ASAN_OPTIONS": "detect_leaks=0:verify_asan_link_order=0",  # MPI leaks
}
FOUR_CORES = {"CLAIMS_TOPOLOGY": "node:1 core:4 pu:1"}


def built(*patterns):
    programs = [path for pattern in patterns for path in HERE.glob(pattern) if path.is_file()]
    if not programs:
        raise unittest.SkipTest(f"{patterns[0]} is not built")
    return programs


def run(*command, **env):
    done = subprocess.run(command, env=ENV | env, timeout=30, capture_output=True, text=True)
    assert done.returncode == 0, f"{command}: {done.returncode}\n{done.stdout}{done.stderr}"
    return done.stderr


def lend(*program, ranks=2, options=(), machine=FOUR_CORES, **env):
    launcher = [CLAIMS, "run", "--lend", *options, MPIRUN, "-np", str(ranks)]
    return run(*launcher, *program, **machine, **env)


def lend_in_script(script):
    """In the script, `job SCENARIO` runs two ranks."""
    job = 'job() { TMPDIR=$(mktemp -d -p "$FOLDER") "$MPIRUN" -np 2 "$PROGRAM" "$1"; }'
    with tempfile.TemporaryDirectory() as folder:
        env = {"FOLDER": folder, "READY": f"{folder}/ready", "MPIRUN": MPIRUN, **FOUR_CORES}
        env["PROGRAM"] = str(HERE / "unmodified")
        return run(CLAIMS, "run", "--lend", "sh", "-ec", f"{job}; {script}", **env)


def library(name):
    return str(BUILD / f"interop/libclaims-{name}.so")


class OpenMP(unittest.TestCase):
    def test_each_plugin_reaches_its_own_runtime(self):
        plugins = built("libplugin-*.so") * 3
        for preload in ("", library("omp"), library("lend"), f"{library('lend')}:{library('omp')}"):
            for runtime in ("", "libgomp.so.1"):
                with self.subTest(preload=preload, runtime=runtime):
                    run(HERE / "plugin-host", *plugins, LD_PRELOAD=f"{preload} {runtime}")

    def test_a_wrong_order_is_told(self):
        said = run(HERE / "plugin-host", LD_PRELOAD=f"libgomp.so.1 {library('omp')}")
        self.assertRegex(said, "libgomp.* before libclaims-omp")
        self.assertEqual(run(HERE / "plugin-host", LD_PRELOAD=f"{library('omp')} libgomp.so.1"), "")

    def test_a_claims_program_is_left_to_itself(self):
        for program in built("follow", "follow-clang"):
            run(CLAIMS, "run", "--lend", program, "follows_reinvades", **FOUR_CORES)


class MPI(unittest.TestCase):
    def test_other_ranks_need_no_wrappers(self):
        plain = [HERE / "unmodified", "adds_no_barrier"]
        wrapped = ["env", f"LD_PRELOAD={library('mpi')}", *plain]
        run(MPIRUN, "-np", "1", *wrapped, ":", "-np", "1", *plain)

    def test_fortran_beside_c(self):
        for plugin in built("libfortran-kernel.so"):
            run(MPIRUN, "-np", "2", HERE / "fortran-host", plugin)


class Lend(unittest.TestCase):
    def test_teams_grow(self):
        for program in built("unmodified", "unmodified-clang"):
            for scenario in ("grows", "keeps_chosen_sizes", "keeps_told_sizes", "nests"):
                with self.subTest(program=program.name, scenario=scenario):
                    lend(program, scenario)
        lend(HERE / "unmodified", "grows", ranks=4)
        lend(HERE / "unmodified", "grows", OMP_DYNAMIC=" TRUE")
        lend(HERE / "unmodified", "lends_to_the_end")

    def test_ranks_that_yield_lend(self):
        one_cpu = ["taskset", "-c", str(min(os.sched_getaffinity(0)))]
        lend(*one_cpu, HERE / "unmodified", "grows", OMPI_MCA_mpi_yield_when_idle="1")

    def test_threadprivate_data_lasts(self):
        for program in built("threadprivate", "threadprivate-clang"):
            self.assertIn("thread-local data", lend(program, "2"))
        lend(HERE / "threadprivate", "3", OMP_NUM_THREADS="3", OMP_DYNAMIC="false")

    def test_every_slot_of_a_known_size_is_overwritten(self):
        for program in built("slots", "slots-clang"):
            for way in "asks", "counts":
                lend(program, way)

    def test_thread_data_lasts_in_a_library_without_openmp(self):
        library = str(HERE / "libthread-data.so")
        said = lend(HERE / "unmodified", "keeps_thread_data", LIBRARY=library)
        self.assertIn("thread-local data", said)

    def test_openblas_gets_the_team_that_it_planned_for(self):
        library = str(HERE / "liblike-openblas.so")
        lend(HERE / "unmodified", "keeps_openblas_plans", LIBRARY=library)

    def test_teams_of_one(self):
        lend(HERE / "lone_teams", machine={"CLAIMS_TOPOLOGY": "node:1 core:2 pu:1"})

    def test_a_job_follows_one_whose_borrower_died(self):
        lend_in_script("if job dies_with_a_loan; then exit 1; fi; job grows")

    def test_two_jobs_at_once(self):
        said = lend_in_script(
            'job lingers & until [ -e "$READY" ]; do sleep 0.01; done;'
            'OMP_NUM_THREADS=7 job keeps_the_limit; rm "$READY"; wait $!'
        )
        self.assertIn("two jobs at once", said)

    def test_fortran(self):
        for program in built("unmodified-f*"):
            lend(program)

    def test_errors_are_mpis_own(self):
        lend(HERE / "unmodified", "keeps_errors")

    def test_a_lender_waits_for_nobody(self):
        if subprocess.run([CLAIMS, "run", "-c", "2", "true"], env=ENV).returncode != 0:
            self.skipTest("needs two cores")
        for program in built("unmodified", "unmodified-clang"):
            lend(program, "lends_inside_a_region", options=["-c", "2"], machine={})

    def test_report(self):
        said = lend(HERE / "unmodified", "grows", options=["--report"])
        rows = re.findall(r"^ +(\d) +2 .* s +([\d.]+)$", said, re.MULTILINE)
        self.assertEqual([rank for rank, _ in rows], ["0", "1"], said)
        self.assertGreaterEqual(float(rows[0][1]), 1)
        self.assertRegex(said, r"parallel efficiency \d+% of 4 cores")

    def test_too_many_ranks_run_anyway(self):
        one_core = {"CLAIMS_TOPOLOGY": "node:1 core:1 pu:1"}
        said = lend(HERE / "unmodified", "adds_no_barrier", machine=one_core)
        self.assertIn("outnumbered the cores", said)


unittest.main(argv=[sys.argv[0], *sys.argv[3:]])
