//! The numbers that a setting takes, if they may have a fraction or a unit.

use std::fmt;

use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

/// Each unit in bytes or in microseconds. A setting has units of only one of the two kinds.
const UNITS: [(&str, f64); 11] = [
    ("b", 1.0),
    ("kb", 1024.0),
    ("mb", 1_048_576.0),
    ("gb", 1_073_741_824.0),
    ("tb", 1_099_511_627_776.0),
    ("us", 1.0),
    ("ms", 1e3),
    ("s", 1e6),
    ("min", 6e7),
    ("h", 3.6e9),
    ("d", 8.64e10),
];

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Range {
    pub min: Option<f64>,
    pub max: Option<f64>,
    /// What `min`, `max` and a bare number count, such as `ms` or `8kB`.
    pub unit: Option<String>,
    /// The units that may follow a number, as the program spells them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub suffixes: Vec<String>,
    /// Whether a number may have a fraction.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub real: bool,
}

impl Range {
    pub fn contains(&self, text: &str) -> bool {
        let digits = text.trim_end_matches(char::is_alphabetic);
        let suffix = &text[digits.len()..];
        let Some(mut number) = self.parse_number(digits) else {
            return false;
        };
        if !suffix.is_empty() {
            if !self.suffixes.iter().any(|known| known == suffix) {
                return false;
            }
            let base = self.unit.as_deref().and_then(size_of_unit);
            let (Some(given), Some(base)) = (size_of_unit(suffix), base) else {
                // Only the program knows how much that is.
                return true;
            };
            number = number * given / base;
        }
        self.min.is_none_or(|min| min <= number) && self.max.is_none_or(|max| number <= max)
    }

    fn parse_number(&self, text: &str) -> Option<f64> {
        let is_digits = |part: &str| !part.is_empty() && part.bytes().all(|c| c.is_ascii_digit());
        let unsigned = text.strip_prefix('-').unwrap_or(text);
        let is_number = match unsigned.split_once('.') {
            Some((whole, fraction)) => self.real && is_digits(whole) && is_digits(fraction),
            None => is_digits(unsigned),
        };
        text.parse().ok().filter(|_| is_number)
    }
}

/// Of a unit such as `MB`, or of a multiple such as `8kB`.
fn size_of_unit(unit: &str) -> Option<f64> {
    let name = unit.trim_start_matches(|c: char| c.is_ascii_digit());
    let multiple = unit[..unit.len() - name.len()].parse().unwrap_or(1.0);
    let mut units = UNITS.iter();
    let (_, size) = units.find(|(known, _)| known.eq_ignore_ascii_case(name))?;
    Some(multiple * size)
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(if self.real { "a number" } else { "an integer" })?;
        match (self.min, self.max) {
            (Some(min), Some(max)) => write!(f, " from {min} to {max}")?,
            (Some(min), None) => write!(f, " of at least {min}")?,
            (None, Some(max)) => write!(f, " of at most {max}")?,
            (None, None) => {}
        }
        if let Some(unit) = &self.unit {
            write!(f, " (in {unit})")?;
        }
        if !self.suffixes.is_empty() {
            write!(f, ", or as much with a unit: {}", self.suffixes.join(", "))?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_number_is_measured_in_its_own_unit() {
        let pages = json!({"min": 100, "max": 1024, "unit": "8kB", "suffixes": ["kB", "MB"]});
        let delay =
            json!({"min": -1, "max": 100, "unit": "ms", "suffixes": ["us", "s"], "real": true});
        let unknown_unit = json!({"max": 5, "unit": "pages", "suffixes": ["kB"]});
        let table = [
            (
                &pages,
                "100 800kB 8MB",
                "99 799kB 9MB 1mb 1GB 1.5MB MB 1e3 +200",
            ),
            (
                &delay,
                "-1 0.5 0.1s 100000us",
                "-2 0.2s .5 1. 1.2.3 inf NaN - 1é",
            ),
            (&unknown_unit, "5 900kB", "6"),
        ];
        for (range, inside, outside) in table {
            let range: Range = from_value(range.clone()).unwrap();
            for text in inside.split(' ') {
                assert!(range.contains(text), "{text} is {range}");
            }
            for text in outside.split(' ').chain([""]) {
                assert!(!range.contains(text), "{text} is not {range}");
            }
        }
    }
}
