"""The claims command against a real claimsd. Usage: command.py CLAIMS CLAIMSD HOLDER"""

import fcntl
import json
import os
import pty
import select
import shlex
import signal
import struct
import subprocess
import sys
import tempfile
import termios
import time
import unittest
from collections.abc import Callable
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

CLAIMS, CLAIMSD, HOLDER = (str(Path(path).resolve()) for path in sys.argv[1:4])
TOPOLOGY = "node:2 core:4 pu:1"
PATIENCE = 20
AWKWARD_NAME = b'<&"\x1b[2J\xff\xc3\xa9%s'
AWKWARD_SHOWN = '<&"\\x1b[2J\\xffé%s'


class Fixture(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.svg = self.folder / "timeline.svg"
        self.socket = self.folder / "socket"
        self.env = {**os.environ, "CLAIMS_TOPOLOGY": TOPOLOGY, "CLAIMS_MANAGER": str(self.socket)}

    def start(self, *words: Any, **options: Any) -> subprocess.Popen[bytes]:
        process = subprocess.Popen(words, env=self.env, **options)
        self.addCleanup(process.__exit__, None, None, None)
        self.addCleanup(process.kill)
        return process

    def claims(self, *words: Any, **options: Any) -> subprocess.CompletedProcess[str]:
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
        return subprocess.run(
            [CLAIMS, *words], env=self.env, encoding="utf-8", timeout=PATIENCE, **options
        )

    def status(self) -> Any:
        result = self.claims("status", "--json")
        self.assertEqual(result.returncode, 0, result.stderr)
        return json.loads(result.stdout)

    def until(self, condition: Callable[[], Any]) -> None:
        deadline = time.monotonic() + PATIENCE
        while not condition():
            self.assertLess(time.monotonic(), deadline, "it never happened")
            time.sleep(0.005)

    def start_manager(self) -> subprocess.Popen[bytes]:
        words = [CLAIMSD, "--socket", self.socket, "--topology", TOPOLOGY]
        manager = self.start(*words, stderr=subprocess.DEVNULL)
        self.until(lambda: '"pid"' in self.claims("status", "--json").stdout)
        return manager

    def holder(self, constraint: str, name: bytes = b"holder") -> subprocess.Popen[bytes]:
        link = bytes(self.folder) + b"/" + name
        if not os.path.lexists(link):
            os.symlink(HOLDER, link)
        pipe = subprocess.PIPE
        return self.start(link, constraint, stdin=pipe, stdout=pipe, stderr=pipe, bufsize=0)

    def hold(self, constraint: str, name: bytes = b"holder") -> subprocess.Popen[bytes]:
        process = self.holder(constraint, name)
        self.assertTrue(process.stdout.readline().strip().isdigit())
        return process

    def picture_text(self) -> str:
        return "".join(ElementTree.parse(self.svg).getroot().itertext())


class WithoutManager(Fixture):
    def test_status_says_so_and_starts_nothing(self) -> None:
        del self.env["CLAIMS_MANAGER"]
        self.env["CLAIMS_TOPOLOGY"] = f"node:1(memory={os.getpid() << 12}) core:3 pu:1"
        self.assertIn("no manager", self.claims("status").stdout.lower())
        self.assertIsNone(self.status()["manager"])

    def test_help_and_version(self) -> None:
        self.assertRegex(self.claims("--version").stdout, r"^claims \d+\.\d+\.\d+\n$")
        for name in ("run", "status", "top", "explain", "record", "profile"):
            self.assertIn(name, self.claims("--help").stdout)
            self.assertIn(f"usage: claims {name}", self.claims(name, "--help").stdout)

    def test_mistakes_are_named(self) -> None:
        for words, named in [
            (["stats\x1b"], "stats\\x1b"),
            (["status", "--jsn"], "--jsn"),
            (["status", "now"], "now"),
            (["record"], "-o FILE"),
            (["record", "-o"], "needs a value"),
            (["top", "-i", "nan"], "nan"),
            (["explain"], "one constraint"),
            (["explain", "coers(2)"], "coers"),
        ]:
            result = self.claims(*words)
            self.assertEqual(result.returncode, 2, words)
            self.assertIn(named, result.stderr)

    def test_claimsd_names_a_path_that_is_no_socket(self) -> None:
        manager = self.start(CLAIMSD, "--socket", self.folder, stderr=subprocess.PIPE)
        self.assertEqual(manager.wait(PATIENCE), 2)
        self.assertIn(b"is not a socket", manager.stderr.read())

    def test_lost_output_is_a_failure(self) -> None:
        with open("/dev/full", "wb") as full:
            self.assertEqual(self.claims("--help", stdout=full).returncode, 1)

    def test_record_starts_the_manager_for_its_command(self) -> None:
        del self.env["CLAIMS_MANAGER"]
        self.env["CLAIMS_TOPOLOGY"] = f"node:1(memory={os.getpid() << 12}) core:5 pu:1"
        self.assertEqual(self.claims("record", "-o", self.svg).returncode, 1)
        self.assertFalse(self.svg.exists())
        result = self.claims("record", "-o", self.svg, "--", HOLDER, "cores(5)", input="")
        self.assertEqual((result.returncode, result.stdout), (0, "5\n"), result.stderr)
        self.assertIn("up to 5 cores", result.stderr)
        if manager := self.status()["manager"]:
            os.kill(manager["pid"], signal.SIGTERM)


class WithManager(Fixture):
    def setUp(self) -> None:
        super().setUp()
        self.manager = self.start_manager()

    def test_status_shows_holders_waiters_and_who_is_stopped(self) -> None:
        holder = self.hold("cores(6)")
        waiter = self.holder("cores(3)", b"patient")
        holder.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, holder.pid, os.WSTOPPED)
        self.until(lambda: self.status()["waiters"])
        status = self.status()
        (seen,) = status["holders"]
        self.assertEqual((status["held"], status["free"], status["tiles"]), (6, 2, 2))
        self.assertEqual((seen["pid"], seen["stopped"], seen["used"]), (holder.pid, True, 0))
        held = [core["core"] for core in status["cores"] if core["holder"] == holder.pid]
        self.assertEqual(seen["claims"][0]["cores"], held)
        self.assertEqual(status["waiters"][0]["pid"], waiter.pid)
        text = self.claims("status").stdout
        self.assertRegex(text, r"tile 0 AAAA +tile 1 AA\.\.")
        self.assertRegex(text, r"holder +6 .*\[stopped\] cores\(6\)")
        self.assertRegex(text, r"patient .*cores\(3\)")

    def test_status_sees_cores_being_used(self) -> None:
        self.hold("cores(2)").stdin.write(b"spin\n")
        self.until(lambda: 0 < self.status()["holders"][0]["used"] < 1.5)

    def test_status_and_record_show_a_shared_command_with_its_whole_tree(self) -> None:
        script = "while :; do :; done & read line; kill $!"
        with subprocess.Popen(
            [CLAIMS, "run", "sh", "-c", script], stdin=subprocess.PIPE, env=self.env
        ) as command:
            self.until(lambda: any((seen["used"] or 0) > 0 for seen in self.status()["shared"]))
            status = self.status()
            (seen,) = status["shared"]
            self.assertEqual((seen["pid"], seen["program"]), (command.pid, "sh"))
            self.assertEqual((seen["threads"], seen["team"], seen["paused"]), (1, 0, False))
            self.assertEqual((seen["cpus"], seen["bound"], status["held"]), ("0-7", None, 0))
            self.assertRegex(self.claims("status").stdout, r"sh +1 .* 0-7 .* running")
            account = self.claims("record", "-o", self.svg, "sleep", "0.2").stderr
            self.assertRegex(account, r"sh \|.*\| up to 1 core")
        self.until(lambda: not self.status()["shared"])

    def test_names_stay_text(self) -> None:
        self.hold("cores(1)", AWKWARD_NAME)
        self.assertIn(AWKWARD_SHOWN, self.claims("status").stdout)
        self.assertEqual(self.status()["holders"][0]["program"], AWKWARD_SHOWN)
        self.assertIn(AWKWARD_SHOWN, self.claims("record", "-o", self.svg, "true").stderr)
        self.assertIn(AWKWARD_SHOWN, self.picture_text())

    def test_explain_tells_what_and_why_and_reserves_nothing(self) -> None:
        self.hold("cores(5)")
        for constraint, status, words in [
            ("Cores( 1, all )", 0, "3 cores on 1 place now: 5-7"),
            ("cores(4) || cores(2)", 0, "alternative 2 of 2"),
            ("cores(4)", 1, "wait in line"),
            ("cores(9)", 1, "only 8"),
        ]:
            result = self.claims("explain", constraint)
            self.assertEqual(result.returncode, status, result)
            self.assertIn(words, result.stdout)
        self.assertEqual(self.status()["held"], 5)

    def test_record_passes_on_the_exit_status(self) -> None:
        for script, status in [("exit 7", 7), ("kill $$", 143), ("kill $PPID; exec sleep 9", 143)]:
            result = self.claims("record", "-o", self.svg, "--", "sh", "-c", script)
            self.assertEqual(result.returncode, status)
            self.assertIn("8 cores", self.picture_text())

    def test_record_spoils_nothing_when_it_cannot_begin(self) -> None:
        self.svg.write_text("precious")
        self.assertEqual(self.claims("record", "-o", self.svg, "/no/such/program").returncode, 127)
        self.assertEqual(self.svg.read_text(), "precious")
        result = self.claims("record", "-o", self.folder / "no" / "file", "echo", "ran")
        self.assertEqual((result.returncode, result.stdout), (1, ""))
        self.assertEqual(self.claims("record", "-o", "/dev/full", "true").returncode, 1)

    def test_record_keeps_the_old_picture_when_the_new_one_does_not_fit(self) -> None:
        self.svg.write_text("precious")
        limit = "prlimit --pid $PPID --fsize=100"
        result = self.claims("record", "-o", self.svg, "sh", "-c", limit, restore_signals=False)
        self.assertEqual((result.returncode, self.svg.read_text()), (1, "precious"))
        self.assertIn("File too large", result.stderr)

    def test_record_counts_hand_overs(self) -> None:
        once = f"{shlex.quote(HOLDER)} 'cores(8)' </dev/null"
        result = self.claims("record", "-o", self.svg, "sh", "-c", f"{once}; {once}")
        self.assertIn("8 hand-overs", result.stderr)

    def test_record_follows_the_next_manager_until_interrupted(self) -> None:
        recorder = self.start(CLAIMS, "record", "-o", self.svg, stderr=subprocess.PIPE)
        self.assertIn(b"Ctrl-C", recorder.stderr.readline())
        self.manager.kill()
        self.manager.wait()
        self.start_manager()
        self.hold("cores(2)", b"latecomer")
        recorder.send_signal(signal.SIGINT)
        self.assertEqual(recorder.wait(PATIENCE), 0)
        self.assertIn("latecomer", self.picture_text())

    def test_record_outlasts_a_hang_up_under_nohup(self) -> None:
        quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
        words = ["nohup", CLAIMS, "record", "-o", self.svg]
        recorder = self.start(*words, stderr=subprocess.PIPE, **quiet)
        self.assertIn(b"Ctrl-C", recorder.stderr.readline())
        recorder.send_signal(signal.SIGHUP)
        with self.assertRaises(subprocess.TimeoutExpired):
            recorder.wait(0.2)

    def test_top_follows_changes_and_quits(self) -> None:
        self.assertIn("needs a terminal", self.claims("top").stderr)
        ours, theirs = pty.openpty()
        self.addCleanup(os.close, ours)
        fcntl.ioctl(ours, termios.TIOCSWINSZ, struct.pack("4H", 24, 100, 0, 0))
        self.env["TERM"] = "vt100"
        top = self.start(CLAIMS, "top", "-i", "0.01", stdin=theirs, stdout=theirs)
        os.close(theirs)
        screen = bytearray()

        def shows(text: str) -> bool:
            while select.select([ours], [], [], 0)[0]:
                screen.extend(os.read(ours, 65536))
            return text.encode() in screen

        self.until(lambda: shows("8 cores on 2 tiles"))
        self.hold("cores(3)", AWKWARD_NAME)
        self.until(lambda: shows(AWKWARD_SHOWN))
        os.write(ours, b"q")
        self.assertEqual(top.wait(PATIENCE), 0)


