"""Runs one or two workloads in a given way on two cores, and prints figures for the harness."""

import argparse
import os
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

from .jobs import HANG_SECONDS, Job, JobError, prepare, wait_for
from .programs import WORKLOADS, integral

WAYS = {
    "together": "all start at once; the cost is the time until the last has ended",
    "halves": "the same, each under taskset on a core of its own",
    "in-turn": "one after the other",
    "ideal": "one after the other on one core; the cost is half of that",
    "arrive": "the second starts while the first runs; the cost is the second's time",
}
# Jobs whose threads spin for each other can take a hundred times longer side by side. Without
# Claims they are cut short at this multiple of their time one after the other.
PATIENCE = 2.5
# This far into its plain time, each long workload is past its serial start.
ARRIVAL = 0.6
PASSIVE = {"OMP_WAIT_POLICY": "passive", "OMPI_MCA_mpi_yield_when_idle": "1"}
# Open MPI would bind its ranks outside the mask, and they would spin for each other inside it.
CONFINED = {"OMPI_MCA_hwloc_base_binding_policy": "none", "OMPI_MCA_mpi_yield_when_idle": "1"}


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("way", choices=WAYS, help=". ".join(f"{way}: {text}" for way, text in WAYS.items()))
    add("names", nargs="+", choices=[*WORKLOADS, "integrate"], metavar="WORKLOAD")
    add("--claims", metavar="PROGRAM", help="put `PROGRAM run` in front of each workload")
    add("--integrate", type=Path, metavar="PROGRAM", help="where claims-integrate is")
    add("--passive", action="store_true", help="make OpenMP and MPI wait without spinning")
    return parser.parse_args()


def keep_two_cores() -> list[int]:
    """Returns one CPU of each."""
    cpu_of_core: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        cpu_of_core.setdefault(siblings.read_text(), cpu)
    cpus = list(cpu_of_core.values())[:2]
    if len(cpus) < 2:
        raise JobError("two cores are needed")
    os.sched_setaffinity(0, cpus)
    return cpus


class Scene:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.way: str = options.way
        self.names: list[str] = options.names
        self.claims: str | None = options.claims
        self.scratch = scratch
        self.cpus = keep_two_cores()
        self.workloads = dict(WORKLOADS)
        if options.integrate:
            self.workloads["integrate"] = integral(options.integrate)
        self.plain = {name: prepare(self.workloads[name], scratch / name) for name in self.names}
        self.confined = self.way in ("halves", "ideal")
        self.jobs: list[Job] = []

    def start(self, index: int) -> Job:
        name, launcher = self.names[index], []
        if self.confined:
            launcher = ["taskset", "-c", str(self.cpus[index if self.way == "halves" else 0])]
        elif self.claims and name in WORKLOADS:
            launcher = [self.claims, "run", "--"]
        self.jobs.append(Job(self.workloads[name], self.scratch / name, launcher))
        return self.jobs[-1]

    def play(self, cleanup: ExitStack) -> bool:
        """False if it was cut short."""
        in_turn = self.way in ("in-turn", "ideal")
        patience = PATIENCE * sum(self.plain[name].seconds for name in self.names)
        may_collide = len(self.names) > 1 and not in_turn and not self.claims
        deadline = time.monotonic() + (patience if may_collide else HANG_SECONDS)
        for index in range(len(self.names)):
            if in_turn:
                wait_for(self.jobs, deadline)
            elif self.way == "arrive" and self.jobs:
                first = self.jobs[0]
                if wait_for([first], first.began + ARRIVAL * self.plain[first.name].seconds):
                    print("arrived-late 1")
            cleanup.callback(self.start(index).close)
        if wait_for(self.jobs, deadline):
            return True
        if may_collide:
            return False
        raise JobError(f"{' and '.join(self.names)} did not end in {HANG_SECONDS} s")

    def check(self) -> None:
        for job in self.jobs:
            # On one core a program has fewer threads, and may round in another way.
            if job.ended and job.digest() != self.plain[job.name].digest and not self.confined:
                raise JobError(f"the digest of {job.name} differs from the plain run's")

    def figures(self) -> dict[str, float]:
        """In seconds. `first` and `second` are the jobs' own times."""
        own = [job.seconds for job in self.jobs]
        whole = max(job.began + job.seconds for job in self.jobs) - self.jobs[0].began
        if self.way == "arrive":
            return {"cost": own[1], "first": own[0]}
        if self.way == "ideal":
            return {"cost": whole / 2}
        if len(own) == 1 or self.way == "in-turn":
            return {"cost": whole}
        if self.names[0] == self.names[1]:
            own.sort()
        return {"cost": whole, "first": own[0], "second": own[1]}


def main() -> None:
    options = parse_options()
    scene = Scene(options, Path(os.environ["BENCH_SCRATCH"]))
    if options.passive:
        os.environ.update(PASSIVE)
    if scene.confined:
        os.environ.update(CONFINED)
    if options.claims:
        # The manager is running already, as on a machine that is in use.
        subprocess.run([options.claims, "run", "true"], check=True)
    with ExitStack() as cleanup:
        if not scene.play(cleanup):
            print("cut-short 1")
        for name, seconds in scene.figures().items():
            print(f"{name} {1e3 * seconds:.3f}")
        scene.check()


if __name__ == "__main__":
    try:
        main()
    except JobError as error:
        sys.exit(f"scene: {error}")
