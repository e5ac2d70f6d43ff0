//! Notices an undone value that comes back with a restart. The program may have saved it, or its owner may have adopted
//! it. Nothing tells which, so it is reported and left alone.

use std::collections::BTreeMap;

use configurator_api::spelling::is_same;
use serde::{Deserialize, Serialize};

use super::Footprint;

/// A family has any number of members. Those beyond this are not watched.
const MAX_PARAMETERS: usize = 256;

/// By the parameter's name. The journal stores it as it serializes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(transparent)]
pub struct UndoneValues(BTreeMap<String, Undone>);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
struct Undone {
    ours: Footprint,
    phase: Phase,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
enum Phase {
    #[default]
    AwaitsRestart,
    AwaitsReading,
    CameBack,
}

impl UndoneValues {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// `ours` are the values that were set, and `own` is what the program printed after their undo.
    pub(crate) fn record_undo(&mut self, name: &str, ours: Vec<String>, own: &str) {
        let mut undone = self.0.remove(name).unwrap_or_default();
        undone.phase = Phase::AwaitsRestart;
        for value in ours {
            undone.ours.add(value);
        }
        let values = &mut undone.ours.earlier_values;
        values.retain(|value| !is_same(value, own));
        if !values.is_empty() && self.0.len() < MAX_PARAMETERS {
            self.0.insert(name.to_owned(), undone);
        }
    }

    pub(crate) fn forget(&mut self, name: &str) {
        self.0.remove(name);
    }

    pub(super) fn record_restart(&mut self) {
        for undone in self.0.values_mut() {
            undone.phase = Phase::AwaitsReading;
        }
    }

    /// Takes what the program printed while no Generic sets the parameter. Tells whether that is news.
    pub(crate) fn record_reading(&mut self, name: &str, printed: &str) -> bool {
        let is_back = self.is_back(name, printed);
        let Some(undone) = self.0.get_mut(name) else {
            return false;
        };
        match (undone.phase, is_back) {
            (Phase::AwaitsRestart, _) | (Phase::CameBack, true) => return false,
            (Phase::AwaitsReading, true) => undone.phase = Phase::CameBack,
            (Phase::AwaitsReading, false) => self.forget(name),
            // Someone has changed it in the process, and the program's files may still have it.
            (Phase::CameBack, false) => undone.phase = Phase::AwaitsRestart,
        }
        true
    }

    /// Whether what the program printed is an undone value that it has started with.
    pub(crate) fn is_back(&self, name: &str, printed: &str) -> bool {
        self.0.get(name).is_some_and(|undone| {
            undone.phase != Phase::AwaitsRestart
                && undone.ours.values().any(|value| is_same(value, printed))
        })
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        self.0.keys()
    }

    pub(crate) fn names_that_came_back(&self) -> impl Iterator<Item = &String> {
        self.0
            .iter()
            .filter(|(_, undone)| undone.phase == Phase::CameBack)
            .map(|(name, _)| name)
    }
}
