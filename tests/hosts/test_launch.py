"""Ways to start a job and to end it, right and wrong."""

import os
import shutil
from pathlib import Path

from jobs import (
    ACTOR,
    BUILD,
    CLAIMS,
    HASTY,
    HOSTS,
    MACHINE,
    MPIRUN,
    YIELDING,
    HostsCase,
    across,
    held,
    launched,
)
from launcher import HYDRA, OPEN_MPI_4

# It starts and ends MPI itself, and so has all of MPI's leaks.
ACTOR_MPI = ["env", "LSAN_OPTIONS=detect_leaks=0", ACTOR + "-mpi"]


def two_ranks(first: list[str], second: list[str]) -> list[str]:
    machine = ["env", *map("=".join, MACHINE.items())]
    return [*MPIRUN, "-host", "one,two", "-np", "1", *first, ":", "-np", "1", *machine, *second]


class Calls(HostsCase):
    def test_any_rank_can_make_any_call(self) -> None:
        job = self.actor(across(ACTOR, "cores(3)"))
        self.assertEqual(job.do("at 1 visit cores(1,all)"), "3")
        self.eventually(held, [2, 1, 0])
        job.do("at 1 reinvade cores(6)")
        self.assertEqual(job.places("at 2 "), dict.fromkeys(HOSTS, 2))
        job.do("at 2 two-phase cores(1)")
        self.assertEqual(job.places(), {"one": 1, "three": 1})
        job.do("reinvade cores(1,2)")
        job.do("reinvade cores(1)")
        self.assertEqual(job.places(), {"one": 1, "three": 1})
        self.assertRegex(job.ask("at 2 visit cores(5)"), "^CLAIM_NOT_ENOUGH.* can now offer 4")
        self.assertRegex(job.ask("at 1 pid"), "^CLAIM_NO_SUCH_PLACE")
        self.assertRegex(job.ask("pointer 2"), "^CLAIM_INVALID.* passes a pointer")
        self.assertRegex(job.ask("at 2 pointer 0"), "^CLAIM_INVALID.* passes a pointer")

        for rank, host in ((0, "one"), (2, "three")):
            self.assertEqual(job.do(f"at {rank} fork"), "0")
            child = job.do(f"at {rank} shell echo places | {ACTOR}")
            self.assertEqual(child, f"ok {host}:1  0")

        self.assertEqual(job.ask("return 9"), "ready")
        self.assertEqual(job.places(), {"one": 2, "two": 1})
        self.assertEqual(job.end(), (0, "", ""))

    def test_the_app_sets_the_exit_status(self) -> None:
        for line, expected in (("exit 0", 0), ("exit 3", 3), ("return 4", 4), ("at 1 exit 5", 5)):
            with self.subTest(line):
                job = self.actor(across(ACTOR, "cores(4)", hosts="one,two"), **HASTY)
                job.tell(line)
                self.assertEqual(job.end()[0], expected)
        self.eventually(held, [0, 0, 0])

    def test_an_exit_ends_the_job_under_a_launcher_that_overlooks_it(self) -> None:
        if not OPEN_MPI_4:
            self.skipTest("only Open MPI 4 can be told to overlook it")
        like_srun = "--mca orte_allowed_exit_without_sync 1 --mca orte_abort_on_non_zero_status 0"
        # Set up like this, mpirun now and then crashes in the abort, so its status says nothing.
        # The rank's report does, and the delay lets that out first.
        like_srun += " --mca opal_abort_delay 1"
        command = [*MPIRUN, *like_srun.split(), "-H", "one,two", "env", "-uOMPI_COMM_WORLD_SIZE"]
        for line, expected in (("exit 3", 3), ("at 1 exit 0", 1)):
            with self.subTest(line):
                job = self.actor([*command, ACTOR + "-abort", "cores(4)"], **HASTY)
                job.tell(line)
                self.assertIn(f"The rank aborts with {expected}.", job.end()[2])

    def test_a_program_may_start_mpi_itself(self) -> None:
        job = self.actor(across("env", "ACTOR_THREADS=1", *ACTOR_MPI, "cores(6)"), **YIELDING)
        self.assertEqual(job.do("count"), "3")
        job.do("two-phase cores(3)")
        self.assertEqual(job.do("count"), "2")
        self.assertEqual(self.finish(job), "3 ranks afterwards\n" * 3)

        job = self.actor(launched("one,two", *ACTOR_MPI, "cores(4)"), **YIELDING)
        self.assertEqual(job.places("at 1 "), {"one": 2, "two": 2})
        self.assertIn("MPI_THREAD_MULTIPLE", job.ask("count"))
        self.assertEqual(self.finish(job), "2 ranks afterwards\n" * 2)


