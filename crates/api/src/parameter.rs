//! What a service's owner offers to operators, and the one check of a value against it.

use std::{fmt, sync::OnceLock};

use configurator_util::{
    lean_regex::LeanRegex,
    text::{PLAIN, is_plain, quoted, suggest},
};
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{Range, lifetime::MaxTtl};

/// A parameter's value.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(untagged)]
pub enum Scalar {
    #[strum(transparent)]
    Boolean(bool),
    #[strum(transparent)]
    Integer(i64),
    #[strum(transparent)]
    Text(String),
}

impl Scalar {
    fn type_name(&self) -> &'static str {
        match self {
            Self::Boolean(_) => "boolean",
            Self::Integer(_) => "integer",
            Self::Text(_) => "string",
        }
    }
}

/// A parameter, or a family of them if the name ends in `.*`.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ParameterSchema {
    pub name: String,
    #[serde(flatten)]
    pub domain: Domain,
    /// The keys that a family takes; without it, plain text.
    pub key: Option<Pattern>,
    pub default: Option<Scalar>,
    #[serde(rename = "maxTTL")]
    pub max_ttl: Option<MaxTtl>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub description: String,
}

/// The values that a parameter takes.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "lowercase")]
pub enum Domain {
    Boolean,
    Integer {
        min: Option<i64>,
        max: Option<i64>,
    },
    Enum {
        values: Vec<String>,
    },
    /// A setting with a `range` is a number. It is stored as a string, since released readers know no other type.
    String {
        pattern: Option<Pattern>,
        range: Option<Box<Range>>,
    },
}

/// Why a service does not take `name: value`.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ParameterError {
    #[error("unknown parameter {}; {suggestion}", quoted(name))]
    Unknown { name: String, suggestion: String },
    #[error("{family}: the key {} is not {allowed}", quoted(key))]
    BadKey {
        family: String,
        key: String,
        allowed: String,
    },
    #[error("{name}: {reason}")]
    BadValue { name: String, reason: ValueError },
    /// A setting of the program's that is not offered.
    #[error("{name} {why}")]
    Refused { name: String, why: String },
    /// It may be a setting that is offered.
    #[error(
        "waiting for the program to list its settings, to check {}",
        quoted(name)
    )]
    NotListedYet { name: String },
}

/// Why a parameter does not take a value.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
pub enum ValueError {
    #[error("{} is not {allowed}", quoted(value))]
    OutOfDomain { value: String, allowed: String },
    #[error("YAML read the value as the {} {value}; quote it, and give {allowed}", value.type_name())]
    Unquoted { value: Scalar, allowed: String },
    /// A parameter in the legacy form lacks this key.
    #[error("it has no {0}")]
    NoCommand(&'static str),
}

impl ParameterSchema {
    /// `drain.` for the family `drain.*`.
    pub fn family(&self) -> Option<&str> {
        let prefix = self.name.strip_suffix('*')?;
        if prefix.ends_with('.') {
            Some(prefix)
        } else {
            None
        }
    }

    /// `web-3` for `drain.web-3`, if this is the family `drain.*`.
    pub fn key_of<'a>(&self, name: &'a str) -> Option<&'a str> {
        name.strip_prefix(self.family()?)
    }

    /// The item whose schema covers the parameter `name`: the one of that name, or else the family with the longest
    /// prefix.
    pub fn find<'a, T>(
        items: &'a [T],
        schema_of: fn(&T) -> &Self,
        name: &str,
    ) -> Result<&'a T, ParameterError> {
        for item in items {
            let schema = schema_of(item);
            if schema.name == name && schema.family().is_none() {
                return Ok(item);
            }
        }
        let closest_family = items
            .iter()
            .filter_map(|item| Some((item, schema_of(item).key_of(name)?)))
            .min_by_key(|(_, key)| key.len());
        let Some((item, key)) = closest_family else {
            let known = items.iter().map(|item| schema_of(item).name.as_str());
            return Err(ParameterError::Unknown {
                name: name.to_owned(),
                suggestion: suggest(name, known),
            });
        };
        schema_of(item).check_key(key)?;
        Ok(item)
    }

    pub fn check_key(&self, key: &str) -> Result<(), ParameterError> {
        if is_allowed(key, self.key.as_ref()) {
            return Ok(());
        }
        Err(ParameterError::BadKey {
            family: self.name.clone(),
            key: key.to_owned(),
            allowed: describe_allowed(self.key.as_ref()),
        })
    }
}

impl Domain {
    /// Text that matches the pattern, or without one, plain text.
    pub const fn text(pattern: Option<Pattern>) -> Self {
        Self::String {
            pattern,
            range: None,
        }
    }

    /// Whether its values are neither numbers nor choices.
    pub fn is_text(&self) -> bool {
        matches!(self, Self::String { range: None, .. })
    }

    /// The value in this domain's own type, or why it is refused and what is allowed.
    pub fn accept(&self, value: &Scalar) -> Result<Scalar, ValueError> {
        let typed = match (self, value) {
            (_, Scalar::Text(text)) => self.parse(text),
            (Self::Boolean, Scalar::Boolean(_)) | (Self::Integer { .. }, Scalar::Integer(_)) => {
                Some(value.clone())
            }
            _ => {
                return Err(ValueError::Unquoted {
                    value: value.clone(),
                    allowed: self.to_string(),
                });
            }
        };
        match typed {
            Some(typed) if self.contains(&typed) => Ok(typed),
            _ => Err(ValueError::OutOfDomain {
                value: value.to_string(),
                allowed: self.to_string(),
            }),
        }
    }

