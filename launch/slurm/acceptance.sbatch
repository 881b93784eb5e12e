#!/usr/bin/env bash
# Checks Phasor on this cluster, and ends with a table: sbatch acceptance.sbatch
#SBATCH --nodes=2 --ntasks-per-node=4 --gpus-per-node=4 --exclusive --mem=0 --time=00:20:00
# Slurm runs a copy of this file, and knows where the original is.
original=$(scontrol show job "$SLURM_JOB_ID" | sed -n 's/^ *Command=\(.*\)\/[^/]*\.sbatch.*/\1/p' | head -n 1)
job=$(PATH=$original:$PATH:launch/slurm command -v phasor-job) || job=phasor-job
exec "$job" acceptance --out "runs/acceptance-$SLURM_JOB_ID" "$@"
