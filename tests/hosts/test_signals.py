"""Stopping, suspending and killing `claims run --hosts`, also from a terminal."""

import contextlib
import os
import pty
import re
import select
import shlex
import signal
import subprocess
import time
from pathlib import Path
from signal import SIGHUP, SIGINT, SIGKILL, SIGTERM

from jobs import ACTOR, CLAIMS, ENV, HASTY, PATIENCE, HostsCase, Job, across

HERE, ELSEWHERE = "one,two", "two,three"
CTRL_C, CTRL_D, CTRL_Z = "\x03", "\x04", "\x1a"

# Under nohup the jobs would inherit that it is ignored, and rightly go on.
signal.signal(SIGHUP, signal.SIG_DFL)


def leftovers() -> list[str]:
    """Ranks, launchers and their helpers: all have the job's folder in their environment."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            name = (process / "comm").read_text().strip()
            if name != "claimsd" and b"/.claims-run-" in (process / "environ").read_bytes():
                found.append(name)
    return found


class Stopping(HostsCase):
    def leader(self, hosts: str, *options: str, **env: str) -> Job:
        """A job that leads a process group."""
        command = ["setsid", CLAIMS, "run", "--hosts", hosts, *options, ACTOR, "cores(4)"]
        return self.actor(command, **HASTY, **env)

    def assert_ends(self, job: Job, status: int) -> None:
        self.assertEqual(job.process.wait(PATIENCE), status, job.stderr())
        self.eventually(leftovers, [])

    def test_rank_0_gets_the_signal_once_and_the_app_ends_the_job(self) -> None:
        for hosts, send, number, options in (
            (HERE, os.kill, SIGTERM, []),
            (HERE, os.killpg, SIGINT, ["--restart", "1"]),
            (ELSEWHERE, os.killpg, SIGHUP, []),
            (ELSEWHERE, os.kill, SIGTERM, ["--restart", "1"]),
        ):
            with self.subTest(hosts=hosts, number=number):
                job = self.leader(hosts, *options)
                job.do(f"catch {number:d}")
                send(job.process.pid, number)
                self.assertEqual(job.hear(), f"caught {number:02d}")
                job.do("at 1 pid")
                job.tell("return 0")
                self.assertEqual(self.finish(job), "")

    def test_an_app_without_a_handler_dies_of_it(self) -> None:
        for hosts, number, options in (
            (HERE, SIGINT, []),
            (ELSEWHERE, SIGTERM, []),
            (ELSEWHERE, SIGHUP, ["--silence", "1h"]),
        ):
            with self.subTest(hosts=hosts, number=number):
                job = self.leader(hosts, *options)
                os.killpg(job.process.pid, number)
                self.assert_ends(job, 128 + number)

    def test_a_second_signal_ends_the_job(self) -> None:
        for hosts in (HERE, ELSEWHERE):
            with self.subTest(hosts):
                job = self.leader(hosts, "--silence", "1h")
                job.do(f"catch {SIGTERM:d}")
                job.process.terminate()
                self.assertEqual(job.hear(), "caught 15")
                time.sleep(0.5)  # or the two would count as one
                job.process.terminate()
                self.assert_ends(job, 128 + SIGTERM)

    def test_the_app_has_only_the_time_of_silence(self) -> None:
        job = self.actor([CLAIMS, "run", "--hosts", "one", "--silence", "1s", ACTOR], **HASTY)
        job.do(f"catch {SIGTERM:d}")
        job.process.terminate()
        self.assert_ends(job, 128 + SIGTERM)

    def test_a_job_whose_rank_0_is_not_known_is_ended_by_mpirun(self) -> None:
        command = across("sh", "-c", "echo ready; exec sleep 1000", hosts=HERE)
        job = self.actor(["setsid", *command], **HASTY)
        self.assertEqual(job.hear(), "ready")
        os.killpg(job.process.pid, SIGINT)
        job.process.wait(PATIENCE)
        self.eventually(leftovers, [])

    def test_so_is_one_whose_host_refuses_to_be_watched(self) -> None:
        ssh = self.folder / "ssh"
        ssh.write_text('#!/bin/sh\n[ "$1" != -T ] && exec "$THREE_HOSTS/ssh" "$@"\n')
        ssh.chmod(0o755)
        job = self.leader(ELSEWHERE, PATH=f"{self.folder}:{os.environ['PATH']}")
        job.process.terminate()
        job.process.wait(PATIENCE)
        self.eventually(leftovers, [])

    def test_nothing_outlives_a_killed_command(self) -> None:
        for send in (os.kill, os.killpg):
            with self.subTest(send.__name__):
                job = self.leader(HERE)
                for rank in (0, 1):
                    job.do(f"at {rank} catch {SIGTERM:d}")
                send(job.process.pid, SIGKILL)
                self.assert_ends(job, -SIGKILL)


class Terminal(HostsCase):
    """An interactive shell on a pseudo-terminal."""

    def setUp(self) -> None:
        super().setUp()
        self.terminal, other_end = pty.openpty()
        self.unread = ""
        self.shell = subprocess.Popen(
            ["setsid", "--ctty", "bash", "--norc", "--noediting", "+o", "history", "-ib"],
            cwd=self.folder,
            env={**ENV, **HASTY},
            stdin=other_end,
            stdout=other_end,
            stderr=other_end,
        )
        os.close(other_end)
        self.addCleanup(self.shell.wait)
        self.addCleanup(os.close, self.terminal)

    def type(self, keys: str, answer: str = "") -> str:
        os.write(self.terminal, keys.encode())
        while not (match := re.search(answer, self.unread)):
            self.assertTrue(select.select([self.terminal], [], [], PATIENCE)[0], self.unread)
            self.unread += os.read(self.terminal, 4096).decode(errors="replace")
        self.unread = self.unread[match.end() :]
        return match[match.re.groups]

    def command(self, hosts: str = HERE) -> str:
        return shlex.join(across(ACTOR, "cores(4)", hosts=hosts))

    def last_status(self) -> int:
        self.eventually(lambda: os.tcgetpgrp(self.terminal), self.shell.pid)
        return int(self.type("echo status $?\n", r"status (\d+)\s"))

    def test_ctrl_c_goes_to_rank_0_which_can_still_read(self) -> None:
        for hosts in (HERE, ELSEWHERE):
            self.type(f"{self.command(hosts)}\n", "ready")
            self.type(f"catch {SIGINT:d}\n", "ok")
            self.type(CTRL_C, "caught 02")
            self.type("at 1 pid\n", r"ok \d+")
            self.type("return 7\n")
            self.assertEqual(self.last_status(), 7)

    def test_input_may_be_a_pipe_or_a_file(self) -> None:
        (self.folder / "input").write_text("pid\n")
        for line in (f"cat input | {self.command()}", f"{self.command()} <input"):
            self.type(f"{line}\n", r"ok \d+")
            self.assertEqual(self.last_status(), 0)

    def test_a_job_in_the_background_leaves_the_input_to_the_shell(self) -> None:
        self.type(f"{self.command()} &\n", "ready")
        self.assertEqual(self.last_status(), 0)
        self.type("fg\n", "--hosts")
        self.type("pid\n", r"ok \d+")
        self.type(CTRL_Z, "Stopped")
        self.assertEqual(self.last_status(), 128 + signal.SIGTSTP)
        self.type("stty tostop; fg\n", r"fg\s[\s\S]*--hosts")
        self.type("at 1 pid\n", r"ok \d+")
        self.type(CTRL_D)
        self.assertEqual(self.last_status(), 0)

    def test_nothing_outlives_a_suspended_job_that_is_killed(self) -> None:
        self.type(f"{self.command()}\n", "ready")
        self.type(CTRL_Z, "Stopped")
        self.type("kill -KILL %1\n")
        self.eventually(leftovers, [])

    def test_nothing_outlives_the_terminal(self) -> None:
        self.type(f"{self.command()}\n", "ready")
        with open(os.devnull) as nothing:
            os.dup2(nothing.fileno(), self.terminal)
        self.eventually(leftovers, [])
