"""Jobs that go on by themselves: claims run --restart and --hostfile."""

import os
import re
import shutil
import signal
import struct
import subprocess
from pathlib import Path

from jobs import ACTOR, CLAIMS, HASTY, HOSTS, HostsCase, Job, across, built, held, on, status

COUNTING_MPIRUN = """#!/usr/bin/env python3
import signal, sys
both = {signal.SIGUSR1, signal.SIGUSR2}
signal.pthread_sigmask(signal.SIG_BLOCK, both)
print("ready", flush=True)
number = None
while number != signal.SIGUSR2 and "--version" not in sys.argv:
    print((number := signal.sigwait(both)).name, flush=True)
"""


def steps_saved(checkpoint: Path) -> int:
    manifest = checkpoint / "claims-checkpoint"
    if not manifest.exists():
        return -1
    header = manifest.read_bytes().partition(b"\nbytes 40\n")[2]
    return int(struct.unpack_from("5d", header)[3])


def rank_on(host: str) -> int:
    """Its process id, or 0 while no rank holds cores there."""
    return next((each["pid"] for each in status(host).get("holders", [])), 0)


def mpirun_of(job: Job) -> int:
    pid = job.process.pid
    children = map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())
    return next(one for one in children if b"bind-to" in Path(f"/proc/{one}/cmdline").read_bytes())


def starts(job: Job) -> list[str]:
    return re.findall("going on with (.*)", job.stderr())


def set_link(host: str, state: str) -> None:
    keeper = (Path(os.environ["THREE_HOSTS"]) / f"{host}.pid").read_text().strip()
    subprocess.check_call(["nsenter", "-t", keeper, "-n", "ip", "link", "set", "eth0", state])


def restarting(count: int, *command: str) -> list[str]:
    return [CLAIMS, "run", "--hosts", "one,two", "--restart", str(count), "--", *command]


def assert_resumes_exactly(case: HostsCase, heat: list[str]) -> int:
    """A step on from the checkpoint `state`, the field is that of an undisturbed run."""
    steps = steps_saved(case.folder / "state") + 1
    end = ["--stop-after", str(steps)]
    case.output([*heat, *end, "--resume", "state", "--npy", "resumed.npy"])
    case.output([*heat, *end, "--cores", "1", "--npy", "straight.npy"])
    resumed, straight = (case.folder / f"{name}.npy" for name in ("resumed", "straight"))
    case.assertEqual(resumed.read_bytes(), straight.read_bytes())
    return steps


class Heat(HostsCase):
    def test_it_gains_a_host_loses_one_and_is_cut_off_from_another(self) -> None:
        heat = [built("apps/heat/claims-heat"), "--size", "200", "--steps", "1000000"]
        state, hostfile = self.folder / "state", self.folder / "hosts"
        hostfile.write_bytes(b"\xef\xbb\xbftwo slots=2 # first\r\none\r\n")
        options = ["--hostfile", "hosts", "--restart", "2", "--silence", "2s"]
        job = self.start([CLAIMS, "run", *options, *heat, "--checkpoint", "state"])
        self.eventually(lambda: rank_on("two") > 0, True)

        hostfile.write_text("one\ntwo;\n")
        self.eventually(lambda: "keeps its hosts" in job.stderr(), True)
        hostfile.write_text("one:2\ntwo slots = 2\nthree\nfour\nONE\n", encoding="utf-16")
        self.eventually(lambda: rank_on("three") > 0, True)
        self.assertEqual(starts(job), ["one,two,three"])
        self.assertLess(job.stderr().index("no answer from four"), job.stderr().index("job moves"))
        moved_at = steps_saved(state)
        self.assertGreaterEqual(moved_at, 0)

        victim = rank_on("three")
        self.addCleanup(set_link, "three", "up")
        set_link("three", "down")
        os.kill(victim, signal.SIGKILL)
        self.eventually(lambda: starts(job)[1:], ["one,two"])
        self.eventually(lambda: rank_on("one") > 0 and rank_on("two") > 0, True)

        self.addCleanup(set_link, "two", "up")
        set_link("two", "down")
        hostfile.write_text("one\n")  # the job cannot save, so only the host's silence ends it
        self.eventually(lambda: starts(job)[2:], ["one"])
        self.eventually(lambda: rank_on("one") > 0, True)
        set_link("three", "up")
        hostfile.write_text("one\nthree\n")
        self.eventually(lambda: starts(job)[3:], ["one,three"])
        job.process.terminate()
        self.assertEqual(job.process.wait(30), 128 + signal.SIGTERM)
        assert_resumes_exactly(self, heat)

    def test_it_may_save_when_it_is_told_to_stop(self) -> None:
        heat = [built("apps/heat/claims-heat"), "--size", "100", "--steps", "1000000"]
        heat += ["--every", "1", "--checkpoint"]
        for number, command in (
            (signal.SIGTERM, restarting(1, *heat)),
            (signal.SIGINT, across(*heat, hosts="two,three")),
        ):
            state = self.folder / number.name
            job = self.start(["setsid", *command, state.name])
            self.eventually(lambda state=state: steps_saved(state) >= 0, True)
            os.killpg(job.process.pid, number)
            code, _, errors = job.end()
            self.assertEqual((code, starts(job)), (128 + number, []))
            self.assertIn(f"stopped after step {steps_saved(state)} ", errors)


