//! Notes in the state what the inputs say, before anything is decided.

use std::{sync::Arc, time::Instant};

use configurator_config::{Control, Process, Reapply};

use super::types::State;
use crate::{
    applied::SyncState,
    inputs::Inputs,
    retry::{CRASH_WINDOW, RetryQueue},
};

impl State {
    /// An input that is not known changes nothing: what was last seen stands in for it.
    pub fn observe(&mut self, inputs: &Inputs) {
        self.observe_config(inputs);
        self.observe_pod(inputs);
        self.observe_generics(inputs);
        self.observe_process(inputs);
        self.observe_reapply_requests(inputs);
        self.observe_reloads(inputs);
        self.forget_undone_generics();
        self.retries.advance(inputs.now.instant, inputs.can_act());
        self.throttle.observe(inputs);
    }

    /// The pod's processes have all been started afresh, so nothing that was set can be relied on.
    pub fn forget_processes(&mut self) {
        for applied in self.applied.parameters.values_mut() {
            let parameter = Arc::clone(&applied.definition.parameter);
            if parameter.control != Control::Templates {
                applied.sync = SyncState::Unknown;
            }
            if parameter.reapply != Reapply::Never {
                applied.outdate_original();
            }
        }
        self.applied.process = None;
        self.applied.pending_reloads.clear();
        self.retries = RetryQueue::default();
    }

    /// Frees the journal's copy of a config that has not changed.
    fn observe_config(&mut self, inputs: &Inputs) {
        if self.service().revision() == inputs.service.revision() {
            self.applied.base.service = Arc::clone(&inputs.service);
        }
    }

    /// New labels are work only if a template reads them.
    fn observe_pod(&mut self, inputs: &Inputs) {
        let Some((pod, _)) = &inputs.pod else {
            return;
        };
        let is_first_read = self.desired.mode.is_none();
        let is_unread = !self.service().dependencies().reads_pod();
        if (is_first_read || is_unread) && self.applied.base.pod != *pod {
            self.applied.base.pod = Arc::clone(pod);
            // An edit of the config that failed may read them.
            if inputs.service.dependencies().reads_pod() {
                self.retries.record_new_ground();
            }
        }
    }

    fn observe_generics(&mut self, inputs: &Inputs) {
        for uid in self.desired.restored_generics(inputs) {
            self.retries.retain(|item| item.generic_uid() != Some(&uid));
        }
        self.desired.observe(inputs);
        self.repair_drift_of_edited_generics();
    }

    fn observe_process(&mut self, inputs: &Inputs) {
        let last = self.applied.process.as_ref();
        let last_is_gone =
            last.is_some_and(|last| !inputs.process.as_ref().is_some_and(|now| now.is(last)));
        if last_is_gone && self.process_exited.is_none() {
            self.process_exited = Some(inputs.now.instant);
        }
        if let Some(process) = &inputs.process {
            self.observe_running(process, last_is_gone, inputs.now.instant);
        }
    }

    fn observe_running(&mut self, process: &Process, is_successor: bool, now: Instant) {
        self.applied.process = Some(process.clone());
        // A process that started after the files were written has read them.
        self.applied
            .pending_reloads
            .retain(|reload| reload.start_ticks.contains(&process.started));

        let Some(exited) = self.process_exited.take() else {
            return;
        };
        if is_successor {
            self.verify_failure = None;
            self.drift.found.clear();
            self.retries.record_restart(now);
            self.lose_values_of_process(exited, now);
        }
    }

    fn lose_values_of_process(&mut self, exited: Instant, now: Instant) {
        for (name, applied) in &mut self.applied.parameters {
            if applied.definition.parameter.reapply == Reapply::Never {
                continue;
            }
            applied.outdate_original();
            if !matches!(applied.sync, SyncState::InSync | SyncState::Stale) {
                continue;
            }
            applied.sync = SyncState::Restarted;
            match &mut applied.last_reapply {
                // If the process exits this soon after a reapply, assume that the reapply crashed it.
                Some(reapply) if exited <= reapply.at + CRASH_WINDOW => {
                    reapply.crashes = reapply.crashes.saturating_add(1);
                    self.retries.record_crashes(name, reapply.crashes, now);
                }
                _ => applied.last_reapply = None,
            }
        }
    }

    fn observe_reloads(&mut self, inputs: &Inputs) {
        if self.applied.pending_reloads.is_empty() {
            self.applied.base_before_reload = None;
            self.retries.record_reloads_done(inputs.now.instant);
        }
        if !inputs.can_act() || self.retries.app_is_unreachable() {
            return;
        }
        // With the app at hand, what was staged is work again: it has yet to run and pass `verify`.
        for generic in self.applied.generics.values_mut() {
            if generic.staged.take().is_some() {
                self.applied.unverified = true;
            }
        }
    }
}
