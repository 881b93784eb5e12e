#!/usr/bin/env bash
# Builds, tests and times Phasor on a host without network or conda. docs/install.md has the details.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
source "$root/scripts/common.sh"
folder=$root/build-offline
kit=$folder/kit
archive=$root/offline-kit.tar.xz

usage() {
  cat <<'END'
Usage: scripts/gpu-check.sh [STAGE...] [exec CMD...]

  build        Build into build-offline/, for the GPUs present, or else sm_80 and sm_90
  test         Run the GPU tests
  cpu-test     Run all tests
  bench        Time a gpt2-small step on the GPU beside PyTorch
  exec CMD...  Run CMD here, with phasor and mpirun on PATH

The default is: build test bench. It needs offline-kit.tar.xz (from ./run offline-kit) in the source
folder, and on PATH: python3 with a CUDA PyTorch, nvcc, g++ 12 or newer, cmake and ninja.
END
}

need() {
  local program
  for program in "$@"; do
    command -v "$program" >/dev/null || die "$program is not on PATH; see scripts/gpu-check.sh --help"
  done
}

unpack() {
  local hash
  if [[ ! -e $archive ]]; then
    [[ -e $kit/.complete ]] && return
    die "$archive is missing; make it with ./run offline-kit on a host with a network"
  fi
  hash=$(sha256sum <"$archive")
  [[ $(cat "$kit/.complete" 2>/dev/null) == "$hash" ]] && return
  need cmake
  rm -rf "$kit"
  mkdir -p "$kit"
  (cd "$kit" && cmake -E tar xf "$archive") || die "$archive is damaged; copy it again"
  echo "$hash" >"$kit/.complete"
}

# Prints the architectures of the GPUs present, as in "80;90", or nothing.
gpu_architectures() {
  nvidia-smi --query-gpu=compute_cap --format=csv,noheader 2>/dev/null |
    grep -xE '[0-9]+\.[0-9]' | tr -d . | sort -u | paste -sd ';' || true
}

# A stage sets `note` for the table. Its failures must be returned, since `set -e` is off here.
stage_build() {
  local architectures jobs
  need python3 nvcc cmake ninja
  PHASOR_TORCH=$(python3 -c 'import importlib.util as u
print(u.find_spec("torch").submodule_search_locations[0])' 2>/dev/null) ||
    die "$(command -v python3) has no PyTorch; put a python3 that has it first on PATH"
  export PHASOR_TORCH
  architectures=$(gpu_architectures)
  : "${architectures:=80;90}"
  jobs=$(job_count 2560) || exit
  note="sm_${architectures//;/, sm_}; $jobs jobs"
  cmake -S "$root" --preset offline "-DCMAKE_CUDA_ARCHITECTURES=$architectures" &&
    cmake --build "$folder" --parallel "$jobs" -- -k 0
}

run_tests() {
  local status=0 results=$folder/test-results.txt
  : >"$results"
  phasor_tests --reporter console --reporter "automake::out=$results" "$@" || status=$?
  note=$(summarize_tests "$results")
  # Catch2 returns 4 when it skipped every test, which is right only without a GPU.
  if ((status == 4)) && [[ -z $(gpu_architectures) ]]; then
    outcome=skipped status=0
  fi
  return "$status"
}

stage_test() { run_tests '[gpu]'; }

stage_cpu-test() { run_tests; }

stage_bench() {
  note="figures above"
  (cd "$root" && python3 -m tests.bench.step --device cuda --preset gpt2-small --length 1024 \
    --batch 32 --encoding rope)
}

stages=()
while (($#)) && [[ $1 != exec ]]; do
  case $1 in
    build | test | cpu-test | bench) stages+=("$1") ;;
    help | -h | --help) usage && exit ;;
    *) die "unknown stage '$1'; expected build, test, cpu-test, bench or exec CMD..." ;;
  esac
  shift
done
(($# != 1)) || die "exec needs a command, as in: exec phasor --help"
((${#stages[@]} + $#)) || stages=(build test bench)

mkdir -p "$folder"
with_lock "$folder/.lock" unpack
export PATH="$folder/bin:$kit/bin:$PATH:${CUDA_HOME:-/usr/local/cuda}/bin"
export PHASOR_PREFIX=$kit PHASOR_PROGRAM=$folder/bin/phasor PYTHONUNBUFFERED=1
# Open MPI's parts would otherwise look for their files where they were first installed.
export OPAL_PREFIX=$kit PRTE_PREFIX=$kit PMIX_PREFIX=$kit
allow_mpirun_as_root

rows=() failed=0
for stage in "${stages[@]}"; do
  outcome=passed note='' SECONDS=0
  if [[ $stage != build && ! -x $PHASOR_PROGRAM ]]; then
    die "$PHASOR_PROGRAM is missing; run the build stage first"
  fi
  "stage_$stage" || outcome=FAILED failed=1
  rows+=("$stage" "$outcome" "$SECONDS" "$note")
  [[ $stage/$outcome != build/FAILED ]] || break
done
if ((${#rows[@]})); then
  echo
  printf '%-9s %-8s %7s  %s\n' stage result seconds details "${rows[@]}"
fi
((failed == 0)) || exit 1
if (($#)); then exec "${@:2}"; fi
