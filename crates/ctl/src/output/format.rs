//! Short forms of times, lists and selectors.

use configurator_api::generic::PodSelector;
use jiff::Timestamp;

use super::style::Cell;

const MAX_LISTED_NAMES: usize = 3;

/// Whether long lists and values are cut short, or shown whole as with `-o wide`.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Width {
    Normal,
    Wide,
}

impl Width {
    pub fn list(self, names: &[impl AsRef<str>]) -> String {
        match self {
            Self::Normal => short_list(names),
            Self::Wide => join(names),
        }
    }

    pub fn fit(self, text: impl ToString, normal_width: usize) -> Cell {
        let cell = Cell::new(text);
        match self {
            Self::Normal => cell.truncated(normal_width),
            Self::Wide => cell,
        }
    }

    /// A dash for a selector that cannot be read.
    pub fn pod_selector(self, pods: Option<&PodSelector>) -> String {
        let Some(PodSelector {
            selector,
            pod_names,
        }) = pods
        else {
            return "-".to_owned();
        };
        match pod_names {
            None if selector.selects_all() => "all".to_owned(),
            None => selector.to_string(),
            Some(names) if selector.selects_all() => self.list(names),
            Some(names) => format!("{} of {selector}", self.list(names)),
        }
    }
}

/// The time from one instant to another, in its two largest units: `45s`, `14m59s`, `3h`, `2d4h`.
pub fn time_between(from: Timestamp, to: Timestamp) -> String {
    let seconds = (to.as_second() - from.as_second()).max(0);
    let units = [
        (seconds / 86_400, 'd'),
        (seconds / 3600 % 24, 'h'),
        (seconds / 60 % 60, 'm'),
        (seconds % 60, 's'),
    ];
    let Some(largest) = units.iter().position(|&(count, _unit)| count > 0) else {
        return "0s".to_owned();
    };
    let mut text = String::new();
    for &(count, unit) in units[largest..].iter().take(2) {
        if count > 0 {
            text.push_str(&format!("{count}{unit}"));
        }
    }
    text
}

pub fn expiry(expiry: Option<Timestamp>, now: Timestamp) -> String {
    match expiry {
        None => "never".to_owned(),
        Some(time) if time > now => format!("in {}", time_between(now, time)),
        Some(time) => format!("{} ago", time_between(time, now)),
    }
}

/// The first few names, and how many more there are: `web-0,web-1,web-2 +97`.
pub fn short_list(names: &[impl AsRef<str>]) -> String {
    first_few(names.iter().map(AsRef::as_ref), names.len())
}

/// [`short_list`] of `count` names, of which it reads no more than it shows.
pub fn first_few<'a>(names: impl Iterator<Item = &'a str>, count: usize) -> String {
    let first = Vec::from_iter(names.take(MAX_LISTED_NAMES));
    match count.saturating_sub(first.len()) {
        0 => join(&first),
        more => format!("{} +{more}", join(&first)),
    }
}

fn join(names: &[impl AsRef<str>]) -> String {
    let names: Vec<&str> = names.iter().map(AsRef::as_ref).collect();
    names.join(",")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_has_at_most_two_neighbouring_units() {
        let table = [
            (-5, "0s"),
            (45, "45s"),
            (899, "14m59s"),
            (3601, "1h"),
            (187_300, "2d4h"),
        ];
        for (seconds, text) in table {
            let to = Timestamp::from_second(seconds).unwrap();
            assert_eq!(time_between(Timestamp::UNIX_EPOCH, to), text);
        }
    }
}
