//! Takes `configurator -n shop status` for `configurator status -n shop`, as kubectl does.
//!
//! They cannot be clap's global flags, since not every subcommand has them, and the sidecar's mean something else.

use std::ffi::OsString;

use clap::CommandFactory;

use super::Cli;

const LONG_FLAGS: [&str; 3] = ["--namespace", "--context", "--kubeconfig"];

/// Takes and returns the whole command line, with the program's name. One with no subcommand is left alone.
pub fn move_behind_subcommand(mut arguments: Vec<OsString>) -> Vec<OsString> {
    let mut flags_end = 1;
    while let Some(words) = arguments.get(flags_end).and_then(words_of_flag) {
        flags_end += words;
    }
    if flags_end == 1 {
        return arguments;
    }

    let cli = Cli::command();
    let mut command = &cli;
    let mut depth = 0;
    for word in arguments.iter().skip(flags_end) {
        let Some(subcommand) = command.find_subcommand(word) else {
            break;
        };
        command = subcommand;
        depth += 1;
    }
    if depth > 0 {
        arguments[1..flags_end + depth].rotate_right(depth);
    }
    arguments
}

/// How many words the flag takes up with its value. `None` for any other argument.
fn words_of_flag(argument: &OsString) -> Option<usize> {
    let text = argument.to_str()?;
    if text == "-n" || LONG_FLAGS.contains(&text) {
        return Some(2);
    }
    let (name, _value) = text.split_once('=')?;
    (name == "-n" || LONG_FLAGS.contains(&name)).then_some(1)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn cluster_flags_move_behind_a_subcommand_and_all_else_stays() {
        let table = [
            ("c -n shop get redis", "c get -n shop redis"),
            ("c -n status get", "c get -n status"),
            ("c --context=a -n b status", "c status --context=a -n b"),
            ("c -n b rollout status x", "c rollout status -n b x"),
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
