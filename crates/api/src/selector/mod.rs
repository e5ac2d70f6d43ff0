//! Label selectors, read from an object or from kubectl's `-l` syntax.
//!
//! kube matches selectors but neither parses nor validates them: it takes `NotIn` with no values, which selects all.

mod object;
#[cfg(test)]
mod tests;
mod text;

use configurator_util::text::{quoted, suggest};
use kube_core::{Expression, SelectorExt};
use serde_with::{DeserializeFromStr, SerializeDisplay};

use crate::Labels;

const MAX_NAME_BYTES: usize = 63;
const MAX_PREFIX_BYTES: usize = 253;
const OPERATORS: [&str; 4] = ["In", "NotIn", "Exists", "DoesNotExist"];

/// A valid selector. The default one selects everything.
#[derive(Clone, Debug, Default, PartialEq, SerializeDisplay, DeserializeFromStr)]
pub struct Selector(Box<[Expression]>);

#[derive(Debug, PartialEq, thiserror::Error)]
pub enum SelectorError {
    #[error("{} is not a label key", quoted(.0))]
    InvalidKey(String),
    #[error("{} is not a label value", quoted(.0))]
    InvalidValue(String),
    #[error("{operator} on {} needs at least one value", quoted(.key))]
    MissingValues { key: String, operator: String },
    #[error("{operator} on {} takes no values", quoted(.key))]
    UnexpectedValues { key: String, operator: String },
    #[error("unknown operator {}; {}", quoted(.0), suggest(.0, OPERATORS))]
    UnknownOperator(String),
    #[error("a `(` is not closed")]
    UnclosedList,
    #[error("a list of values follows `in` or `notin`")]
    ListWithoutOperator,
    #[error(
        "{} is not a selector: {cause}; write it like app=web,tier in (a,b),!canary",
        quoted(.text)
    )]
    InText { text: String, cause: Box<Self> },
}

impl Selector {
    fn new(expressions: Vec<Expression>) -> Result<Self, SelectorError> {
        for expression in &expressions {
            validate(expression)?;
        }
        Ok(Self(expressions.into()))
    }

    /// Selects what does not have this label.
    pub fn without(key: &'static str) -> Self {
        Self([Expression::DoesNotExist(key.to_owned())].into())
    }

    pub fn matches(&self, labels: &Labels) -> bool {
        self.0.iter().all(|expression| expression.matches(labels))
    }

    /// Each label that a pod must have, with the values of which it must have one.
    pub fn required_labels(&self) -> impl Iterator<Item = (&str, Vec<&str>)> {
        self.0.iter().filter_map(|expression| match expression {
            Expression::Equal(key, value) => Some((key.as_str(), vec![value.as_str()])),
            Expression::In(key, values) => {
                Some((key.as_str(), values.iter().map(String::as_str).collect()))
            }
            _ => None,
        })
    }

    /// Selects what both select.
    pub fn and(&self, other: &Self) -> Self {
        Self([&*self.0, &*other.0].concat().into())
    }

    pub fn selects_all(&self) -> bool {
        self.0.is_empty()
    }
}

fn validate(expression: &Expression) -> Result<(), SelectorError> {
    let (key, values) = match expression {
        Expression::Equal(key, value) | Expression::NotEqual(key, value) => (key, vec![value]),
        Expression::In(key, values) | Expression::NotIn(key, values) => {
            (key, values.iter().collect())
        }
        Expression::Exists(key) | Expression::DoesNotExist(key) => (key, vec![]),
    };
    if !is_label_key(key) {
        return Err(SelectorError::InvalidKey(key.clone()));
    }
    for value in values {
        if !value.is_empty() && !is_name(value, MAX_NAME_BYTES) {
            return Err(SelectorError::InvalidValue(value.clone()));
        }
    }
    Ok(())
}

fn is_label_key(text: &str) -> bool {
    match text.split_once('/') {
        Some((prefix, name)) => is_name(prefix, MAX_PREFIX_BYTES) && is_name(name, MAX_NAME_BYTES),
        None => is_name(text, MAX_NAME_BYTES),
    }
}

fn is_name(text: &str, max_bytes: usize) -> bool {
    let is_alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.len() <= max_bytes
        && text.starts_with(is_alphanumeric)
        && text.ends_with(is_alphanumeric)
        && text
            .chars()
            .all(|c| is_alphanumeric(c) || "-_.".contains(c))
}
