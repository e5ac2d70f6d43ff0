//! Small helpers for text and messages that several modules share.

use std::{error::Error, iter};

use crate::url::redact_url;

const MAX_QUOTED_BYTES: usize = 80;

/// What [`is_plain`] accepts, in the words that messages use.
pub const PLAIN: &str = "plain text (letters, digits and _.:/@=+,- with no leading dash)";

/// Whether `text` means only itself in any shell quoting, on a socket's line and as an argument.
pub fn is_plain(text: &str) -> bool {
    let is_allowed =
        |character: char| character.is_alphanumeric() || "_.:/@=+,-".contains(character);
    !text.is_empty() && !text.starts_with('-') && text.chars().all(is_allowed)
}

/// The end of a message about an unknown word: the nearest known one, or else the choice.
pub fn suggest<'a>(word: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    const MAX_LISTED: usize = 20;
    const MAX_COMPARED_BYTES: usize = 256;
    const MIN_SIMILARITY: f64 = 0.6;

    let known: Vec<&str> = known.into_iter().collect();
    let word = head(word, MAX_COMPARED_BYTES).to_lowercase();
    let similarity =
        |other: &str| strsim::normalized_damerau_levenshtein(&word, &other.to_lowercase());
    let nearest = known
        .iter()
        .max_by(|left, right| similarity(left).total_cmp(&similarity(right)));
    match nearest {
        Some(nearest) if similarity(nearest) >= MIN_SIMILARITY => {
            format!("did you mean `{nearest}`?")
        }
        Some(_) if known.len() > MAX_LISTED => {
            format!("expected one of {}, ...", known[..MAX_LISTED].join(", "))
        }
        Some(_) => format!("expected one of {}", known.join(", ")),
        None => "there are none".to_owned(),
    }
}

/// At most the first `bytes` of `text`.
pub fn head(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}

/// At most the last `bytes` of `text`.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

/// At most about 1 kB of a message: its start, which names the step, and its end, a command's last words.
pub fn abridged(message: &str) -> String {
    const START: usize = 250;
    const END: usize = 750;
    const GAP: &str = " ... ";
    if message.len() <= START + GAP.len() + END {
        return message.to_owned();
    }
    [head(message, START), GAP, tail(message, END)].concat()
}

/// `text` as a message shows it: in quotes, cut short, and without the credentials of a URL.
pub fn quoted(text: &str) -> String {
    let text = redact_urls(text);
    let shown = head(&text, MAX_QUOTED_BYTES);
    if shown.len() < text.len() {
        format!("{shown:?}...")
    } else {
        format!("{shown:?}")
    }
}

/// `text` with `***` in place of the `user:password` of each URL in it.
pub fn redact_urls(text: &str) -> String {
    let mut redacted = String::new();
    let mut rest = text;
    while let Some(start) = rest.find("://") {
        let (before, from_url) = rest.split_at(start);
        let (url, after_url) = from_url.split_at(url_length(from_url));
        redacted.push_str(before);
        redacted.push_str(&redact_url(url));
        rest = after_url;
    }
    redacted + rest
}

/// A URL ends at a space or a double quote, unless that is within the braces of a template.
fn url_length(text: &str) -> usize {
    let mut open_braces = 0usize;
    for (index, character) in text.char_indices() {
        match character {
            '{' => open_braces += 1,
            '}' => open_braces = open_braces.saturating_sub(1),
            ' ' | '\t' | '\n' | '"' if open_braces == 0 => return index,
            _ => {}
        }
    }
    text.len()
}

/// `1 pod` or `3 pods`.
pub fn pod_count(count: usize) -> String {
    match count {
        1 => "1 pod".to_owned(),
        _ => format!("{count} pods"),
    }
}

/// What is wrong with a regex, without the lines that draw it.
pub fn regex_fault(error: &regex::Error) -> String {
    let message = error.to_string();
    let last_line = message.lines().last().unwrap_or_default();
    last_line.trim_start_matches("error: ").to_owned()
}

/// An error, then its cause, and so on.
pub fn error_chain<'a>(
    error: &'a (dyn Error + 'static),
) -> impl Iterator<Item = &'a (dyn Error + 'static)> {
    iter::successors(Some(error), |error| (*error).source())
}

/// An error with all its causes, since hyper and kube keep the telling one at the bottom.
pub fn causes(error: &(dyn Error + 'static)) -> String {
    let mut text = error.to_string();
    for cause in error_chain(error).skip(1) {
        let message = cause.to_string();
        if !text.contains(&message) {
            text = format!("{text}: {message}");
        }
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_text_has_nothing_that_a_shell_reads() {
        for text in ["debug", "10.0.0.1:80", "a/b@c=d+e,f-g_h", "größe"] {
            assert!(is_plain(text), "{text}");
        }
        for text in [
            "", "-rf", "a b", "a;b", "$(x)", "`x`", "a\nb", "'", "\"", "*", "~", "{{x}}", "a\\",
        ] {
            assert!(!is_plain(text), "{text}");
        }
    }

    #[test]
    fn suggests_the_nearest_word_or_lists_them() {
        assert_eq!(
            suggest("log_levle", ["workers", "log_level"]),
            "did you mean `log_level`?"
        );
        assert_eq!(suggest("zzz", ["a", "b"]), "expected one of a, b");
    }

    #[test]
    fn the_credentials_of_each_url_are_redacted() {
        let table = [
            ("http://u:p@h/x", "http://***@h/x"),
            ("https://token@h", "https://***@h"),
            ("http://u:p/@ss@h", "http://***@h"),
            ("http://u:p{{ a | d(\"b\") }}@h", "http://***@h"),
            (
                "curl redis://:p@a http://u:p@b",
                "curl redis://***@a http://***@b",
            ),
            (
                "curl http://h/ -d me@example.com",
                "curl http://h/ -d me@example.com",
            ),
        ];
        for (text, expected) in table {
            assert_eq!(redact_urls(text), expected);
        }
        let cut_before_the_host = format!("http://u:{}@h", "p".repeat(200));
        assert_eq!(quoted(&cut_before_the_host), "\"http://***@h\"");
    }

    #[test]
    fn cuts_between_characters() {
        assert_eq!(head("aéb", 2), "a");
        assert_eq!(tail("aéb", 2), "b");
    }
}
