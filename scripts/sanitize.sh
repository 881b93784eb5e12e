#!/usr/bin/env bash
# Builds and runs under sanitizers, in build-address/ or build-thread/. See docs/contributing.md.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
source "$root/scripts/environment.sh"
source "$root/scripts/build.sh"

# enter PRESET TARGET: builds the target, and puts it on PATH.
enter() {
  create_environment cpu
  enter_environment "$(environment_prefix cpu)"
  build_preset "$1" "$root/build-$1" --target "$2"
  PATH=$root/build-$1/bin:$PATH
}

fuzz() {
  local seconds=${1:-60} parser corpus failed=()
  local -a parsers=("${@:2}")
  ((${#parsers[@]})) || mapfile -t parsers < <(phasor_fuzzer)
  if [[ -w /dev/shm ]]; then export TMPDIR=/dev/shm; fi # Inputs are synced, which is slow on a disk.
  for parser in "${parsers[@]}"; do
    corpus=$root/build-address/corpus/$parser
    mkdir -p "$corpus"
    PHASOR_FUZZ=$parser phasor_fuzzer "-max_total_time=$seconds" -timeout=10 -malloc_limit_mb=1024 \
      -max_len=16384 "-artifact_prefix=$corpus-" "$corpus" >"$corpus.log" 2>&1 || failed+=("$parser")
    say "$parser: $(tail -n 1 "$corpus.log")"
  done
  ((${#failed[@]} == 0)) || die "see the logs in build-address/corpus for: ${failed[*]}"
}

# LibTorch and Open MPI keep memory until the end, and are not instrumented.
export ASAN_OPTIONS=detect_leaks=0:verify_asan_link_order=0:quarantine_size_mb=64
export UBSAN_OPTIONS=print_stacktrace=1
export TSAN_OPTIONS=halt_on_error=1:ignore_noninstrumented_modules=1
# Open MPI and UCX would patch mmap, and PMIx would map an address, where the sanitizers are.
export OMPI_MCA_memory=^patcher UCX_MEM_EVENTS=no PMIX_MCA_gds=hash
case ${1:-} in
  address)
    enter address phasor_tests
    "$root/scripts/test.sh" "${@:2}"
    ;;
  thread)
    enter thread phasor_tests
    (($# > 1)) || set -- thread '[loader],[checkpoints],[resume]'
    OMP_NUM_THREADS=1 "$root/scripts/test.sh" "${@:2}"
    ;;
  fuzz)
    enter address phasor_fuzzer
    fuzz "${@:2}"
    ;;
  *) die "expected: address [FILTER], thread [FILTER] or fuzz [SECONDS [PARSER...]]" ;;
esac
