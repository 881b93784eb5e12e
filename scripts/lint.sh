#!/usr/bin/env bash
# lint.sh [FILE...]: checks the files or folders, or the whole tree. `./run lint` sets up what it needs.
set -euo pipefail
root=$(dirname "$(dirname "$(readlink -f "${BASH_SOURCE[0]}")")")
source "$root/scripts/environment.sh"

paths=()
for path in "$@"; do
  [[ -e $path ]] || die "$path: no such file"
  paths+=("$(realpath --relative-to "$root" "$path")")
done
cd "$root"

formatted=() tidied=() shell=() python=() typed=()
while IFS= read -r -d '' file; do
  [[ -e $file ]] || continue # Deleted, but not yet committed.
  case $file in
    cmake/*.h | cmake/*.cpp | *.cu | *.cuh) formatted+=("$file") ;;
    *.cpp) formatted+=("$file") tidied+=("$file") ;;
    *.h)
      formatted+=("$file")
      if (($#)); then tidied+=("$file"); fi # The whole tree's sources cover its headers.
      ;;
    *.sh | *.sbatch | run | .ci/run | */phasor-job) shell+=("$file") ;;
    */test_*.py | */conftest.py) python+=("$file") ;;
    *.py) python+=("$file") typed+=("$file") ;;
  esac
done < <(git ls-files -z --cached --others --exclude-standard -- "${paths[@]}")
wait $! || die "lint needs git, and files inside a clone"

failed=()
# check NAME FILES CMD...: runs CMD on the array called FILES, unless that is empty.
check() {
  local -n files=$2
  ((${#files[@]})) || return 0
  say "$1: ${#files[@]} files"
  "${@:3}" "${files[@]}" || failed+=("$1")
}

tools=$(environment_prefix pytorch)/bin
bash scripts/layering.sh || failed+=(layering)
check clang-format formatted clang-format --dry-run --Werror
check "type names" formatted bash scripts/unique-types.sh
check shellcheck shell "$tools/shellcheck"
check "ruff check" python "$tools/ruff" check --quiet
check "ruff format" python "$tools/ruff" format --quiet --diff
check mypy typed "$tools/mypy" --no-error-summary
check clang-tidy tidied bash scripts/tidy.sh

if ((${#failed[@]})); then
  say "lint failed: ${failed[*]}"
  exit 1
fi
say "lint passed"
