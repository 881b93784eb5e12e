#!/usr/bin/env bash
# unique-types.sh FILE...: fails if two of the C++ files define a type of one name in one namespace.
# The linker would give both the same templates and inline functions, without a warning.
# It relies on clang-format, which indents no namespace.
set -euo pipefail
awk '
  FNR == 1 { depth = 0 }
  /^namespace.*\{$/ { scope[++depth] = ($2 == "{" ? "(anonymous)" : $2) "::" }
  /^\}  \/\/ namespace/ { --depth }
  /^(struct|class|union|enum) [^;]*\{/ {
    name = ""
    for (level = 1; level <= depth; ++level) name = name scope[level]
    if (name ~ /anonymous/) next
    sub(/^(struct|class|union|enum)( class)? (alignas\([^)]*\) |\[\[[^]]*\]\] )*/, "")
    name = name $1
    if (name in defined && defined[name] != FILENAME) {
      printf "%s:%d: %s is also defined in %s\n", FILENAME, FNR, name, defined[name] >"/dev/stderr"
      status = 1
    }
    defined[name] = FILENAME
  }
  END { exit status }
' "$@"
