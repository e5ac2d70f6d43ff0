//! What `with` may say of a recipe.

use std::num::NonZeroU16;

use configurator_api::{Selector, lifetime::MaxTtl};
use configurator_util::{
    text::{PLAIN, is_plain, quoted},
    yaml::ConfigError,
};

use crate::shape::Text;

pub struct Setting {
    pub name: &'static str,
    pub description: &'static str,
    pub(super) syntax: Syntax,
    pub(super) target: Target,
}

/// What a setting accepts. Each is narrow enough to mean only itself in all the places where such a setting lands.
#[derive(Clone, Copy)]
pub(super) enum Syntax {
    Port,
    /// Of a file or in a URL. It may land in a template, a script, a URL or the program's own config.
    Path,
    /// A host, a user or a database. It lands only in `env`.
    Name,
    Variable,
    /// It lands only in a source's `selector`.
    Selector,
    Boolean,
    Duration,
}

/// Where a setting's value goes.
#[derive(Clone, Copy)]
pub(super) enum Target {
    /// In place of this default, wherever the recipe has it.
    Text(&'static str),
    /// Into this variable, which is otherwise unset or empty. The recipe then finds the value itself.
    Override(&'static str),
    /// Into this top-level key, which the recipe lacks.
    Key(&'static str),
    /// The value names a variable of the sidecar, which the commands get as WITH_PASSWORD. A config's own commands
    /// may run the program's client, so they also get it under this name, which that reads.
    Password(&'static str),
}

impl Setting {
    /// `None` if the recipe finds the value at run time.
    pub fn default_value(&self) -> Option<&'static str> {
        match self.target {
            Target::Text(default) => Some(default),
            Target::Override(_) | Target::Key(_) | Target::Password(_) => None,
        }
    }

    /// The default, or else a word that stands for the kind of value.
    pub fn example(&self) -> &'static str {
        self.default_value().unwrap_or(match self.syntax {
            Syntax::Port => "PORT",
            Syntax::Path => "PATH",
            Syntax::Name => "NAME",
            Syntax::Variable => "VARIABLE",
            Syntax::Selector => "SELECTOR",
            Syntax::Boolean => "true|false",
            Syntax::Duration => "DURATION",
        })
    }

    /// The error says what the setting takes.
    pub fn check(&self, value: &str) -> Result<(), String> {
        if self.syntax.accepts(value) {
            return Ok(());
        }
        let mut message = format!("`{}` must be {}", self.name, self.syntax.description());
        // What is neither a variable's name nor a path may well be the password itself.
        if !self.name.starts_with("password") {
            message += &format!(", not {}", quoted(value));
        }
        Err(message)
    }

    pub(super) fn accept<'a>(&self, text: &'a Text) -> Result<&'a str, ConfigError> {
        let value = text.as_str();
        self.check(value).map_err(|message| text.error(message))?;
        Ok(value)
    }
}

impl Syntax {
    fn accepts(self, value: &str) -> bool {
        match self {
            Self::Port => {
                let is_canonical = !value.starts_with(['+', '0']);
                is_canonical && value.parse::<NonZeroU16>().is_ok()
            }
            Self::Path => value.starts_with('/') && is_made_of(value, "/_.-"),
            Self::Name => is_plain(value),
            Self::Variable => {
                let starts_well =
                    value.starts_with(|first: char| first.is_ascii_alphabetic() || first == '_');
                starts_well && is_made_of(value, "_")
            }
            Self::Selector => value.parse::<Selector>().is_ok(),
            Self::Boolean => value.parse::<bool>().is_ok(),
            Self::Duration => value.parse::<MaxTtl>().is_ok(),
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Port => "a port from 1 to 65535",
            Self::Path => "a path that starts with / and has only letters, digits and /_.-",
            Self::Name => PLAIN,
            Self::Variable => "the name of an environment variable",
            Self::Selector => "a label selector, as for `kubectl -l`",
            Self::Boolean => "true or false",
            Self::Duration => "a duration such as 30m, 4h or 2d",
        }
    }
}

fn is_made_of(value: &str, punctuation: &str) -> bool {
    value
        .chars()
        .all(|character| character.is_ascii_alphanumeric() || punctuation.contains(character))
}
