#!/usr/bin/env bash
# Trains under srun, saves five minutes before the time limit, and requeues itself. Submit it from
# the source folder: sbatch launch/slurm/srun.sbatch CONFIG --out RUN
#SBATCH --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 --cpus-per-task=8
#SBATCH --time=04:00:00 --signal=USR1@300 --requeue --open-mode=append
set -uo pipefail

# Slurm signals the ranks themselves. On preemption this shell must outlive their save.
trap : TERM
srun --mpi=pmix --kill-on-bad-exit build/bin/phasor train "$@"
status=$?

if ((status == 75)) && [[ -n ${SLURM_JOB_ID:-} ]]; then scontrol requeue "$SLURM_JOB_ID"; fi
exit "$status"
