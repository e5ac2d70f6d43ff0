//! Which of the flags of `Options` were given, as opposed to left to their defaults or to an earlier run.

use std::collections::BTreeMap;

use clap::{ArgMatches, Args, Command, FromArgMatches, parser::ValueSource};

use super::Options;

/// Each is one word, such as `--port=9800`.
#[derive(Debug, Default)]
pub struct GivenFlags(Vec<String>);

impl GivenFlags {
    /// These flags, and those of an earlier run that they do not replace.
    pub fn over(&self, earlier: &[String]) -> Vec<String> {
        let mut by_name = BTreeMap::new();
        for word in earlier.iter().chain(&self.0) {
            by_name.insert(word.split('=').next(), word.clone());
        }
        by_name.into_values().collect()
    }
}

/// Reads any group of flags from words, as if they were the whole command line.
pub fn parse<T: Args>(words: &[String]) -> Result<T, clap::Error> {
    let command = T::augment_args(Command::new("inject")).no_binary_name(true);
    T::from_arg_matches(&command.try_get_matches_from(words)?)
}

impl FromArgMatches for GivenFlags {
    fn from_arg_matches(matches: &ArgMatches) -> Result<Self, clap::Error> {
        let mut words = Vec::new();
        for flag in Options::augment_args(Command::new("inject")).get_arguments() {
            let id = flag.get_id().as_str();
            let name = flag.get_long().unwrap_or(id);
            if matches!(
                matches.value_source(id),
                None | Some(ValueSource::DefaultValue)
            ) {
                continue;
            }
            if !flag.get_action().takes_values() {
                words.push(format!("--{name}"));
                continue;
            }
            for value in matches.get_raw(id).into_iter().flatten() {
                words.push(format!("--{name}={}", value.to_string_lossy()));
            }
        }
        Ok(Self(words))
    }

    fn update_from_arg_matches(&mut self, matches: &ArgMatches) -> Result<(), clap::Error> {
        *self = Self::from_arg_matches(matches)?;
        Ok(())
    }
}

/// It only reads the flags that `Options` defines.
impl Args for GivenFlags {
    fn augment_args(command: Command) -> Command {
        command
    }

    fn augment_args_for_update(command: Command) -> Command {
        command
    }
}
