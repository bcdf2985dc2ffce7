#!/usr/bin/env python3
"""Usage, inside tests/hosts/three-hosts: recover.py restart|by-hand CLAIMS PROGRAM FOLDER"""

import os
import signal
import subprocess
import sys
import time


def start(*options: str) -> subprocess.Popen[str]:
    claims, program, folder = sys.argv[2:]
    command = [claims, "run", "--hosts", "one,two", *options, program, "steps", "256", folder]
    env = {**os.environ, "CLAIMS_TOPOLOGY": "core:1 pu:1"}
    # As under --restart. Otherwise only the start by hand would follow seconds of idleness, in
    # which a virtual machine gives its free pages back, and touching them again takes much longer.
    env["OMPI_MCA_odls_base_sigkill_timeout"] = "0"
    return subprocess.Popen(
        command, env=env, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True
    )


def await_step(job: subprocess.Popen[str], kind: str) -> int:
    """The process id of its last rank."""
    for line in job.stdout or []:
        if line.startswith(kind):
            return int(line.split()[1])
    sys.exit(f"the job took no {kind} step")


def main() -> None:
    restarts = sys.argv[1] == "restart"
    job = start("--restart", "1") if restarts else start()
    victim = await_step(job, "fresh")
    began = time.monotonic()
    os.kill(victim, signal.SIGKILL)
    if not restarts:
        job.communicate()
        began = time.monotonic()
        job = start()
    await_step(job, "restored")
    print("cost", 1e3 * (time.monotonic() - began))
    job.communicate()
    sys.exit(job.returncode)


if __name__ == "__main__":
    main()
