//! Tells which texts are to be treated as secrets.

use std::ops::Range;

use configurator_api::spelling::as_switch;
use configurator_config::Recipe;
use configurator_util::secret::is_secret_name;

/// What the runtime, the downward API and a service account put into every pod, and what stands beside a password.
const PUBLIC_NAMES: [&str; 14] = [
    "user",
    "username",
    "host",
    "port",
    "database",
    "HOSTNAME",
    "POD_NAME",
    "POD_NAMESPACE",
    "PATH",
    "name",
    "namespace",
    "labels",
    "annotations",
    "ca.crt",
];
const SWITCH_WORDS: [&str; 6] = ["ALLOW", "EMPTY", "ENABLE", "ONETIME", "RANDOM", "USE"];
/// A word such as `debug` or `postgres` has no more letters than this.
const MAX_WORD_BYTES: usize = 8;
/// A port or a count has no more digits than this.
const MAX_NUMBER_BYTES: usize = 5;
pub const MIN_SECRET_BYTES: usize = 4;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Secrecy {
    Public,
    /// It may have come from a Secret, and may as well be a host's name.
    Possible,
    Certain,
}

pub fn is_public_name(name: &str) -> bool {
    PUBLIC_NAMES.contains(&name)
}

/// Whether it is only a recipe and its settings, which take no password. The label's config is that, and its downward
/// API volume looks like a Secret's.
pub fn is_recipe_use(file: &str) -> bool {
    let names_recipe = |line: &str| {
        let name = line.strip_prefix("recipe: ");
        name.is_some_and(|name| Recipe::named(name).is_ok())
    };
    let mut lines = file.lines();
    lines.next().is_some_and(names_recipe)
        && lines.all(|line| line == "with:" || line.starts_with("  "))
}

/// `is_used` tells whether the config names the variable.
pub fn of_variable(name: &str, value: &str, is_used: bool) -> Secrecy {
    if is_public_name(name) || is_switch(name, value) {
        return Secrecy::Public;
    }
    if is_secret_name(name) || name.ends_with("PW") {
        return Secrecy::Certain;
    }
    let is_suspect = is_used || looks_random(value) || name.split('_').any(is_secret_name);
    if is_suspect && !is_everyday_value(value) {
        Secrecy::Possible
    } else {
        Secrecy::Public
    }
}

/// Such as `MYSQL_ALLOW_EMPTY_PASSWORD=yes`, which only ends like a password's name.
fn is_switch(name: &str, value: &str) -> bool {
    let mut words = name.split('_');
    words.any(|word| SWITCH_WORDS.contains(&word)) && as_switch(value).is_some()
}

/// Whether it is a small number or a short word, which messages are full of.
pub fn is_everyday_value(value: &str) -> bool {
    let is_word =
        value.len() <= MAX_WORD_BYTES && value.bytes().all(|byte| byte.is_ascii_lowercase());
    let is_number = value.len() <= MAX_NUMBER_BYTES && value.parse::<f64>().is_ok();
    is_word || is_number || value.len() < MIN_SECRET_BYTES
}

/// Whether it is a path, perhaps with a line's number. A password in base64 may start with a slash too.
pub fn is_path(word: &str) -> bool {
    word.starts_with('/')
        && !word.contains(|character: char| character.is_uppercase() || "+=".contains(character))
}

/// Each word with its offset, without the quotes and punctuation around it.
pub fn words(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_separator =
        |character: char| character.is_whitespace() || "\"'`;,()[]{}<>".contains(character);
    let words = text.split(is_separator).filter(|word| !word.is_empty());
    words.map(|word| (word.as_ptr().addr() - text.as_ptr().addr(), word))
}

fn looks_random(value: &str) -> bool {
    let has = |class: fn(&u8) -> bool| value.as_bytes().iter().any(class);
    value.len() >= MAX_WORD_BYTES && has(u8::is_ascii_digit) && has(u8::is_ascii_alphabetic)
}

/// The value of each setting in a file whose name is that of a secret, as in `password = x` or `requirepass x`.
pub fn secret_settings(file: &str) -> impl Iterator<Item = &str> {
    let settings = file.lines().filter_map(|line| {
        let line = line.trim().trim_start_matches("export ");
        let (name, value) = line.split_once(['=', ':', ' ', '\t'])?;
        let is_syntax =
            |character: char| character.is_whitespace() || "=:\"',;".contains(character);
        is_secret_name(name).then(|| value.trim_matches(is_syntax))
    });
    settings.filter(|value| value.len() >= MIN_SECRET_BYTES && !is_path(value))
}

/// Where a program's output gives a secret by its name, as in `password=x` or `"token": "x1y2z3w4"`.
pub fn secret_assignments(output: &str) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for (at, sign) in output.match_indices(['=', ':']) {
        let is_padding = |character: char| " \t\"'\\".contains(character);
        let before = output[..at].trim_end_matches(is_padding);
        let name = before
            .rsplit(|character: char| !is_name_character(character))
            .next();
        if !name.is_some_and(is_secret_name) {
            continue;
        }
        let after = output[at + 1..].trim_start_matches(is_padding);
        let ends_value = |character: char| character.is_whitespace() || "\"'".contains(character);
        let value = after.split(ends_value).next().unwrap_or_default();
        // A colon also goes on with a sentence, as in `wrong password: connection refused`.
        if sign == "=" || looks_random(value) {
            let start = output.len() - after.len();
            found.push(start..start + value.len());
        }
    }
    found
}

fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || "_-.".contains(character)
}
