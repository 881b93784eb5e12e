#!/usr/bin/env bash
# Compiles and links the CUDA and NCCL build for sm_80 and sm_90 into build-cuda-check/, with no
# need of a GPU. Host code is not optimised, so the program is only good for this check.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
source "$root/scripts/environment.sh"
source "$root/scripts/build.sh"
program=$root/build-cuda-check/bin/phasor

create_environment cuda13
enter_environment "$(environment_prefix cuda13)"
build_preset cuda-check "$root/build-cuda-check"

# expect TEXT CMD...: fails unless CMD prints TEXT.
expect() {
  [[ $("${@:2}") == *"$1"* ]] || die "expected $1 in the output of: ${*:2}"
}
expect libnccl.so readelf --dynamic "$program"
expect libtorch_cuda.so readelf --dynamic "$program"
expect sm_80 cuobjdump --list-elf "$program"
expect sm_90 cuobjdump --list-elf "$program"
"$program" --version
# The CPU kernels use extensions that GCC reads otherwise than Clang.
find "$root"/{platform,datasets} -name '*_cpu.cpp' -exec \
  x86_64-conda-linux-gnu-g++ -std=c++20 -fsyntax-only "-I$root" {} +
say "the CUDA and NCCL build links, with kernels for sm_80 and sm_90"
