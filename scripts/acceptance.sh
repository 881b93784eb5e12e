#!/usr/bin/env bash
# Checks on several GPUs, or CPU ranks, that Phasor does what it says. docs/clusters.md has the details.
# shellcheck disable=SC2329 # `check` calls the functions.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
source "$root/scripts/common.sh"
source "$root/scripts/runs.sh"

usage="usage: ./run exec scripts/acceptance.sh --out DIR [--ranks N] [--device cuda|cpu] [-- MPIRUN_OPTION...]"
gpus=$(nvidia-smi --list-gpus 2>/dev/null | wc -l) || true
ranks=${SLURM_NTASKS:-$((gpus > 1 ? gpus : 2 + gpus))} device=cpu out=''
if ((gpus > 0)); then device=cuda; fi
while (($#)) && [[ $1 != -- ]]; do
  (($# > 1)) || die "$usage"
  case $1 in
    --ranks) ranks=$2 ;;
    --device) device=$2 ;;
    --out) out=$2 ;;
    *) die "$usage" ;;
  esac
  shift 2
done
[[ -n $out && $ranks =~ ^[1-9][0-9]*$ && $device =~ ^(cpu|cuda)$ ]] || die "$usage"
((ranks > 1)) || die "expected at least 2 ranks, found $ranks"
[[ ! -e $out ]] || die "--out $out: already exists"
# One-rank runs are meant here, whatever Slurm has allocated.
launcher=(--bind-to none "${@:2}" env -u SLURM_NTASKS)
shares_gpu=0
if [[ $device == cuda && $gpus == 1 && -z ${SLURM_NTASKS:-} ]]; then
  # NCCL refuses two ranks of one host on one GPU, so each claims a host of its own.
  shares_gpu=1
  # shellcheck disable=SC2016 # Each rank's shell expands it.
  launcher+=(NCCL_NET=Socket NCCL_SOCKET_IFNAME=lo sh -c 'NCCL_HOSTID=rank$OMPI_COMM_WORLD_RANK exec "$@"' sh)
fi
launcher+=(phasor)

# On GPUs the model spans several buckets, so that sums overlap backward.
sizes='layers = 2, heads = 4, width = 128'
if [[ $device == cuda ]]; then sizes='layers = 7, heads = 8, width = 512'; fi

mkdir -p "$out"
phasor prepare synthetic --out "$out/data" >/dev/null
cat >"$out/config.toml" <<END
task = "text"
data = { path = "data", sequence_length = 64 }
model = { preset = "gpt2-tiny", $sizes, dropout = 0.1 }
encoding.name = "carope"
eval.tokens = 0
log.every = 1

[train]
steps = 20
global_batch = $((4 * ranks + 1))
micro_batch = 2
threads = 1
device = "$device"
precision = "fp32"
END

# start RUN RANKS [KEY=VALUE...]: trains `config`, and sets `job`.
config=$out/config.toml
start() {
  local settings=("${@:3}")
  mpirun -n "$2" "${launcher[@]}" train "$config" --out "$out/$1" \
    "${settings[@]/#/--set=}" >>"$out/$1.log" 2>&1 &
  job=$!
}
train() { start "$@" && wait "$job"; }

rows=() failed=0
# check NAME CMD...: CMD may set `note`.
check() {
  local outcome=passed
  note="see the logs in $out"
  echo "checking: $1" >&2
  "${@:2}" || outcome=FAILED failed=1
  rows+=("$1" "$outcome" "$note")
}

doctor() {
  mpirun -n "$ranks" "${launcher[@]}" doctor --set "train.device=$device" >"$out/doctor.log" 2>&1 &&
    note=$(sed -n 's/^all-reduce *//p' "$out/doctor.log")
}

# follows BASE TOLERANCE RUN [KEY=VALUE...]
follows() {
  train "$3" "$ranks" "${@:4}" || return
  note="losses within $(loss_gap "$out/$1" "$out/$3")"
  awk -v gap="${note##* }" -v most="$2" 'BEGIN { exit !(gap + 0 <= most + 0) }'
}

# follows_one RUN TOLERANCE [KEY=VALUE...]
follows_one() { train "$1-one" 1 "${@:3}" && follows "$1-one" "$2" "$1" "${@:3}"; }

