#!/usr/bin/env bash
# Hits an exact run with one fault after another, and checks that it ends as an undisturbed one does.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
source "$root/scripts/common.sh"
source "$root/scripts/runs.sh"

usage="usage: ./run exec scripts/chaos.sh --out DIR [--faults 50] [--task text|image|video] [--context-ranks 1|2] [--seed 0]"
faults=50 task=text context=1 seed=0 out=''
while (($#)); do
  (($# > 1)) || die "$usage"
  case $1 in
    --faults | --kills) faults=$2 ;;
    --task) task=$2 ;;
    --context-ranks) context=$2 ;;
    --seed) seed=$2 ;;
    --out) out=$2 ;;
    *) die "$usage" ;;
  esac
  shift 2
done
[[ -n $out && $faults =~ ^[1-9][0-9]{0,3}$ && $seed =~ ^[0-9]{1,9}$ && $task/$context =~ ^((text|video)/[12]|image/1)$ ]] || die "$usage"
[[ ! -e $out ]] || die "--out $out: already exists"
RANDOM=$seed
library=$(dirname "$(command -v phasor)")/libphasor_faults.so
[[ -e $library ]] || die "$library is missing; run ./run build"

mkdir -p "$out/switches" "$out/hosts"
out=$(realpath "$out")
run=$out/disturbed/run log=$out/disturbed.log switches=$out/switches
phasor prepare synthetic --task "$task" --samples 50 --out "$out/disturbed/data" >/dev/null 2>&1
case $task in
  text) own='data = { path = "disturbed/data", sequence_length = 32 }
model = { preset = "gpt2-tiny", layers = 2, heads = 4, width = 64, dropout = 0.1 }
encoding.name = "carope"
eval = { every = 7, tokens = 500 }' ;;
  image) own='data = { path = "disturbed/data", image_size = 24 }
model = { preset = "vit-tiny", layers = 2, heads = 2, width = 32, patch_size = 4, drop_path = 0.1 }
encoding.name = "rope_mixed"
augment = { rand_augment = 2, erase = 0.5, mixup = 0.8, cutmix = 1 }
eval = { every = 7, attention_images = 0 }' ;;
  video) own='data = { path = "disturbed/data", frames = 2, sequence_length = 64 }
model = { preset = "llama-tiny", layers = 2, heads = 2, key_heads = 1, width = 32, dropout = 0.1 }
tower.data.image_size = 24
tower.model = { layers = 2, heads = 2, width = 16, patch_size = 8 }
encoding.name = "vrope"
eval = { every = 7, attention_records = 0 }' ;;
esac
# With a constant learning rate, no step depends on the length of the run.
cat >"$out/config.toml" <<END
task = "$task"
$own
optimizer = { lr = 2e-3, clip = 0.5 }
schedule = { name = "constant", warmup_steps = 10 }
checkpoint.every = 2
log.every = 1
train = { steps = 10000000, global_batch = 13, micro_batch = 2, threads = 1, device = "cpu", exact = true, context_ranks = $context }
END

one_host=(mpirun --oversubscribe --bind-to none --mca pml ob1 --mca btl "self,sm")
two_hosts=(bash "$root/tests/e2e/two_hosts.sh" "$out/hosts" "$switches/cut")
has_hosts=1
"${two_hosts[@]}" true >>"$log" 2>&1 || has_hosts=0

# start LAUNCHER... -- KEY=VALUE...: sets `job`. Storage faults wait for their switches.
start() {
  local launcher=()
  while [[ $1 != -- ]]; do launcher+=("$1") && shift; done
  local settings=("${@:2}")
  rm -f "$switches"/*
  "${launcher[@]}" env "LD_PRELOAD=$library" "PHASOR_FAULT_SWITCHES=$switches" \
    "PHASOR_FAILING_READS=$out/disturbed/" "PHASOR_FULL_DISK=$run/" "PHASOR_FAILING_CLOSE=$run/" \
    phasor train "$out/config.toml" --out "$run" "${settings[@]/#/--set=}" >>"$log" 2>&1 &
  job=$!
}

# Prints the processes of this run's ranks. Those of a killed mpirun are among them for a second.
find_ranks() { grep -lsxzF "PHASOR_FAULT_SWITCHES=$switches" /proc/[0-9]*/environ | cut -d/ -f3 || true; }
trap 'find_ranks | xargs -r kill -KILL 2>/dev/null' EXIT

is_running() { kill -0 "$job" 2>/dev/null; }
in_save() { compgen -G "$run/checkpoints/*.partial" >/dev/null; }
go_on() { wait_for_step "$run" $(($(saved_step "$run") + 2)) "$job"; }

declare -A counts=()
done_faults=0 on_two_hosts=0
count() {
  counts[$1]=$((${counts[$1]:-0} + 1)) done_faults=$((done_faults + 1))
  on_two_hosts=$((on_two_hosts + is_on_two))
  echo "fault $done_faults: $1; $ranks ranks$( ((!is_on_two)) || echo " on two hosts"), sharding $shard$( ((!group)) || echo " in groups of $group"); saved step $(saved_step "$run")" >&2
}

