"""Starts workloads, times them, and compares their results with those of a plain run."""

import hashlib
import json
import os
import select
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path

from .programs import Workload

# No workload comes near this unless it hangs.
HANG_SECONDS = 30
# mpirun takes a few seconds to end its ranks and remove their shared memory.
CLEAN_UP_SECONDS = 5


class JobError(Exception):
    """A job failed, hung, or gave another result than the plain run."""


class Job:
    """One run of a workload, in a process group of its own."""

    def __init__(self, workload: Workload, inputs: Path, launcher: Sequence[str] = ()) -> None:
        self.workload, self.name = workload, inputs.name
        self.folder = Path(tempfile.mkdtemp(dir=inputs))
        self.ended: float | None = None
        with (self.folder / "stdout").open("wb") as out, (self.folder / "stderr").open("wb") as err:
            self.began = time.monotonic()
            self.process = subprocess.Popen(
                [*launcher, *workload.command],
                cwd=self.folder,
                # Two mpiruns that start together race to make a folder in TMPDIR.
                env={**os.environ, **workload.env, "TMPDIR": str(self.folder)},
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
                process_group=0,
            )
        self.pidfd = os.pidfd_open(self.process.pid)

    def fileno(self) -> int:
        return self.pidfd

    @property
    def seconds(self) -> float:
        return (self.ended or time.monotonic()) - self.began

    def digest(self) -> str:
        files = sorted(self.folder.glob(self.workload.results))
        if self.process.wait() != 0 or not any(file.stat().st_size for file in files):
            errors = (self.folder / "stderr").read_text(errors="replace")[-2000:]
            raise JobError(
                f"{self.name} gave no result, and status {self.process.wait()}\n{errors}"
            )
        return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()

    def close(self) -> None:
        if self.ended is None:
            os.killpg(self.process.pid, signal.SIGTERM)
            select.select([self], [], [], CLEAN_UP_SECONDS)
            with suppress(ProcessLookupError):
                os.killpg(self.process.pid, signal.SIGKILL)
        self.process.wait()
        os.close(self.pidfd)
        shutil.rmtree(self.folder, ignore_errors=True)


def wait_for(jobs: Sequence[Job], deadline: float) -> bool:
    """Notes when each job ends. False if one still runs at the deadline."""
    while running := [job for job in jobs if job.ended is None]:
        ended, _, _ = select.select(running, [], [], max(0, deadline - time.monotonic()))
        if not ended:
            return False
        for job in ended:
            job.ended = time.monotonic()
    return True


@dataclass(frozen=True)
class Reference:
    """What a workload gives alone, without Claims."""

    digest: str
    seconds: float


def run_plain(workload: Workload, inputs: Path) -> Reference:
    job = Job(workload, inputs)
    try:
        if not wait_for([job], job.began + HANG_SECONDS):
            raise JobError(f"{job.name} hangs by itself")
        return Reference(job.digest(), job.seconds)
    finally:
        job.close()


def prepare(workload: Workload, inputs: Path) -> Reference:
    """Makes the input and the reference on the first call for a folder."""
    record = inputs / "reference.json"
    if not record.exists():
        inputs.mkdir(exist_ok=True)
        if workload.make_input:
            workload.make_input(inputs)
        record.write_text(json.dumps(asdict(run_plain(workload, inputs))))
    return Reference(**json.loads(record.read_text()))
