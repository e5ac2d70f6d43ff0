//! Numbers, sizes and durations, in the units that programs use.

use super::Comparison;

const KIB: f64 = 1024.0;
const MIB: f64 = KIB * KIB;
/// The prefixes of sizes, each a thousand or 1024 times the one before it.
const SIZE_PREFIXES: [&str; 5] = ["k", "m", "g", "t", "p"];
/// What a bare number may count, in bytes: sectors, pages, and the usual multiples.
const BARE_SIZE_UNITS: [f64; 10] = [
    512.0,
    1e3,
    KIB,
    4.0 * KIB,
    8.0 * KIB,
    16.0 * KIB,
    1e6,
    MIB,
    1e9,
    KIB * MIB,
];
/// The names of each unit of time, and its seconds.
const TIME_UNITS: [(&[&str], f64); 8] = [
    (&["ns"], 1e-9),
    (&["us", "µs", "μs"], 1e-6),
    (&["ms", "msec", "millis", "milliseconds"], 1e-3),
    (&["s", "sec", "secs", "second", "seconds"], 1.0),
    (&["m", "min", "mins", "minute", "minutes"], 60.0),
    (&["h", "hr", "hour", "hours"], 3600.0),
    (&["d", "day", "days"], 86_400.0),
    (&["w", "week", "weeks"], 604_800.0),
];
/// A program that keeps a fraction in 32 bits prints 0.1 as 0.100000001.
const FRACTION_TOLERANCE: f64 = 1e-6;

/// A number and its unit, in lower case.
pub struct Quantity<'a> {
    digits: &'a str,
    number: f64,
    /// Empty for a bare number.
    unit: &'a str,
    /// Each size that it can mean: `1kb` is 1024 bytes to one program and 1000 to another.
    bytes: Vec<f64>,
    /// Both this and `bytes` are known for `1m`.
    seconds: Option<f64>,
}

impl<'a> Quantity<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let (digits, unit) = split_number(text);
        let number: f64 = digits.parse().ok()?;
        let seconds = seconds(text);
        // An address or a list also starts with a number.
        let is_one_number = seconds.is_some() || !unit.contains(|c: char| c.is_ascii_digit());
        let bytes = unit_sizes(unit).into_iter().map(|size| number * size);
        (is_one_number && number.is_finite()).then(|| Self {
            digits,
            number,
            unit,
            bytes: bytes.collect(),
            seconds,
        })
    }

    pub fn compare(&self, other: &Self) -> Comparison {
        if self.unit == other.unit {
            return Comparison::same_if(self.has_number_of(other));
        }
        if self.is_zero() || other.is_zero() {
            return Comparison::same_if(self.is_zero() && other.is_zero());
        }
        if self.unit.is_empty() {
            return other.compare_with_bare(self.number);
        }
        if other.unit.is_empty() {
            return self.compare_with_bare(other.number);
        }
        if let (Some(seconds), Some(other_seconds)) = (self.seconds, other.seconds) {
            return Comparison::same_if(is_close(seconds, other_seconds));
        }
        if self.bytes.is_empty() || other.bytes.is_empty() {
            return Comparison::CannotTell;
        }
        Comparison::same_if(other.bytes.iter().any(|bytes| self.has_size(*bytes)))
    }

    /// For when [`Self::compare`] cannot tell: whether some unit that is known would make them the same.
    pub fn may_be(&self, other: &Self) -> bool {
        self.has_number_of(other)
            || (other.unit.is_empty() && self.fits_some_unit(other.number))
            || (self.unit.is_empty() && other.fits_some_unit(self.number))
    }

    fn compare_with_bare(&self, bare: f64) -> Comparison {
        let has_known_unit = self.seconds.is_some() || !self.bytes.is_empty();
        if self.has_size(bare) {
            Comparison::Same
        } else if has_known_unit && !self.fits_some_unit(bare) {
            Comparison::Different
        } else {
            Comparison::CannotTell
        }
    }

    fn fits_some_unit(&self, bare: f64) -> bool {
        let fits_time = |seconds| {
            let mut units = TIME_UNITS.iter();
            units.any(|(_, unit)| is_close(seconds, bare * unit))
        };
        let mut size_units = BARE_SIZE_UNITS.iter();
        self.seconds.is_some_and(fits_time) || size_units.any(|unit| self.has_size(bare * unit))
    }

    fn has_size(&self, bytes: f64) -> bool {
        self.bytes.iter().any(|own| (own - bytes).abs() < 1.0)
    }

    fn has_number_of(&self, other: &Self) -> bool {
        match (self.digits.parse::<i128>(), other.digits.parse::<i128>()) {
            (Ok(whole), Ok(other_whole)) => whole == other_whole,
            _ => is_close(self.number, other.number),
        }
    }

    fn is_zero(&self) -> bool {
        self.seconds.unwrap_or(self.number) == 0.0
    }
}

fn is_close(a: f64, b: f64) -> bool {
    (a - b).abs() <= a.abs().max(b.abs()) * FRACTION_TOLERANCE
}

/// The number at the start, and the rest. A bare number may have an exponent.
fn split_number(text: &str) -> (&str, &str) {
    if text.parse::<f64>().is_ok() {
        return (text, "");
    }
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit() || ".+-".contains(c));
    (&text[..text.len() - rest.len()], rest.trim_start())
}

/// The bytes that a unit such as `kb`, `k`, `kib` or `ki` can stand for.
fn unit_sizes(unit: &str) -> Vec<f64> {
    if ["b", "byte", "bytes"].contains(&unit) {
        return vec![1.0];
    }
    for (power, prefix) in (1..).zip(SIZE_PREFIXES) {
        match unit.strip_prefix(prefix) {
            Some("" | "b") => return vec![KIB.powi(power), 1000_f64.powi(power)],
            Some("i" | "ib") => return vec![KIB.powi(power)],
            _ => {}
        }
    }
    Vec::new()
}

/// Of a duration in one part or several, such as `90s` or `1m30s`.
fn seconds(text: &str) -> Option<f64> {
    let mut total = 0.0;
    let mut rest = text;
    while !rest.is_empty() {
        let (digits, after_number) = split_number(rest);
        let after_unit = after_number.trim_start_matches(char::is_alphabetic);
        let name = &after_number[..after_number.len() - after_unit.len()];
        let (_, unit) = TIME_UNITS.iter().find(|(names, _)| names.contains(&name))?;
        total += digits.parse::<f64>().ok()? * unit;
        rest = after_unit.trim_start();
    }
    Some(total)
}
