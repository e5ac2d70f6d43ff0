//! Makes sure that no app goes on with a value that it read between our write and the rollback.
//!
//! `check` needs the new files in their place, so an app that starts meanwhile may read them.

use std::ops::RangeInclusive;

use configurator_config::{Absence, Process};

use super::State;
use crate::{
    Change, Edit, Outcome, Stage, Task,
    applied::{Exposure, PendingReload},
    change::Update,
    crash::TICKS_PER_SECOND,
    work_item::WorkItem,
};

/// A daemon reads its files, and then forks the process that we follow.
const TICKS_TO_FORK: u64 = TICKS_PER_SECOND;

impl State {
    /// The `verify` that can tell whether an app which was starting has read the update's files, and so spare it a reload.
    pub(crate) fn revision_check(&self, update: &Update, outcome: &Outcome) -> Option<Task> {
        let service = self.service();
        let verify = service.verify.as_ref()?;
        let edits = &update.steps.edits;
        // The revision does not follow a file in which a key is edited.
        let is_in_revision = |edit: &Edit| service.writes(&edit.root);
        let can_tell = verify.dependencies().reads_revision() && edits.iter().all(is_in_revision);
        let is_in_doubt = !edits.is_empty()
            && !outcome.reloaded
            && self
                .crashes
                .app_may_have_been_starting(outcome.started_ticks);
        (can_tell && is_in_doubt).then(|| Task::of_service("verify", verify, service))
    }

    /// After a rollback or a trial, reloads each process that may have read the files.
    pub(super) fn record_exposure(&mut self, change: &Change, update: &Update, outcome: &Outcome) {
        let service = &update.target.base.service;
        if service.absence != Absence::Wait {
            return;
        }
        let is_stage = change.is_stage();
        let stage = outcome.refusal.as_ref().map(|failure| failure.stage);
        let wrote_files = !update.steps.edits.is_empty() && stage != Some(Stage::Write);
        if wrote_files {
            self.last_rollback = outcome.ended_ticks;
        }
        let started = outcome.started_ticks;
        let first_tick = |was_starting: bool| {
            if is_stage || (wrote_files && was_starting) {
                0
            } else {
                started
            }
        };

        // If the app was reloaded, the rollback has reloaded it again.
        let was_starting = !outcome.reloaded && self.crashes.app_may_have_been_starting(started);
        let mut last_tick = outcome.ended_ticks;
        let is_restarting = is_stage && self.applied.process.is_some();
        if is_restarting && wrote_files && !service.has_child() {
            last_tick += TICKS_TO_FORK;
        }
        for reload in update.reloads() {
            let mut reload = reload.clone();
            reload.start_ticks = first_tick(was_starting)..=last_tick;
            if is_stage {
                // An undo must not wait for a process that may never come.
                reload.generics.clear();
            }
            self.applied.reloads.add(reload);
        }

        let items = &update.items;
        if stage == Some(Stage::Verify) && self.applied.unverified {
            // The process started with what was staged.
            self.expose_without_reload(items, update, 0..=outcome.ended_ticks);
        } else if wrote_files {
            let first_tick = first_tick(self.crashes.app_was_starting(started));
            self.expose_without_reload(items, update, first_tick..=outcome.ended_ticks);
        }
    }

    /// A second process is found some seconds after its start, when the rollback is long over.
    pub(super) fn reload_exposed_peers(&mut self, process: &Process, earlier: &Process) {
        let mut new_peers = process
            .peers
            .iter()
            .filter(|peer| !earlier.pids.contains(&peer.pid));
        if new_peers.any(|peer| peer.started <= self.last_rollback) {
            self.applied
                .reloads
                .add(PendingReload::for_any_process(None));
        }
    }

    /// After a change that has passed.
    pub(super) fn update_exposure(&mut self, update: &Update, outcome: &Outcome) {
        let items = &update.items;
        self.applied
            .exposure
            .take_if(|exposure| exposure.accept(items));

        // The app's next process may have started before a change that crashes it was out of the files.
        if items.contains(&WorkItem::Files) && !update.steps.edits.is_empty() {
            let holds = self.crashes.holds().filter(|hold| hold.awaits_recovery());
            let held: Vec<_> = holds.flat_map(|hold| hold.items.clone()).collect();
            self.expose_without_reload(&held, update, 0..=outcome.ended_ticks);
        }
    }

    /// If the sidecar dies during the change, its files stay until the next sidecar puts them back.
    pub(crate) fn expose_until_recovery(&mut self, change: &Change, ticks: u64) {
        let Some(update) = change.update() else {
            return;
        };
        if change.is_undo() || update.steps.edits.is_empty() {
            return;
        }
        let is_starting = change.is_stage() || self.crashes.app_was_starting(ticks);
        let first_tick = if is_starting { 0 } else { ticks };
        self.expose_without_reload(&update.items, update, first_tick..=u64::MAX);
    }

    /// With no reload, only a restart gives the app the good files. We can restart only our own child.
    fn expose_without_reload(
        &mut self,
        items: &[WorkItem],
        update: &Update,
        start_ticks: RangeInclusive<u64>,
    ) {
        let service = &update.target.base.service;
        let has_reload = service.reload.is_some() || update.reloads().next().is_some();
        let mut inputs = items.to_vec();
        inputs.retain(|item| !item.goes_back());
        if has_reload || inputs.is_empty() || service.absence != Absence::Wait {
            return;
        }
        if service.has_child() {
            self.applied.reloads.add(PendingReload {
                start_ticks,
                ..PendingReload::for_any_process(None)
            });
        } else {
            Exposure::add(&mut self.applied.exposure, inputs, start_ticks);
        }
    }
}
