#!/usr/bin/env bash
# Trains under mpirun, saves five minutes before the time limit, and requeues itself. Submit it from
# the source folder: sbatch launch/slurm/mpirun.sbatch [sweep] CONFIG --out DIR
#SBATCH --nodes=2 --ntasks-per-node=8 --gpus-per-node=8 --cpus-per-task=8
#SBATCH --time=04:00:00 --signal=B:USR1@300 --requeue --open-mode=append
set -uo pipefail
source launch/slurm/job.sh

./run exec mpirun --bind-to none phasor "${arguments[@]}" &
job=$!
# mpirun hands SIGUSR1 on to the ranks. SIGTERM would leave them no time to save.
trap 'kill -USR1 "$job"; signalled=1' USR1
trap 'kill -USR1 "$job"; signalled=1 cancelled=1' TERM
while true; do
  signalled=0
  wait "$job"
  status=$?
  ((signalled && status > 128)) || break
done
finish "$status"
