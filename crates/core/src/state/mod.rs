//! All that a service remembers between two changes. `observe` takes in the inputs, and `record` the
//! outcome of a change.

mod commit;
mod exposure;
mod found_values;
mod observe;
mod reconfirm;
mod record;
mod unfinished;

use std::{sync::Arc, time::Instant};

use configurator_config::{Pod, Service};
use configurator_util::digest::Digest;
pub(crate) use unfinished::intent;

use crate::{
    applied::{AppliedState, BaseInputs},
    context::PlanContext,
    crash::CrashGuard,
    desired::{Applicability, DesiredState},
    diff::Diff,
    drift::{DriftCheck, DriftTracker},
    failure::Failure,
    inputs::Inputs,
    owner_values::Baselines,
    retry::RetryQueue,
    throttle::Throttle,
    undo_record::RecordTracker,
    work_item::WorkItem,
};

#[derive(Clone, Debug, Default)]
pub struct State {
    pub desired: DesiredState,
    pub applied: AppliedState,
    pub(crate) retries: RetryQueue,
    /// How `verify` failed after an undo, which it cannot refuse.
    pub(crate) verify_failure: Option<Failure>,
    pub(crate) throttle: Throttle,
    pub(crate) drift: DriftTracker,
    pub(crate) records: RecordTracker,
    pub(crate) crashes: CrashGuard,
    pub(crate) baselines: Baselines,
    /// The clock tick at which refused files were last taken back.
    pub(crate) last_rollback: u64,
}

impl State {
    /// For a service that has no journal. `salt` must be random.
    pub fn new(service: Arc<Service>, pod: Pod, salt: Digest) -> Self {
        let pod = Arc::new(pod);
        let desired = DesiredState {
            pod: Arc::clone(&pod),
            ..DesiredState::default()
        };
        let applied = AppliedState {
            base: BaseInputs {
                service,
                pod,
                ..BaseInputs::default()
            },
            salt,
            ..AppliedState::default()
        };
        Self {
            desired,
            applied,
            ..Self::default()
        }
    }

    /// The config that is applied, which is the one before an edit until that edit has passed.
    pub fn service(&self) -> &Arc<Service> {
        &self.applied.base.service
    }

    /// Whether nothing is in effect, and nothing is left to undo.
    pub fn is_clear(&self) -> bool {
        self.desired.generics.is_empty() && !self.owes_undo()
    }

    /// Whether anything of a Generic is in effect, or may be.
    pub fn owes_undo(&self) -> bool {
        let mut uids = self.desired.generics.keys();
        uids.any(|uid| self.applied.has_effect_of(uid))
            || !self.applied.parameters.all().is_empty()
            || !self.applied.reloads.is_empty()
            || !self.applied.files.edited_keys().is_empty()
            || !self.applied.files.unknown().is_empty()
    }

    /// Whether a Generic selects the pod and has not expired.
    pub fn has_live_generic(&self) -> bool {
        self.desired.generics.values().any(|generic| {
            let applicability = self.desired.applicability(generic);
            matches!(
                applicability,
                Applicability::Applies | Applicability::Ignored
            )
        })
    }

    /// Whether the Generics and the pod are known, from the cluster or from the journal.
    pub fn is_synced(&self) -> bool {
        self.desired.is_synced_for(self.service())
    }

    /// A work item in a user's words.
    pub fn describe(&self, item: &WorkItem) -> String {
        match item {
            WorkItem::Removal(uid) | WorkItem::Eviction(uid) => {
                format!("undo of {}", self.desired.name_of(uid))
            }
            WorkItem::Generic { uid, .. } => self.desired.name_of(uid).to_owned(),
            WorkItem::Files => "files".to_owned(),
            WorkItem::Parameter(name) => format!("parameter {name}"),
            WorkItem::Reload => "pending reload".to_owned(),
            WorkItem::Config(_) => "config".to_owned(),
            WorkItem::Labels(_) => "labels".to_owned(),
            WorkItem::Source { name, .. } => format!("source {name}"),
        }
    }

    /// When the next drift check is due. To be asked while there is no change to make; `random` is
    /// from 0 to 1.
    pub fn schedule_drift_check(&mut self, now: Instant, random: f64) -> Option<Instant> {
        let Some(policy) = self.service().drift else {
            self.drift.stop_checks();
            return None;
        };
        if self.desired.is_paused() || !self.desired.is_synced_for(self.service()) {
            return None;
        }
        self.drift.schedule_first(policy.every, random, now);
        self.drift.next_check
    }

    pub fn drift_check(&self, inputs: &Inputs, diff: &Diff) -> DriftCheck {
        DriftCheck::new(diff, self.context(inputs))
    }

    /// Whether the app is down, so that [`Inputs::files_read_at`] would tell of a start that fails.
    pub fn awaits_app_start(&self) -> bool {
        self.crashes.awaits_start() && !self.service().has_child()
    }

    pub(crate) fn context<'a>(&'a self, inputs: &'a Inputs) -> PlanContext<'a> {
        PlanContext {
            inputs,
            desired: &self.desired,
            applied: &self.applied,
        }
    }

    /// Forgets the Generics that are gone and have nothing left in effect.
    fn forget_undone_generics(&mut self) {
        let mut undone = Vec::new();
        for (uid, generic) in &self.desired.generics {
            let is_gone = self.desired.applicability(generic) == Applicability::Gone;
            if is_gone && !self.applied.has_effect_of(uid) {
                undone.push(uid.clone());
            }
        }
        if undone.is_empty() {
            return;
        }
        for uid in &undone {
            self.desired.generics.remove(uid);
            self.applied.generics.remove(uid);
        }
        let known = &self.desired.generics;
        self.retries
            .retain(|item| item.generic_uid().is_none_or(|uid| known.contains_key(uid)));
    }
}
