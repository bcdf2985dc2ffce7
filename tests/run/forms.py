"""The forms of `claims run`, under a manager of a simulated machine of 8 cores."""

import contextlib
import os
import re
import select
import shutil
import signal
import socket
import struct
import subprocess
import sys
import unittest
from pathlib import Path

from fixture import ACTOR, CLAIMS, HOLDER, PATIENCE, WHO, Commands, needs_pauses, state, states

WIRE = (Path(__file__).parents[2] / "manager/protocol/wire.h").read_text()


def message(name, body=b""):
    version = int(re.findall(r"WIRE_VERSION = (\d+)", WIRE)[0])
    kind = re.findall(r"^    (WIRE_\w+),", WIRE, re.MULTILINE).index(name)
    return struct.pack("IHH", 8 + len(body), version, kind) + body


def address_of_pool(variable):
    _, owner, start_time = variable.split(":")[:3]
    return f"\0claims-run-{os.geteuid()}-{owner}-{start_time}-1"


def cpu_ns_of_pool(variable):
    with socket.socket(socket.AF_UNIX) as question:
        question.connect(address_of_pool(variable))
        question.send(message("WIRE_POOL_USAGE"))
        return struct.unpack("8xq", question.recv(16))[0]


class WithManager(Commands):
    def setUp(self):
        super().setUp()
        self.manager = self.start_manager()

    def holders(self) -> list[int]:
        return [int(pid) for pid in subprocess.check_output(WHO, env=self.env).split()]

    def await_holding(self, process, cores):
        self.until(lambda: self.holders().count(process.pid) == cores)


