#!/usr/bin/env bash
# Checks Phasor on this cluster, and ends with a table. Submit it from the source folder:
# sbatch launch/slurm/acceptance.sbatch
#SBATCH --nodes=2 --ntasks-per-node=4 --gpus-per-node=4 --cpus-per-task=8 --time=00:20:00
exec ./run exec scripts/acceptance.sh --out "runs/acceptance-$SLURM_JOB_ID"
