//! Keys as their programs write them: with quotes around a part, or with .NET's colons.

use std::path::Path;

use super::Format;

const QUARKUS_CATEGORIES: &str = "quarkus.log.category.";

impl Format {
    /// The parts of a key that is written as one string, for the file at `path`.
    pub(crate) fn split_key<'a>(self, key: &'a str, path: &Path) -> Vec<&'a str> {
        if matches!(self, Self::Json | Self::Jsonc) && is_dotnets(key, path) {
            return key.split(':').collect();
        }
        // In Java properties, the quotes belong to the name.
        let keeps_quotes = matches!(self, Self::Kv | Self::Properties);
        let mut parts = Vec::new();
        let mut rest = Some(key);
        while let Some(text) = rest {
            let end = match quoted_length(text) {
                Some(end) if !keeps_quotes => {
                    parts.push(&text[1..end - 1]);
                    end
                }
                quoted => {
                    let end = quoted.or(text.find('.')).unwrap_or(text.len());
                    parts.push(&text[..end]);
                    end
                }
            };
            rest = text[end..].strip_prefix('.');
        }
        parts
    }
}

/// Other programs have colons inside a name, as in `build:prod`.
fn is_dotnets(key: &str, path: &Path) -> bool {
    let file_name = path.file_name().unwrap_or_default().to_string_lossy();
    let first_part = key.split('.').next().unwrap_or_default();
    first_part.contains(':') && (is_capitalized(key) || file_name.starts_with("appsettings"))
}

fn is_capitalized(path: &str) -> bool {
    path.starts_with(|first: char| first.is_ascii_uppercase())
}

/// The length of the first part of `key` with its quotes, if it is in quotes.
fn quoted_length(key: &str) -> Option<usize> {
    let quote = key
        .chars()
        .next()
        .filter(|first| ['"', '\''].contains(first))?;
    let length = key[1..].find(quote)? + 2;
    (length == key.len() || key[length..].starts_with('.')).then_some(length)
}

/// `a.b.c` for `a."b.c"`.
pub fn without_quotes(path: &str) -> String {
    path.replace('"', "")
}

/// `A.B` for `A:B`, which .NET takes for `B` inside `A`.
pub fn without_colons(path: String) -> String {
    if is_capitalized(&path) {
        return path.replace(':', ".");
    }
    path
}

/// What comes before a Quarkus logger's name, the name, and its setting. The name is one key, whatever dots it has.
pub fn split_quarkus_category(path: &str) -> Option<[&str; 3]> {
    let name_start = path.find(QUARKUS_CATEGORIES)? + QUARKUS_CATEGORIES.len();
    let (name, setting) = path[name_start..].rsplit_once('.')?;
    Some([&path[..name_start - 1], name, setting])
}
