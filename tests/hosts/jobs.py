"""Starting jobs inside three-hosts, talking to them, and looking at each host's manager."""

import json
import os
import re
import select
import shlex
import subprocess
import tempfile
import time
import unittest
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from launcher import HYDRA

HOSTS = ("one", "two", "three")
PATIENCE = 30
BUILD = Path(os.environ["TEST_BUILD_DIR"])
CLAIMS = str(BUILD / "apps/claims/claims")
ACTOR = str(BUILD / "tests/hosts/actor")

# Each host has two cores, in one place.
MACHINE = {"CLAIMS_TOPOLOGY": "core:2 pu:1"}
ENV = {**{k: v for k, v in os.environ.items() if not k.startswith("CLAIMS_")}, **MACHINE}
MPIRUN = ["mpirun", *([] if HYDRA else "--bind-to none --mca pml ob1 -x CLAIMS_TOPOLOGY".split())]
# mpirun otherwise pauses for a second before it ends a job that has failed.
HASTY = {"OMPI_MCA_odls_base_sigkill_timeout": "0"}
# For programs that wait inside MPI, since the hosts share the real cores.
YIELDING = {"OMPI_MCA_mpi_yield_when_idle": "1"}
# Both mpirun and its child set the child's group, and mpirun complains if it comes after the exec.
LAUNCHER_RACE = re.compile(r".* plm:[rs]sh: Warning: setpgid\(.*\n")


def launched(hosts: str, *command: str) -> list[str]:
    """By plain mpirun, with a rank on each host."""
    return [*MPIRUN, "-host", hosts, "-np", str(hosts.count(",") + 1), *command]


def built(path: str) -> str:
    if not (BUILD / path).exists():
        raise unittest.SkipTest(f"{path} is not built")
    return str(BUILD / path)


def across(*command: str, hosts: str = ",".join(HOSTS)) -> list[str]:
    return [CLAIMS, "run", "--hosts", hosts, "--", *command]


def on(host: str, *command: str) -> list[str]:
    return ["ssh", host, shlex.join(["env", *map("=".join, MACHINE.items()), *command])]


def status(host: str) -> dict:
    return json.loads(subprocess.check_output(on(host, CLAIMS, "status", "--json")))


def statuses() -> list[dict]:
    with ThreadPoolExecutor() as pool:
        return list(pool.map(status, HOSTS))


def held() -> list[int]:
    return [each.get("held", 0) for each in statuses()]


class Job:
    """A running program. `ask` is for the actor."""

    def __init__(self, command: list[str], folder: Path, env: dict[str, str]) -> None:
        self.errors = tempfile.TemporaryFile("w+", errors="replace")
        self.process = subprocess.Popen(
            command,
            cwd=folder,
            env={**ENV, **env},
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            bufsize=0,
        )

    def stderr(self) -> str:
        text = os.pread(self.errors.fileno(), 1 << 20, 0).decode(errors="replace")
        return LAUNCHER_RACE.sub("", text)

    def tell(self, line: str) -> None:
        self.process.stdin.write(f"{line}\n".encode())

    def has_spoken(self, within: float = 0) -> bool:
        return bool(select.select([self.process.stdout], [], [], within)[0])

    def hear(self) -> str:
        line = self.process.stdout.readline() if self.has_spoken(PATIENCE) else b""
        assert line, f"{self.process.args} does not answer: {self.stderr()}"
        return line.decode().strip()

    def ask(self, line: str) -> str:
        self.tell(line)
        return self.hear()

    def do(self, line: str) -> str:
        word, _, answer = self.ask(line).partition(" ")
        assert word == "ok", f"{line}: {word} {answer}"
        return answer

    def places(self, prefix: str = "") -> dict[str, int]:
        pairs = (place.split(":") for place in self.do(prefix + "places").split())
        return {host: int(cores) for host, cores in pairs}

    def end(self) -> tuple[int, str, str]:
        """Close its input. The exit status, what else it printed, and its standard error."""
        output, _ = self.process.communicate(timeout=PATIENCE)
        return self.process.returncode, output.decode(), self.stderr()

    def close(self) -> None:
        self.process.terminate()
        with self.errors, self.process:
            pass


class HostsCase(unittest.TestCase):
    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)

    def start(self, command: list[str], **env: str) -> Job:
        job = Job(command, self.folder, env)
        self.addCleanup(job.close)
        return job

    def actor(self, command: list[str], **env: str) -> Job:
        job = self.start(command, **env)
        self.assertEqual(job.hear(), "ready")
        return job

    def finish(self, job: Job) -> str:
        code, output, errors = job.end()
        self.assertEqual(code, 0, errors)
        return output

    def output(self, command: list[str], **env: str) -> str:
        return self.finish(self.start(command, **env))

    def refuse(self, cause: str, command: list[str], status: int = 1, /, **env: str) -> None:
        code, output, errors = self.start(command, **env).end()
        self.assertEqual(code, status, errors)
        self.assertIn(cause, errors)
        self.assertEqual(output, "")

    def eventually(self, look: Callable[[], object], expected: object) -> None:
        deadline = time.monotonic() + PATIENCE
        while (seen := look()) != expected and time.monotonic() < deadline:
            time.sleep(0.02)
        self.assertEqual(seen, expected)
