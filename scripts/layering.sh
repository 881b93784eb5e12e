#!/usr/bin/env bash
# layering.sh [TREE]: fails if an include breaks a rule of docs/architecture.md. The top folders use
# each other as the table below says, subfolders form no circle, and only a task includes its files.
set -euo pipefail
cd "${1:-$(dirname "${BASH_SOURCE[0]}")/..}"

may_use='platform:
encodings:platform
models:platform encodings
datasets:platform
checkpoints:platform
launch:platform encodings models datasets checkpoints
examples:platform encodings
tests:platform encodings models datasets checkpoints launch'

folders=()
while IFS=: read -r folder _; do
  if [[ -d $folder ]]; then folders+=("$folder"); fi
done <<<"$may_use"

{ grep -rnE --include='*.cpp' --include='*.h' --include='*.cu' --include='*.cuh' \
  '^\s*#\s*include\s*["<]' "${folders[@]}" || true; } | sort | MAY_USE=$may_use awk -F: '
function refuse(place, why) { print place why > "/dev/stderr"; failed = 1 }

# Notes an edge between the two children of the deepest folder that holds both files. The files that
# lie directly in a folder count as one more child of it.
function link(file, header, place,    a, b, n, m, i, parent, from, to) {
  n = split(file, a, "/"); m = split(header, b, "/")
  for (i = 1; i < n && i < m && a[i] == b[i]; ++i) parent = parent a[i] "/"
  from = parent (i < n ? a[i] "/" : ""); to = parent (i < m ? b[i] "/" : "")
  if (from == to || (from, to) in edge) return
  edge[from, to] = place
  next_of[from] = next_of[from] " " to
}

function visit(node, path,    targets, n, i) {
  state[node] = "open"
  n = split(next_of[node], targets, " ")
  for (i = 1; i <= n; ++i) {
    if (state[targets[i]] == "open") {
      refuse(edge[node, targets[i]], ", which closes the circle" \
             substr(path, index(path " ", " " targets[i] " ")) " -> " targets[i])
    } else if (!state[targets[i]]) {
      visit(targets[i], path " -> " targets[i])
    }
  }
  state[node] = "done"
}

BEGIN {
  n = split(ENVIRON["MAY_USE"], rows, "\n")
  for (i = 1; i <= n; ++i) { split(rows[i], row, ":"); may_use[row[1]] = row[2] }
}
{
  split($0, quoted, /["<>]/); header = quoted[2]
  split($1, own, "/"); depth = split(header, used, "/")
  place = $1 ":" $2 ": includes " header
  if (("/" header) ~ /\/\.\.?\// || used[1] == "") {
    refuse(place, "; name it from the root of the repository")
  } else if (!(used[1] in may_use) || own[1] == "tests") {
    next
  } else if (used[1] != own[1]) {
    if (!index(" " may_use[own[1]] " ", " " used[1] " "))
      refuse(place, ", but " own[1] " may use " (may_use[own[1]] ? may_use[own[1]] : "no other folder"))
  } else if (header ~ /^launch\/tasks\// && depth > 3 && index($1, "launch/tasks/" used[3] "/") != 1) {
    refuse(place, ", which belongs to one task; use the interfaces in launch/trainer/task")
  } else {
    link($1, header, place)
  }
}
END {
  for (pair in edge) { split(pair, ends, SUBSEP); starts[ends[1]] }
  for (start in starts) if (!state[start]) visit(start, " " start)
  exit failed
}'
