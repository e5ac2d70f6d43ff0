//! Turns an operator's request to reapply a Generic into ordinary work.

use configurator_config::Control;

use super::types::State;
use crate::{
    applied::{PendingReload, SyncState},
    change::is_in_a_file,
    desired::Applicability,
    diff::Diff,
    inputs::Inputs,
    work_item::WorkItem,
};

impl State {
    /// A paused pod leaves the requests until it goes on.
    pub(super) fn observe_reapply_requests(&mut self, inputs: &Inputs) {
        if self.desired.is_paused() {
            return;
        }
        let mut requested = Vec::new();
        for (uid, desired) in &mut self.desired.generics {
            if desired.take_reapply_request() {
                requested.push(uid.clone());
            }
        }
        for uid in &requested {
            self.forget_failures_of(uid);
            if self.desired.applicability(&self.desired.generics[uid]) == Applicability::Applies {
                self.set_values_again(uid);
                self.repair_files_of(uid, inputs);
            }
        }
    }

    /// What has no failures is new work, and is tried at once even if it had been given up.
    fn forget_failures_of(&mut self, uid: &str) {
        let applied = &self.applied;
        self.retries.retain(|item| match item {
            WorkItem::Parameter(name) => !applied.parameters_set_by(uid).any(|own| own == name),
            WorkItem::Reload => !applied.awaits_reload_for(uid),
            WorkItem::Files => !applied.left_in_files.contains(uid),
            _ => item.generic_uid() != Some(uid),
        });
    }

    /// Each parameter keeps its first original, since `get` is not asked again.
    fn set_values_again(&mut self, uid: &str) {
        let mut reloads = Vec::new();
        for (name, applied) in &mut self.applied.parameters {
            // After a restart it is about to be set anyway, and the new process must be asked for its own value.
            if applied.owner != uid || applied.sync == SyncState::Restarted {
                continue;
            }
            applied.sync = SyncState::Unknown;
            // With no action of its own, only a reload can give it to the process again.
            if applied.definition.parameter.control == Control::Templates {
                let parameter = Some((name.clone(), applied.definition.clone()));
                let mut reload = PendingReload::for_any_process(parameter);
                reload.generics.insert(uid.to_owned());
                reloads.push(reload);
            }
        }
        for reload in reloads {
            self.applied.add_pending_reload(reload);
        }
        self.drift
            .found
            .retain(|drift| drift.generic.as_deref() != Some(uid));
    }

    /// A service that only reports drift would otherwise reload a file that someone has changed.
    fn repair_files_of(&mut self, uid: &str, inputs: &Inputs) {
        let has_file = self.applied.parameters.iter().any(|(name, applied)| {
            applied.owner == uid
                && is_in_a_file(name, &applied.definition.parameter, self.service())
        });
        if has_file
            && !Diff::new(self.context(inputs), false)
                .drifted_files
                .is_empty()
        {
            self.drift.may_repair_files = true;
        }
    }
}
