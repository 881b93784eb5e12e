# shellcheck shell=bash
# Tab completion for phasor in bash. In ~/.bashrc: source <(phasor completion bash)
_phasor() {
  # Bash replaces only $2, which starts after any = or :, so the program gets the whole line.
  local line=${COMP_LINE:0:COMP_POINT} kind word
  COMPREPLY=()
  {
    read -r kind
    while IFS= read -r word; do
      if [[ $kind == paths && -d $word ]]; then word=${word%/}; fi # Bash adds the slash.
      COMPREPLY+=("$word")
    done
  } < <("${1/#\~/"$HOME"}" --complete "${line%"$2"}" "$2" 2>/dev/null)
  # The default completion takes over for paths that start with ~ or a variable.
  if [[ $kind != words ]]; then compopt -o filenames -o default; fi
  if [[ ${COMPREPLY[0]-} == *[=/] ]]; then compopt -o nospace; fi
}
complete -F _phasor phasor
