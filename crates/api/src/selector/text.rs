//! A selector in kubectl's `-l` syntax, which is also how the journal stores it.

use std::{fmt, str::FromStr};

use kube_core::Expression;

use super::{Selector, SelectorError};

impl FromStr for Selector {
    type Err = SelectorError;

    fn from_str(text: &str) -> Result<Self, SelectorError> {
        parse(text).map_err(|cause| SelectorError::InText {
            text: text.to_owned(),
            cause: Box::new(cause),
        })
    }
}

fn parse(text: &str) -> Result<Selector, SelectorError> {
    if text.trim().is_empty() {
        return Ok(Selector::default());
    }
    let mut expressions = Vec::new();
    for term in split_terms(text) {
        expressions.push(parse_term(term.trim())?);
    }
    Selector::new(expressions)
}

/// Splits at the commas that are not inside a list of values.
fn split_terms(text: &str) -> impl Iterator<Item = &str> {
    let mut in_list = false;
    text.split(move |c| {
        match c {
            '(' => in_list = true,
            ')' => in_list = false,
            _ => {}
        }
        c == ',' && !in_list
    })
}

fn parse_term(term: &str) -> Result<Expression, SelectorError> {
    if let Some((start, rest)) = term.split_once('(') {
        let list = rest.strip_suffix(')').ok_or(SelectorError::UnclosedList)?;
        let values = list.split(',').map(trimmed).collect();
        let words: Vec<&str> = start.split_whitespace().collect();
        return match words[..] {
            [key, "in"] => Ok(Expression::In(key.to_owned(), values)),
            [key, "notin"] => Ok(Expression::NotIn(key.to_owned(), values)),
            _ => Err(SelectorError::ListWithoutOperator),
        };
    }
    if let Some((key, value)) = term.split_once("!=") {
        return Ok(Expression::NotEqual(trimmed(key), trimmed(value)));
    }
    if let Some((key, value)) = term.split_once("==").or_else(|| term.split_once('=')) {
        return Ok(Expression::Equal(trimmed(key), trimmed(value)));
    }
    match term.strip_prefix('!') {
        Some(key) => Ok(Expression::DoesNotExist(trimmed(key))),
        None => Ok(Expression::Exists(term.to_owned())),
    }
}

fn trimmed(text: &str) -> String {
    text.trim().to_owned()
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let terms: Vec<String> = self.0.iter().map(Expression::to_string).collect();
        f.write_str(&terms.join(","))
    }
}
