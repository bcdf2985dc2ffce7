"""Checkpoints on hosts and disks that misbehave."""

import random
import re
import subprocess
import time
from pathlib import Path

from jobs import BUILD, CLAIMS, HASTY, HostsCase, across, status

STEPPER = str(BUILD / "tests/hosts/stepper")
ARRAY_BYTES = 4 << 20


class Disks(HostsCase):
    def own_disk(self, size: str) -> Path:
        """A folder that the other hosts see as empty."""
        disk = self.folder / "disk"
        disk.mkdir()
        subprocess.check_call(["mount", "-t", "tmpfs", "-o", f"size={size}", "disk", disk])
        self.addCleanup(subprocess.check_call, ["umount", "--lazy", disk])
        return disk

    def test_a_kill_at_any_moment_leaves_a_whole_set(self) -> None:
        chance = random.Random(1)
        saved = 0
        for _ in range(8):
            job = self.start([STEPPER, "state", "1000000"])
            self.assertIn(int(job.hear()) - saved, (1, 2))  # a kill may come before the print
            time.sleep(chance.uniform(0, 0.03))
            saved = int(job.hear())
            time.sleep(chance.uniform(0, 0.02))
            job.process.kill()
            saved = max([saved, *map(int, job.end()[1].split())])
        self.output([STEPPER, "state", "1"])
        self.assertEqual(len(list(self.folder.glob("state/set-*"))), 1)

    def test_each_host_writes_its_share(self) -> None:
        if subprocess.check_output(["stat", "-fc%T", self.folder], text=True).strip() == "tmpfs":
            self.skipTest("the kernel counts only writes to a disk")
        job = self.start(across(STEPPER, "a b/'$c\n/-é/", "1000000", hosts="one,two"))
        steps = [job.hear() for _ in range(3)]
        for host in ("one", "two"):
            counts = Path(f"/proc/{status(host)['holders'][0]['pid']}/io").read_text()
            written = int(re.search(r"^write_bytes: (\d+)", counts, re.M)[1])
            self.assertGreater(written, len(steps) * ARRAY_BYTES // 8, host)

    def test_hosts_need_not_share_the_disk_and_a_full_one_keeps_the_last_set(self) -> None:
        disk = self.own_disk("10m")
        self.assertEqual(self.output(across(STEPPER, "disk/state", "2")), "1\n2\n")
        (disk / "ballast").write_bytes(bytes(ARRAY_BYTES))
        self.refuse("u.npy: No space left", [STEPPER, "disk/state", "1"])
        self.assertEqual(len(list(disk.glob("state/set-*"))), 1)
        (disk / "ballast").unlink()
        self.assertEqual(self.output(across(STEPPER, "disk/state", "1", hosts="one,two")), "3\n")

    def test_a_job_does_not_start_afresh_where_it_cannot_see_its_checkpoint(self) -> None:
        self.own_disk("10m")
        (self.folder / "hosts").write_text("one\n")
        command = [CLAIMS, "run", "--hostfile", "hosts", STEPPER, "disk/state", "1000000"]
        job = self.start(command, **HASTY)
        self.assertEqual(job.hear(), "1")
        (self.folder / "hosts").write_text("two\n")
        code, _, errors = job.end()
        self.assertEqual(code, 1)
        self.assertIn("an earlier start of this job saved it", errors)
