# Offers what the cluster has for this word, or else flags and files.
_configurator() {
    local candidate
    COMPREPLY=()
    while IFS= read -r candidate; do
        COMPREPLY+=("$candidate")
    done < <(configurator __complete -- "${COMP_LINE:0:COMP_POINT}" "$2" 2>/dev/null </dev/null)

    if [[ ${#COMPREPLY[@]} -eq 0 ]]; then
        _configurator_flags "$@"
    elif [[ ${COMPREPLY[0]} == *[=/.] ]]; then
        compopt -o nospace 2>/dev/null
    fi
}
