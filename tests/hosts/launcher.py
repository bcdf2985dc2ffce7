#!/usr/bin/env python3
"""Usage: launcher.py -np RANKS PROGRAM [ARGUMENT...]

Starts ranks on this machine, with the options that suit whichever MPI's mpirun is in PATH. As a
module, it tells which that is.
"""

import os
import subprocess
import sys

VERSION = subprocess.check_output(["mpirun", "--version"], text=True)
HYDRA = "HYDRA" in VERSION
OPEN_MPI_4 = "(Open MPI) 4." in VERSION or "(OpenRTE) 4." in VERSION

OPEN_MPI = (
    "--allow-run-as-root --oversubscribe --bind-to none --mca pml ob1 --mca osc ^ucx "
    "--mca coll basic,libnbc,self --mca mpi_yield_when_idle 0 --mca btl self,"
) + ("vader --mca plm isolated" if OPEN_MPI_4 else "sm")
MPIRUN = ["mpirun", *([] if HYDRA else OPEN_MPI.split())]

if __name__ == "__main__":
    os.execvp(MPIRUN[0], [*MPIRUN, *sys.argv[1:]])
