#!/usr/bin/env bash
# Kills an exact run again and again, and checks that it ends as an undisturbed one does.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
source "$root/scripts/common.sh"
source "$root/scripts/runs.sh"

usage="usage: ./run exec scripts/chaos.sh --out DIR [--kills 50] [--seed 0]"
kills=50 seed=0 out=''
while (($#)); do
  (($# > 1)) || die "$usage"
  case $1 in
    --kills) kills=$2 ;;
    --seed) seed=$2 ;;
    --out) out=$2 ;;
    *) die "$usage" ;;
  esac
  shift 2
done
[[ -n $out && $kills =~ ^[1-9][0-9]{0,3}$ && $seed =~ ^[0-9]{1,9}$ ]] || die "$usage"
[[ ! -e $out ]] || die "--out $out: already exists"
RANDOM=$seed

mkdir -p "$out"
phasor prepare synthetic --out "$out/data" --documents 50 >/dev/null
cat >"$out/config.toml" <<END
task = "text"
data = { path = "data", sequence_length = 64 }
model = { preset = "gpt2-tiny", layers = 2, heads = 4, width = 128, dropout = 0.1 }
encoding.name = "carope"
optimizer = { lr = 2e-3, clip = 0.5 }
checkpoint.every = 2
eval = { every = 7, tokens = 500 }
log.every = 1

[train]
steps = $((16 * kills + 30))
global_batch = 13
micro_batch = 2
threads = 1
device = "cpu"
exact = true
END

# start RUN RANKS SHARD: sets `job`.
start() {
  mpirun -n "$2" --oversubscribe --bind-to none --mca pml ob1 --mca btl self,sm \
    phasor train "$out/config.toml" --out "$out/$1" --set "train.shard=$3" >>"$out/$1.log" 2>&1 &
  job=$!
}

# Sets `victims` to the ranks of the job, which may be none yet.
find_ranks() {
  mapfile -t victims < <(grep -lsx "PPid:.$job" /proc/[0-9]*/status | cut -d/ -f3)
}

in_save() { compgen -G "$out/killed/checkpoints/*.partial" >/dev/null; }

start calm 1 none
wait "$job" || die "the undisturbed run failed; see $out/calm.log"

shards=(optimizer gradients) inside=0 at_mpirun=0
for ((turn = 1; turn <= kills; ++turn)); do
  ranks=$((1 + RANDOM % 4)) shard=${shards[RANDOM % 2]} pause=$((RANDOM % 100)) choice=$RANDOM
  goal=$(($(saved_step "$out/killed") + 2 + 2 * (RANDOM % 2)))
  start killed "$ranks" "$shard"
  if ((turn % 10 == 0)); then
    moment="while starting"
    sleep "$((pause / 50)).$((pause % 50 / 5))"
    find_ranks
  else
    wait_for_step "$out/killed" "$goal" "$job" || die "launch $turn ended early; see $out/killed.log"
    find_ranks
    if ((turn % 2)); then
      moment="aiming at a save"
      until in_save || ! kill -0 "$job" 2>/dev/null; do :; done
    else
      moment="at a random moment"
      sleep "$(printf '0.%03d' $((2 * pause)))"
    fi
  fi
  # The next launch starts at once, while the ranks of a killed mpirun still live.
  if ((turn % 4 == 2 || ${#victims[@]} == 0)); then
    target=mpirun victim=$job at_mpirun=$((at_mpirun + 1))
  else
    target="a rank" victim=${victims[choice % ${#victims[@]}]}
  fi
  kill -KILL "$victim" || die "launch $turn ended before its kill; see $out/killed.log"
  wait "$job" 2>/dev/null || true
  if [[ $target != mpirun && $moment != "while starting" ]] && in_save; then inside=$((inside + 1)); fi
  echo "kill $turn: $target, $moment; $ranks ranks, sharding $shard; saved step $(saved_step "$out/killed")" >&2
done
start killed 2 none
wait "$job" || die "the last launch failed; see $out/killed.log"

starts=$(sed -n 's/.*"start_step": \([1-9][0-9]*\).*/\1/p' "$out/killed/run.json" | sort -u | wc -l)
verdict="bit for bit" status=0
same_bits "$out/calm" "$out/killed" || verdict=DIFFERENT status=1
if compgen -G "$out/killed/checkpoints/*.damaged*" >/dev/null; then verdict+=", but a checkpoint was damaged" status=1; fi
((5 * inside >= kills && 2 * starts >= kills)) || verdict+=", but the kills were too gentle" status=1
echo "$kills kills, $at_mpirun of mpirun, $inside inside a save; resumed from $starts different steps; weights, moments and losses: $verdict"
exit "$status"
