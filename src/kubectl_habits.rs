//! Tells someone who has typed what kubectl takes what to type here.

use std::ffi::OsString;

use clap::{
    Error,
    builder::StyledStr,
    error::{ContextKind, ContextValue},
};

/// The command that it was given to (empty for the program itself), what was typed, and the tip.
#[rustfmt::skip]
const TIPS: [(&[&str], &[&str], &str); 19] = [
    (&[""], &["delete", "remove", "rm", "revert", "reset", "rollback"], "`configurator unset` undoes a change"),
    (&[""], &["describe", "list", "ls", "show", "wait"], "`configurator status [NAME]` shows the changes, and `configurator get` the values"),
    (&[""], &["apply", "create", "edit", "patch"], "`configurator set` makes a change, and `kubectl apply` takes a Generic's manifest"),
    (&[""], &["logs", "events"], "`configurator history` shows what has happened"),
    (&[""], &["explain", "api-resources"], "`configurator knobs` lists what can be set"),
    (&[""], &["diff"], "`configurator set --dry-run` shows what would change"),
    (&[""], &["debug"], "`configurator attach` starts an agent in a running pod"),
    (&["rollout"], &["undo"], "`configurator rollout abort NAME` rolls back one that is under way, and `configurator unset NAME` removes one"),
    (&["rollout"], &["history", "list"], "`configurator status` lists the rollouts, and `configurator history` what they have done"),
    (&["extend"], &["--for", "--ttl", "--by"], "write the time to add as the last word: configurator extend NAME 1h"),
    (&["unset"], &["--for", "--ttl", "--reason", "--attach"], "that flag belongs to `set`; leave it out"),
    (&["set", "unset", "extend", "attach"], &["--force"], "--yes goes on without asking"),
    (&["set", "unset", "extend", "reapply"], &["--wait"], "it always waits for the pods, for as long as --timeout says"),
    (&["get", "knobs", "history"], &["-w", "--watch"], "`configurator status --watch` follows the changes"),
    (&["get", "set", "unset", "extend", "attach"], &["-A", "--all-namespaces"], "it works in one namespace; `status`, `knobs` and `history` take -A"),
    (&["extend", "reapply"], &["--dry-run"], "it has no dry run; `configurator status` with the same name or target shows what is in effect"),
    (&["check", "inject"], &["-f", "--filename"], "name the file without a flag"),
    (&["version"], &["--client", "--short"], "it prints only the client's version; leave the flag out"),
    // A command line that starts with a flag is taken for the sidecar's.
    (&["run"], &["--for", "--ttl", "--dry-run", "--pod", "--all", "-y", "--yes", "-w", "--watch"], "write the command, such as `set` or `status`, before this flag"),
];

/// Puts a tip in place of clap's guesses by spelling, if there is one. `arguments` begin with the program's name.
pub fn explain(mut error: Error, arguments: &[OsString]) -> Error {
    let kinds = [ContextKind::InvalidSubcommand, ContextKind::InvalidArg];
    let Some(ContextValue::String(typed)) = kinds.into_iter().find_map(|kind| error.get(kind))
    else {
        return error;
    };
    let command = match arguments.get(1).and_then(|word| word.to_str()) {
        Some("undo") => "unset",
        Some(word) if word != typed => word,
        _ => "",
    };
    let found = TIPS.iter().find(|(commands, words, _tip)| {
        commands.contains(&command) && words.contains(&typed.as_str())
    });
    if let Some((_commands, _words, tip)) = found {
        error.remove(ContextKind::SuggestedSubcommand);
        error.remove(ContextKind::SuggestedArg);
        let tips = vec![StyledStr::from(*tip)];
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(tips));
    }
    error
}

#[cfg(test)]
mod tests {
    use std::ffi::OsString;

    use super::TIPS;

    fn parse(line: &str) -> Result<(), String> {
        let words = line.split_whitespace().map(OsString::from).collect();
        crate::parse(words)
            .map(|_| ())
            .map_err(|error| error.to_string())
    }

    #[test]
    fn each_habit_gets_its_tip() {
        for (commands, words, tip) in TIPS {
            for command in commands {
                for word in words {
                    let error = parse(&format!("configurator {command} {word}")).unwrap_err();
                    assert!(error.contains(tip), "{command} {word}: {error}");
                }
            }
        }
    }

    #[test]
    fn what_has_a_plain_meaning_is_taken() {
        for line in [
            "configurator version",
            "configurator undo debug --dry-run=server",
            "configurator set a=1 deploy/web --ttl 1d --dry-run=client -o yaml",
            "configurator set --dry-run a=1 deploy/web",
            "configurator status -o yaml",
            "configurator check --config a.yaml",
        ] {
            assert_eq!(parse(line), Ok(()), "{line}");
        }
    }
}
