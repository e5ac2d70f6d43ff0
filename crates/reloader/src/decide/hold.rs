//! Changes that wait for a workload's maintenance window.

use jiff::Timestamp;

use super::diff::SourceChange;

#[derive(Clone, Debug)]
pub struct Hold {
    pub changes: Vec<SourceChange>,
    /// When the window opens, unless its annotation cannot be read.
    pub until: Option<Timestamp>,
}

impl Hold {
    /// Whether it holds no other sources than `earlier` did, and until the same time.
    pub fn repeats(&self, earlier: &Self) -> bool {
        let was_held = |change: &SourceChange| {
            let mut held = earlier.changes.iter();
            held.any(|held| held.source_type == change.source_type && held.name == change.name)
        };
        self.until == earlier.until && self.changes.iter().all(was_held)
    }
}
