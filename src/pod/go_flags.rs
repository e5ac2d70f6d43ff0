//! Rewrites command lines that were written for Go's `flag` package into what clap reads.
//!
//! devopsext/configurator has no subcommand and takes klog's flags, and becomes `run`. pfnet/ns-reloader becomes
//! `exec`. To both, one dash is as good as two, and the first word that is no flag ends the flags.

use std::{ffi::OsString, slice};

use clap::{Command, CommandFactory};
use configurator_util::{console::complain, go::parse_bool};

use super::Cli;

/// klog's flags have no effect here. These take a value,
const KLOG_OPTIONS: [&str; 5] = [
    "log_backtrace_at",
    "log_dir",
    "log_file_max_size",
    "stderrthreshold",
    "vmodule",
];
/// and these do not.
const KLOG_SWITCHES: [&str; 5] = [
    "add_dir_header",
    "alsologtostderr",
    "logtostderr",
    "skip_headers",
    "skip_log_headers",
];

/// Takes and returns the whole command line, with the program's name. Other subcommands are left alone.
pub fn translate(arguments: Vec<OsString>) -> Vec<OsString> {
    let [program, first, rest @ ..] = arguments.as_slice() else {
        return arguments;
    };
    let translated = match first.to_string_lossy().as_ref() {
        "run" => translate_run(rest),
        "exec" => translate_exec(rest),
        "-h" | "--help" | "-V" => return arguments,
        flag if flag.starts_with('-') => translate_run(&arguments[1..]),
        _ => return arguments,
    };
    [vec![program.clone()], translated].concat()
}

fn translate_run(arguments: &[OsString]) -> Vec<OsString> {
    let run = subcommand("run");
    let mut translated = vec![OsString::from("run")];
    let mut has_podname = false;
    let mut rest = arguments.iter();
    while let Some(argument) = rest.next() {
        let Some(flag) = GoFlag::parse(argument) else {
            // devopsext/configurator ignores the rest. It needs `-podname`, so without that this is a mistake.
            if has_podname && argument.to_str().is_some() {
                complain(
                    "warning: an argument is not a flag, so it and all that follow it are ignored",
                );
                break;
            }
            translated.push(argument.clone());
            continue;
        };
        has_podname |= flag.name == "podname";
        match flag.name {
            "version" if flag.value.map(parse_bool) == Some(Ok(false)) => {}
            "version" => return vec!["--version".into()],
            name if KLOG_SWITCHES.contains(&name) => {}
            name if KLOG_OPTIONS.contains(&name) => {
                flag.take_value(&mut rest);
            }
            _ => translated.extend(flag.translate(&run, argument, &mut rest)),
        }
    }
    translated
}

fn translate_exec(arguments: &[OsString]) -> Vec<OsString> {
    let exec = subcommand("exec");
    let mut translated = vec![OsString::from("exec")];
    let mut rest = arguments.iter();
    while let Some(argument) = rest.next() {
        let Some(flag) = GoFlag::parse(argument) else {
            // This is `--` or the program, and what follows is the program's own.
            translated.push(argument.clone());
            translated.extend(rest.cloned());
            break;
        };
        translated.extend(flag.translate(&exec, argument, &mut rest));
    }
    translated
}

fn subcommand(name: &str) -> Command {
    Cli::command()
        .find_subcommand(name)
        .cloned()
        .unwrap_or_default()
}

/// `-name` or `-name=value`, with one dash or two.
struct GoFlag<'a> {
    name: &'a str,
    value: Option<&'a str>,
}

