# shellcheck shell=bash
# Creates and enters the conda environments of env/. Sourced by ./run, which sets `root`.

cache=${PHASOR_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/phasor}

# The folder of environment $1. The file's hash is in the name, so clones share it.
environment_prefix() {
  local hash
  hash=$(sha256sum <"${root:?}/env/$1.yml")
  echo "$cache/envs/$1-${hash:0:12}"
}

create_environment() {
  local prefix
  prefix=$(environment_prefix "$1")
  [[ -e $prefix/.complete ]] && return
  micromamba create --yes --quiet --prefix "$prefix" --file "$root/env/$1.yml" >&2
  touch "$prefix/.complete"
}

enter_environment() {
  PHASOR_PREFIX=$(environment_prefix "$1")
  export PHASOR_PREFIX PATH="$root/build/bin:$PHASOR_PREFIX/bin:$PATH" CCACHE_DIR="$cache/ccache"
  export CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_mtime,include_file_ctime
  if ((EUID == 0)); then
    export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
  fi
}
