//! Compares a value with what a program printed for it. Programs spell values their own way, as Redis turns `64mb`
//! into `67108864`.

mod quantity;
#[cfg(test)]
mod tests;

use std::collections::BTreeSet;

use quantity::Quantity;

use crate::parameter::Domain;

const WORDS_FOR_ON: [&str; 7] = ["true", "on", "yes", "enabled", "enable", "t", "y"];
const WORDS_FOR_OFF: [&str; 7] = ["false", "off", "no", "disabled", "disable", "f", "n"];
/// A program may print nothing for a value that is one of these, or is off.
const WORDS_FOR_NOTHING: [&str; 4] = ["none", "null", "default", "unset"];
/// What programs print in place of a number.
const WORDS_FOR_NUMBERS: [&str; 7] = [
    "unlimited",
    "infinity",
    "inf",
    "max",
    "auto",
    "none",
    "default",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Comparison {
    Same,
    Different,
    /// It may be the program's own spelling of the value, or another value.
    CannotTell,
}

impl Comparison {
    fn same_if(is_same: bool) -> Self {
        if is_same { Self::Same } else { Self::Different }
    }
}

/// Whether `printed` is `value`, for a parameter with this domain.
pub fn compare(domain: &Domain, value: &str, printed: &str) -> Comparison {
    let (value, printed) = (normalize(value), normalize(printed));
    let comparison = compare_normalized(&value, &printed);
    if comparison == Comparison::CannotTell && is_another_choice(domain, &value, &printed) {
        return Comparison::Different;
    }
    comparison
}

/// Whether the two are known to be the same value, in whatever domain.
pub fn is_same(value: &str, printed: &str) -> bool {
    compare_normalized(&normalize(value), &normalize(printed)) == Comparison::Same
}

/// For when [`compare`] cannot tell: whether `printed` looks like a spelling of `value`, as `60000` does of `60s`,
/// `WARNING` of `warn` and `b, a` of `a,b`.
pub fn resembles(value: &str, printed: &str) -> bool {
    let (value, printed) = (normalize(value), normalize(printed));
    if let (Some(value), Some(printed)) = (Quantity::parse(&value), Quantity::parse(&printed)) {
        return value.may_be(&printed);
    }
    let value_words = words(&value);
    (!value_words.is_empty() && value_words == words(&printed))
        || is_abbreviation(&value, &printed)
        || sorted_letters(&value) == sorted_letters(&printed)
        || (means_nothing(&value) && means_nothing(&printed))
}

/// Whether `printed` can be a value of the domain's type, and not an error message or nothing at all. A program may
/// well have a value that the domain does not offer.
pub fn is_of_type(domain: &Domain, printed: &str) -> bool {
    let printed = normalize(printed);
    let is_switch = as_switch(&printed).is_some();
    match domain {
        Domain::String { .. } => true,
        Domain::Boolean => is_switch,
        Domain::Integer { .. } => {
            is_switch
                || Quantity::parse(&printed).is_some()
                || WORDS_FOR_NUMBERS.contains(&printed.as_str())
        }
        Domain::Enum { values } => {
            let word_count = |text: &str| text.split_whitespace().count();
            let most_words = values.iter().map(|choice| word_count(choice)).max();
            // jq prints `null` for what it does not find.
            let is_like_a_choice =
                (1..=most_words.unwrap_or(1)).contains(&word_count(&printed)) && printed != "null";
            is_like_a_choice || values.iter().any(|choice| normalize(choice) == printed)
        }
    }
}

/// Whether the text says on or off, in any of the usual words.
pub fn as_switch(text: &str) -> Option<bool> {
    match normalize(text).as_str() {
        "1" => Some(true),
        "0" => Some(false),
        word if WORDS_FOR_ON.contains(&word) => Some(true),
        word if WORDS_FOR_OFF.contains(&word) => Some(false),
        _ => None,
    }
}

/// In lower case, and without the spaces and quotes around it.
fn normalize(text: &str) -> String {
    let text = text.trim();
    let inside = |quote| text.strip_prefix(quote)?.strip_suffix(quote);
    inside('"').or(inside('\'')).unwrap_or(text).to_lowercase()
}

fn compare_normalized(value: &str, printed: &str) -> Comparison {
    if value == printed {
        return Comparison::Same;
    }
    if let (Some(value), Some(printed)) = (as_switch(value), as_switch(printed)) {
        return Comparison::same_if(value == printed);
    }
    if let (Some(value), Some(printed)) = (Quantity::parse(value), Quantity::parse(printed)) {
        return value.compare(&printed);
    }
    let one_is_empty = value.is_empty() || printed.is_empty();
    if one_is_empty && !(means_nothing(value) && means_nothing(printed)) {
        return Comparison::Different;
    }
    Comparison::CannotTell
}

fn means_nothing(text: &str) -> bool {
    text.is_empty() || WORDS_FOR_NOTHING.contains(&text) || as_switch(text) == Some(false)
}

/// Whether `printed` is one of an enum's other values. An enum may list both `warn` and `warning`.
fn is_another_choice(domain: &Domain, value: &str, printed: &str) -> bool {
    let Domain::Enum { values } = domain else {
        return false;
    };
    let is_printed = |choice: &String| compare_normalized(&normalize(choice), printed);
    !is_abbreviation(value, printed)
        && values
            .iter()
            .any(|choice| is_printed(choice) == Comparison::Same)
}

/// Whether both are single words, and one starts with the other.
fn is_abbreviation(a: &str, b: &str) -> bool {
    let is_word = |text: &str| !text.is_empty() && text.chars().all(char::is_alphabetic);
    is_word(a) && is_word(b) && (a.starts_with(b) || b.starts_with(a))
}

fn words(text: &str) -> BTreeSet<&str> {
    text.split(|letter: char| !letter.is_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect()
}

/// A program may put flags in its own order, as Redis turns `KEA` into `AKE`.
fn sorted_letters(text: &str) -> Vec<char> {
    let mut letters: Vec<char> = text.chars().collect();
    if letters.iter().all(|letter| letter.is_alphabetic()) {
        letters.sort_unstable();
    }
    letters
}