class Reservations(WithManager):
    def test_the_mask_and_the_count_match(self) -> None:
        self.env["OMP_NUM_THREADS"] = "99"
        script = "echo $CLAIMS_CORES $OMP_NUM_THREADS $OPENBLAS_NUM_THREADS $MKL_NUM_THREADS"
        for cores, count in [("3", 3), ("2-5", 5), (" 2 – 4 ", 4), ("2-", 8), ("2-all", 8)]:
            output = self.claims("run", "--cores", cores, "--", "sh", "-c", script).stdout
            self.assertEqual(output.split(), [str(count), "99"])
        output = self.claims("run", "--want", "places(1)", "sh", "-c", script).stdout
        self.assertEqual(output, "4 99\n")
        output = self.claims("run", "-c1", "grep", "Cpus_allowed_list", "/proc/self/status").stdout
        self.assertRegex(output, r":\s*\d+\n")

    def test_mistakes_are_named(self) -> None:
        for words, status, named in [
            ([], 2, "needs a command"),
            (["--cores", "4-2", "true"], 2, "4-2"),
            (["--cores", "0", "true"], 2, "'0'"),
            (["--cores", "1) || cores(2", "true"], 2, "--cores takes"),
            (["--want", "corse(2)", "true"], 2, "corse"),
            (["--want", "background", "true"], 2, "--elastic"),
            (["--elastic", "--want", "cores(1) || cores(2)", "true"], 2, "alternatives"),
            (["--cores", "9", "true"], 1, "8"),
            (["--time", "soon", "true"], 2, "'soon'"),
            (["--time", "0s", "true"], 2, "--time takes"),
            (["no-such-program"], 127, "no-such-program"),
            ([""], 127, "No such file"),
            ([self.folder], 126, "Permission denied"),
        ]:
            result = self.claims("run", *words)
            self.assertEqual(result.returncode, status, words)
            self.assertIn(named, result.stderr)

    def test_the_claim_outlasts_execs_and_managers(self) -> None:
        process = self.launch("--cores", "3", "sh", "-c", "exec cat")
        self.assertEqual(self.tell(process, "up"), "up")
        (holder,) = self.status()["holders"]
        self.assertEqual((holder["program"], holder["held"], holder["absent"]), ("sh", 3, False))
        self.manager.kill()
        self.manager.wait()
        self.start_manager()
        self.assertEqual(self.holders(), [process.pid] * 3)
        self.finish(process)
        self.await_holding(process, 0)

    def test_fifty_queue(self) -> None:
        gate = self.hold("cores(8) && exclusive")
        script = 'echo + >>"$0"; sleep 0.005; echo - >>"$0"'
        log = self.folder / "log"
        words = ["--want", "cores(3) && exclusive", "sh", "-c", script, log]
        jobs = [self.launch(*words, stderr=subprocess.DEVNULL) for _ in range(50)]
        self.until(lambda: len(self.status()["waiters"]) == 50)
        self.finish(gate)
        for job in jobs:
            self.finish(job)
        marks, running = log.read_text().split(), 0
        self.assertEqual(len(marks), 100)
        for mark in marks:
            running += 1 if mark == "+" else -1
            self.assertLessEqual(running, 2)

    def test_descendants_share_out_its_cores(self) -> None:
        self.hold("cores(2)")
        run = self.launch("--cores", "5", "sh", "-c", "echo $CLAIMS_MANAGER; exec cat")
        inside = {**self.env, "CLAIMS_MANAGER": self.answer(run)}
        cores = [core["holder"] == run.pid for core in self.status()["cores"]]
        self.env = inside
        self.hold("cores(3)")
        second = self.hold("cores(1,all)")
        self.assertEqual([bool(core["holder"]) for core in self.status()["cores"]], cores)
        self.assertEqual(self.holders().count(second.pid), 2)
        self.assertEqual(self.claims("run", "--cores", "6", "true").returncode, 1)

    def test_descendants_that_outlive_it_keep_its_cores(self):
        run = self.launch("--cores", "5", "sh", "-c", "echo $CLAIMS_MANAGER; exec cat")
        outside, self.env = self.env, {**self.env, "CLAIMS_MANAGER": self.answer(run)}
        inner, self.env = self.hold("cores(3)"), outside
        self.finish(run)
        self.until(lambda: run.pid not in self.holders())
        self.assertEqual(len(self.holders()), 5)
        self.finish(inner)
        self.until(lambda: not self.holders())

    def test_descendants_that_outlive_it_lend_once_they_are_idle(self):
        run = self.launch("--cores", "8", "sh", "-c", "echo $CLAIMS_MANAGER; exec cat")
        pool = self.answer(run)
        outside, self.env = self.env, {**self.env, "CLAIMS_MANAGER": pool}
        inner = self.launch("--cores", "1", "sh", "-c", "echo $$; while :; do :; done")
        spinner, self.env = int(self.answer(inner)), outside
        self.finish(run)
        self.until(lambda: cpu_ns_of_pool(pool) > 10**8)
        os.kill(spinner, signal.SIGSTOP)
        self.assertEqual(self.answer(self.launch("--cores", "1", "echo", "in")), "in")

    def test_descendants_that_outlive_it_do_not_lend_while_they_are_busy(self):
        """The test is their manager, so their CPU time does not depend on the machine's load."""
        run = self.launch("--cores", "8", "sh", "-c", "echo $CLAIMS_MANAGER; exec cat")
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(address_of_pool(self.answer(run)))
            listener.listen()
            listener.settimeout(PATIENCE)
            self.finish(run)
            waiter = self.launch("--cores", "1", "echo", "in")
            for seconds in range(8):
                with listener.accept()[0] as question, contextlib.suppress(BrokenPipeError):
                    question.send(message("WIRE_USAGE", struct.pack("q", seconds * 10**9)))
            self.assertFalse(select.select([waiter.stdout], [], [], 0)[0], "busy cores were lent")
            self.assertEqual(len(self.holders()), 8)

    def test_the_whole_command_ends_when_its_time_is_up(self):
        script = "sleep 100 & echo $!; wait"
        process = self.launch("-c2", "--time", "300ms", "sh", "-c", script, stderr=subprocess.PIPE)
        output, errors = process.communicate(timeout=PATIENCE)
        self.assertEqual((process.returncode, errors), (124, b"claims: the time is up\n"))
        self.until(lambda: state(int(output)) == "X")
        self.assertEqual(self.claims("run", "-c2", "--time", "1h", "true").returncode, 0)

    def test_revoking_ends_the_command(self):
        process = self.launch("-c2", "cat", stderr=subprocess.PIPE)
        self.assertEqual(self.tell(process, "up"), "up")
        self.assertEqual(self.claims("revoke", str(process.pid)).returncode, 0)
        self.assertEqual(process.wait(PATIENCE), 124)
        self.assertIn(b"revoked", process.stderr.read())

    def test_use_is_that_of_the_whole_tree(self):
        self.answer(self.launch("-c2", "sh", "-c", '"$0" serial; exit', ACTOR))
        self.until(lambda: self.status()["holders"][0]["used"] > 0.05)

    def test_runs_nest(self) -> None:
        process = self.launch("-c6", CLAIMS, "run", "-c3", HOLDER, "cores(1,all)")
        self.assertEqual(self.answer(process), "3")
        self.assertEqual(self.holders(), [process.pid] * 6)

    def test_a_private_manager_will_do(self) -> None:
        self.env["CLAIMS_MANAGER"] = "private"
        result = self.claims("run", "-c2", "printenv", "CLAIMS_MANAGER", "CLAIMS_CORES")
        self.assertEqual(result.stdout, "private\n2\n")


