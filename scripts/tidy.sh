#!/usr/bin/env bash
# tidy.sh FILE...: runs clang-tidy on sources, and on one source that includes each header.
#
# A pass is remembered under a hash of all that decides it: the checks, the environment, the
# compile command, and the text of the source and of the project's headers that it includes.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
source "$root/scripts/environment.sh"
cd "$root"

# Prints file $1 and the project's headers that it includes, directly or not.
included_by() {
  awk 'function visit(file,    line, parts) {
         if (file in seen) return
         seen[file]
         if ((getline line < file) < 0) return
         print file
         do {
           if (line ~ /^#include "/ && split(line, parts, "\"")) visit(parts[2])
         } while ((getline line < file) > 0)
       }
       BEGIN { visit(ARGV[1]) }' "$1"
}

# Prints a source that includes header $1, its own if it has one.
source_for() {
  local source
  for source in "${1%.h}.cpp" "${sources[@]}"; do
    if grep -qxF "$1" <<<"$(included_by "$source")"; then
      echo "$source"
      return
    fi
  done
}

# Sets `extra` to the options with which a CPU build can read CUDA host code, or fails.
find_cuda_headers() {
  local prefix nvcc headers
  nvcc=$(type -P nvcc || true)
  for prefix in "$(environment_prefix cuda13)" "$(environment_prefix cuda12)" "${nvcc%/bin/nvcc}"; do
    headers=$prefix/targets/x86_64-linux/include
    if [[ -e $headers/cusparse.h && (-e $headers/nccl.h || -e $prefix/include/nccl.h) ]]; then
      extra=("--extra-arg=-isystem$headers" "--extra-arg=-idirafter$prefix/include"
        --extra-arg=-DC10_CUDA_NO_CMAKE_CONFIGURE_FILE)
      return
    fi
  done
  return 1
}

tidy() {
  local file=$1 extra=() command key report
  # A file that this build leaves out takes the command of its nearest neighbour.
  command=$(grep -F -B1 "\"file\": \"$root/$file\"" build/compile_commands.json || true)
  if [[ -z $command && $file == *_cuda.cpp && $file != *_no_cuda.cpp ]] && ! find_cuda_headers; then
    say "$file is not tidied, for want of CUDA headers"
    return
  fi
  key=$({
    echo "$PHASOR_PREFIX ${command//"$root"/} ${extra[*]}"
    { included_by "$file" && printf '%s\n' .clang-tidy cmake/precompiled.h; } | xargs -d '\n' sha256sum
  } | sha256sum)
  key=$cache/tidy/${key:0:32}
  [[ -e $key ]] && return
  if ! report=$(clang-tidy -p build --quiet "${extra[@]}" "$file" 2>&1); then
    grep -vE '^[0-9]+ warnings? generated' <<<"$report" >&2
    return 1
  fi
  touch "$key"
}

if [[ ${1:-} == --one ]]; then
  tidy "$2"
  exit
fi

mkdir -p "$cache/tidy"
jobs=$(job_count 1536)
mapfile -t sources < <(find platform encodings models datasets checkpoints launch tests \
  -name '*.cpp' 2>/dev/null | sort)
for file in "$@"; do
  if [[ $file == *.h ]]; then source_for "$file"; else echo "$file"; fi
done | sort -u | xargs -r -d '\n' -n 1 -P "$jobs" bash scripts/tidy.sh --one
