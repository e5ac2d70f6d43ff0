//! Takes `configurator -n shop status` for `configurator status -n shop`, as kubectl does.
//!
//! They cannot be clap's global flags, since not every subcommand has them, and the sidecar's mean something else.

use std::ffi::OsString;

use clap::CommandFactory;

use super::Cli;

const FLAGS_WITH_VALUE: [&str; 8] = [
    "-n",
    "--namespace",
    "--context",
    "--kubeconfig",
    "-l",
    "--selector",
    "-o",
    "--output",
];
const ALL_NAMESPACES: [&str; 2] = ["-A", "--all-namespaces"];

/// Takes and returns the whole command line, with the program's name. That of a sidecar is left alone.
pub fn move_behind_subcommand(arguments: Vec<OsString>) -> Vec<OsString> {
    let Some((program, mut rest)) = arguments.split_first() else {
        return arguments;
    };
    if !rest
        .iter()
        .take(2)
        .any(|word| words_of_flag(word).is_some())
    {
        return arguments;
    }

    let cli = Cli::command();
    let mut command = Some(&cli);
    let mut names = vec![program.clone()];
    let mut flags = Vec::new();
    while let (Some(parent), Some(word)) = (command.filter(|it| it.has_subcommands()), rest.first())
    {
        if let Some(count) = words_of_flag(word) {
            let Some((flag, after)) = rest.split_at_checked(count) else {
                return arguments;
            };
            flags.extend_from_slice(flag);
            rest = after;
        } else if word.as_encoded_bytes().starts_with(b"-") {
            break;
        } else {
            // A misspelt subcommand moves too, so that the error is about it.
            command = parent.find_subcommand(word);
            names.push(word.clone());
            rest = &rest[1..];
        }
    }

    let is_bare = names.len() == 1;
    let wants_help = rest.iter().all(|word| word == "-h" || word == "--help");
    if is_bare && wants_help
        || names
            .last()
            .is_some_and(|name| name == "help" || name == "version")
    {
        flags.clear();
    }
    [&names, &flags, rest].concat()
}

/// How many words the flag takes up with its value. `None` for any other argument.
fn words_of_flag(argument: &OsString) -> Option<usize> {
    let text = argument.to_str()?;
    if FLAGS_WITH_VALUE.contains(&text) {
        return Some(2);
    }
    let name = text.split('=').next()?;
    // `-namespace` and `-listen` are flags of the sidecar, in Go's spelling.
    let is_short = name.starts_with("-n") && name != "-namespace" || name.starts_with("-o");
    (is_short || FLAGS_WITH_VALUE.contains(&name) || ALL_NAMESPACES.contains(&text)).then_some(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn kubectls_flags_move_behind_a_subcommand_and_all_else_stays() {
        let table = [
            ("c -n shop get redis", "c get -n shop redis"),
            ("c -n status get", "c get -n status"),
            ("c --context=a -n b status", "c status --context=a -n b"),
            ("c -n b rollout status x", "c rollout status -n b x"),
            ("c rollout -n b status x", "c rollout status -n b x"),
            ("c -nshop -A status", "c status -nshop -A"),
            ("c -o json -l a=b status", "c status -o json -l a=b"),
            ("c -oyaml --selector=a get", "c get -oyaml --selector=a"),
            ("c -listen status", "c -listen status"),
            ("c -n shop stauts", "c stauts -n shop"),
            ("c -n shop --help", "c --help"),
            ("c -n shop version", "c version"),
            ("c -namespace status", "c -namespace status"),
            ("c run --namespace a b", "c run --namespace a b"),
            ("c get -n shop", "c get -n shop"),
            ("c --namespace a --config b", "c --namespace a --config b"),
            ("c -n", "c -n"),
            ("c", "c"),
        ];
        for (given, expected) in table {
            let moved = move_behind_subcommand(given.split(' ').map(OsString::from).collect());
            assert_eq!(moved, expected.split(' ').collect::<Vec<_>>());
        }
    }
}