class Shared(WithManager):
    def test_the_environment_is_its_own(self):
        plain = subprocess.check_output("env", env=self.env, text=True)
        for form in [], ["--elastic"]:
            self.assertEqual(self.claims("run", *form, "env").stdout, plain)

    def test_a_bound_is_not_a_reservation(self):
        script = "echo $CLAIMS_CORES; exec cat"
        jobs = [self.launch("--elastic", "-c6", "sh", "-c", script) for _ in range(2)]
        self.assertEqual([self.answer(job) for job in jobs], ["6", "6"])
        self.assertEqual(self.holders(), [])

    def test_it_waits_while_every_core_is_held(self):
        gate = self.hold("cores(8) && exclusive")
        process = self.launch("echo", "ran")
        self.until(lambda: self.status()["waiters"])
        self.finish(gate)
        self.assertEqual(self.answer(process), "ran")

    def test_claims_programs_and_runs_inside_get_cores(self):
        script = '"$1" team "$2" >/dev/null & exec "$0" run "$0" run -c8 "$3" "cores(8)"'
        library = self.library("libgomp.so.1")
        process = self.launch("sh", "-c", script, CLAIMS, ACTOR, library, HOLDER)
        self.assertEqual(self.answer(process), "8")


class RealMachine(Commands):
    def setUp(self):
        super().setUp()
        del self.env["CLAIMS_TOPOLOGY"]
        self.manager = self.start(sys.argv[2], "--socket", self.socket, stderr=subprocess.DEVNULL)
        self.until(lambda: '"pid"' in self.claims("status", "--json").stdout)

    @needs_pauses
    def test_teams_take_turns_until_the_manager_dies(self):
        cpu = min(os.sched_getaffinity(0))

        def prepare():
            os.setpgrp()
            os.sched_setaffinity(0, [cpu])

        words = [ACTOR, "team", self.library("libgomp.so.1")]
        pids = [int(self.answer(self.launch(*words, preexec_fn=prepare))) for _ in range(2)]
        for turn in 2 * (["RR", "tt"], ["tt", "RR"]):
            self.until(lambda turn=turn: [states(pid) for pid in pids] == turn)
        self.manager.kill()
        self.until(lambda: [states(pid) for pid in pids] == ["RR", "RR"])

    def test_mpirun_sees_a_machine_of_the_reserved_size(self):
        if not shutil.which("ompi_info") or len(self.status()["cores"]) < 2:
            self.skipTest("it needs Open MPI and two cores")
        self.env.update(OMPI_ALLOW_RUN_AS_ROOT="1", OMPI_ALLOW_RUN_AS_ROOT_CONFIRM="1")
        self.hold("cores(1)")
        show = "grep Cpus_allowed_list /proc/self/status"
        script = f"{show}; mpirun {show}; mpirun -np 3 {show}"
        masks = self.claims("run", "-c1", "sh", "-c", script).stdout.splitlines()
        self.assertEqual(masks, masks[:1] * 5)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[7:]], verbosity=2)
