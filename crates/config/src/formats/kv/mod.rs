//! `key = value` or `key value` lines without sections.

mod blocks;
pub mod detect;
mod entry;
pub mod env;
pub mod postgres;
mod profiles;
mod properties;
mod redis;
mod script;
mod syntax;
mod unknown;

use std::{collections::HashMap, ops::Range};

use configurator_api::Scalar;

use self::{entry::Entry, profiles::Profiles, syntax::Syntax, unknown::Evidence};
use super::{
    dialect::{KvDialect, Rules},
    document::{Addition, Document, Found, Occurrence, Removal},
    error::{FormatError, MAX_MEMBERS},
    lines,
    splice::{self, Splice},
};

pub struct KvFile<'a> {
    text: &'a [u8],
    syntax: Syntax,
    /// The lines for each key, by its id.
    settings: HashMap<String, Vec<Setting>>,
    /// The entry whose style an added line follows.
    model: Option<Entry>,
    /// Where the first line starts that belongs to a block.
    block: Option<usize>,
    /// Where the first two of Mosquitto's `listener` lines start.
    listeners: Vec<usize>,
    profiles: Profiles,
    evidence: Evidence,
}

struct Setting {
    entry: Entry,
    value: Range<usize>,
}

pub fn check_key(key: &[String]) -> Result<(), FormatError> {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "_-./@$*+%\"[]".contains(character);
    let name = key.join(".");
    if name.chars().all(is_allowed) && !name.starts_with('[') {
        return Ok(());
    }
    Err(FormatError::BadKey(
        "a name holds only ASCII letters, digits and _-./@$*+%\"[], and does not start with [",
    ))
}

pub fn parse<'a>(
    text: &'a [u8],
    dialect: KvDialect,
    rules: Rules,
    keys: &[&[String]],
) -> Result<KvFile<'a>, FormatError> {
    let syntax = Syntax { dialect, rules };
    let ids = keys.iter().map(|key| syntax.id(key.join(".").as_bytes()));
    let mut file = KvFile {
        text,
        syntax,
        settings: ids.map(|id| (id, Vec::new())).collect(),
        model: None,
        block: None,
        listeners: Vec::new(),
        profiles: Profiles::new(),
        evidence: Evidence::default(),
    };
    let mut previous = None;
    let mut offset = 0;
    while offset < text.len() {
        if matches!(dialect, KvDialect::Shell | KvDialect::EnvList)
            && let Some(end) = script::command_end(text, offset)?
        {
            file.note_command(offset..end);
            offset = lines::next_start(text, end);
            continue;
        }
        match syntax.read(text, offset)? {
            Some((entry, value)) => {
                if blocks::is_block(text, dialect, previous.as_ref(), &entry) {
                    file.block.get_or_insert(offset);
                }
                offset = value.end;
                previous = Some(entry.clone());
                file.note(Setting { entry, value })?;
            }
            None if dialect == KvDialect::SpringProperties => {
                file.profiles.note_comment(text, offset);
            }
            None => {}
        }
        offset = lines::next_start(text, offset);
    }
    Ok(file)
}

