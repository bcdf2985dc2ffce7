"""A command under `claims run` cannot be told from the command alone."""

import os
import pty
import select
import shutil
import signal
import subprocess
import sys
import unittest
from pathlib import Path

from fixture import ACTOR, CLAIMS, PATIENCE, Commands, state


class Shared(Commands):
    FORM = ()

    def setUp(self):
        super().setUp()
        self.start_manager()

    def launch(self, *words, **options):
        return super().launch(*self.FORM, *words, **options)

    def test_arguments_streams_and_status(self):
        script = 'printf "%s|" "$@"; cat; echo oops >&2; exit 7'
        process = self.launch(
            "sh", "-c", script, "sh", "a b", "", "--cores", stderr=subprocess.PIPE
        )
        self.assertEqual(process.communicate(b"in"), (b"a b||--cores|in", b"oops\n"))
        self.assertEqual(process.returncode, 7)

    def test_dispositions_masks_and_descriptors_are_inherited(self):
        def prepare():
            for number in signal.SIGHUP, signal.SIGCHLD:
                signal.signal(number, signal.SIG_IGN)
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
            os.close(0)

        for words in (
            ["grep", "-E", "^Sig(Blk|Ign)|open files", "/proc/self/status", "/proc/self/limits"],
            ["ls", "/proc/self/fd"],
        ):
            plain = subprocess.check_output(words, text=True, preexec_fn=prepare)
            result = self.claims("run", *self.FORM, *words, preexec_fn=prepare)
            self.assertEqual((result.stdout, result.returncode), (plain, 0))

    def test_pipes_close_when_the_command_closes_them(self):
        reader, writer = os.pipe()
        script = f"exec >&- {writer}>&-; read -r line"
        process = self.launch("bash", "-c", script, pass_fds=[writer])
        os.close(writer)
        self.assertEqual(self.answer(process), "")
        with open(reader, "rb") as pipe:
            self.assertTrue(select.select([pipe], [], [], PATIENCE)[0])
        self.assertIsNone(process.poll())

    def test_it_dies_of_the_same_signal(self):
        for number in signal.SIGTERM, signal.SIGKILL, signal.SIGSEGV, signal.SIGPIPE:
            result = self.claims("run", *self.FORM, "sh", "-c", f"ulimit -c 0; kill -{number:d} $$")
            self.assertEqual(result.returncode, -number)

    def test_every_signal_arrives_once(self):
        process = self.launch(ACTOR, "signals")
        self.answer(process)
        last = signal.SIGRTMAX
        for number in sorted(signal.valid_signals() - {signal.SIGKILL, signal.SIGSTOP, last}):
            for send in os.kill, os.killpg:
                send(process.pid, number)
                self.assertEqual(int(self.answer(process)), number)
                os.kill(process.pid, last)  # which comes after any second copy
                self.assertEqual(int(self.answer(process)), last)

    def test_a_signal_for_the_parent_goes_to_the_parent(self):
        script = 'trap "echo got; exit" USR1; "$@" sh -c \'kill -USR1 $PPID; sleep 0.1\'; exit 1'
        words = ["sh", "-c", script, "sh", CLAIMS, "run", *self.FORM]
        self.assertEqual(self.answer(self.start(*words, stdout=subprocess.PIPE)), "got")

    def test_a_search_for_claims_run_finds_only_the_parent(self):
        process = self.launch("cat")
        self.assertEqual(self.tell(process, "up"), "up")
        children = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().split()
        self.assertEqual(len(children), 2)
        lines = [Path(f"/proc/{pid}/cmdline") for pid in children]
        self.until(lambda: not any(b"claims\0run" in line.read_bytes() for line in lines))

    def test_killing_it_kills_the_command(self):
        process = self.launch("sh", "-c", "echo $$; exec sleep 100")
        pid = int(self.answer(process))
        process.kill()
        self.until(lambda: state(pid) == "X")
        self.until(lambda: not self.status()["holders"])

    def test_it_stops_and_goes_on_with_the_command(self):
        process = self.launch("sh", "-c", "echo $$; exec cat")
        pid = int(self.answer(process))
        for send, target, number in [
            (os.killpg, process.pid, signal.SIGTSTP),
            (os.kill, process.pid, signal.SIGTSTP),
            (os.killpg, process.pid, signal.SIGSTOP),
            (os.kill, process.pid, signal.SIGSTOP),
            (os.kill, pid, signal.SIGSTOP),
        ]:
            send(target, number)
            self.assertEqual(os.waitid(os.P_PID, process.pid, os.WSTOPPED).si_status, number)
            self.until(lambda: state(pid) == "T")
            send(target, signal.SIGCONT)
            self.assertEqual(self.tell(process, "on"), "on")
            self.until(lambda: state(process.pid) == "S")
        self.finish(process)

    def test_a_stop_that_is_taken_back_at_once_leaves_nothing_stopped(self):
        process = self.launch("cat")
        for delay in range(0, 4000, 20):
            self.assertEqual(self.tell(process, "on"), "on")
            os.killpg(process.pid, signal.SIGTSTP)
            sum(range(delay))
            os.killpg(process.pid, signal.SIGCONT)
        self.finish(process)

    def test_a_daemon_outlives_it(self):
        process = self.launch("sh", "-c", "exec 3<&0; cat <&3 &")
        self.assertEqual(process.wait(PATIENCE), 0)
        self.assertEqual(self.tell(process, "alive"), "alive")

    def test_a_tracer_works_inside(self):
        if not shutil.which("strace"):
            self.skipTest("strace is not installed")
        result = self.claims("run", *self.FORM, "strace", "-fe", "exit_group", "sh", "-c", "exit 3")
        self.assertIn("exit_group(3)", result.stderr)
        self.assertEqual(result.returncode, 3)


