"""Which MPI's mpirun is in PATH."""

import subprocess

VERSION = subprocess.check_output(["mpirun", "--version"], text=True)
HYDRA = "HYDRA" in VERSION
OPEN_MPI_4 = "(Open MPI) 4." in VERSION or "(OpenRTE) 4." in VERSION
