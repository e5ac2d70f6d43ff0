//! Changes that wait for a workload's maintenance window.

use configurator_api::window::Freeze;
use jiff::Timestamp;

use super::diff::SourceChange;

#[derive(Clone, Debug)]
pub struct Hold {
    pub changes: Vec<SourceChange>,
    /// When the window opens, unless its annotation cannot be read.
    pub until: Option<Timestamp>,
    pub freeze: Option<Freeze>,
}

impl Hold {
    /// Whether it holds no other sources than `earlier` did, for the same cause and until the same time.
    pub fn repeats(&self, earlier: &Self) -> bool {
        let was_held = |change: &SourceChange| {
            let mut held = earlier.changes.iter();
            held.any(|held| held.source_type == change.source_type && held.name == change.name)
        };
        self.until == earlier.until
            && self.freeze == earlier.freeze
            && self.changes.iter().all(was_held)
    }
}