impl KvFile<'_> {
    /// A script's condition is in the way only of the variables that it may set.
    fn note_command(&mut self, command: Range<usize>) {
        let mut variables = script::variables(&self.text[command.clone()]);
        if variables.any(|name| self.settings.contains_key(&self.syntax.id(name))) {
            self.block.get_or_insert(command.start);
        }
    }

    fn note(&mut self, setting: Setting) -> Result<(), FormatError> {
        let Setting { entry, value } = &setting;
        let id = self.syntax.id(entry.name(self.text));
        self.profiles.note_setting(&id);
        if id == "listener" && !entry.has_sign(self.text) && self.listeners.len() < 2 {
            self.listeners.push(entry.name.start);
        }
        if self.syntax.dialect == KvDialect::Unknown {
            self.evidence
                .note(self.text, entry, &self.text[value.clone()]);
        }
        if entry.has_separator() && !value.is_empty() || self.model.is_none() {
            self.model = Some(entry.clone());
        }
        if let Some(settings) = self.settings.get_mut(&id) {
            if settings.len() == MAX_MEMBERS {
                return Err(FormatError::TooManyMembers);
            }
            settings.push(setting);
        }
        Ok(())
    }

    /// The lines that may be for `name`, in any spelling and under any profile.
    fn all_settings(&self, name: &str) -> &[Setting] {
        let id = self.syntax.id(name.as_bytes());
        self.settings.get(&id).map_or(&[], Vec::as_slice)
    }

    /// The lines for `name` that count under every profile, of which the program reads the last.
    fn settings(&self, name: &str) -> Result<Vec<&Setting>, FormatError> {
        let mut settings: Vec<&Setting> = self.all_settings(name).iter().collect();
        settings.retain(|setting| !self.profiles.is_conditional(setting.entry.name.start));
        let spelling = |setting: &Setting| setting.entry.name(self.text);
        let is_unknown = self.syntax.dialect == KvDialect::Unknown;
        // Most programs with `=` tell `http_proxy` from `HTTP_PROXY`.
        if is_unknown && self.evidence.has_signs {
            settings.retain(|setting| spelling(setting) == name.as_bytes());
        }
        let last_counts = |pair: &&[&Setting]| match (self.syntax.rules, self.syntax.dialect) {
            (_, KvDialect::Postgres) => !postgres::adds_up(name),
            (_, KvDialect::Redis) => !redis::adds_up(name),
            // sshd takes the first line, and Mosquitto all of them.
            (_, KvDialect::Unknown) => self.evidence.has_signs,
            (Rules::Legacy, _) => true,
            (Rules::Current, _) => spelling(pair[0]) == spelling(pair[1]),
        };
        if let Some(pair) = settings.windows(2).find(|pair| !last_counts(pair)) {
            let [first, second] = [pair[0], pair[1]].map(|setting| setting.entry.name.start);
            return Err(lines::duplicate_error(self.text, first, second));
        }
        Ok(settings)
    }

    fn is_overridden(&self, name: &str) -> bool {
        let last = self.all_settings(name).last();
        last.is_some_and(|setting| self.profiles.is_conditional(setting.entry.name.start))
    }

    /// The separator of `setting`, or else the model's without the padding that aligns a column.
    fn separator(&self, setting: Option<&Setting>) -> Vec<u8> {
        match (setting, &self.model) {
            (Some(Setting { entry, .. }), _) if entry.has_separator() => {
                entry.separator(self.text).to_vec()
            }
            (_, Some(model)) if model.has_separator() => {
                lines::without_padding(model.separator(self.text).to_vec())
            }
            _ => self.syntax.usual_separator().to_vec(),
        }
    }

    /// Refuses to add `name` where its program may not read the new line.
    fn check_new_name(&self, name: &str) -> Result<(), FormatError> {
        if let Some(other) = self.all_settings(name).last() {
            let offset = other.entry.name.start;
            if !self.is_overridden(name) {
                return Err(lines::other_case_error(self.text, offset));
            }
            let cause = "a Spring profile sets the key here, and it is not known whether that profile is active";
            return Err(lines::unsupported(self.text, offset, cause));
        }
        match self.syntax.dialect {
            KvDialect::Postgres => postgres::check_name(name),
            KvDialect::Shell => env::check_name(name),
            KvDialect::Unknown | KvDialect::Redis | KvDialect::EnvList if name.contains('"') => {
                Err(FormatError::BadKey(
                    "only a name in `format: properties` can hold quotes",
                ))
            }
            _ => Ok(()),
        }
    }
}

