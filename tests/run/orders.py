"""What `claims run` reports of real threads and does to them, with the test as its manager."""

import contextlib
import os
import random
import select
import shutil
import signal
import socket
import subprocess
import sys
import time
import unittest
from collections import namedtuple
from pathlib import Path

from fixture import ACTOR, PATIENCE, SCRIPTED, Commands, needs_pauses, state, states

Report = namedtuple("Report", "team others team_cpus cpu_time no_pause hosts_claims")
CPUS = {cpu for cpu in os.sched_getaffinity(0) if cpu < 64}


def bits(cpus):
    return sum(1 << cpu for cpu in cpus)


class Orders(Commands):
    def setUp(self):
        super().setUp()
        del self.env["CLAIMS_TOPOLOGY"]
        self.env.update(SCRIPTED_LINK=str(self.socket), CLAIMS_MANAGER="private")
        self.listener = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
        self.addCleanup(self.listener.close)
        self.listener.bind(str(self.socket))
        self.listener.listen()
        self.openmp = self.library("libgomp-a34b3233.so.1")

    def command(self, *words):
        """Returns the pid that it prints."""
        self.run_process = self.launch(*words, program=SCRIPTED)
        self.link = self.listener.accept()[0]
        self.addCleanup(self.link.close)
        self.link.settimeout(PATIENCE)
        return int(self.answer(self.run_process))

    def order(self, pause=False, held=(), closed=()):
        self.link.send(b"1 %d %x %x" % (pause, bits(held), bits(closed)))

    def report(self):
        return Report(*map(int, self.link.recv(128).split()))

    def await_report(self, **fields):
        self.until(lambda: fields.items() <= self.report()._asdict().items())

    def paused_team(self, *words):
        pid = self.command(*words, ACTOR, "team", self.openmp)
        self.order(pause=True)
        self.until(lambda: states(pid) == "tt")
        return pid

    def stays_unpaused(self, pid, **fields):
        self.order(pause=True)
        for _ in range(4):
            self.await_report(**fields)
            self.assertNotIn("t", states(pid))
        self.end_group(self.run_process)

    def test_a_command_that_is_alone_is_not_sampled(self):
        self.command(ACTOR, "team", self.openmp)
        self.assertFalse(select.select([self.link], [], [], 0.05)[0])

    def test_only_teams_are_paused(self):
        self.stays_unpaused(self.command(ACTOR, "team"), team=0, others=2)
        self.stays_unpaused(self.command(ACTOR, "serial", self.openmp), team=0, others=1)
        pid = self.command(ACTOR, "team", self.openmp, self.library("libasan.so.8"))
        self.stays_unpaused(pid, team=0, others=2)
        pid = self.command("--no-pause", ACTOR, "team", self.openmp)
        self.stays_unpaused(pid, team=2, no_pause=1)

    def test_a_job_that_spans_hosts_is_not_paused(self):
        counts = ["env", "OMPI_COMM_WORLD_SIZE=4", "OMPI_COMM_WORLD_LOCAL_SIZE=2"]
        pid = self.command(*counts, ACTOR, "team", self.library("libmpi.so.40"))
        self.stays_unpaused(pid, team=2, no_pause=1)

    @needs_pauses
    def test_ranks_are_a_team_wherever_they_are_in_the_tree(self):
        script = '("$0" serial "$1" &); sh -c \'"$0" serial "$1"; exit\' "$0" "$1"; exit'
        ranks = [self.command("sh", "-c", script, ACTOR, self.library("libmpi.so.40"))]
        ranks.append(int(self.answer(self.run_process)))
        self.order(pause=True)
        self.until(lambda: [state(rank) for rank in ranks] == ["t", "t"])
        self.await_report(team=2, others=0)

    def test_a_nested_run_is_left_to_itself(self):
        pid = self.command(SCRIPTED, "run", ACTOR, "team", self.openmp)
        self.stays_unpaused(pid, team=0, others=0, hosts_claims=1)

    def test_a_traced_team_runs_on(self):
        if not shutil.which("strace"):
            self.skipTest("strace is not installed")
        pid = self.command("strace", "-fqqe", "none", ACTOR, "team", self.openmp)
        self.order(pause=True)
        self.await_report(team=2)
        self.until(lambda: self.report() and states(pid) == "RR")

    @needs_pauses
    def test_a_pause_ends_on_order_and_without_the_manager(self):
        pid = self.paused_team()
        self.await_report(team=2)
        for end in self.order, self.link.close:
            self.order(pause=True)
            self.until(lambda: states(pid) == "tt")
            end()
            self.until(lambda: states(pid) == "RR")

    @needs_pauses
    def test_a_pause_ends_when_the_parent_is_killed(self):
        pid = self.paused_team("sh", "-c", '"$@"; exit', "sh")
        self.run_process.kill()
        self.until(lambda: states(pid) == "RR")

    @needs_pauses
    def test_a_paused_command_can_be_stopped_and_ended(self):
        pid = self.paused_team()
        os.killpg(self.run_process.pid, signal.SIGTSTP)
        self.until(lambda: (states(pid), state(self.run_process.pid)) == ("TT", "T"))
        self.await_report(team=0, others=0)
        os.killpg(self.run_process.pid, signal.SIGCONT)
        self.await_report(team=2)
        self.order()
        self.order(pause=True)
        self.until(lambda: states(pid) == "tt")
        self.run_process.terminate()
        self.assertEqual(self.run_process.wait(PATIENCE), -signal.SIGTERM)

    def flicker(self, seconds):
        """Short turns, while the command's output is drained. Returns that."""
        chance, output = random.Random(1), bytearray()
        for turn in range(int(seconds / 0.005)):
            self.order(pause=turn % 2 == 0)
            end = time.monotonic() + chance.uniform(0, 0.01)
            while (left := end - time.monotonic()) > 0:
                for source in select.select([self.run_process.stdout, self.link], [], [], left)[0]:
                    data = os.read(source.fileno(), 1 << 16)
                    self.assertTrue(data, "the command has failed")
                    output += data if source is not self.link else b""
        self.order()
        return output

    @needs_pauses
    def test_large_reads_and_writes_stay_whole(self):
        for role in "read", "write", "getrandom":
            pid = self.command(ACTOR, role, self.openmp)
            self.flicker(0.3)
            self.assertNotEqual(state(pid), "X")
            self.end_group(self.run_process)

    def test_threads_may_exec_and_exit_as_they_are_seized(self):
        pid = self.command(ACTOR, "exec", self.openmp)
        self.flicker(0.4)
        for _ in range(2):
            self.assertEqual(int(self.answer(self.run_process)), pid)
        self.run_process.terminate()
        self.assertEqual(self.run_process.wait(PATIENCE), -signal.SIGTERM)

    def test_cpu_time_includes_processes_that_have_ended(self):
        burn = "import time\nwhile time.process_time() < 0.1: pass"
        self.command("sh", "-c", '"$0" -Sc "$1"; echo $$; exec cat', sys.executable, burn)
        self.order()
        self.assertGreaterEqual(self.report().cpu_time, 0.08e9)

    @needs_pauses
    def test_a_thousand_threads_need_no_thousand_descriptors(self):
        self.run_process = self.start(
            *["sh", "-c", 'ulimit -n 64; exec "$@"', "sh", SCRIPTED, "run"],
            *[ACTOR, "crowd", self.openmp],
            stdout=subprocess.PIPE,
        )
        with self.listener.accept()[0] as self.link:
            pid = int(self.answer(self.run_process))
            self.order(pause=True)
            self.until(lambda: states(pid).count("t") == 2)

    @unittest.skipUnless(len(CPUS) > 1 and CPUS == os.sched_getaffinity(0), "needs 2 to 64 CPUs")
    def test_threads_move_off_held_cores_and_back(self):
        script = 'echo $$; read -r line; "$0" team "$1" & sleep 100 & echo $!; wait'
        first, rest = {min(CPUS)}, CPUS - {min(CPUS)}
        shell = self.command("sh", "-c", script, ACTOR, self.openmp)

        def await_masks(*masks):
            def has_them():
                with contextlib.suppress(BlockingIOError):
                    os.read(self.link.fileno(), 128)
                return [os.sched_getaffinity(pid) for pid in pids] == list(masks)

            self.until(has_them)

        pids = [shell]
        self.order(held=first)
        await_masks(rest)
        born = [int(self.tell(self.run_process, "")), int(self.answer(self.run_process))]
        pids += sorted(born, key=lambda pid: Path(f"/proc/{pid}/comm").read_text() != "actor\n")
        await_masks(rest, CPUS, rest)
        self.order(held=first, closed=first)
        await_masks(rest, rest, rest)
        self.order(held=CPUS)
        await_masks(CPUS, CPUS, CPUS)
        self.order(held=first)
        await_masks(rest, CPUS, rest)
        os.sched_setaffinity(shell, first)
        self.order()
        await_masks(first, CPUS, CPUS)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[7:]], verbosity=2)
