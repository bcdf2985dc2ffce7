"""claims-heat as people run it. The argument is the program."""

import array
import ast
import os
import pty
import signal
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

PROGRAM = os.path.abspath(sys.argv.pop(1))
LEAKS = Path(__file__).resolve().with_name("leaks.supp")
ENV = {
    **os.environ,
    "CLAIMS_MANAGER": "private",
    "CLAIMS_TOPOLOGY": "package:3 numa:1 core:2 pu:1",
    "LSAN_OPTIONS": f"suppressions='{LEAKS}':print_suppressions=0",
}
SMALL = ("--size", "40", "--steps", "4")
# By claims-heat 0.2.0, with --size 12 --steps 4 --stop-after 2.
OLD_CHECKPOINT = Path(__file__).with_name("checkpoint-0.2.0.npy")
ENDLESS = ("--size", "40", "--steps", "100000000")


class Command(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def heat(self, *words: str | bytes, **env: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            [PROGRAM, *words],
            cwd=self.folder,
            env={**ENV, **env},
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=60,
            check=False,
        )

    def succeed(self, *words: str) -> str:
        run = self.heat(*words)
        self.assertEqual((run.returncode, run.stderr), (0, ""))
        return run.stdout

    def test_fails_if_it_cannot_print(self) -> None:
        for words in (SMALL, ("--help",)):
            with open("/dev/full", "wb") as full:
                run = subprocess.run(
                    [PROGRAM, *words], env=ENV, stdout=full, stderr=subprocess.PIPE, check=False
                )
            self.assertEqual(run.returncode, 1)
            self.assertIn(b"cannot be written", run.stderr)

    def test_keeps_a_write_protected_output(self) -> None:
        (self.folder / "keep").touch(0o444)
        for option in ("--png", "--npy", "--checkpoint"):
            run = self.heat(*SMALL, option, "keep")
            self.assertEqual(run.returncode, 2)
            self.assertIn("it is write-protected", run.stderr)

    def field(self, *words: str) -> bytes:
        self.succeed(*words, "--npy", "field.npy")
        return (self.folder / "field.npy").read_bytes()

    def refuse(self, cause: str, *words: str | bytes, status: int = 1, **env: str) -> None:
        with self.subTest(words):
            run = self.heat(*words, **env)
            self.assertEqual(run.returncode, status)
            self.assertIn(cause, run.stderr)
            self.assertEqual(run.stdout, "")

    def test_help_names_the_options(self) -> None:
        self.assertIn("--removal", self.succeed("--help"))

    def test_writes_kelvin_and_a_picture_and_nothing_else(self) -> None:
        file = self.field(*SMALL, "--text", "L", "--png", "plate.png")
        header, _, data = file[10:].partition(b"\n")
        self.assertEqual(ast.literal_eval(header.decode())["shape"], (40, 40))
        kelvin = array.array("d", data)
        self.assertAlmostEqual(min(kelvin), 293.15, delta=1)
        self.assertTrue(400 < max(kelvin) < 1700)
        # An L has nothing in its top right.
        self.assertGreater(kelvin[26 * 40 + 26], kelvin[13 * 40 + 26] + 50)

        picture = (self.folder / "plate.png").read_bytes()
        self.assertEqual((picture[1:4], struct.unpack(">II", picture[16:24])), (b"PNG", (900, 900)))
        self.assertEqual(sorted(os.listdir(self.folder)), ["field.npy", "plate.png"])

    def test_field_is_the_same_for_any_cores_and_removal(self) -> None:
        job = ("--size", "200", "--steps", "3")
        alone = self.field(*job, "--cores", "1")
        self.assertEqual(self.field(*job, "--cores", "3", "--removal", "sticky"), alone)
        self.assertEqual(self.field(*job, "--removal", "two-phase"), alone)
        self.assertIn("6 cores in 3 places", self.succeed(*job))

    def test_text_that_reads_the_same_gives_the_same_field(self) -> None:
        clean = self.field(*SMALL, "--text", "Caf\u00e9 <b>\n\u03a9")
        typed = self.field(*SMALL, "--text", "\ufeff Cafe\u0301\u00a0<b>\r\n\u03a9\r\n")
        self.assertEqual(typed, clean)
        self.assertNotEqual(self.field(*SMALL, "--text", "Cafe <b>\n\u03a9"), clean)

    def test_long_text_is_engraved_whole(self) -> None:
        def millimetres(text: str) -> float:
            return float(self.succeed("--size", "1", "--steps", "1", "--text", text).split()[1])

        ten = millimetres("L " * 10)
        self.assertAlmostEqual(millimetres("L " * 300) / ten, 30, delta=0.3)
        self.assertAlmostEqual(millimetres("L\n" * 300) / ten, 30, delta=0.3)

    def test_resuming_on_other_cores_changes_no_bit(self) -> None:
        job = ("--size", "130", "--steps", "5")
        self.succeed(*job, "--cores", "1", "--stop-after", "2", "--checkpoint", "state.npy")
        self.assertEqual(self.field(*job, "--resume", "state.npy"), self.field(*job))

    def test_no_choice_or_trial_changes_a_bit(self) -> None:
        """There are enough cycles for other sizes of claim to be tried."""
        job = ("--size", "260", "--steps", "12")
        alone = self.field(*job, "--cores", "1")
        for way in ("serial", "parallel"):
            pins = {"CLAIMS_CHOICES": f"heat.coarse={way}", "CLAIMS_LIST_CHOICES": "1"}
            run = self.heat(*job, "--npy", "pinned.npy", **pins)
            self.assertRegex(run.stderr, rf"heat.coarse:65@\d/\d={way}")
            self.assertEqual((self.folder / "pinned.npy").read_bytes(), alone)

    def test_resumes_from_a_checkpoint_of_0_2_0_and_replaces_it(self) -> None:
        job = ("--size", "12", "--steps", "4")
        state = self.folder / "state.npy"
        state.write_bytes(OLD_CHECKPOINT.read_bytes())
        self.refuse("--size 12 --steps 4", *SMALL, "--resume", "state.npy")
        again = (*job, "--resume", "state.npy", "--checkpoint", "state.npy")
        self.assertIn("Step 2 of 4", self.succeed(*again, "--stop-after", "1"))
        self.assertEqual([state], list(self.folder.iterdir()))
        self.assertTrue(state.is_dir())
        self.assertEqual(self.field(*again), self.field(*job))

    def test_refuses_the_wrong_checkpoint(self) -> None:
        self.field(*SMALL, "--checkpoint", "state.npy")
        (self.folder / "short.npy").write_bytes(OLD_CHECKPOINT.read_bytes()[:-8])
        self.refuse("--size 40 --steps 4", *ENDLESS, "--resume", "state.npy")
        self.refuse("another --text", *SMALL, "--text", "x", "--resume", "state.npy")
        self.refuse("not a checkpoint", *SMALL, "--resume", "field.npy")
        self.refuse("short.npy", *SMALL, "--resume", "short.npy")
        self.refuse("absent.npy", *SMALL, "--resume", "absent.npy")
        for cause, name in (("overwrite", "short.npy"), ("not a regular file", "state.npy")):
            self.refuse(cause, *SMALL, "--resume", name, "--npy", f"./{name}", status=2)

    def test_refuses_bad_options_before_any_work(self) -> None:
        os.mkfifo(self.folder / "pipe")
        for cause, *words in [
            ("whole number", "--size", "0"),
            ("whole number", "--size", "1e3"),
            ("whole number", "--steps", "-1"),
            ("whole number", "--cores", "99999999999999999999"),
            ("sticky or two-phase", "--removal", "gentle"),
            ("--colour is not an option", "--colour"),
            ("-x is not an option", "-xy"),
            ("--png needs a value", "--png"),
            ("belongs to no option", "--text", "two", "words"),
            ("'?[2J'", "--size", "\x1b[2J"),
            ("No such file", "--png", "absent/plate.png"),
            ("No such file", "--png", ""),
            ("not a regular file", "--npy", "."),
            ("not a regular file", "--npy", "pipe"),
            ("another output", "--npy", "same", "--checkpoint", "./same"),
        ]:
            self.refuse(cause, *ENDLESS, *words, status=2)

    def test_refuses_text_that_cannot_be_engraved(self) -> None:
        self.refuse("nothing to engrave", *ENDLESS, "--text", " \n")
        self.refuse("not UTF-8", *ENDLESS, "--text", b"Caf\xe9")
        self.refuse("control character U+001B", *ENDLESS, "--text", "\x1b")
        self.refuse("U+6ABCD", *ENDLESS, "--text", "a\U0006abcd")
        self.refuse("limit is 2000", *ENDLESS, "--text", "x" * 2001)
        (self.folder / "fonts.conf").write_text("<fontconfig/>")
        self.refuse("no font", *ENDLESS, FONTCONFIG_FILE=str(self.folder / "fonts.conf"))

    def test_shows_progress_on_a_terminal_and_saves_when_interrupted(self) -> None:
        screen, terminal = pty.openpty()
        self.addCleanup(os.close, screen)
        with subprocess.Popen(
            [PROGRAM, *ENDLESS, "--checkpoint", "state.npy"],
            cwd=self.folder,
            env={**ENV, "TERM": "xterm"},
            stderr=terminal,
        ) as run:
            os.close(terminal)
            try:
                self.assertIn(b"] step 1 of 100000000", os.read(screen, 200))
                run.send_signal(signal.SIGINT)
                self.assertEqual(run.wait(60), 128 + signal.SIGINT)
            finally:
                run.kill()
        resumed = self.succeed(*ENDLESS, "--resume", "state.npy", "--stop-after", "1")
        self.assertIn("after 0 V-cycles", resumed)


unittest.main()