class Endings(HostsCase):
    def test_a_killed_rank_costs_one_restart(self) -> None:
        job = self.actor(restarting(1, ACTOR, "cores(4)"))
        os.kill(rank_on("two"), signal.SIGKILL)
        while job.hear() != "ready":  # MPICH explains a death here
            pass
        os.kill(rank_on("one"), signal.SIGKILL)
        self.assertNotEqual(job.process.wait(30), 0)
        self.assertIn("--restart allows 1 restarts", job.stderr())
        self.eventually(held, [0] * len(HOSTS))

    def test_an_mpirun_that_outlives_a_rank_is_ended(self) -> None:
        cases = [
            (across(ACTOR, "cores(4)", hosts="one,two"), 0),
            (across(ACTOR, "cores(4)", hosts="one,two"), 1),
            (across(ACTOR, "cores(4)", hosts="two,three"), 0),
            (restarting(1, ACTOR, "cores(4)"), 1),
        ]
        # A rank on another host is watched once a grep there has found it.
        grep, seen = self.folder / "grep", self.folder / "seen"
        grep.write_text(f'#!/bin/sh\n{shutil.which("grep")} "$@" && echo "$3" >>{seen}\n')
        grep.chmod(0o755)
        seen.touch()
        env = {"CLAIMS_MANAGER": "private", "PATH": f"{self.folder}:{os.environ['PATH']}"}
        jobs = [self.actor(command, **env, **HASTY) for command, _ in cases]
        victims = [int(job.do(f"at {cases[i][1]} pid")) for i, job in enumerate(jobs)]
        self.eventually(lambda: seen.read_text().count("/environ"), 5)
        for job, victim in zip(jobs, victims, strict=True):
            os.kill(mpirun_of(job), signal.SIGSTOP)
            os.kill(victim, signal.SIGKILL)
        *plain, restarted = jobs
        while restarted.hear() != "ready":
            pass
        self.finish(restarted)
        for job in plain:
            self.assertEqual(job.process.wait(30), 128 + signal.SIGKILL)
            self.assertIn("mpirun has not ended with its job", job.stderr())

    def test_mpirun_gets_each_signal_once(self) -> None:
        mpirun = self.folder / "mpirun"
        mpirun.write_text(COUNTING_MPIRUN)
        mpirun.chmod(0o755)
        job = self.actor(["setsid", *across("true")], PATH=f"{self.folder}:{os.environ['PATH']}")
        os.killpg(job.process.pid, signal.SIGUSR1)
        self.assertEqual(job.hear(), "SIGUSR1")
        job.process.send_signal(signal.SIGUSR2)
        self.assertEqual(self.finish(job), "SIGUSR2\n")

    def test_an_apps_own_result_is_final(self) -> None:
        job = self.actor(restarting(9, ACTOR))
        job.tell("return 4")
        self.assertEqual((job.end()[0], starts(job)), (4, []))

    def test_the_same_failure_is_not_repeated_for_ever(self) -> None:
        job = self.start([CLAIMS, "run", "-H", "one", "--restart", "99", "sh", "-c", "exit 7"])
        self.assertEqual((job.end()[0], starts(job)), (7, ["one", "one"]))

    def test_rank_0_may_be_on_another_machine(self) -> None:
        job = self.actor(on("three", *restarting(9, ACTOR)))
        job.tell("return 4")
        self.assertEqual((job.end()[0], starts(job), list(self.folder.iterdir())), (4, [], []))

    def test_mistakes_are_refused(self) -> None:
        self.refuse("need --hosts", [CLAIMS, "run", "--restart", "1", ACTOR], 2)
        self.refuse("whole number", [CLAIMS, "run", "-H", "one", "--restart", "-1", ACTOR], 2)
        self.refuse("absent: No such file", [CLAIMS, "run", "--hostfile", "absent", ACTOR], 2)
        (self.folder / "counts").write_text("one 4\ntwo 4\n")
        self.refuse("'4' is not a host name", [CLAIMS, "run", "--hostfile", "counts", ACTOR], 2)
        self.refuse("no host answers", [CLAIMS, "run", "-H", "four", "--restart", "1", ACTOR])
