#!/usr/bin/env bash
# Runs one point of a sweep per task, and requeues it until it is done. Submit it from the source
# folder, with the indices that `phasor sweep --dry-run` lists:
# sbatch --array=0-23 launch/slurm/array.sbatch CONFIG --out DIR
#SBATCH --nodes=1 --ntasks-per-node=8 --gpus-per-node=8 --cpus-per-task=8
#SBATCH --time=04:00:00 --signal=B:USR1@300 --requeue --open-mode=append
exec bash launch/slurm/mpirun.sbatch sweep "$@" --index "$SLURM_ARRAY_TASK_ID"