impl Document for KvFile<'_> {
    fn find(&self, key: &[String]) -> Result<Found, FormatError> {
        let name = key.join(".");
        let mut occurrences = Vec::new();
        for Setting { entry, value } in self.settings(&name)? {
            let after_key = entry.name.end..value.end;
            let (value, value_type) = self.syntax.unquote(&self.text[value.clone()]);
            occurrences.push(Occurrence {
                after_key,
                value,
                value_type,
            });
        }
        Ok(Found {
            occurrences,
            is_overridden: self.is_overridden(&name),
            kept_parents: 0,
        })
    }

    fn write_value(&self, key: &[String], value: &Scalar) -> Result<Vec<u8>, FormatError> {
        let name = key.join(".");
        let value = value.to_string();
        if value.contains('\0') {
            return Err(FormatError::BadValue("it has a NUL character"));
        }
        if let [_, second] = self.listeners[..]
            && blocks::LISTENER_SETTINGS.contains(&name.as_str())
        {
            let cause = "a second listener starts here, and the key could belong to either";
            return Err(lines::unsupported(self.text, second, cause));
        }
        let setting = self.settings(&name)?.pop();
        if setting.is_none() || self.is_overridden(&name) {
            self.check_new_name(&name)?;
        }
        let old = setting.map_or(&[][..], |setting| &self.text[setting.value.clone()]);
        let quoted = match self.syntax.dialect {
            KvDialect::Unknown => self.evidence.quote(&value, old)?,
            KvDialect::Postgres => postgres::quote(&value, old),
            KvDialect::Redis => redis::quote(&name, &value, old),
            KvDialect::Properties | KvDialect::SpringProperties => properties::quote(&value),
            dialect @ (KvDialect::Shell | KvDialect::EnvList) => env::quote(dialect, &value, old)?,
        };
        Ok([&self.separator(setting), quoted.as_bytes()].concat())
    }

    fn check_replacement(&self, key: &[String], value: &Scalar) -> Result<(), FormatError> {
        let name = key.join(".");
        match (self.syntax.dialect, &self.settings(&name)?[..]) {
            (KvDialect::Redis, [only]) => {
                let old = lines::decode(&self.text[only.value.clone()]);
                if redis::drops_subject(&name, &old, &value.to_string()) {
                    return Err(lines::adds_up_error(self.text, only.entry.name.start));
                }
                Ok(())
            }
            (KvDialect::Unknown, [first, second, ..]) if unknown::may_add_up(&name) => {
                let [first, second] = [first, second]
                    .map(|setting| lines::number(self.text, setting.entry.name.start));
                Err(FormatError::MayAddUp { first, second })
            }
            _ => Ok(()),
        }
    }

    /// The lines go last, where they also override what an `include` sets.
    fn add(&self, additions: &[Addition]) -> Result<Vec<Splice>, FormatError> {
        if additions.is_empty() {
            return Ok(Vec::new());
        }
        let Some(offset) = self.profiles.end_of_common(self.text) else {
            let cause =
                "every document is for a Spring profile, and it is not known which is active";
            return Err(lines::unsupported(self.text, 0, cause));
        };
        // The indentation, and any `export`.
        let prefix = match &self.model {
            Some(model) => &self.text[lines::start(self.text, model.name.start)..model.name.start],
            None => &[],
        };
        let line = |added: &Addition| {
            [
                prefix,
                self.syntax.new_name(added.key).as_bytes(),
                &added.after_key,
            ]
            .concat()
        };
        let added: Vec<Vec<u8>> = additions.iter().map(line).collect();
        Ok(vec![Splice::insert_lines(self.text, offset, &added)])
    }

    fn remove(&self, removals: &[Removal]) -> Result<Vec<Splice>, FormatError> {
        let mut ranges = Vec::new();
        for removal in removals {
            let settings = self.settings(&removal.key.join("."))?;
            for Setting { entry, value } in settings.into_iter().skip(removal.first) {
                ranges.push(entry.name.start..value.end);
            }
        }
        Ok(splice::delete_lines(self.text, ranges))
    }

    fn check_structure(&self) -> Result<(), FormatError> {
        let Some(offset) = self.block else {
            return Ok(());
        };
        let cause = "this belongs to a block or a statement, and only a file whose settings are lines at one level can be edited; have it include a file from a template instead";
        Err(lines::unsupported(self.text, offset, cause))
    }
}