# demo_follows_one TASK RUN [KEY=VALUE...]: ten steps of that task's demo.
demo_follows_one() {
  local config=demo-$1 common=("data.path=$out/$1-data" train.steps=10 "train.global_batch=$((2 * ranks + 1))"
    train.threads=1 "train.device=$device" train.precision=fp32 train.shard=optimizer log.every=1)
  if [[ ! -e $out/$1-data ]]; then
    phasor prepare synthetic --task "$1" --samples 64 --out "$out/$1-data" >/dev/null 2>&1 &&
      train "$1-one" 1 "${common[@]}" || return
  fi
  follows "$1-one" 1e-3 "$2" "${common[@]}" "${@:3}"
}

exact=(train.exact=true train.precision=auto train.steps=80 checkpoint.every=5)
is_exact() {
  train "$1" "${2:-$ranks}" "${exact[@]}" && same_bits "$out/exact-one" "$out/$1" && note="bit for bit"
}

# interrupted RUN SIGNAL SHARD: resumes on fewer ranks, and without sharding.
interrupted() {
  local status=0 step
  start "$1" "$ranks" "${exact[@]}" "train.shard=$3"
  wait_for_step "$out/$1" 5 "$job" || return
  if [[ $2 == KILL ]]; then
    # The ranks of this host die with mpirun, so that they cannot finish the run.
    grep -lsx "PPid:.$job" /proc/[0-9]*/status | cut -d/ -f3 | xargs -r kill -KILL
  fi
  kill "-$2" "$job"
  wait "$job" 2>/dev/null || status=$?
  step=$(saved_step "$out/$1")
  [[ $2 == KILL || $status == 75 ]] && ((step < 80)) && is_exact "$1" $((ranks - 1)) && note+=", from step $step"
}

# Each rank gets the same work as the one rank alone.
scaling() {
  local count speeds=() each=2 model=(model.layers=4 model.width=256 data.sequence_length=256)
  if [[ $device == cuda ]]; then
    each=32 model=(model.layers=12 model.heads=12 model.width=768 data.sequence_length=1024)
  fi
  for count in 1 "$ranks"; do
    train "speed-$count" "$count" "${model[@]}" train.precision=auto model.dropout=0 \
      checkpoint.final=false "train.micro_batch=$each" "train.global_batch=$((each * count))" || return
    speeds+=("$(metric "$out/speed-$count" tokens_per_second | sort -g | sed -n 10p)")
  done
  note=$(awk -v one="${speeds[0]}" -v all="${speeds[1]}" -v n="$ranks" \
    'BEGIN { printf "%.0f tokens/s on 1, %.0f on %d: %.0f%% of linear", one, all, n, 100 * all / one / n }')
}

check doctor doctor
if ! train one 1 || ! train exact-one 1 "${exact[@]}"; then die "one rank alone failed; see the logs in $out"; fi
check "$ranks ranks follow 1" follows one 1e-4 all
check "shard = optimizer" follows all 1e-5 optimizer train.shard=optimizer
check "shard = gradients" follows all 1e-5 gradients train.shard=gradients train.recompute=true
check "shard = weights" follows all 1e-5 weights train.shard=weights
# The largest group short of all ranks, or else all.
for ((group = ranks / 2; ranks % group != 0; --group)); do :; done
if ((group > 1)); then
  check "shard_ranks = $group" follows all 1e-5 groups train.shard=weights "train.shard_ranks=$group"
else
  group=$ranks
fi
check "context_ranks = $ranks" follows all 1e-4 context "train.context_ranks=$ranks"
check "both, in bf16" follows all 2e-2 both train.shard=weights "train.context_ranks=$group" train.recompute=true train.precision=bf16
check "bf16, all-reduced in bf16" follows all 2e-2 bf16 train.precision=bf16 train.exchange=bf16 train.shard=optimizer
check "LAMB, sharded" follows_one lamb 1e-4 optimizer.name=lamb train.shard=gradients
check video demo_follows_one video video
check "video, context ranks" demo_follows_one video split-video train.shard=weights "train.context_ranks=$group"
check "batch statistics" demo_follows_one segment segment
check "exact on $ranks and 1" is_exact exact-all
check "kill and resume" interrupted killed KILL weights
check "preempt and resume" interrupted preempted USR1 gradients
if ((!shares_gpu)); then check scaling scaling; fi
printf '%-24s %-7s %s\n' check result details "${rows[@]}"
exit "$failed"
