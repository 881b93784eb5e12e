#!/usr/bin/env bash
# Trains under srun, saves five minutes before the time limit, and requeues itself:
# sbatch srun.sbatch [sweep|arena] CONFIG --out DIR
#SBATCH --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 --exclusive --mem=0
#SBATCH --time=04:00:00 --signal=USR1@300 --requeue --open-mode=append
# Slurm runs a copy of this file, and knows where the original is.
original=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=\(.*\)\/[^/]*\.sbatch.*/\1/p' | head -n 1)
job=$(PATH=$original:$PATH:launch/slurm command -v phasor-job) || job=phasor-job
exec "$job" srun "$@"
