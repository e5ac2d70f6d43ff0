//! The latest change of the config, the labels or the sources, and the versions that it goes back to.

use std::{collections::BTreeSet, path::PathBuf, sync::Arc, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    PROVEN_UPTIME,
    generic::Reach,
    probation::Probation,
    uptime::{Exit, Run, Sign},
};
use crate::{
    applied::{AppliedState, BaseInputs},
    change::Update,
    work_item::WorkItem,
};

/// Every change writes the journal, so it takes no more of earlier versions while the app is well.
const MAX_STORED_BYTES: usize = 16 * 1024;

/// Changes that follow each other before the app has stayed up stand or fall together.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(super) struct BaseProbation {
    pub probation: Probation,
    pub reach: Reach,
    pub items: Vec<WorkItem>,
    /// With only the sources that have changed since.
    before: BaseInputs,
    /// The files that an edit of the config has brought.
    new_files: BTreeSet<PathBuf>,
}

impl BaseProbation {
    /// Takes in a change of `items`, which were not yet in `applied`.
    pub fn after(
        earlier: Option<Self>,
        items: &[WorkItem],
        update: &Update,
        applied: &BaseInputs,
        probation: Probation,
    ) -> Self {
        let reach = match update.reloads().next() {
            Some(_) => Reach::Files,
            None => Reach::FilesAtStart,
        };
        let is_untested =
            |earlier: &Self| !earlier.probation.has_run || earlier.reach == Reach::FilesAtStart;
        let mut base = earlier.filter(is_untested).unwrap_or_else(|| Self {
            probation: Probation::default(),
            reach,
            items: Vec::new(),
            before: BaseInputs {
                sources: [].into(),
                ..applied.clone()
            },
            new_files: BTreeSet::new(),
        });
        base.probation = probation;

        let replaced: BTreeSet<_> = items.iter().map(WorkItem::without_version).collect();
        base.items
            .retain(|item| !replaced.contains(&item.without_version()));
        base.items.extend_from_slice(items);
        for (name, old) in &applied.sources {
            let new = update.target.base.sources.get(name);
            if new.is_none_or(|new| !Arc::ptr_eq(old, new)) {
                let before = base.before.sources.entry(name.clone());
                before.or_insert_with(|| Arc::clone(old));
            }
        }
        for edit in &update.steps.edits {
            if edit.creates_file && !base.before.service.writes(&edit.root) {
                base.new_files.insert(edit.path.clone());
            }
        }
        base
    }

    /// Tells whether the probation is over. Old versions go stale, as a rotated password does, so
    /// they are not kept for the app's next start if it has been reloaded.
    pub fn record_uptime(&mut self, run: &Run, now: Duration) -> bool {
        let is_long_ago = run.uptime_after(self.probation.given, now) > PROVEN_UPTIME;
        self.probation.record_uptime(run, now) || (is_long_ago && self.reach == Reach::Files)
    }

    pub fn record_exit(&mut self, exit: &Exit) {
        if exit.sign != Sign::StayedDown {
            self.probation.record_exit(exit);
        }
    }

    pub fn is_worth_storing(&self) -> bool {
        if self.probation.has_exits() || self.before.sources.is_empty() {
            return true;
        }
        let objects = self
            .before
            .sources
            .values()
            .flat_map(|objects| objects.values());
        let mut blobs = objects.flat_map(|object| object.data.values());
        let room = blobs.try_fold(MAX_STORED_BYTES, |room, blob| {
            room.checked_sub(blob.size_in_memory()?)
        });
        !self.before.service.has_secret_source() && room.is_some()
    }

    pub fn go_back(self, applied: &mut AppliedState) {
        let before = self.before.with_first_versions_from(&applied.base);
        let later = std::mem::replace(&mut applied.base, before);
        applied.base_before_reload = None;
        if !self.items.iter().any(WorkItem::is_config) {
            return;
        }

        applied.retire_parameters_of(&later);
        applied.files.mark_unwanted(self.new_files);
    }
}
