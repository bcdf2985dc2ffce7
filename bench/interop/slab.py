"""usage: python3 -m interop.slab THREADS no|yes LAUNCHER...

Debian's GROMACS on two ranks, with or without its own balancing. A slab of water fills half of the
box, and four fifths of it lie in the first rank's half. The cost is the whole command's time.
"""

import os
import sys
from dataclasses import replace
from pathlib import Path

from real.jobs import HANG_SECONDS, Job, JobError, prepare, wait_for
from real.programs import MPI_AS_ROOT, Workload, call

MDRUN = "gmx_mpi mdrun -s ../topol.tpr -nsteps 100 -dd 2 1 1 -pin off"
SETTINGS = """dt = 0.0005
coulombtype = reaction-field
rcoulomb = 1.4
rvdw = 1.4
gen-vel = yes
gen-seed = 7
"""


def make_slab(folder: Path) -> None:
    includes = [f'#include "amber99sb.ff/{name}.itp"\n' for name in ("forcefield", "tip3p")]
    (folder / "topol.top").write_text("".join(includes) + "[ system ]\nSlab\n[ molecules ]\n")
    (folder / "grompp.mdp").write_text(SETTINGS)
    call(folder, "gmx solvate -cs -box 6 4 4 -p -o slab.gro")
    call(folder, "gmx editconf -f slab.gro -box 12 4 4 -center 4.2 2 2 -o conf.gro")
    call(folder, "gmx grompp -maxwarn 2")


def main(threads: str, balancing: str, *launcher: str) -> None:
    """Without balancing, the result must be that of a plain run with as many threads."""
    mdrun = [*MDRUN.split(), "-ntomp", threads]
    fixed = [*mdrun, "-dlb", "no", "-reprod"]
    env = {**MPI_AS_ROOT, "OMP_WAIT_POLICY": "passive", "OMPI_MCA_mpi_yield_when_idle": "1"}
    plain = Workload(["mpirun", "-np", "2", *fixed], "confout.gro", env, make_slab)
    inputs = Path(os.environ["BENCH_SCRATCH"]) / f"slab-{threads}"
    reference = prepare(plain, inputs)
    command = fixed if balancing == "no" else [*mdrun, "-dlb", "yes"]
    job = Job(replace(plain, command=command, env={}), inputs, launcher)
    try:
        if not wait_for([job], job.began + HANG_SECONDS):
            raise JobError("GROMACS hangs")
        if job.digest() != reference.digest and balancing == "no":
            raise JobError("the result differs from the plain run's")
        print(f"cost {1e3 * job.seconds:.3f}")
    finally:
        job.close()


if __name__ == "__main__":
    try:
        main(*sys.argv[1:])
    except JobError as error:
        sys.exit(f"slab: {error}")
