"""`claims run` on a simulated machine of 8 cores.

Usage: run.py CLAIMS CLAIMSD HOLDER WHO [PLUGIN PROGRAM...], the last ones built from plain.c.
"""

import glob
import os
import select
import shutil
import signal
import subprocess
import sys
import unittest
from pathlib import Path
from typing import Any

sys.path.insert(0, str(Path(__file__).parents[1] / "cli"))
from command import CLAIMS, HOLDER, PATIENCE, Fixture

WHO, *BUILDS = (str(Path(path).resolve()) for path in sys.argv[4:])
PLUGIN, *PROGRAMS = BUILDS or [None]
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
    def test_the_command_takes_its_place(self) -> None:
        script = 'printf "%s|" $$ "$@"; cat; echo oops >&2; exit 7'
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
        outsider = self.hold("cores(2)")
        run = self.launch("--cores", "5", "sh", "-c", "echo $CLAIMS_MANAGER; exec cat")
        outside, inside = self.env, {**self.env, "CLAIMS_MANAGER": self.answer(run)}
        cores = [core["holder"] == run.pid for core in self.status()["cores"]]
        self.env = inside
        first, second = self.hold("cores(3)"), self.hold("cores(1,all)")
        self.assertEqual([bool(core["holder"]) for core in self.status()["cores"]], cores)
        self.assertEqual(self.holders().count(second.pid), 2)
        self.assertEqual(self.claims("run", "--cores", "6", "true").returncode, 1)

        # They keep the cores from the others, even when they outlive it.
        self.env = outside
        self.finish(run)
        self.until(lambda: run.pid not in self.holders())
        self.finish(first)
        self.assertEqual(len(self.holders()), 7)
        self.finish(second)
        self.until(lambda: self.holders() == [outsider.pid] * 2)
        self.env = inside
        self.hold("cores(6)")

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


