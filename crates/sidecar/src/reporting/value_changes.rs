//! Words how parameters' values change: `pool 10 → 50`.

use std::collections::BTreeMap;

use configurator_api::Generic;
use configurator_core::Setting;
use configurator_util::text::{is_plain, quoted};

const MAX_LISTED: usize = 5;
const MAX_BARE_BYTES: usize = 80;
/// Stands for what a parameter has without any Generic, where that is unknown or withheld.
const ORIGINAL: &str = "(original)";

/// Follows the values of a service, and keeps each change until the Generic that caused it is reported on.
pub struct ValueChanges {
    settings: BTreeMap<String, Setting>,
    /// By the Generic's uid, and then by parameter.
    unreported: BTreeMap<String, BTreeMap<String, ValueChange>>,
}

struct ValueChange {
    from: String,
    to: String,
}

impl ValueChanges {
    pub fn new(settings: BTreeMap<String, Setting>) -> Self {
        Self {
            settings,
            unreported: BTreeMap::new(),
        }
    }

    /// `is_settled` tells whether a Generic has been reported on as it is now. If such a one gains a parameter, it only
    /// takes over, and the cause is the Generic that let go.
    pub fn observe(
        &mut self,
        latest: BTreeMap<String, Setting>,
        is_settled: impl Fn(&str) -> bool,
    ) {
        let mut earlier = std::mem::take(&mut self.settings);
        for (name, now) in latest {
            let before = earlier.remove(&name);
            if !now.is_certain {
                self.settings.extend(before.map(|before| (name, before)));
                continue;
            }
            match &before {
                Some(before) if before.value == now.value => {}
                Some(before) => {
                    let cause = if is_settled(&now.owner) { before } else { &now };
                    self.note(&cause.owner, &name, Some(&before.value), Some(&now.value));
                }
                None => self.note(&now.owner, &name, now.original.as_deref(), Some(&now.value)),
            }
            self.settings.insert(name, now);
        }
        for (name, gone) in earlier {
            self.note(
                &gone.owner,
                &name,
                Some(&gone.value),
                gone.original.as_deref(),
            );
        }
    }

    fn note(&mut self, uid: &str, parameter: &str, from: Option<&str>, to: Option<&str>) {
        let word = |value: Option<&str>| value.map_or(ORIGINAL.to_owned(), shown);
        let changes = self.unreported.entry(uid.to_owned()).or_default();
        let from = match changes.remove(parameter) {
            Some(earlier) => earlier.from,
            None => word(from),
        };
        let to = word(to);
        if from != to {
            changes.insert(parameter.to_owned(), ValueChange { from, to });
        }
    }

    /// What the Generic has changed since this was last asked, or `None` if nothing.
    pub fn take(&mut self, uid: &str) -> Option<String> {
        let changes = self.unreported.remove(uid)?;
        if changes.is_empty() {
            return None;
        }
        let words = changes
            .iter()
            .map(|(name, ValueChange { from, to })| format!("{} {from} → {to}", shown(name)));
        Some(list(words))
    }
}

/// What a Generic asks for: `pool=50, trace=true`.
pub fn assignments(generic: &Generic) -> String {
    let parameters = generic.parameters.as_deref().unwrap_or_default();
    let words = parameters
        .iter()
        .map(|(name, value)| format!("{}={}", shown(name), shown(&value.to_string())));
    list(words)
}

fn list(words: impl ExactSizeIterator<Item = String>) -> String {
    let left_out = words.len().saturating_sub(MAX_LISTED);
    let listed = words.take(MAX_LISTED).collect::<Vec<_>>().join(", ");
    if left_out == 0 {
        return listed;
    }
    format!("{listed} and {left_out} more")
}

/// Anything but a short plain word is quoted, which also cuts it and takes the credentials out of a URL.
fn shown(text: &str) -> String {
    let is_word = is_plain(text) && text.len() <= MAX_BARE_BYTES && !text.contains('@');
    if is_word || text.parse::<i64>().is_ok() {
        text.to_owned()
    } else {
        quoted(text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pool(value: &str, owner: &str) -> BTreeMap<String, Setting> {
        let setting = Setting {
            value: value.to_owned(),
            owner: owner.to_owned(),
            original: Some("10".to_owned()),
            is_certain: true,
        };
        BTreeMap::from([("pool".to_owned(), setting)])
    }

    #[test]
    fn a_change_is_told_of_the_generic_that_caused_it() {
        let mut changes = ValueChanges::new(BTreeMap::new());
        changes.observe(pool("50", "a"), |_| false);
        assert_eq!(changes.take("a").unwrap(), "pool 10 → 50");
        changes.observe(pool("70", "b"), |uid| uid == "a");
        assert_eq!(changes.take("b").unwrap(), "pool 50 → 70");

        changes.observe(pool("50", "a"), |_| true);
        assert_eq!(changes.take("a"), None);
        assert_eq!(changes.take("b").unwrap(), "pool 70 → 50");
        changes.observe(BTreeMap::new(), |_| true);
        assert_eq!(changes.take("a").unwrap(), "pool 50 → 10");
    }

    #[test]
    fn a_value_stays_on_its_line_and_shows_no_credentials() {
        assert_eq!(shown("-1"), "-1");
        assert_eq!(shown("a\nb"), r#""a\nb""#);
        assert_eq!(shown("pg://me:pw@db"), r#""pg://***@db""#);
        assert!(shown(&"x".repeat(1000)).len() < 100);
    }
}