class Launch(HostsCase):
    def test_without_a_launcher_mpi_is_not_loaded(self) -> None:
        for launcher, loaded in (([], False), ([*MPIRUN, "-np", "1"], True)):
            job = self.actor([*launcher, ACTOR, "cores(2)"])
            self.assertEqual("libmpi" in Path(f"/proc/{job.do('pid')}/maps").read_text(), loaded)
            self.assertEqual(job.places(), {"one": 2})
            self.assertEqual(job.end(), (0, "", ""))

    def test_a_step_of_slurm_around_mpirun_changes_nothing(self) -> None:
        job = self.actor(launched("one,two", "env", "SLURM_STEP_NUM_TASKS=1", ACTOR, "cores(4)"))
        self.assertEqual(job.places(), {"one": 2, "two": 2})
        self.assertEqual(job.end(), (0, "", ""))

    def test_a_lone_task_of_slurm_is_no_rank(self) -> None:
        for pmi in ({"PMI_SIZE": "1"}, {"PMIX_RANK": "0", "PMIX_NAMESPACE": "slurm.pmix.7.0"}):
            job = self.actor([ACTOR], SLURM_STEP_NUM_TASKS="1", **pmi)
            self.assertNotIn("libmpi", Path(f"/proc/{job.do('pid')}/maps").read_text())
            self.finish(job)

    def test_the_launcher_of_another_mpi_is_refused(self) -> None:
        variable = "OMPI_COMM_WORLD_SIZE" if HYDRA else "PMI_SIZE"
        self.refuse(f"{variable}=2, but MPI finds no other rank", [ACTOR], **{variable: "2"})

    def test_binding_is_mentioned_once(self) -> None:
        if len(os.sched_getaffinity(0)) < 2:
            self.skipTest("binding to one core confines nothing here")
        options = ["-bind-to", "core"] if HYDRA else ["--mca", "pml", "ob1"]
        plain = ["mpirun", *options, "-host", "one,two", "-np", "2", ACTOR]
        code, _, errors = self.start(plain, CLAIMS_TOPOLOGY="").end()
        self.assertEqual((code, errors.count("--bind-to none")), (0, 1), errors)

    def test_ranks_must_agree(self) -> None:
        cases = {
            "rank 1 runs another build of the program": [ACTOR + "-other"],
            "on rank 1: CLAIMS_TILE": ["env", "CLAIMS_TILE=lots", ACTOR],
            "CLAIMS_HOSTS is": ["env", "CLAIMS_HOSTS=some", ACTOR],
        }
        for cause, second in cases.items():
            with self.subTest(cause):
                code, output, errors = self.start(two_ranks([ACTOR], second), **HASTY).end()
                self.assertEqual(code, 1, errors)
                self.assertNotIn("ready", output)
                self.assertEqual(errors.count(cause), 1, errors)

    def test_a_missing_plug_in_is_named(self) -> None:
        shutil.copy(BUILD / "lib/libclaims.so.0", self.folder)
        command = [*MPIRUN, "-np", "1", "env", f"LD_LIBRARY_PATH={self.folder}", ACTOR]
        self.refuse("claims-transport-mpi.so", command, **HASTY)
        alone = self.output(command, CLAIMS_HOSTS="one", CLAIMS_MANAGER="private")
        self.assertEqual(alone, "ready\n")


class Run(HostsCase):
    def test_arguments_and_variables_arrive_as_they_are(self) -> None:
        words = [":", "--mca", "pml", "none", "", "a b", "$HOME;'\"*", "-np", "+1", "caf\u00e9"]
        value = "a b;$HOME'"
        hosts = "\ufeffone,\u00a0three two\r\nthree,"
        job = self.start(across(ACTOR, "cores(6)", *words, hosts=hosts), CLAIMS_NOTE=value)
        self.assertEqual(job.hear(), "".join(f"[{word}]" for word in words) + "ready")
        names = [job.do(f"at {rank} shell hostname") for rank in range(3)]
        self.assertEqual(names, ["one 0", "three 0", "two 0"])
        self.assertEqual(job.do('at 2 shell echo "$CLAIMS_NOTE"'), f"{value} 0")
        self.finish(job)

    def test_mistakes_are_refused(self) -> None:
        for hosts in ("one;id", "-oProxyCommand=id", "$(id)", "one:2", "+n1", "!one"):
            self.refuse("is not a host name", across(ACTOR, hosts=hosts), 2)
        self.refuse("names no host", across(ACTOR, hosts=" ,"), 2)
        self.refuse("cannot run 'absent'", across("absent"), 127)
        self.refuse("makes its own claims", [CLAIMS, "run", "--hosts", "one", "-c", "2", ACTOR], 2)
        self.refuse("cannot run 'mpirun'", across(ACTOR), 127, PATH=str(self.folder))
