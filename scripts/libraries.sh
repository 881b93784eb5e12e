# shellcheck shell=bash
# Copies programs and libraries out of a conda environment, which is the current folder. Sourced.

mpi_programs=(bin/{mpirun,prte,prted,prterun} lib/pmix/pmix_mca_pcompress_zlib.so)

# Prints the real file of each of the environment's binaries among the arguments, and of each of its
# libraries that they load.
loaded_files() {
  { printf '%s\n' "$@" && ldd "$@" | sed -n 's/.* => \(.*\) (0x.*/\1/p'; } |
    xargs -d '\n' realpath --relative-base . | grep -v '^/' | sort -u
}

# copy_with_mpi FOLDER BINARY...: copies the binaries and a working mpirun, with all that they load
# and the links to it. That includes libstdc++, as a host's may be too old for them.
copy_with_mpi() {
  local folder=$1 files link target
  mapfile -t files < <(loaded_files "${mpi_programs[@]}" "${@:2}")
  cp --parents --remove-destination -t "$folder" "${files[@]}" share/{openmpi,pmix,prte}/help-*.txt \
    etc/{openmpi,pmix,prte}-mca-params.conf etc/prte-default-hostfile
  while IFS= read -r -d '' link; do
    target=$(realpath -m --relative-base . "$link")
    if [[ -f $folder/$target && -d $folder/${link%/*} ]]; then ln -sfrT "$folder/$target" "$folder/$link"; fi
  done < <(find bin lib -maxdepth 2 -type l \( -path 'bin/*' -o -name '*.so*' \) -print0)
}