class Reserved(Shared):
    FORM = ("--cores", "2")


class Terminal(Commands):
    """A login shell that is itself a command of `claims run`."""

    def setUp(self):
        super().setUp()
        self.start_manager()
        self.terminal, inside = pty.openpty()
        self.addCleanup(lambda: self.terminal is None or os.close(self.terminal))
        self.env.update(PS1="ready> ", TERM="dumb", C=CLAIMS, HISTFILE="")
        words = ["setsid", "--ctty", CLAIMS, "run", "bash", "--noprofile", "--norc", "-il"]
        self.shell = self.start(*words, stdin=inside, stdout=inside, stderr=inside)
        os.close(inside)
        self.type("", "ready> ")

    def type(self, keys, expected):
        os.write(self.terminal, keys.encode())
        seen = ""
        while expected not in seen:
            self.assertTrue(select.select([self.terminal], [], [], PATIENCE)[0], seen)
            seen += os.read(self.terminal, 4096).decode()
        return seen

    def test_keys_work(self):
        self.type("$C run sh -c 'echo up$?; exec sed s/a/b/'\n", "up0")
        self.type("\x1a", "ready> ")
        self.type("echo $?\n", str(128 + signal.SIGTSTP))
        self.type("fg\n", "sed")
        self.type("a1\n", "b1")
        self.type("\x03", "ready> ")
        self.type("echo $?\n", str(128 + signal.SIGINT))
        os.write(self.terminal, b"exit 5\n")
        self.assertEqual(self.shell.wait(PATIENCE), 5)

    def test_ctrl_c_reaches_a_command_that_makes_its_own_group(self):
        self.type("$C run timeout 100 sh -c 'echo up$?; exec sleep 100'\n", "up0")
        self.type("\x03", "ready> ")

    def test_a_hang_up_reaches_the_shell(self):
        self.type("sh -c 'echo up$?; exec sleep 100'\n", "up0")
        os.close(self.terminal)
        self.terminal = None
        self.assertEqual(self.shell.wait(PATIENCE), -signal.SIGHUP)


if __name__ == "__main__":
    unittest.main(argv=[sys.argv[0], *sys.argv[7:]], verbosity=2)
