//! Hands each question about a line to its dialect.

use std::ops::Range;

use super::{
    entry::{Entry, Signs},
    env, postgres, properties, redis, unknown,
};
use crate::formats::{
    dialect::{KvDialect, Rules},
    document::ValueType,
    dotted_key,
    error::FormatError,
    lines, plain, spring,
};

#[derive(Clone, Copy)]
pub struct Syntax {
    pub dialect: KvDialect,
    pub rules: Rules,
}

impl Syntax {
    /// The entry on the line at `offset` and its value, or `None` for a line that sets nothing.
    pub fn read(
        self,
        text: &[u8],
        offset: usize,
    ) -> Result<Option<(Entry, Range<usize>)>, FormatError> {
        let read = match self.dialect {
            KvDialect::Shell | KvDialect::EnvList => env::read(text, offset, self.dialect)?,
            _ => self.read_setting(text, offset)?,
        };
        Ok(read.map(|(entry, end)| {
            let value = entry.rest.start..end;
            (entry, value)
        }))
    }

    fn read_setting(
        self,
        text: &[u8],
        offset: usize,
    ) -> Result<Option<(Entry, usize)>, FormatError> {
        let signs = match (self.rules, self.dialect) {
            (Rules::Current, KvDialect::Redis) => Signs::None,
            (Rules::Current, KvDialect::Unknown) => Signs::Usual,
            _ => Signs::All,
        };
        let Some(entry) = Entry::read(text, offset, signs) else {
            return Ok(None);
        };
        let rest = entry.rest.clone();
        let end = match (entry.name(text), self.dialect) {
            ([b'[', ..], _) => Err(
                "it starts a section, and a file with sections needs `format: ini` or `format: toml`",
            ),
            ([b'{' | b'<', ..], _) => Err(
                "it starts a block, and only a file whose lines are all at one level can be edited",
            ),
            ([], _) => Err("it does not start with a key"),
            (_, KvDialect::Postgres) => {
                postgres::value_end(text, rest).ok_or("a quote is not closed")
            }
            (_, KvDialect::Redis) => redis::value_end(text, rest).ok_or("a quote is not closed"),
            (_, KvDialect::Unknown) => Ok(unknown::value_end(text, &entry)),
            _ => Ok(properties::value_end(text, rest)),
        };
        let end = end.map_err(|cause| lines::syntax_error(text, offset, cause))?;
        Ok(Some((entry, end)))
    }

    /// What is the same for all spellings of a name.
    pub fn id(self, name: &[u8]) -> String {
        let lower_case = || lines::decode(name).to_ascii_lowercase();
        let property = || dotted_key::without_quotes(&properties::unquote(name));
        match (self.rules, self.dialect) {
            (Rules::Current, KvDialect::Redis) => redis::newest_name(&lower_case()),
            (_, KvDialect::Unknown | KvDialect::Postgres | KvDialect::Redis) => lower_case(),
            (_, KvDialect::Shell | KvDialect::EnvList) => lines::decode(name),
            (_, KvDialect::SpringProperties) => spring::relaxed(&property()),
            (Rules::Legacy, KvDialect::Properties) => properties::unquote(name),
            (Rules::Current, KvDialect::Properties) => spring::without_plain_brackets(&property()),
        }
    }

    /// The name on a line that is added for `key`.
    pub fn new_name(self, key: &[String]) -> String {
        let name = key.join(".");
        let is_java = matches!(
            self.dialect,
            KvDialect::Properties | KvDialect::SpringProperties
        );
        match dotted_key::split_quarkus_category(&name) {
            Some([start, category, setting])
                if is_java && category.contains('.') && !category.contains('"') =>
            {
                format!("{start}.\"{category}\".{setting}")
            }
            _ => name,
        }
    }

    pub fn unquote(self, raw: &[u8]) -> (String, ValueType) {
        let value = match self.dialect {
            KvDialect::Unknown if raw.contains(&b'\n') => {
                let value = properties::unquote(raw);
                let lines: Vec<&str> = value.trim().lines().map(str::trim).collect();
                lines.join(" ")
            }
            KvDialect::Unknown => plain::unquote(raw),
            KvDialect::Postgres => postgres::unquote(raw),
            KvDialect::Redis => redis::unquote(raw),
            KvDialect::Properties | KvDialect::SpringProperties => properties::unquote(raw),
            KvDialect::EnvList => lines::decode(raw),
            KvDialect::Shell if env::is_literal(raw) => {
                return (lines::decode(raw), ValueType::Expression);
            }
            KvDialect::Shell => match env::unquote(raw) {
                (value, true) => return (value, ValueType::Expression),
                (value, false) => value,
            },
        };
        (value, ValueType::Untyped)
    }

    /// For a file that has no line to follow.
    pub fn usual_separator(self) -> &'static [u8] {
        match self.dialect {
            KvDialect::Postgres => b" = ",
            KvDialect::Redis => b" ",
            _ => b"=",
        }
    }
}
