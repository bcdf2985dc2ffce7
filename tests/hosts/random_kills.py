"""Usage, inside three-hosts and with TEST_BUILD_DIR set: random_kills.py KILLS SEED

Kills a random rank of claims-heat at random moments, start-up included, and then compares its field
with that of a run which nothing disturbed. It takes over a second for each kill.
"""

import os
import random
import signal
import statistics
import sys
import time
import unittest
from pathlib import Path

from jobs import CLAIMS, HOSTS, HostsCase, built
from test_restart import assert_resumes_exactly, starts

KILLS, SEED = map(int, sys.argv[1:])


def ranks() -> list[int]:
    """Only this test's own processes are in its namespace."""
    found = []
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if (folder / "exe").readlink().name == "claims-heat":
                found.append(int(folder.name))
        except OSError:
            pass
    return found


class Kills(HostsCase):
    def test(self) -> None:
        chance = random.Random(SEED)
        heat = [built("apps/heat/claims-heat"), "--size", "200", "--steps", "1000000"]
        run = [CLAIMS, "run", "--hosts", ",".join(HOSTS), "--restart", str(KILLS)]
        job = self.start([*run, *heat, "--checkpoint", "state", "--every", "1"])
        delays = []
        for kill in range(KILLS):
            self.eventually(lambda: len(ranks()), len(HOSTS))
            time.sleep(chance.uniform(0, 1.6))
            before = ranks()
            os.kill(chance.choice(before), signal.SIGKILL)
            killed = time.monotonic()
            self.eventually(lambda: len(starts(job)), kill + 1)
            delays.append(time.monotonic() - killed)
            self.eventually(lambda old=frozenset(before): old & set(ranks()), set())
        self.eventually((self.folder / "state/claims-checkpoint").exists, True)
        job.process.terminate()
        job.process.wait(60)
        steps = assert_resumes_exactly(self, heat)
        print(
            f"{KILLS} kills, {len(starts(job))} restarts, the same field after {steps} steps; "
            f"to the next start {statistics.median(delays):.2f} s, at most {max(delays):.2f}"
        )


unittest.main(argv=sys.argv[:1])
