//! Reads YAML files as people save them, and says where they are wrong.

use std::{
    fmt,
    fs::{self, File},
    io::{self, Read},
    ops::Deref,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Deserializer, de::DeserializeOwned};
use serde_saphyr::{Error, Options, Spanned, UserMessageFormatter, budget::BudgetBreach};

use crate::text::{head, redact_urls, suggest};

const MEBIBYTE: usize = 1024 * 1024;
const MAX_FILE_BYTES: usize = 4 * MEBIBYTE;
const MAX_DOCUMENTS: usize = 10_000;
const MAX_SHOWN_KEY_BYTES: usize = 80;
const MAX_PARSER_MESSAGE_BYTES: usize = 400;

/// Something wrong in a YAML text.
#[derive(Clone, Debug, PartialEq)]
pub struct ConfigError {
    /// Counted from one; zero if no line is to blame.
    pub line: usize,
    pub message: String,
}

impl ConfigError {
    pub fn on_line(line: usize, message: impl fmt::Display) -> Self {
        Self {
            line,
            message: message.to_string(),
        }
    }

    pub fn without_line(message: impl fmt::Display) -> Self {
        Self::on_line(0, message)
    }

    pub fn in_file(self, path: &Path) -> ConfigFileError {
        ConfigFileError {
            path: path.to_owned(),
            error: self,
        }
    }
}

/// Something wrong in a YAML file.
#[derive(Clone, Debug, PartialEq)]
pub struct ConfigFileError {
    pub path: PathBuf,
    pub error: ConfigError,
}

impl std::error::Error for ConfigFileError {}

impl fmt::Display for ConfigFileError {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let path = self.path.display();
        let message = redact_urls(&self.error.message);
        match self.error.line {
            0 => write!(formatter, "{path}: {message}"),
            line => write!(formatter, "{path}:{line}: {message}"),
        }
    }
}

/// A value and the line that it starts on.
#[derive(Clone, Debug, Default)]
pub struct At<T> {
    pub value: T,
    pub line: usize,
}

impl<T> At<T> {
    /// An error on this value's line.
    pub fn error(&self, message: impl fmt::Display) -> ConfigError {
        ConfigError::on_line(self.line, message)
    }

    /// False for the default that stands in for a key that was left out.
    pub fn is_given(&self) -> bool {
        self.line != 0
    }

    /// Another value on the same line.
    pub fn with_value<U>(&self, value: U) -> At<U> {
        At {
            value,
            line: self.line,
        }
    }
}

impl<T> Deref for At<T> {
    type Target = T;

    fn deref(&self) -> &T {
        &self.value
    }
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for At<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let Spanned { value, defined, .. } = Spanned::deserialize(deserializer)?;
        Ok(Self {
            value,
            line: defined.line() as usize,
        })
    }
}

/// `path` itself, or the YAML files in that folder, sorted by name.
pub fn files(path: &Path) -> Result<Vec<PathBuf>, ConfigFileError> {
    list_files(path).map_err(|error| ConfigError::without_line(error).in_file(path))
}

/// Whether a file of this name in a folder is read.
pub fn is_file_name(name: &str) -> bool {
    let name = name.to_lowercase();
    let is_yaml = name.ends_with(".yaml") || name.ends_with(".yml");
    // A hidden file is an editor's, or the kubelet's bookkeeping.
    is_yaml && !name.starts_with('.')
}

fn list_files(path: &Path) -> io::Result<Vec<PathBuf>> {
    if !fs::metadata(path)?.is_dir() {
        return Ok(vec![path.to_owned()]);
    }
    let mut files = Vec::new();
    for entry in fs::read_dir(path)? {
        let entry = entry?;
        if is_file_name(&entry.file_name().to_string_lossy()) && entry.path().is_file() {
            files.push(entry.path());
        }
    }
    files.sort();
    Ok(files)
}

/// The text of a file in UTF-8, or in UTF-16 as PowerShell writes it.
pub fn read(path: &Path) -> Result<String, ConfigError> {
    let file = File::open(path).map_err(ConfigError::without_line)?;
    read_at_most(file, MAX_FILE_BYTES / MEBIBYTE)
}

