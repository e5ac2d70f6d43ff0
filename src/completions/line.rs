//! Reads a command line that is still being typed, which clap itself would refuse.

use std::collections::BTreeMap;

use clap::{Arg, Command};

use crate::leading_flags;

/// Stands for the cursor while the line is split, so that a last word that is empty is still a word.
const CURSOR: char = '\0';

#[derive(Debug, Default)]
pub struct Line {
    /// The first subcommand.
    pub command: String,
    /// The words before the last that are neither subcommands, flags nor their values.
    pub positionals: Vec<String>,
    /// By long name. One that takes no value has an empty one.
    pub flags: BTreeMap<String, String>,
    /// The flag whose value is being typed, if it is not a positional word.
    pub open_flag: Option<String>,
    /// What comes before `typed` in the last word, such as `--pod=web-0,`.
    pub prefix: String,
    /// As much of the name as has been typed.
    pub typed: String,
}

impl Line {
    /// `None` within quotes, in the name of a flag, and where a subcommand is due.
    pub fn parse(text: &str, cli: Command) -> Option<Self> {
        let mut words = shell_words::split(&format!("{text}{CURSOR}")).ok()?;
        let last = words.pop()?;
        let last = last.strip_suffix(CURSOR)?;

        let words =
            leading_flags::move_behind_subcommand(words.into_iter().map(Into::into).collect());

        let mut line = Self::default();
        let mut command = &cli;
        for word in words.into_iter().skip(1) {
            let word = word.into_string().ok()?;
            if command.has_subcommands() {
                command = command.find_subcommand(&word)?;
                if line.command.is_empty() {
                    command.get_name().clone_into(&mut line.command);
                }
            } else {
                line.add(word, command);
            }
        }
        if command.has_subcommands() {
            return None;
        }

        let mut typed = last;
        if line.open_flag.is_none() && last.starts_with('-') {
            let (flag, value) = find_flag(last, command)?;
            line.open_flag = Some(flag.get_long()?.to_owned());
            typed = value?;
        }
        if line.open_flag.is_some() {
            typed = typed.rsplit(',').next()?;
        }
        line.prefix = last.strip_suffix(typed)?.to_owned();
        line.typed = typed.to_owned();
        Some(line)
    }

    /// The whole of the last word.
    pub fn word(&self) -> String {
        format!("{}{}", self.prefix, self.typed)
    }

    fn add(&mut self, word: String, command: &Command) {
        if let Some(flag) = self.open_flag.take() {
            self.flags.insert(flag, word);
        } else if !word.starts_with('-') {
            self.positionals.push(word);
        } else if let Some((flag, value)) = find_flag(&word, command) {
            let name = flag.get_long().unwrap_or_default().to_owned();
            if value.is_none() && flag.get_action().takes_values() && !flag.is_require_equals_set()
            {
                self.open_flag = Some(name);
            } else {
                self.flags
                    .insert(name, value.unwrap_or_default().to_owned());
            }
        }
    }
}

/// The flag in `--namespace`, `--namespace=shop`, `-n`, `-nshop` or `-n=shop`, and the value if the word has it.
fn find_flag<'a, 'w>(word: &'w str, command: &'a Command) -> Option<(&'a Arg, Option<&'w str>)> {
    let mut flags = command.get_arguments();
    if let Some(long) = word.strip_prefix("--") {
        let (name, value) = match long.split_once('=') {
            Some((name, value)) => (name, Some(value)),
            None => (long, None),
        };
        return Some((flags.find(|flag| flag.get_long() == Some(name))?, value));
    }
    let mut characters = word.strip_prefix('-')?.chars();
    let short = characters.next()?;
    let value = match characters.as_str() {
        "" => None,
        rest => Some(rest.strip_prefix('=').unwrap_or(rest)),
    };
    Some((flags.find(|flag| flag.get_short() == Some(short))?, value))
}