impl<'a> GoFlag<'a> {
    fn parse(argument: &'a OsString) -> Option<Self> {
        let text = argument.to_str()?;
        let flag = text.strip_prefix("--").or(text.strip_prefix('-'))?;
        let (name, value) = match flag.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (flag, None),
        };
        if name.is_empty() {
            return None;
        }
        Some(Self { name, value })
    }

    /// To Go the next argument is the value, even if it starts with a dash.
    fn take_value(&self, rest: &mut slice::Iter<OsString>) -> Option<OsString> {
        match self.value {
            Some(value) => Some(value.into()),
            None => rest.next().cloned(),
        }
    }

    /// Returns the flag as one argument for clap, or `None` if it is to be left out.
    fn translate(
        &self,
        command: &Command,
        original: &OsString,
        rest: &mut slice::Iter<OsString>,
    ) -> Option<OsString> {
        let name = self.name;
        if !takes_value(command, name) {
            // `-h` and `-v2` are clap's short flags. Of a longer word with one dash, clap would see only a letter.
            let is_short = name.trim_end_matches(|c: char| c.is_ascii_digit()).len() < 2;
            return Some(match self.value {
                _ if is_short => original.clone(),
                Some(value) => format!("--{name}={value}").into(),
                None => format!("--{name}").into(),
            });
        }
        let Some(mut value) = self.take_value(rest) else {
            return Some(format!("--{name}").into());
        };
        // To these tools an empty value is the same as none. An empty selector is one of ours, and selects all.
        if value.is_empty() && name != "namespace-selector" {
            return None;
        }
        // klog's level is any integer.
        if name == "v"
            && let Some(Ok(level)) = value.to_str().map(str::parse::<i32>)
        {
            value = level.clamp(0, u8::MAX.into()).to_string().into();
        }
        let mut argument = OsString::from(format!("--{name}="));
        argument.push(value);
        Some(argument)
    }
}

fn takes_value(command: &Command, name: &str) -> bool {
    command.get_arguments().any(|arg| {
        let names = arg.get_long_and_visible_aliases().unwrap_or_default();
        names.contains(&name) && arg.get_action().takes_values()
    })
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use configurator_util::testing::seeded;
    use proptest::prelude::*;

    use super::*;

    fn translate_words<T: AsRef<str>>(words: &[T]) -> Vec<OsString> {
        let mut arguments = vec![OsString::from("configurator")];
        arguments.extend(words.iter().map(|word| word.as_ref().into()));
        translate(arguments)
    }

    #[track_caller]
    fn assert_translation(given: &str, expected: &str) {
        let words: Vec<_> = given.split(' ').collect();
        let expected: Vec<_> = expected.split(' ').collect();
        assert_eq!(translate_words(&words)[1..], expected);
    }

    #[test]
    fn command_lines_of_devopsext_configurator_become_run() {
        let table = [
            (
                "-config=c -podname p -v=2",
                "run --config=c --podname=p --v=2",
            ),
            (
                "-logtostderr -config c -stderrthreshold INFO -alsologtostderr=true -v 4",
                "run --config=c --v=4",
            ),
            ("run --config c -kubeconfig= -v2", "run --config=c -v2"),
            ("-config -version", "run --config=-version"),
            ("-config c -version", "--version"),
            ("-config c -version=false", "run --config=c"),
            ("-v 1000 -v -1", "run --v=255 --v=0"),
            ("-podname p -logtostderr true -v 2", "run --podname=p"),
            ("-podname p -- x", "run --podname=p"),
            ("-config a b", "run --config=a b"),
            ("-confg c", "run --confg c"),
            ("-help", "run --help"),
        ];
        for (given, expected) in table {
            assert_translation(given, expected);
        }
    }

    #[test]
    fn the_flags_of_exec_end_at_the_program() {
        let table = [
            ("exec -- app -config c", "exec -- app -config c"),
            ("exec app -config c -- x", "exec app -config c -- x"),
            (
                "exec -namespace-selector a=b -allow-empty app -v",
                "exec --namespace-selector=a=b --allow-empty app -v",
            ),
            (
                "exec --target-env-var X -kubeconfig= app",
                "exec --target-env-var=X app",
            ),
        ];
        for (given, expected) in table {
            assert_translation(given, expected);
        }
    }

    proptest! {
        #![proptest_config(seeded(200))]

        #[test]
        fn every_spelling_gives_the_same_value(
            value in "[ -~]{1,12}",
            dashes in "--?",
            is_attached: bool,
            klog_switch in prop::sample::select(&KLOG_SWITCHES[..]),
            klog_option in prop::sample::select(&KLOG_OPTIONS[..]),
        ) {
            let mut words = vec![format!("{dashes}{klog_switch}"), format!("{dashes}{klog_option}"), value.clone()];
            if is_attached {
                words.push(format!("{dashes}config={value}"));
            } else {
                words.extend([format!("{dashes}config"), value.clone()]);
            }

            let translated = translate_words(&words);

            prop_assert_eq!(&translated[1..], ["run", &format!("--config={value}")]);
            prop_assert!(Cli::try_parse_from(translated).is_ok());
        }
    }
}
