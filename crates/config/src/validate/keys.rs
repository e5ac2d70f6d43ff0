//! Reads the values that stand under several keys, and refuses keys that are out of place.

use std::time::Duration;

use configurator_api::lifetime::MaxTtl;
use configurator_util::{
    text::{quoted, regex_fault},
    time::parse_duration,
    yaml::{At, ConfigError},
};

use crate::shape::Text;

pub fn interpreter(text: &Text) -> Result<Vec<String>, ConfigError> {
    match shell_words::split(text.as_str()) {
        Ok(words) if words.is_empty() => {
            Err(text.error("the interpreter is empty; write it like `sh -c`"))
        }
        Ok(words) => Ok(words),
        Err(error) => Err(text.error(format!("bad interpreter: {error}"))),
    }
}

pub fn duration(text: &Text) -> Result<Duration, ConfigError> {
    parse_duration(text.as_str()).map_err(|error| text.error(error))
}

pub fn timeout(text: &Text) -> Result<Duration, ConfigError> {
    let timeout = duration(text)?;
    if timeout.is_zero() {
        return Err(text.error("the timeout must be greater than zero"));
    }
    Ok(timeout)
}

pub fn max_ttl(text: Option<&Text>) -> Result<Option<MaxTtl>, ConfigError> {
    let Some(text) = text.filter(|text| text.as_str() != "none") else {
        return Ok(None);
    };
    match text.as_str().parse() {
        Ok(max_ttl) => Ok(Some(max_ttl)),
        Err(error) => Err(text.error(format!("bad maxTTL {}: {error}", quoted(text.as_str())))),
    }
}

pub fn bad_regex(text: &Text, error: &regex::Error) -> ConfigError {
    text.error(format!(
        "bad regex `{}`: {}",
        text.as_str(),
        regex_fault(error)
    ))
}

/// Refuses the key if it is given. `reason` reads on from its name.
pub fn forbid<T>(key: &str, value: &Option<At<T>>, reason: &str) -> Result<(), ConfigError> {
    match value {
        Some(value) => Err(value.error(format!("`{key}` {reason}"))),
        None => Ok(()),
    }
}

/// Reads the value of a key that may be left out.
pub fn optional<T, U>(
    value: &Option<T>,
    read: impl FnOnce(&T) -> Result<U, ConfigError>,
) -> Result<Option<U>, ConfigError> {
    value.as_ref().map(read).transpose()
}
