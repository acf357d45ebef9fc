# Completes muster's subcommands and options from its own help, and anything else as a path.

_muster() {
    local word=${COMP_WORDS[COMP_CWORD]} muster=${COMP_WORDS[0]} choices
    if ((COMP_CWORD == 1)); then
        choices=$("$muster" --help 2>/dev/null | sed -n 's/^  \([a-z]\+\)  .*/\1/p')" --help --version"
    elif [[ $word == -* ]]; then
        choices=$("$muster" "${COMP_WORDS[1]}" --help 2>/dev/null | grep '^  -' | cut -c-40 | grep -o -- '--[a-z-]\+')
    elif [[ ${COMP_WORDS[COMP_CWORD - 1]} == --precision ]]; then
        choices="strict standard fast"
    else
        return
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
}

complete -o default -F _muster muster
