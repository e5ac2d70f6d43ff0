
# Succeeds if the cluster has something for this word.
function __fish_configurator_ask_cluster
    set -l typed (commandline -cp | string collect)
    set -g __fish_configurator_candidates (configurator __complete -- "$typed" 2>/dev/null </dev/null)
    set -q __fish_configurator_candidates[1]
end

complete -c configurator -n __fish_configurator_ask_cluster -f -a '$__fish_configurator_candidates'
# After a flag that takes a value, fish looks only at that flag's rules.
complete -c configurator -n __fish_configurator_ask_cluster -x -a '$__fish_configurator_candidates' \
    -s n -l namespace -l context -l pod -l service -l name -l recipe -l with
