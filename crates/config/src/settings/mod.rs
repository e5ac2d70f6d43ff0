//! `settings` and `offer`: how to ask a program for its settings, and which of them operators may set.
//!
//! `list` reads what the program prints, and `offering` holds that against the rules here.

mod list;
mod offering;
#[cfg(test)]
mod tests;

use std::{collections::BTreeMap, sync::Arc};

use configurator_api::offer::{folded, is_same_name};
use serde::{Deserialize, Serialize};

use self::list::Listed;
pub use self::{
    list::{Listing, SettingList},
    offering::Offering,
};
use crate::{
    action::Action,
    service::{Parameter, Service},
};

const MAX_NAME_BYTES: usize = 128;
const FREE_TEXT: &str = "it is free text, which can name a command, a library or a file";

/// The journal stores it with its service.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Settings {
    /// Names and patterns. `all` is here as `*`.
    pub offer: Vec<String>,
    pub list: Arc<Action>,
    /// What the parameter for a setting is made from.
    pub each: Option<Arc<Parameter>>,
    /// Names and patterns, by the reason.
    pub withhold: BTreeMap<String, Vec<String>>,
    /// The names of declared parameters, by the program's own names for them.
    pub aliases: BTreeMap<String, String>,
}

/// Why a setting is not offered. Each reads on from its name.
#[derive(Debug, strum::Display)]
pub(crate) enum Objection<'a> {
    #[strum(to_string = "is the same setting as `{0}`; set that instead")]
    Alias(&'a str),
    #[strum(to_string = "changes only with a restart of the program")]
    NeedsRestart,
    #[strum(to_string = "cannot be set, since {0}")]
    Impossible(&'a str),
    #[strum(
        to_string = "is withheld, since {0}; the service's owner can offer it by its exact name under `offer`"
    )]
    Withheld(&'a str),
    #[strum(to_string = "is not offered; the service's owner can add it to `offer`")]
    NotCovered,
}

impl Settings {
    /// What the config holds against offering a setting. `listed` is what the program says of it, if that is known.
    pub(crate) fn objection<'a>(
        &'a self,
        service: &'a Service,
        name: &str,
        listed: Option<&'a Listed>,
    ) -> Option<Objection<'a>> {
        // Two parameters for one setting would each take the other's value for the original.
        let alias = listed.and_then(|listed| listed.alias.as_deref());
        if let Some(other) = self.declared_twin(service, name).or(alias) {
            return Some(Objection::Alias(other));
        }
        if self.exact_names().any(|exact| is_same_name(exact, name)) {
            return None;
        }
        let is_text = listed.is_some_and(Listed::is_free_text);
        let reason = self
            .why_withheld(name)
            .or_else(|| self.why_withheld(self.aliases.get(name)?))
            .or_else(|| listed?.withheld.as_deref())
            .or(is_text.then_some(FREE_TEXT));
        if let Some(reason) = reason {
            return Some(Objection::Withheld(reason));
        }
        let is_covered = self.offer.iter().any(|pattern| matches(pattern, name));
        (!is_covered).then_some(Objection::NotCovered)
    }

    /// The name of the declared parameter that sets this setting.
    pub fn declared_twin<'a>(&self, service: &'a Service, name: &str) -> Option<&'a str> {
        let alias = self.aliases.get(name);
        let each = self.each.as_ref().and_then(|each| each.edit.as_ref());
        let edit = each.map(|edit| edit.for_member(name));
        let twin = service.declared().iter().find(|parameter| {
            let own_name = &parameter.schema.name;
            let edits_same_key = match (&parameter.edit, &edit) {
                (Some(own), Some(edit)) => own.is_same_key(edit),
                _ => false,
            };
            is_same_name(own_name, name) || alias == Some(own_name) || edits_same_key
        })?;
        Some(&twin.schema.name)
    }

    fn exact_names(&self) -> impl Iterator<Item = &String> {
        self.offer.iter().filter(|word| !word.contains('*'))
    }

    fn why_withheld(&self, name: &str) -> Option<&str> {
        let mut groups = self.withhold.iter();
        let (reason, _) =
            groups.find(|(_, patterns)| patterns.iter().any(|pattern| matches(pattern, name)))?;
        Some(reason)
    }
}

/// Only such a name is offered, so that it is one word in any command, statement or file.
pub(crate) fn is_setting_name(name: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphanumeric() || c == '_';
    name.len() <= MAX_NAME_BYTES
        && name.starts_with(is_letter)
        && name.chars().all(|c| is_letter(c) || c == '.' || c == '-')
}

/// Whether it is a name, in which `*` may stand for any text.
pub fn is_setting_pattern(word: &str) -> bool {
    is_setting_name(&word.replace('*', "x"))
}

/// In a pattern, `*` stands for any text.
fn matches(pattern: &str, name: &str) -> bool {
    if !pattern.contains('*') {
        return is_same_name(pattern, name);
    }
    let (pattern, name) = (
        String::from_iter(folded(pattern)),
        String::from_iter(folded(name)),
    );
    let mut parts = pattern.split('*');
    let (first, last) = (
        parts.next().unwrap_or_default(),
        parts.next_back().unwrap_or_default(),
    );
    let middle = name
        .strip_prefix(first)
        .and_then(|rest| rest.strip_suffix(last));
    let rest = middle
        .and_then(|middle| parts.try_fold(middle, |rest, part| Some(rest.split_once(part)?.1)));
    rest.is_some()
}
