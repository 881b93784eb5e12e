#compdef phasor
# Tab completion for phasor in zsh. In ~/.zshrc, after compinit: source <(phasor completion zsh)
_phasor() {
  if [[ $PREFIX == ([^/]#=|)[~\$]* ]]; then
    compset -P '[^/]#='
    _files
    return
  fi
  compset -P '*[=/]'
  local head="${(j: :)words[1,CURRENT-1]} $QIPREFIX$IPREFIX" program=${(Q)words[1]} result=1
  local -a lines=(${(f)"$(${program/#\~/$HOME} --complete "$head" "$PREFIX" 2>/dev/null)"})
  lines[1]=()
  compadd -S '' -- ${(M)lines:#*[=/]} && result=0
  compadd -- ${lines:#*[=/]} && result=0
  return result
}
if [[ $funcstack[1] == _phasor ]]; then _phasor "$@"; else compdef _phasor phasor; fi
