# shellcheck shell=bash
# What the job scripts share. Sourced with their arguments: [sweep] CONFIG --out DIR ...

arguments=("$@")
[[ ${1:-} == sweep ]] || arguments=(train "$@")
out='' cancelled=0
for ((at = 0; at < ${#arguments[@]}; ++at)); do
  case ${arguments[at]} in
    --out) out=${arguments[at + 1]:-} ;;
    --out=*) out=${arguments[at]#--out=} ;;
  esac
done

# Requeues a job that ended with status $1 for lack of time, and exits. 138 is a SIGUSR1 that came
# before the program could listen.
finish() {
  if (($1 == 75 || $1 == 138)) && ((!cancelled)) && [[ -n ${SLURM_JOB_ID:-} ]] &&
    ! grep -qs '"reason": ".*STOP file' "$out/results.json" "$out/sweep.json"; then
    # One task of an array has the id of the whole array.
    if [[ -n ${SLURM_ARRAY_TASK_ID:-} ]]; then
      scontrol requeue "${SLURM_ARRAY_JOB_ID:?}_$SLURM_ARRAY_TASK_ID"
    else
      scontrol requeue "$SLURM_JOB_ID"
    fi
  fi
  exit "$1"
}
