"""A simulated machine with its own manager, and commands on it that can be watched from outside."""

import json
import os
import re
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

CORES = 2
PAUSED = re.compile(r"^(State:\s+[tT]|TracerPid:\s+[1-9])", re.MULTILINE)


class Command:
    """A spinner under `claims run`, in a process group of its own. `cores` makes a reservation."""

    def __init__(self, machine, threads, cores):
        self.threads, self.cores, self.spinner = threads, cores, None
        self.lost_manager = False
        options = ["--cores", str(cores)] if cores else []
        self.errors = tempfile.TemporaryFile("w+")
        self.run = subprocess.Popen(
            [machine.claims, "run", *options, "--", machine.spinner, str(threads)],
            env=machine.env | machine.command_env,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=self.errors,
            process_group=0,
        )
        os.set_blocking(self.run.stdout.fileno(), False)

    def __str__(self):
        return f"claims run {self.run.pid} ({self.threads} threads, {self.cores} cores reserved)"

    def has_started(self):
        if self.spinner is None and (line := self.run.stdout.readline()):
            self.spinner = int(line)
        return self.spinner is not None

    def paused_threads(self, pattern=PAUSED):
        """Those that are stopped or traced."""
        paused = set()
        if self.has_started():
            with suppress(FileNotFoundError, ProcessLookupError):
                for thread in os.listdir(f"/proc/{self.spinner}/task"):
                    with open(f"/proc/{self.spinner}/task/{thread}/status") as status:
                        if pattern.search(status.read()):
                            paused.add(thread)
        return paused

    def is_stopped(self):
        return os.waitid(os.P_PID, self.run.pid, os.WSTOPPED | os.WNOHANG | os.WNOWAIT) is not None

    def signal_group(self, number):
        # Once the leader has been reaped, its number may be another's.
        if self.run.returncode is None:
            os.killpg(self.run.pid, number)

    def close(self):
        """An orphaned spinner ends with its input."""
        self.signal_group(signal.SIGKILL)
        self.run.wait()
        for stream in self.run.stdin, self.run.stdout, self.errors:
            stream.close()


def pids_in(value):
    """The processes that a part of the manager's status names."""
    if isinstance(value, list):
        return {pid for element in value for pid in pids_in(element)}
    if not isinstance(value, dict):
        return set()
    own = {value[key] for key in ("pid", "holder", "borrower") if isinstance(value.get(key), int)}
    return own | pids_in(list(value.values()))


class Machine:
    def __init__(self, build, folder):
        self.claims, self.claimsd = build / "apps/claims/claims", build / "apps/claimsd/claimsd"
        self.spinner = build / "tests/faults/spinner"
        self.socket, self.topology = Path(folder, "socket"), f"core:{CORES} pu:1"
        self.env = os.environ | {
            "CLAIMS_MANAGER": str(self.socket),
            "CLAIMS_TOPOLOGY": self.topology,
        }
        self.command_env = {}
        self.commands = []
        self.manager = None

    def start_manager(self):
        self.manager = subprocess.Popen(
            [self.claimsd, "--socket", self.socket, "--topology", self.topology],
            stderr=subprocess.DEVNULL,
        )

    def status(self):
        """None if no manager answers."""
        done = subprocess.run([self.claims, "status", "--json"], env=self.env, capture_output=True)
        status = json.loads(done.stdout) if done.returncode == 0 else {}
        return status if status.pop("manager", None) else None

    def knows_only_its_commands(self):
        status, groups = self.status(), {command.run.pid for command in self.commands}
        try:
            return status is not None and all(os.getpgid(pid) in groups for pid in pids_in(status))
        except ProcessLookupError:
            return False

    def is_free(self):
        status = self.status()
        return status is not None and status["free"] == CORES and not pids_in(status)

    def has_pause(self):
        return any(command.paused_threads() for command in self.commands)

    def has_loan(self):
        return sum(command.cores for command in self.commands if command.has_started()) > CORES

    def close_commands(self):
        while self.commands:
            self.commands.pop().close()

    def close(self):
        self.close_commands()
        self.manager.terminate()
        self.manager.send_signal(signal.SIGCONT)
        self.manager.wait()