/// Like [`read`], from any reader and with a limit of its own.
pub fn read_at_most(reader: impl Read, mebibytes: usize) -> Result<String, ConfigError> {
    let max_bytes = mebibytes * MEBIBYTE;
    let mut bytes = Vec::new();
    reader
        .take(max_bytes as u64 + 1)
        .read_to_end(&mut bytes)
        .map_err(ConfigError::without_line)?;
    if bytes.len() > max_bytes {
        return Err(ConfigError::without_line(format!(
            "the file is over the limit of {mebibytes} MiB"
        )));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed {
        let line = first_line_with(&text, char::REPLACEMENT_CHARACTER).unwrap_or(0);
        return Err(ConfigError::on_line(
            line,
            "this is not UTF-8; save the file as UTF-8",
        ));
    }
    Ok(text.into_owned())
}

/// The documents of `text` that are not empty, of which there is at least one.
pub fn documents<T: DeserializeOwned>(
    text: &str,
    adjust: impl FnOnce(&mut Options),
) -> Result<Vec<T>, ConfigError> {
    let mut options = Options::default();
    options.with_snippet = false;
    if let Some(budget) = &mut options.budget {
        budget.max_total_scalar_bytes = MAX_FILE_BYTES;
        budget.max_documents = MAX_DOCUMENTS;
        budget.enforce_alias_anchor_ratio = false;
    }
    adjust(&mut options);
    match serde_saphyr::from_multiple_with_options(text, options) {
        Ok(documents) if documents.is_empty() => {
            Err(ConfigError::without_line("the file is empty"))
        }
        Ok(documents) => Ok(documents),
        Err(error) => Err(ConfigError::on_line(
            line_of(&error),
            describe(&error, text),
        )),
    }
}

fn line_of(error: &Error) -> usize {
    error
        .location()
        .map_or(0, |location| location.line() as usize)
}

fn describe(error: &Error, text: &str) -> String {
    match error {
        Error::AliasError { error, .. } => describe(error, text),
        Error::SerdeUnknownField {
            field, expected, ..
        } => {
            let key = head(field, MAX_SHOWN_KEY_BYTES);
            let suggestion = suggest(field, expected.iter().copied());
            format!("unknown key `{key}`; {suggestion}")
        }
        Error::DuplicateMappingKey { key, .. } => {
            let key = head(key.as_deref().unwrap_or_default(), MAX_SHOWN_KEY_BYTES);
            format!("the key `{key}` is given twice; remove one")
        }
        Error::Budget {
            breach: BudgetBreach::Depth { .. },
            ..
        } => "the nesting is over the limit of 64".to_owned(),
        Error::Budget { .. } => {
            "with its aliases expanded, the file is over the limit of 4 MiB or 250,000 nodes"
                .to_owned()
        }
        _ => {
            let message = parser_message(error);
            match hint(text, line_of(error)) {
                Some(hint) => format!("{message}; {hint}"),
                None => message,
            }
        }
    }
}

/// The parser's own words, without the position that it adds to them.
fn parser_message(error: &Error) -> String {
    let message = error.render_with_formatter(&UserMessageFormatter);
    let cause = match message.rsplit_once(" at line ") {
        Some((cause, _)) => cause,
        None => &message,
    };
    head(&redact_urls(cause), MAX_PARSER_MESSAGE_BYTES).to_owned()
}

/// What a parser's complaint about this line often comes from.
fn hint(text: &str, line_number: usize) -> Option<String> {
    const UNQUOTED_TEMPLATES: [&str; 4] = [": {{", "- {{", ", {{", "[{{"];
    const NO_BREAK_SPACE: char = '\u{a0}';

    let line = text
        .lines()
        .nth(line_number.checked_sub(1)?)
        .unwrap_or_default();
    if UNQUOTED_TEMPLATES.iter().any(|start| line.contains(start)) {
        return Some("put a value that starts with {{ in quotes".to_owned());
    }
    if line.trim_start_matches(' ').starts_with('\t') {
        return Some("indent with spaces, not tabs".to_owned());
    }
    if line.starts_with("```") {
        return Some("remove the Markdown fence".to_owned());
    }
    match first_line_with(text, NO_BREAK_SPACE) {
        Some(found) if found <= line_number => Some(format!(
            "line {found} has a no-break space, as text copied from a web page does"
        )),
        _ => None,
    }
}

/// Counted from one.
fn first_line_with(text: &str, character: char) -> Option<usize> {
    let index = text.lines().position(|line| line.contains(character))?;
    Some(index + 1)
}
