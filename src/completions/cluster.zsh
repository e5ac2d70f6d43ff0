# Offers what the cluster has for this word, or else flags and files.
_configurator() {
    local typed="${(j: :)words[1,CURRENT-1]} $PREFIX"
    local -a candidates
    candidates=(${(f)"$(configurator __complete -- "$typed" 2>/dev/null </dev/null)"})

    if (( $#candidates == 0 )); then
        _configurator_flags "$@"
        return
    fi
    compadd -Q -S '' -- ${(M)candidates:#*[=/.]}
    compadd -Q -- ${candidates:#*[=/.]}
    return 0
}
