//! Finds a key in JSON, by the raw values that serde_json borrows from the text.

use std::{fmt, ops::Range};

use configurator_api::Scalar;
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    document::ValueType,
    error::{FormatError, MAX_MEMBERS},
    lines,
    tree::{Content, Layout, Mapping, Member, Syntax, Tree},
};

const SYNTAX: Syntax = Syntax {
    quote,
    needs_space_after_colon: false,
};

pub fn parse<'a>(text: &'a [u8], key: &'a [String]) -> Result<Tree<'a>, FormatError> {
    let source = lines::utf8(text)?;
    // serde_json skips over a raw value without recursion, however deep it is.
    let root: &RawValue = serde_json::from_str(source).map_err(|error| syntax_error(&error, 1))?;
    let mut object = range_in(source, root);
    if text[object.start] != b'{' {
        let line = lines::number(text, object.start);
        return Err(FormatError::NotAMapping { line });
    }
    let mut path = Vec::new();
    let mut members = 0;
    for name in key {
        let mapping = read_object(source, object, name)?;
        members += mapping.members.len();
        if members > MAX_MEMBERS {
            return Err(FormatError::TooManyMembers);
        }
        let inner = match mapping.selected() {
            Some(member) if matches!(member.content, Content::Mapping) => {
                Some(member.value.clone())
            }
            _ => None,
        };
        path.push(mapping);
        match inner {
            Some(inner) => object = inner,
            None => break,
        }
    }
    Tree::new(text, key, SYNTAX, path)
}

/// Reads the members of `object`, and selects the one called `name`.
fn read_object(source: &str, object: Range<usize>, name: &str) -> Result<Mapping, FormatError> {
    let text = source.as_bytes();
    let error_in = |offset, error| syntax_error(&error, lines::number(text, offset));
    let RawMembers(members) = serde_json::from_str(&source[object.clone()])
        .map_err(|error| error_in(object.start, error))?;
    let unquote = |range: &Range<usize>| {
        serde_json::from_str::<String>(&source[range.clone()])
            .map_err(|error| error_in(range.start, error))
    };

    let mut mapping = Mapping::new(Layout::Flow { open: object.start });
    for (key, value) in members {
        let key = range_in(source, key);
        let value = range_in(source, value);
        if unquote(&key)? == name {
            mapping.select_next(text, key.start)?;
        }
        let content = match text[value.start] {
            b'{' => Content::Mapping,
            b'[' => Content::List,
            b'"' => Content::Scalar(unquote(&value)?, ValueType::String),
            _ => Content::Scalar(source[value.clone()].to_owned(), ValueType::Other),
        };
        mapping.members.push(Member {
            key,
            value,
            content,
            ends_in_block_scalar: false,
        });
    }
    Ok(mapping)
}

/// Where `raw`, which borrows from `source`, is in it.
fn range_in(source: &str, raw: &RawValue) -> Range<usize> {
    let start = raw.get().as_ptr().addr() - source.as_ptr().addr();
    start..start + raw.get().len()
}

/// `error` is in a text that starts on `first_line` of the file.
fn syntax_error(error: &serde_json::Error, first_line: usize) -> FormatError {
    let message = error.to_string();
    let cause = message.split(" at line ").next().unwrap_or_default();
    FormatError::Syntax {
        line: first_line + error.line().saturating_sub(1),
        cause: cause.to_owned(),
    }
}

fn quote(value: &Scalar, _layout: Layout, _old: &[u8]) -> String {
    match value {
        Scalar::Text(text) => serde_json::Value::from(text.as_str()).to_string(),
        _ => value.to_string(),
    }
}

/// The keys and values of an object, in order and with any duplicates, up to one more than the limit.
struct RawMembers<'a>(Vec<(&'a RawValue, &'a RawValue)>);

impl<'de> Deserialize<'de> for RawMembers<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_map(Self(Vec::new()))
    }
}

impl<'de> Visitor<'de> for RawMembers<'de> {
    type Value = Self;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(mut self, mut object: A) -> Result<Self, A::Error> {
        while let Some(member) = object.next_entry()? {
            if self.0.len() <= MAX_MEMBERS {
                self.0.push(member);
            }
        }
        Ok(self)
    }
}
