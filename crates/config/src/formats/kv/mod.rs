//! `key = value` or `key value` lines without sections.

mod detect;
mod entry;
mod postgres;
mod properties;
mod redis;

use std::ops::Range;

use configurator_api::Scalar;

use self::entry::Entry;
use super::{
    dialect::Dialect,
    document::{Document, Occurrence, ValueType},
    error::{FormatError, MAX_MEMBERS},
    lines,
};

pub struct KvFile<'a> {
    text: &'a [u8],
    name: String,
    dialect: Dialect,
    /// The entry whose style an added line follows.
    model: Option<Entry>,
    /// The value of the last occurrence, as it is written.
    old_value: Option<Range<usize>>,
    occurrences: Vec<Occurrence>,
}

pub fn check_key(key: &[String]) -> Result<(), FormatError> {
    let is_allowed =
        |character: char| character.is_ascii_alphanumeric() || "_-./@$*+[]".contains(character);
    let name = key.join(".");
    if name.chars().all(is_allowed) && !name.starts_with('[') {
        return Ok(());
    }
    Err(FormatError::BadKey(
        "a name in kv holds only ASCII letters, digits and _-./@$*+[], and does not start with [",
    ))
}

/// Reads `text` in the given dialect, or else in the one that it looks like.
pub fn parse<'a>(
    text: &'a [u8],
    key: &[String],
    dialect: Option<Dialect>,
) -> Result<KvFile<'a>, FormatError> {
    let name = key.join(".");
    let dialect = dialect.unwrap_or_else(|| detect::dialect(text, &name));
    let mut file = KvFile {
        text,
        name,
        dialect,
        model: None,
        old_value: None,
        occurrences: Vec::new(),
    };
    let mut offset = 0;
    while offset < text.len() {
        if let Some(entry) = Entry::read(text, offset) {
            offset = file.read_entry(entry)?;
        }
        offset = lines::next_start(text, offset);
    }
    Ok(file)
}

impl KvFile<'_> {
    /// Takes note of `entry`, and returns where its value ends.
    fn read_entry(&mut self, entry: Entry) -> Result<usize, FormatError> {
        let text = self.text;
        let start = entry.name.start;
        if matches!(entry.name(text), [] | [b'[' | b'{' | b'<', ..]) {
            let cause = "it does not start with a key";
            return Err(lines::syntax_error(text, start, cause));
        }
        let end = match self.dialect {
            Dialect::Postgres => postgres::value_end(text, entry.rest.clone()),
            Dialect::Redis => redis::value_end(text, entry.rest.clone()),
            Dialect::Properties => Some(properties::value_end(text, entry.rest.clone())),
        };
        let Some(end) = end else {
            return Err(lines::syntax_error(text, start, "a quote is not closed"));
        };
        if self.is_key(entry.name(text)) {
            self.add_occurrence(&entry, entry.rest.start..end)?;
        }
        if entry.has_separator() && entry.rest.start < end || self.model.is_none() {
            self.model = Some(entry);
        }
        Ok(end)
    }

    fn is_key(&self, name: &[u8]) -> bool {
        match self.dialect {
            Dialect::Properties => properties::unquote(name) == self.name,
            Dialect::Postgres | Dialect::Redis => name.eq_ignore_ascii_case(self.name.as_bytes()),
        }
    }

    fn add_occurrence(&mut self, entry: &Entry, value: Range<usize>) -> Result<(), FormatError> {
        if self.occurrences.len() == MAX_MEMBERS {
            return Err(FormatError::TooManyMembers);
        }
        let adds_up = match self.dialect {
            Dialect::Postgres => postgres::adds_up(&self.name),
            Dialect::Redis => redis::adds_up(&self.name),
            Dialect::Properties => false,
        };
        if adds_up && let Some(first) = self.occurrences.first() {
            let first = first.after_key.start;
            return Err(lines::duplicate_error(self.text, first, value.start));
        }
        let raw = &self.text[value.clone()];
        self.occurrences.push(Occurrence {
            after_key: entry.name.end..value.end,
            value: match self.dialect {
                Dialect::Postgres => postgres::unquote(raw),
                Dialect::Redis => redis::unquote(raw),
                Dialect::Properties => properties::unquote(raw),
            },
            value_type: ValueType::Untyped,
        });
        self.old_value = Some(value);
        Ok(())
    }

    /// The separator of the key's line, or else the model's without the padding that aligns a column.
    fn separator(&self) -> Vec<u8> {
        if let (Some(last), Some(value)) = (self.occurrences.last(), &self.old_value)
            && last.after_key.start < value.start
        {
            return self.text[last.after_key.start..value.start].to_vec();
        }
        match (&self.model, self.dialect) {
            (Some(model), _) if model.has_separator() => {
                lines::without_padding(model.separator(self.text).to_vec())
            }
            (_, Dialect::Postgres) => b" = ".to_vec(),
            (_, Dialect::Redis) => b" ".to_vec(),
            (_, Dialect::Properties) => b"=".to_vec(),
        }
    }
}

impl Document for KvFile<'_> {
    fn occurrences(&self) -> &[Occurrence] {
        &self.occurrences
    }

    fn write_value(&self, value: &Scalar) -> Result<Vec<u8>, FormatError> {
        let value = value.to_string();
        if value.contains('\0') {
            return Err(FormatError::BadValue("kv cannot hold a NUL character"));
        }
        let old = &self.text[self.old_value.clone().unwrap_or_default()];
        let quoted = match self.dialect {
            Dialect::Postgres => postgres::quote(&value, old),
            Dialect::Redis => redis::quote(&self.name, &value, old),
            Dialect::Properties => properties::quote(&value),
        };
        Ok([&self.separator(), quoted.as_bytes()].concat())
    }

    /// The line goes last, where it also overrides what an `include` sets.
    fn add(&self, after_key: &[u8]) -> Result<Vec<u8>, FormatError> {
        let indentation = match &self.model {
            Some(model) => lines::indentation(self.text, model.name.start),
            None => &[],
        };
        let line = [indentation, self.name.as_bytes(), after_key].concat();
        Ok(lines::insert(self.text, self.text.len(), &[line]))
    }

    fn remove(&self, first: usize, _kept_parents: usize) -> Vec<u8> {
        let removed = self.occurrences.iter().skip(first);
        let ranges = removed.map(|occurrence| occurrence.after_key.clone());
        lines::remove(self.text, ranges)
    }

    fn dialect(&self) -> Option<Dialect> {
        Some(self.dialect)
    }
}
