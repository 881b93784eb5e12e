#!/usr/bin/env bash
# Trains a small model on two ranks, with and without a positional encoding. Run it as `./run demo`.
set -euo pipefail
cd "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")/.."
source scripts/common.sh
(($# == 0)) || die "demo takes no arguments"

show() {
  printf '\n$ %s\n' "$*" >&2
  "$@"
}

# One host needs no network, and may have fewer than two cores.
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,sm PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe

show phasor prepare synthetic --out data/synthetic
for encoding in rope none; do
  show mpirun -n 2 phasor train launch/configs/demo.toml --out "runs/demo/$encoding" \
    --set "encoding.name=$encoding"
done

printf '\nEach word of the data is followed by its copy. Only position tells which letter is next.\n'
for encoding in rope none; do
  show phasor generate "runs/demo/$encoding" --prompt 'kdbp=kdbp amcc=amcc fgha=' --tokens 4 \
    --temperature 0
done
printf '\nThe runs are in %s. The same command resumes them; delete them to start again.\n' \
  "$PWD/runs/demo"
