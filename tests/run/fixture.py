"""What the tests of `claims run` share. Each takes CLAIMS CLAIMSD HOLDER SCRIPTED ACTOR WHO."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import unittest
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "cli"))
from command import CLAIMS, HOLDER, PATIENCE, Fixture

__all__ = ["CLAIMS", "HOLDER"]

SCRIPTED, ACTOR, WHO = (str(Path(path).resolve()) for path in sys.argv[4:7])
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}

needs_pauses = unittest.skipUnless(os.uname().machine == "x86_64", "only x86-64 has pauses")


def state(pid, thread=None):
    """The kernel's letter, or X once it has ended."""
    try:
        text = Path(f"/proc/{pid}/task/{thread or pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return "X"
    return text.rpartition(")")[2][1].replace("Z", "X")


def states(pid):
    return "".join(
        state(pid, thread) for thread in sorted(map(int, os.listdir(f"/proc/{pid}/task")))
    )


class Commands(Fixture):
    def setUp(self):
        super().setUp()
        self.env = {name: value for name, value in self.env.items() if "OMP_" not in name}

    def launch(self, *words, program=CLAIMS, **options):
        """In a process group of its own, which ends with the test."""
        options = {**PIPES, "preexec_fn": os.setpgrp, **options}
        process = self.start(program, "run", *words, **options)
        self.addCleanup(self.end_group, process)
        return process

    def end_group(self, process):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)

    def answer(self, process):
        self.assertTrue(select.select([process.stdout], [], [], PATIENCE)[0], "no answer")
        return process.stdout.readline().decode().strip()

    def tell(self, process, line):
        process.stdin.write(f"{line}\n".encode())
        return self.answer(process)

    def finish(self, process):
        process.stdin.close()
        self.assertEqual(process.wait(PATIENCE), 0)

    def library(self, name):
        (self.folder / name).write_text("only the name counts")
        return self.folder / name
