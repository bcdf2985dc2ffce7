"""`claims run` on a simulated machine of 8 cores.

Usage: run.py CLAIMS CLAIMSD HOLDER WHO
"""

import signal
import subprocess
import sys
import unittest
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "cli"))
from command import CLAIMS, HOLDER, PATIENCE, Fixture

WHO = str(Path(sys.argv[4]).resolve())
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
Process = subprocess.Popen[bytes]


class WithManager(Fixture):
    def setUp(self) -> None:
        super().setUp()
        self.env = {name: value for name, value in self.env.items() if "OMP_" not in name}
        self.manager = self.start_manager()

    def launch(self, *words: Any, **options: Any) -> Process:
        return self.start(CLAIMS, "run", *words, **PIPES, **options)

    def tell(self, process: Process, line: str) -> str:
        process.stdin.write(f"{line}\n".encode())
        return self.answer(process)

    def answer(self, process: Process) -> str:
        return process.stdout.readline().decode().strip()

    def finish(self, process: Process) -> None:
        process.stdin.close()
        self.assertEqual(process.wait(PATIENCE), 0)

    def holders(self) -> list[int]:
        return [int(pid) for pid in subprocess.check_output(WHO, env=self.env).split()]

    def await_holding(self, process: Process, cores: int) -> None:
        self.until(lambda: self.holders().count(process.pid) == cores)


class Fixed(WithManager):
    def test_the_command_is_its_child(self) -> None:
        script = 'printf "%s|" $PPID "$@"; cat; echo oops >&2; exit 7'
        words = ["sh", "-c", script, "sh", "a b", "", "--cores"]
        process = self.launch(*words, stderr=subprocess.PIPE)
        self.assertEqual(
            process.communicate(b"in"), (b"%d|a b||--cores|in" % process.pid, b"oops\n")
        )
        self.assertEqual(process.returncode, 7)

    def test_signals_and_descriptors_are_as_without_it(self) -> None:
        words = ["sh", "-c", "grep -E '^Sig(Blk|Ign)' /proc/self/status; ls /proc/self/fd"]
        plain = subprocess.check_output(words, text=True)
        self.assertEqual(self.claims("run", *words).stdout, plain)
        self.assertEqual(self.claims("run", "sh", "-c", "kill $$").returncode, -signal.SIGTERM)

    def test_the_mask_and_thread_counts_match(self) -> None:
        self.env["OMP_NUM_THREADS"] = "99"
        script = "echo $OMP_NUM_THREADS $OPENBLAS_NUM_THREADS $MKL_NUM_THREADS"
        for cores, count in [("3", 3), ("2-5", 5), (" 2 – 4 ", 4), ("2-", 8), ("2-all", 8)]:
            output = self.claims("run", "--cores", cores, "--", "sh", "-c", script).stdout
            self.assertEqual(output.split(), [str(count)] * 3)
        output = self.claims("run", "--want", "places(1)", "sh", "-c", script).stdout
        self.assertEqual(output, "4 4 4\n")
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
        gate = self.hold("cores(8)")
        script = 'echo + >>"$0"; sleep 0.005; echo - >>"$0"'
        log = self.folder / "log"
        jobs = [self.launch("--cores", "3", "sh", "-c", script, log) for _ in range(50)]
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

    def test_runs_nest(self) -> None:
        process = self.launch("-c6", CLAIMS, "run", "-c3", HOLDER, "cores(1,all)")
        self.assertEqual(self.answer(process), "3")
        self.assertEqual(self.holders(), [process.pid] * 6)

    def test_a_descendant_that_is_cut_off_does_not_wait_for_it(self) -> None:
        words = ["env", f"CLAIMS_MANAGER={self.socket}", HOLDER]
        for shell in [], ["sh", "-c", '"$@"; exit', "sh"]:
            result = self.claims("run", "--cores", "8", *shell, *words)
            self.assertIn("started this one", result.stderr)

    def test_a_private_manager_will_do(self) -> None:
        self.env["CLAIMS_MANAGER"] = "private"
        result = self.claims("run", "-c2", "printenv", "CLAIMS_MANAGER", "OMP_NUM_THREADS")
        self.assertEqual(result.stdout, "private\n2\n")


del Fixture
unittest.main(argv=sys.argv[:1], verbosity=2)
