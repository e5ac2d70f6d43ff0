//! The value of a `reload` annotation: names and regexes, separated by commas.

use configurator_util::{
    go::{Alphabet, translate_regex},
    text::{quoted, regex_fault},
};
use regex::bytes::{Regex, RegexBuilder};

/// These two keep whoever may annotate one workload from using up the memory that serves all.
const MAX_REGEXES: usize = 64;
const MAX_REGEX_BYTES: usize = 64 * 1024;

#[derive(Debug, thiserror::Error)]
pub enum NamePatternError {
    #[error("only the first {MAX_REGEXES} regexes are used")]
    TooMany,
    #[error("{} is not a regex: {}", quoted(.0), regex_fault(.1))]
    Invalid(String, regex::Error),
}

pub struct NamePatterns {
    text: String,
    regexes: Vec<Regex>,
}

impl NamePatterns {
    /// A pattern that causes an error is left out, and the others still count.
    pub fn parse(text: &str) -> (Self, Vec<NamePatternError>) {
        let mut regexes = Vec::new();
        let mut valid_patterns = 0;
        let mut errors = Vec::new();
        for pattern in split_list(text) {
            if is_literal(pattern) {
                continue;
            }
            if valid_patterns == MAX_REGEXES {
                errors.push(NamePatternError::TooMany);
                break;
            }
            match compile(pattern) {
                Ok(compiled) => {
                    regexes.extend(compiled);
                    valid_patterns += 1;
                }
                Err(error) => errors.push(NamePatternError::Invalid(pattern.to_owned(), error)),
            }
        }
        let text = text.to_owned();
        (Self { text, regexes }, errors)
    }

    /// The annotation as it was written.
    pub fn as_str(&self) -> &str {
        &self.text
    }

    pub fn matches(&self, name: &str) -> bool {
        split_list(&self.text).any(|pattern| pattern == name)
            || self
                .regexes
                .iter()
                .any(|regex| regex.is_match(name.as_bytes()))
    }

    pub fn has_regexes(&self) -> bool {
        !self.regexes.is_empty()
    }

    /// The patterns that are plain names. One with dots is a regex too, but was surely meant as a name.
    pub fn plain_names(&self) -> impl Iterator<Item = &str> {
        split_list(&self.text).filter(|pattern| pattern.split('.').all(is_literal))
    }
}

/// The items of an annotation that is a comma-separated list.
pub fn split_list(list: &str) -> impl Iterator<Item = &str> {
    list.split(',')
        .map(str::trim)
        .filter(|item| !item.is_empty())
}

fn is_literal(pattern: &str) -> bool {
    pattern
        .chars()
        .all(|c| c.is_ascii_alphanumeric() || c == '-')
}

/// A name matches the pattern if it matches any of the returned regexes.
fn compile(pattern: &str) -> Result<Vec<Regex>, regex::Error> {
    // Reloader anchors without a group, so `*-conf` is valid, and `a|b` means `^a` or `b$`.
    let anchored = format!("^{pattern}$");
    let translated = translate_regex(&anchored, Alphabet::Ascii);
    let as_in_go = build(&translated);
    if translated == anchored {
        return Ok(vec![as_in_go?]);
    }
    // The pattern may as well be written in the regex crate's syntax, such as `[a-z&&[^x]]`.
    let as_in_rust = build(pattern).and_then(|_| build(&format!("^(?:{pattern})$")));
    match (as_in_go, as_in_rust) {
        (Ok(go), Ok(rust)) => Ok(vec![go, rust]),
        (Ok(regex), Err(_)) | (Err(_), Ok(regex)) => Ok(vec![regex]),
        (Err(error), Err(_)) => Err(error),
    }
}

fn build(regex: &str) -> Result<Regex, regex::Error> {
    // Names are ASCII, and Unicode classes are a hundred times the size.
    RegexBuilder::new(regex)
        .unicode(false)
        .size_limit(MAX_REGEX_BYTES)
        .build()
}

#[cfg(test)]
mod tests {
    use configurator_util::testing::seeded;
    use proptest::prelude::*;

    use super::*;

    fn refusal(pattern: &str) -> String {
        regex_fault(&compile(pattern).unwrap_err())
    }

    #[test]
    fn a_regex_is_anchored_as_reloader_anchors_it() {
        let names = ["app", "db-12", "app-2", "old-db-1", "app-conf"];
        let table: [(&str, &[&str]); 7] = [
            (r"db-\d+", &["db-12"]),
            (r"(app|db-\d+)", &["app", "db-12"]),
            (r"app-|db-\d", &["app-2", "old-db-1", "app-conf"]),
            ("*-conf", &["app-conf"]),
            ("*", &names),
            (r"\Qapp-\E\pL+", &["app-conf"]),
            (r"app-[\w&&[^a-z]]+", &["app-2"]),
        ];
        for (pattern, expected) in table {
            let (patterns, errors) = NamePatterns::parse(pattern);
            let matched: Vec<_> = names
                .into_iter()
                .filter(|name| patterns.matches(name))
                .collect();
            assert!(errors.is_empty(), "{errors:?}");
            assert_eq!(matched, expected, "{pattern}");
        }
    }

    #[test]
    fn a_bad_regex_is_refused_in_one_line() {
        assert_eq!(refusal("app-("), "unclosed group");
        assert_eq!(refusal("a)|(b"), "unopened group");
        assert!(refusal("(a{999}){999}").contains("size limit"));
    }

    proptest! {
        #![proptest_config(seeded(300))]

        #[test]
        fn whatever_is_refused_is_refused_in_one_line(pattern in r"[ab()|*+?^$\\{}\[\]Qp1é]{0,8}") {
            let (_, errors) = NamePatterns::parse(&pattern);
            for error in errors {
                prop_assert!(!error.to_string().contains('\n'));
            }
        }
    }
}