@unittest.skipUnless(PROGRAMS, "this build has no OpenMP program that can take a preloaded library")
class Elastic(WithManager):
    def parallel(self, *words: Any) -> Process:
        process = self.launch("--elastic", *words)
        self.assertEqual(self.tell(process, "parallel"), "8")
        return process

    def breathes(self, process: Process) -> None:
        self.await_holding(process, 8)
        self.tell(process, "serial")
        self.await_holding(process, 1)
        masks = {len(os.sched_getaffinity(int(t))) for t in os.listdir(f"/proc/{process.pid}/task")}
        self.assertEqual(masks, {1})
        self.tell(process, "parallel")
        self.await_holding(process, 8)
        self.finish(process)

    def answers_soon(self, process: Process, answer: str) -> None:
        process.stdin.write(b"serial\n")
        self.assertTrue(select.select([process.stdout], [], [], PATIENCE)[0])
        self.assertEqual(self.answer(process), answer)
        self.finish(process)

    def test_serial_phases_give_cores_back(self) -> None:
        for program in PROGRAMS:
            self.breathes(self.parallel(program))

    def test_a_plugin_brings_openmp(self) -> None:
        script = "import ctypes, sys; ctypes.CDLL(sys.argv[1]).main()"
        self.breathes(self.parallel(sys.executable, "-Sc", script, PLUGIN))

    def test_other_threads_are_no_serial_phase(self) -> None:
        process = self.launch("--elastic", PROGRAMS[0])
        self.await_holding(process, 1)
        self.tell(process, "threads")
        self.await_holding(process, 8)

    def test_rivals_take_turns(self) -> None:
        for cores in "1-8", "8":
            rivals = [self.parallel("-c", cores, name) for name in (PROGRAMS[0], PROGRAMS[-1])]
            for rival in 2 * rivals:
                self.await_holding(rival, 8)
            for rival in rivals:
                self.finish(rival)

    def test_a_team_stays_whole_on_fewer_cores(self) -> None:
        for program in PROGRAMS:
            first = self.hold("cores(7)")
            process = self.parallel(program)
            self.finish(first)
            self.await_holding(process, 8)
            second = self.hold("cores(5)")
            self.await_holding(process, 3)
            self.finish(process)
            self.finish(second)

    def test_the_size_of_a_team_is_the_users(self) -> None:
        process = self.launch("--elastic", "--want", "places(1)", PROGRAMS[0])
        self.assertEqual(self.tell(process, "parallel"), "4")
        self.finish(process)
        self.env.update(OMP_NUM_THREADS="3", OMP_PROC_BIND="true")
        process = self.launch("--elastic", PROGRAMS[0])
        self.assertEqual(self.tell(process, "parallel"), "3")
        self.await_holding(process, 3)

    def test_a_script_holds_the_claim_until_openmp_starts(self) -> None:
        script = 'read -r a; echo up; read -r a; "$0"; exit'
        process = self.launch("--elastic", "sh", "-c", script, PROGRAMS[0])
        self.assertEqual(self.tell(process, ""), "up")
        self.assertEqual(self.holders(), [process.pid] * 8)
        self.assertEqual(self.tell(process, "\nparallel"), "8")
        self.until(lambda: len(held := self.holders()) == 8 and process.pid not in held)
        self.finish(process)

    def test_processes_of_one_command_may_wait_for_each_other(self) -> None:
        # The first stage stays serial until its input ends, and that waits for the second's answer.
        script = '"$0" | { read -r a; echo parallel | "$0"; }'
        process = self.launch("--elastic", "--cores", "8", "sh", "-c", script, PROGRAMS[0])
        self.answers_soon(process, "8")

    def test_a_command_may_have_more_processes_than_cores(self) -> None:
        self.hold("cores(7)")
        script = '"$0" | { read -r a; echo parallel | "$0"; }'
        process = self.launch("--elastic", "--cores", "1", "sh", "-c", script, PROGRAMS[0])
        self.answers_soon(process, "1")

    def test_the_processes_of_one_command_keep_to_its_maximum(self) -> None:
        script = 'read -r a; exec 3<&0; for i in 1 2 3; do { echo parallel; cat <&3; } | "$0" & done'
        blocker = self.hold("cores(7)")
        process = self.launch("-e", "--cores", "1-3", "sh", "-c", f"{script}; wait", PROGRAMS[0])
        self.await_holding(process, 1)
        self.finish(blocker)
        teams = [self.tell(process, ""), self.answer(process), self.answer(process)]
        self.assertEqual(teams, ["3"] * 3)
        alone: set[int] = set()

        def each_has_had_a_turn() -> bool:
            held = self.holders()
            alone.update(held if held == held[:1] * 3 else [])
            return len(alone) == 3

        self.until(each_has_had_a_turn)
        self.finish(process)

    def test_a_child_gets_the_cores_of_its_waiting_parent(self) -> None:
        script = (
            "import ctypes, os, sys; ctypes.CDLL(sys.argv[1]).main();"
            "os.system('echo parallel | ' + sys.argv[2])"
        )
        words = ["--elastic", "--cores", "8", sys.executable, "-Sc", script, PLUGIN, PROGRAMS[0]]
        result = self.claims("run", *words, input="parallel\n")
        self.assertEqual(result.stdout, "8\n8\n")
        self.assertNotIn("without a claim", result.stderr)

    def compile(self, body: str, *flags: str) -> Path:
        program = self.folder / "program"
        text = f"#include <omp.h>\n#include <pthread.h>\nint main(void) {{ {body} }}"
        words = ["cc", "-fopenmp", *flags, "-xc", "-", "-o", program]
        if subprocess.run(words, input=text, text=True, capture_output=True).returncode != 0:
            self.skipTest(f"cc cannot build with -fopenmp {' '.join(flags)}")
        return program

    def test_a_program_ends_with_its_last_thread(self) -> None:
        program = self.compile("omp_get_max_threads(); pthread_exit(0);")
        for cores in "1", "8":
            self.assertEqual(self.claims("run", "--elastic", "-c", cores, program).returncode, 0)

    def test_a_sanitized_program_starts(self) -> None:
        program = self.compile("return omp_get_max_threads();", "-fsanitize=address")
        self.assertEqual(self.claims("run", "--elastic", program).returncode, 8)

    def test_some_programs_get_a_fixed_claim(self) -> None:
        setuid = shutil.copy(PROGRAMS[0], self.folder)
        os.chmod(setuid, 0o4700)
        static = self.folder / "static"
        compiler = ["cc", "-static", "-nostdlib", "-xc", "-", "-o", static]
        subprocess.run(compiler, input=b"void _start(void) { for (;;); }", check=True)
        for program, reason in (setuid, b"is setuid"), (static, b"is linked statically"):
            process = self.launch("--elastic", "--cores", "2", program, stderr=subprocess.PIPE)
            self.assertRegex(process.stderr.readline(), b"fixed claim, as it " + reason)
            self.await_holding(process, 2)
            process.kill()

    def test_a_static_program_behind_a_script_is_named(self) -> None:
        program = self.compile("return omp_get_max_threads();", "-static")
        for wrapper in ["sh", "-c", '"$0"; exit'], ["env"]:
            result = self.claims("run", "--elastic", "--cores", "3", *wrapper, program)
            self.assertEqual(result.returncode, 3)
            notice = f"claims: '{program}' is not elastic, as it is linked statically\n"
            self.assertEqual(result.stderr, notice)
        program = self.compile("return 4;", "-static")
        result = self.claims("run", "--elastic", "env", program)
        self.assertEqual((result.returncode, result.stderr), (4, ""))

    def test_openblas_computes_the_same(self) -> None:
        libraries = glob.glob("/usr/lib/*/openblas-openmp/libopenblas.so.0")
        if not libraries:
            self.skipTest("OpenBLAS's OpenMP build is not installed")
        self.env["OMP_NUM_THREADS"] = "2"
        words = [sys.executable, "-S", Path(__file__).with_name("blas.py"), libraries[0]]
        plain = self.start(*words, **PIPES)
        jobs = [self.launch("--elastic", *words) for _ in range(2)]
        expected = self.answer(plain)
        self.assertRegex(expected, "^2 [12] ")
        self.assertEqual([self.answer(job)[4:] for job in jobs], [expected[4:]] * 2)


del Fixture
unittest.main(argv=sys.argv[:1], verbosity=2)
