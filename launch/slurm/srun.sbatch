#!/usr/bin/env bash
# Trains under srun, saves five minutes before the time limit, and requeues itself. Submit it from
# the source folder: sbatch launch/slurm/srun.sbatch [sweep] CONFIG --out DIR
#SBATCH --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 --cpus-per-task=8
#SBATCH --time=04:00:00 --signal=USR1@300 --requeue --open-mode=append
set -uo pipefail
source launch/slurm/job.sh

# Slurm signals the ranks themselves. On preemption this shell must outlive their save.
trap 'cancelled=1' TERM
# --wait ends the ranks that outlive a dead one, and lets all exit with 75 after a save.
srun --mpi=pmix --wait=60 build/bin/phasor "${arguments[@]}"
finish $?
