#!/usr/bin/env bash
# Sweeps encodings of a small model on two ranks. Run it as `./run demo`.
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
printf '\nEach word of the data is followed by its copy. Only position tells which letter is next.\n' >&2
show mpirun -n 2 phasor sweep launch/configs/demo-sweep.toml --out "$PWD/runs/demo"
