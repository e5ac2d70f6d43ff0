//! The rules that keep the values in a template data, by where the rendered text goes.

use std::borrow::Cow;

use configurator_util::text::{PLAIN, is_plain};
use minijinja::{Value, value::ValueKind};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::{Deserialize, Serialize};

/// All but the unreserved characters of RFC 3986.
const ENCODED_IN_URL: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'.')
    .remove(b'_')
    .remove(b'~');

/// It does not quote the value, which is often a token with a newline at its end.
pub const BREAKS_HEADER: &str =
    "a newline or another control character would break the line of a header";

/// Where a template's text goes, which decides what a value may look like in it.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Place {
    /// No template at all.
    Verbatim,
    File,
    /// An argument, a variable or a body: any text.
    Word,
    /// An interpreter's text or a socket's line.
    Line,
    Url,
    Header,
    Regex,
}

/// Why a value cannot stand where the template puts it.
#[derive(Debug, thiserror::Error)]
pub enum UnsafeValue {
    #[error("binary data is not text; copy it to a file with `from`")]
    Binary,
    /// It does not quote the value, which may be a password.
    #[error(
        "a value is not {PLAIN}; to pass any text, use a variable such as \"$CONFIGURATOR_VALUE\" or write the command as a list"
    )]
    NotPlain,
    #[error("{0:?} cannot be part of a URL")]
    DotSegment(String),
    #[error("{BREAKS_HEADER}")]
    ControlCharacter,
}

impl Place {
    /// What stands in the text for a `{{ … }}` that has this value.
    pub fn format(self, value: &Value) -> Result<Cow<'_, str>, UnsafeValue> {
        let text = match value.kind() {
            ValueKind::None | ValueKind::Undefined => Cow::Borrowed(""),
            ValueKind::Bool => value.is_true().to_string().into(),
            ValueKind::Bytes => return Err(UnsafeValue::Binary),
            ValueKind::Seq if self == Self::Line && value.len() > Some(0) => {
                return self.format_words(value).map(Cow::Owned);
            }
            ValueKind::String => value.as_str().unwrap_or_default().into(),
            _ => value.to_string().into(),
        };
        match self {
            Self::Line => {
                let is_number = value.is_number() || text.parse::<i64>().is_ok();
                if is_number || is_plain(&text) {
                    Ok(text)
                } else {
                    Err(UnsafeValue::NotPlain)
                }
            }
            // No encoding keeps a server from reading these as steps along the path.
            Self::Url if text == "." || text == ".." => Err(UnsafeValue::DotSegment(text.into())),
            Self::Url => Ok(utf8_percent_encode(&text, ENCODED_IN_URL)
                .to_string()
                .into()),
            Self::Header if text.contains(breaks_header) => Err(UnsafeValue::ControlCharacter),
            Self::Regex => Ok(regex::escape(&text).into()),
            Self::Verbatim | Self::File | Self::Word | Self::Header => Ok(text),
        }
    }

    /// Whether a value's text can be longer here than it is.
    pub fn escapes(self) -> bool {
        matches!(self, Self::Url | Self::Regex)
    }

    /// The items of a list with spaces between them, as in `kill {{ process.pids }}`.
    fn format_words(self, list: &Value) -> Result<String, UnsafeValue> {
        let mut line = String::new();
        for item in list.try_iter().into_iter().flatten() {
            if !line.is_empty() {
                line.push(' ');
            }
            line.push_str(&self.format(&item)?);
        }
        Ok(line)
    }
}

fn breaks_header(character: char) -> bool {
    character.is_ascii_control() && character != '\t'
}
