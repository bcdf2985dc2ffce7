#!/bin/sh
#SBATCH --job-name=claims-heat
#SBATCH --nodes=3
#SBATCH --ntasks-per-node=1
#SBATCH --exclusive
#SBATCH --time=30

# One rank a node, unbound, so that each can claim any core of its node. The claim grows and
# shrinks inside this allocation: it never gets a fourth node, and Slurm still counts a node that
# it has left as this job's. Submitted again, the job goes on from its last checkpoint.
set -- --size 8191 --removal two-phase --checkpoint plate.state.npy --png plate.png "$@"
if [ -f plate.state.npy ]; then set -- "$@" --resume plate.state.npy; fi
exec claims run --hosts "$(scontrol show hostnames)" -- claims-heat "$@"
