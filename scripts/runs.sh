# shellcheck shell=bash
# Reads run folders. Sourced.

# Prints field $2 of each training line of run $1.
metric() { sed -n "/\"eval\"/!s/.*\"$2\":\([^,}]*\).*/\1/p" "$1/metrics.jsonl"; }

# Prints the newest whole checkpoint's step in run $1, or 0.
saved_step() {
  local folder step=0
  for folder in "$1"/checkpoints/step-????????; do
    if [[ -e $folder ]]; then step=$((10#${folder##*-})); fi
  done
  echo "$step"
}

# wait_for_step RUN STEP PID: returns when RUN has saved STEP, and fails if PID ends first.
wait_for_step() {
  while (($(saved_step "$1") < $2)); do
    kill -0 "$3" 2>/dev/null || return 1
    sleep 0.01
  done
}

# Whether runs $1 and $2 logged the same losses, and their last checkpoints hold the same bits. Both
# must have been saved without sharding.
same_bits() {
  local folder file
  folder=checkpoints/$(printf 'step-%08d' "$(saved_step "$1")")
  for file in model adam_mean adam_variance; do
    cmp -s "$1/$folder/$file.safetensors" "$2/$folder/$file.safetensors" || return 1
  done
  [[ $(metric "$1" loss) == "$(metric "$2" loss)" ]]
}

# Prints the largest difference between the losses of runs $1 and $2.
loss_gap() {
  paste <(metric "$1" loss) <(metric "$2" loss) |
    awk '{ gap = NF == 2 ? ($1 > $2 ? $1 - $2 : $2 - $1) : 1e9; if (gap > most) most = gap }
         END { printf "%.1e\n", NR ? most : 1e9 }'
}
