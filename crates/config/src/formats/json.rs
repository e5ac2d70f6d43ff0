//! Finds keys in JSON, by the raw values that serde_json borrows from the text.

use std::{fmt, ops::Range};

use configurator_api::Scalar;
use jsonc_parser::{Scanner, ScannerOptions, tokens::Token};
use serde::{
    Deserialize, Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    dialect::Dialect,
    document::ValueType,
    error::{FormatError, MAX_MEMBERS},
    lines,
    paths::Paths,
    tree::{Content, Index, Layout, Member, Syntax, Tree, Wanted},
};

const SYNTAX: Syntax = Syntax {
    quote,
    needs_space_after_colon: false,
};

pub fn parse(text: &[u8], dialect: Dialect, paths: Paths) -> Result<Tree<'_>, FormatError> {
    let source = blank_out_extensions(lines::utf8(text)?, dialect);
    // serde_json skips over a raw value without recursion, however deep it is.
    let root: &RawValue = match serde_json::from_str(&source) {
        Ok(root) => root,
        Err(error) => return Err(explain(&error, &source)),
    };
    let object = range_in(&source, root);
    if text[object.start] != b'{' {
        let line = lines::number(text, object.start);
        return Err(FormatError::NotAMapping { line });
    }
    let mut index = Index::new(paths);
    let mapping = index.open_root(Layout::Flow { open: object.start }, 0)?;
    read_object(&source, object, mapping, &mut index)?;
    Ok(Tree::new(text, SYNTAX, index))
}

/// The error in the whole of `source`, with the remedy if it is only a trailing comma.
fn explain(error: &serde_json::Error, source: &str) -> FormatError {
    let as_jsonc = blank_out_extensions(source, Dialect::Jsonc);
    if serde_json::from_str::<&RawValue>(&as_jsonc).is_err() {
        return syntax_error(error, 1);
    }
    FormatError::Syntax {
        line: error.line(),
        cause: "it has a bracket after a comma, which needs `format: jsonc`".to_owned(),
    }
}

/// `source` with spaces for its comments and, in `jsonc`, for its trailing commas. Every offset and line stays.
///
/// A file that has comments has a program that takes them, so they are no error in plain `json`.
fn blank_out_extensions(source: &str, dialect: Dialect) -> String {
    let mut blanked = source.to_owned();
    let mut blank_out = |range: Range<usize>| {
        let blank = |byte| if byte == b'\n' { '\n' } else { ' ' };
        let blanks: String = source[range.clone()].bytes().map(blank).collect();
        blanked.replace_range(range, &blanks);
    };
    let mut scanner = Scanner::new(source, &ScannerOptions::default());
    let mut comma = None;
    let mut follows_value = false;
    // What the scanner refuses stays, and serde_json then tells the cause.
    while let Ok(Some(token)) = scanner.scan() {
        let range = scanner.token_start()..scanner.token_end();
        if let Token::CommentLine(_) | Token::CommentBlock(_) = token {
            blank_out(range);
            continue;
        }
        if let (Some(comma), Token::CloseBrace | Token::CloseBracket) = (comma.take(), &token) {
            blank_out(comma);
        }
        if token == Token::Comma && follows_value && dialect == Dialect::Jsonc {
            comma = Some(range);
        }
        follows_value = !matches!(token, Token::OpenBrace | Token::OpenBracket | Token::Comma);
    }
    blanked
}

/// Reads the members of `object` into `mapping`, and goes into those that are on the way to a key.
fn read_object(
    source: &str,
    object: Range<usize>,
    mapping: usize,
    index: &mut Index,
) -> Result<(), FormatError> {
    let text = source.as_bytes();
    let error_in = |offset, error| syntax_error(&error, lines::number(text, offset));
    let RawMembers(members) = serde_json::from_str(&source[object.clone()])
        .map_err(|error| error_in(object.start, error))?;
    let unquote = |range: &Range<usize>| {
        serde_json::from_str::<String>(&source[range.clone()])
            .map_err(|error| error_in(range.start, error))
    };

    for (key, value) in members {
        let key = range_in(source, key);
        let value = range_in(source, value);
        let name = unquote(&key)?;
        let content = match text[value.start] {
            b'{' => Content::Mapping,
            b'[' => Content::List,
            b'"' => Content::Scalar(unquote(&value)?, ValueType::String),
            _ => Content::Scalar(source[value.clone()].to_owned(), ValueType::Other),
        };
        let mut wanted = index.wanted_id(mapping, &name).map(|id| Wanted {
            id,
            inner: None,
            problem: None,
        });
        if let (Some(wanted), Content::Mapping) = (&mut wanted, &content) {
            let inner = index.open_inner(Layout::Flow { open: value.start }, mapping, &name);
            read_object(source, value.clone(), inner, index)?;
            wanted.inner = Some(inner);
        }
        let member = Member {
            key,
            value,
            content,
            ends_in_block_scalar: false,
        };
        index.push(mapping, &name, member, wanted)?;
    }
    Ok(())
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