    fn parse(&self, text: &str) -> Option<Scalar> {
        match self {
            Self::Boolean => text.to_lowercase().parse().ok().map(Scalar::Boolean),
            Self::Integer { .. } => text.parse().ok().map(Scalar::Integer),
            Self::Enum { .. } | Self::String { .. } => Some(Scalar::Text(text.to_owned())),
        }
    }

    fn contains(&self, value: &Scalar) -> bool {
        match (self, value) {
            (Self::Boolean, Scalar::Boolean(_)) => true,
            (Self::Integer { min, max }, Scalar::Integer(number)) => {
                (min.unwrap_or(i64::MIN)..=max.unwrap_or(i64::MAX)).contains(number)
            }
            (Self::Enum { values }, Scalar::Text(text)) => values.contains(text),
            (Self::String { pattern, range }, Scalar::Text(text)) => match range {
                Some(range) => range.contains(text),
                None => is_allowed(text, pattern.as_ref()),
            },
            _ => false,
        }
    }
}

impl fmt::Display for Domain {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Boolean => f.write_str("true or false"),
            Self::Integer { min, max } => match (min, max) {
                (Some(min), Some(max)) => write!(f, "an integer from {min} to {max}"),
                (Some(min), None) => write!(f, "an integer of at least {min}"),
                (None, Some(max)) => write!(f, "an integer of at most {max}"),
                (None, None) => f.write_str("an integer"),
            },
            Self::Enum { values } => write!(f, "one of {}", values.join(", ")),
            Self::String { pattern, range } => match range {
                Some(range) => range.fmt(f),
                None => f.write_str(&describe_allowed(pattern.as_ref())),
            },
        }
    }
}

fn is_allowed(text: &str, pattern: Option<&Pattern>) -> bool {
    match pattern {
        Some(pattern) => pattern.matches(text),
        None => is_plain(text),
    }
}

fn describe_allowed(pattern: Option<&Pattern>) -> String {
    match pattern {
        Some(pattern) => format!("text matching {}", pattern.source),
        None => PLAIN.to_owned(),
    }
}

/// A regex that must match all of a text. It is compiled on first use, since a fleet's reports hold thousands.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Pattern {
    pub source: String,
    #[serde(skip)]
    compiled: OnceLock<Option<LeanRegex>>,
}

impl Pattern {
    pub fn new(source: &str) -> Result<Self, regex::Error> {
        let regex = LeanRegex::whole(source)?;
        Ok(Self {
            source: source.to_owned(),
            compiled: OnceLock::from(Some(regex)),
        })
    }

    /// For a regex that is known to be valid. One that is not matches nothing.
    pub fn lazy(source: String) -> Self {
        Self {
            source,
            compiled: OnceLock::new(),
        }
    }

    pub fn matches(&self, text: &str) -> bool {
        let compiled = self
            .compiled
            .get_or_init(|| LeanRegex::whole(&self.source).ok());
        compiled.as_ref().is_some_and(|regex| regex.is_match(text))
    }
}

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.source == other.source
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn values_are_checked_against_their_domain() {
        let boolean = json!({"type": "boolean"});
        let plain = json!({"type": "string"});
        let workers = json!({"type": "integer", "min": 1, "max": 64});
        let level = json!({"type": "enum", "values": ["debug", "off"]});
        let size = json!({"type": "string", "pattern": r"\d+mb|none"});
        let table = [
            (&boolean, json!("True"), Ok(json!(true))),
            (&boolean, json!(false), Ok(json!(false))),
            (&boolean, json!("yes"), Err("is not true or false")),
            (&boolean, json!(1), Err("quote it")),
            (&workers, json!("64"), Ok(json!(64))),
            (&workers, json!(65), Err("is not an integer from 1 to 64")),
            (&workers, json!("1.5"), Err("is not an integer")),
            (&level, json!("off"), Ok(json!("off"))),
            (&level, json!(false), Err("quote it")),
            (&level, json!("loud"), Err("is not one of debug, off")),
            (&size, json!("10mb"), Ok(json!("10mb"))),
            (&size, json!("10mb\n"), Err("is not text matching")),
            (&size, json!("x none"), Err("is not text matching")),
            (&plain, json!("a b"), Err("is not plain text")),
        ];
        for (domain, value, expected) in table {
            let got = from_value::<Domain>(domain.clone())
                .unwrap()
                .accept(&from_value(value.clone()).unwrap());
            match expected {
                Ok(accepted) => assert_eq!(json!(got.unwrap()), accepted),
                Err(words) => assert!(
                    got.as_ref().unwrap_err().to_string().contains(words),
                    "{value}: {got:?}"
                ),
            }
        }
    }

    #[test]
    fn the_most_specific_schema_is_found() {
        let schemas: Vec<ParameterSchema> = from_value(json!([
            {"name": "log.*", "type": "boolean"},
            {"name": "log.db.*", "type": "boolean", "key": "[a-z]+"},
            {"name": "log.db.all", "type": "boolean"},
        ]))
        .unwrap();
        let find = |name| {
            let found = ParameterSchema::find(&schemas, |schema| schema, name);
            found.map(|schema| schema.name.as_str())
        };
        assert_eq!(find("log.web"), Ok("log.*"));
        assert_eq!(find("log.db.pool"), Ok("log.db.*"));
        assert_eq!(find("log.db.all"), Ok("log.db.all"));
        for refused in ["log.db.7", "log.*", "log.", "log"] {
            assert!(find(refused).is_err(), "{refused}");
        }
    }
}