class Measuring(Fixture):
    def test_status_shortens_a_long_curve(self) -> None:
        self.start_manager()
        self.hold(f"cores(1,2) && curve({','.join(str(100 + n) for n in range(64))})")
        shown = "curve(100,101,102,103,104,105,... 163 on 64 cores)"
        self.assertIn(shown, self.claims("status").stdout)

    def test_profile_runs_each_size_and_prints_a_curve_that_parses(self) -> None:
        self.start_manager()
        script = 'echo dropped; echo "{cores}:$CLAIMS_CORES" >&2'
        result = self.claims("profile", "-r2", "-o", self.svg, "sh", "-c", script, AWKWARD_NAME)
        self.assertEqual(result.stderr.split(), 2 * ["8:8", "4:4", "2:2", "1:1"])
        _, *rows, _, curve = result.stdout.splitlines()
        self.assertEqual([row.split()[0] for row in rows], ["1", "2", "4", "8"])
        self.assertEqual(self.claims("explain", curve).returncode, 0)
        picture = ElementTree.parse(self.svg).getroot()
        self.assertEqual(len(picture.findall("{*}circle")), 4)
        self.assertIn(AWKWARD_SHOWN[:6], "".join(picture.itertext()))

    def test_profile_refuses_with_the_cause_and_keeps_an_old_picture(self) -> None:
        self.start_manager()
        self.svg.write_text("old")
        for cause, *words in (
            ("from 1 to 8", "--cores", "2,9", "true"),
            ("from 1 to 8", "--cores", "", "true"),
            ("--runs takes", "--runs", "1.5", "true"),
            ("needs a command",),
            ("cannot run", "./absent"),
            ("failed on 3 cores, with status 5", "--cores", " 3, 2 ", "sh", "-c", "exit 5"),
        ):
            result = self.claims("profile", "-o", self.svg, *words)
            self.assertIn(cause, result.stderr)
            self.assertEqual((result.returncode > 0, result.stdout), (True, ""))
        self.assertEqual(self.svg.read_text(), "old")


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1], verbosity=2)