declare -A variables=(["read error"]=PHASOR_FAILING_READS ["error at close"]=PHASOR_FAILING_CLOSE ["full disk"]=PHASOR_FULL_DISK)
storage=("read error" "error at close" "full disk")
endings=("killed rank" "read error" "killed in a save" "error at close" "killed mpirun" "full disk" "frozen rank" "killed while starting")
if ((has_hosts)); then endings+=("cut cable"); fi
shards=(weights none weights optimizer weights gradients)

# A fault that strikes once must not end the job.
strike_once() {
  touch "$switches/${variables[$1]}.once"
  while [[ -e $switches/${variables[$1]}.once ]] && is_running; do sleep 0.01; done
  go_on || return
  count "$1, once"
}

end_launch() {
  local victims
  mapfile -t victims < <(find_ranks)
  case $1 in
    "killed in a save") until in_save || ! is_running; do :; done ;;
    "killed while starting") sleep "$((RANDOM % 2)).$((RANDOM % 10))" ;;
    *) sleep "0.0$((RANDOM % 10))" ;;
  esac
  case $1 in
    "killed mpirun" | "killed while starting") kill -KILL "$job" ;;
    killed*) kill -KILL "${victims[RANDOM % ${#victims[@]}]}" ;;
    "frozen rank") kill -STOP "${victims[RANDOM % ${#victims[@]}]}" ;;
    "cut cable") touch "$switches/cut" ;;
    *) touch "$switches/${variables[$1]}" ;;
  esac
  if wait "$job" 2>/dev/null; then die "launch $launch has ended with status 0 after: $1; see $log"; fi
  [[ -z ${variables[$1]:-} || -e $switches/struck ]] || die "launch $launch has ended by itself; see $log"
  count "$1"
}

for ((launch = 1; done_faults < faults; ++launch)); do
  ending=${endings[(launch - 1) % ${#endings[@]}]} ranks=$((1 + RANDOM % 4)) shard=${shards[RANDOM % 6]}
  is_on_two=$((has_hosts && RANDOM % 8 == 0)) seconds=600
  case $ending in
    "cut cable") is_on_two=1 seconds=5 ;;
    "frozen rank") ranks=$((2 + RANDOM % 3)) seconds=5 ;;
    "killed mpirun" | "killed while starting") is_on_two=0 ;;
  esac
  ranks=$((ranks + ranks % context))
  launcher=("${one_host[@]}" -n "$ranks")
  if ((is_on_two)); then ranks=2 launcher=("${two_hosts[@]}"); fi
  layout=("train.shard=$shard") group=0
  if [[ $shard != none ]] && ((ranks == 4 && RANDOM % 2)); then group=2 layout+=(train.shard_ranks=2); fi
  # It starts at once, while the ranks of a killed mpirun still live, unless its short timeout
  # would also cut its wait for their lock.
  while ((seconds < 600)) && [[ -n $(find_ranks) ]]; do sleep 0.1; done
  launches_before=$(grep -c '^start ' "$log" || true)
  start "${launcher[@]}" -- "${layout[@]}" "train.timeout_seconds=$seconds"
  if [[ $ending != "killed while starting" ]]; then
    while (($(grep -c '^start ' "$log") == launches_before)) && is_running; do sleep 0.05; done
    go_on || die "launch $launch has ended early; see $log"
    for ((left = RANDOM % 3; left > 0 && done_faults + 1 < faults; --left)); do
      strike_once "${storage[RANDOM % 3]}" || die "launch $launch has not outlived a single failure; see $log"
    done
  fi
  end_launch "$ending"
done

# The last launch stops on request, and the undisturbed run is given as many steps.
launches_before=$(grep -c '^start ' "$log" || true)
start "${one_host[@]}" -n 2 -- train.shard=none
while (($(grep -c '^start ' "$log") == launches_before)) && is_running; do sleep 0.05; done
go_on || die "the last launch has failed; see $log"
touch "$run/STOP"
wait "$job" || (($? == 75)) || die "the last launch has failed; see $log"
steps=$(saved_step "$run")
"${one_host[@]}" -n "$context" phasor train "$out/config.toml" --out "$out/calm" --set "train.steps=$steps" --set checkpoint.every=0 \
  >"$out/calm.log" 2>&1 || die "the undisturbed run has failed; see $out/calm.log"

evaluations() { grep '"eval"' "$1/metrics.jsonl" | grep -v "^{\"step\":$steps," || true; }
starts=$(sed -n 's/.*"start_step": \([1-9][0-9]*\).*/\1/p' "$run/run.json" | sort -u | wc -l)
verdict="bit for bit" status=0
same_bits "$out/calm" "$run" && [[ $(evaluations "$out/calm") == "$(evaluations "$run")" ]] || verdict=DIFFERENT status=1
if compgen -G "$run/checkpoints/*.damaged*" >/dev/null; then verdict+=", but a checkpoint was damaged" status=1; fi
((2 * starts >= launch)) || verdict+=", but too few launches got anywhere" status=1
for kind in "${!counts[@]}"; do printf '%5d %s\n' "${counts[$kind]}" "$kind"; done | sort -k2
((has_hosts)) || echo "network namespaces are not allowed here, so all ranks were on one host"
echo "$task: $done_faults faults, $on_two_hosts of them on two hosts, in $steps steps; resumed from $starts different steps; weights, moments, losses and evaluations: $verdict"
exit "$status"
