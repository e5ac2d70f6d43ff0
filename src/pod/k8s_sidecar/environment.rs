//! Reads environment variables by type, and collects the warnings about them until the log has started.

use std::{cell::RefCell, time::Duration};

use anyhow::{Result, bail};
use configurator_util::text::quoted;

/// Longer than anyone waits, and short enough to add to any time.
const MAX_SECONDS: f64 = 1e9;

pub struct Environment<'a> {
    lookup: &'a dyn Fn(&str) -> Option<String>,
    warnings: RefCell<Vec<String>>,
}

impl<'a> Environment<'a> {
    pub fn new(lookup: &'a dyn Fn(&str) -> Option<String>) -> Self {
        Self {
            lookup,
            warnings: RefCell::default(),
        }
    }

    /// The value as it is.
    pub fn text(&self, name: &str) -> Option<String> {
        (self.lookup)(name)
    }

    /// The value without the space around it, unless nothing is left.
    pub fn word(&self, name: &str) -> Option<String> {
        let word = self.text(name)?.trim().to_owned();
        (!word.is_empty()).then_some(word)
    }

    /// The items between commas.
    pub fn list(&self, name: &str) -> Vec<String> {
        let text = self.text(name).unwrap_or_default();
        let items = text.split(',').map(str::trim);
        items
            .filter(|item| !item.is_empty())
            .map(str::to_owned)
            .collect()
    }

    pub fn flag(&self, name: &str) -> bool {
        self.choice(
            name,
            &[("true", true), ("false", false)],
            "it counts as false",
        )
        .unwrap_or(false)
    }

    /// The meaning of the value, in any case. One that is not among `choices` gets a warning that ends in `otherwise`.
    pub fn choice<T: Copy>(&self, name: &str, choices: &[(&str, T)], otherwise: &str) -> Option<T> {
        let word = self.word(name)?;
        let found = choices
            .iter()
            .find(|(choice, _)| choice.eq_ignore_ascii_case(&word));
        if found.is_none() {
            self.warn(format!(
                "{name}={} is not supported: {otherwise}",
                quoted(&word)
            ));
        }
        found.map(|(_, meaning)| *meaning)
    }

    /// `expected` completes "… is not".
    pub fn parsed<T>(
        &self,
        name: &str,
        expected: &str,
        parse: impl Fn(&str) -> Option<T>,
    ) -> Result<Option<T>> {
        let Some(word) = self.word(name) else {
            return Ok(None);
        };
        match parse(&word) {
            Some(value) => Ok(Some(value)),
            None => bail!("{name}: {} is not {expected}", quoted(&word)),
        }
    }

    pub fn count(&self, name: &str) -> Result<Option<u32>> {
        self.parsed(name, "a whole number of 0 or more", |word| {
            word.parse().ok()
        })
    }

    pub fn seconds(&self, name: &str) -> Result<Option<Duration>> {
        self.parsed(name, "a number of seconds", |word| {
            let seconds: f64 = word.parse().ok()?;
            Duration::try_from_secs_f64(seconds.clamp(f64::MIN, MAX_SECONDS)).ok()
        })
    }

    pub fn warn(&self, warning: impl Into<String>) {
        self.warnings.borrow_mut().push(warning.into());
    }

    pub fn into_warnings(self) -> Vec<String> {
        self.warnings.into_inner()
    }
}
