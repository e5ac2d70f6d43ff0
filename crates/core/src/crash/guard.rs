//! Weighs each exit of the app, and lets the changes that were taken out back in.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use configurator_config::{Control, Reapply};
use serde::{Deserialize, Serialize};

use super::{
    base::BaseProbation,
    generic::GenericProbation,
    hold::{Hold, Verdict},
    since_boot,
    uptime::{Exit, Sign, Uptime},
};
use crate::{
    Diff, Inputs, Stage,
    applied::{AppliedState, SyncState},
    context::PlanContext,
    desired::{Applicability, DesiredState},
    resolved::ResolvedState,
    retry::RetryQueue,
    work_item::WorkItem,
};

/// The journal stores it, and all that it holds, as it serializes.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct CrashGuard {
    pub(super) uptime: Uptime,
    /// By uid.
    pub(super) generics: BTreeMap<String, GenericProbation>,
    pub(super) base: Option<BaseProbation>,
    pub(super) holds: Vec<Hold>,
    /// When a suspect was last let back in.
    pub(super) last_try: Duration,
    /// Whether a repair of the files cannot be written. What is still in them would pass with no `check`,
    /// so no hold ends meanwhile.
    #[serde(skip)]
    awaits_write: bool,
}

impl CrashGuard {
    /// Tells whether it has changed what is applied.
    pub fn observe(
        &mut self,
        inputs: &Inputs,
        desired: &DesiredState,
        applied: &mut AppliedState,
        retries: &RetryQueue,
    ) -> bool {
        let now = since_boot(inputs.ticks);
        let context = PlanContext {
            inputs,
            desired,
            applied,
        };
        self.follow_generics(context, now);
        self.forget_outdated_holds(context);
        self.record_uptime(context, now);

        let exits = self.uptime.observe(inputs, retries.app_is_unreachable());
        if desired.is_paused() {
            return false;
        }
        let mut went_back = false;
        for exit in exits {
            let context = PlanContext {
                inputs,
                desired,
                applied,
            };
            let current = ResolvedState::applied(context);
            let is_back = retries.entry(&WorkItem::Files).is_none()
                && lasting_leftovers(&current, context).next().is_none();
            self.weigh_holds(&exit, is_back);
            let as_started = current.with(&self.staged_generics(desired), context);
            went_back |= self.blame_exit(&exit, &as_started.unwrap_or(current), applied, now);
            for generic in self.generics.values_mut() {
                generic.staged = None;
            }
        }
        self.follow_staged_generics(applied);
        let repair = retries.entry(&WorkItem::Files);
        self.awaits_write = repair.is_some_and(|entry| entry.failure.stage == Stage::Write);
        if !self.awaits_write {
            self.release_due_holds(now);
        }
        went_back
    }

    /// Puts each applied Generic on probation that is not yet: what an earlier pod or release applied is unproven here.
    fn follow_generics(&mut self, context: PlanContext<'_>, now: Duration) {
        self.generics
            .retain(|uid, _| context.desired.generics.contains_key(uid));
        for (uid, generic) in &context.applied.generics {
            if let Some(version) = generic.current()
                && !self.generics.contains_key(uid)
            {
                let generic = self.generics.entry(uid.clone()).or_default();
                generic.record_applied(version, None, now);
            }
        }
    }

    fn follow_staged_generics(&mut self, applied: &AppliedState) {
        for (uid, generic) in &mut self.generics {
            let Some(applied) = applied.generics.get(uid) else {
                continue;
            };
            let confirmed = applied.confirmed.as_ref().map(|version| version.generation);
            if let Some(version) = &applied.staged {
                generic.staged = Some(version.generation);
            } else if generic.staged <= confirmed {
                generic.staged = None;
            }
        }
    }

    /// A staged Generic is not applied from when the process is found until it passes, and may be what ends it.
    fn staged_generics(&self, desired: &DesiredState) -> Vec<WorkItem> {
        let mut items = Vec::new();
        for (uid, generic) in &self.generics {
            if let Some(generation) = generic.staged
                && let Some(latest) = desired.generics.get(uid)
                && latest.generic.generation == generation
                && desired.applicability(latest) == Applicability::Applies
            {
                let uid = uid.clone();
                items.push(WorkItem::Generic { uid, generation });
            }
        }
        items
    }

    /// A new version of an input starts afresh, and so do the inputs that were held with the old one.
    fn forget_outdated_holds(&mut self, context: PlanContext<'_>) {
        let PlanContext {
            inputs, desired, ..
        } = context;
        let service = &context.applied.base.service;
        let is_listed = |name: &String| {
            let cache = inputs.cache(service, name);
            cache.is_some_and(|cache| cache.objects.is_some())
        };
        let has_base_hold = self.holds().any(|hold| hold.items[0].is_base_input());
        let latest: Option<BTreeSet<_>> =
            (has_base_hold && !desired.is_paused() && service.sources.keys().all(is_listed))
                .then(|| Diff::new(context, true).items.into_iter().collect());
        // Until the files are back, an input that is still in them would pass with no `check`.
        let latest = latest.filter(|latest| !latest.contains(&WorkItem::Files));

        let is_latest = |item: &WorkItem| match item {
            WorkItem::Generic { uid, generation } => {
                desired.generics.get(uid).is_some_and(|generic| {
                    generic.generic.generation == *generation
                        && desired.applicability(generic) == Applicability::Applies
                })
            }
            _ => latest.as_ref().is_none_or(|latest| latest.contains(item)),
        };
        self.holds.retain(|hold| hold.items.iter().all(is_latest));
    }

    fn record_uptime(&mut self, context: PlanContext<'_>, now: Duration) {
        let Some(run) = self.uptime.run_so_far(context.inputs) else {
            return;
        };
        let mut current = None;
        for (uid, generic) in &mut self.generics {
            if generic.probation.record_uptime(run, now) {
                let current = current.get_or_insert_with(|| ResolvedState::applied(context));
                generic.record_proof(uid, current);
            }
        }
        self.base.take_if(|base| base.record_uptime(run, now));
        for hold in &mut self.holds {
            hold.record_uptime(run, now);
        }
    }

    /// An exit of an app that never had a held change clears that change of the blame. `is_back` tells whether all of
    /// the held changes have been rolled back.
    fn weigh_holds(&mut self, exit: &Exit, is_back: bool) {
        let is_telling = is_back && exit.after_reload.is_none() && exit.sign != Sign::StayedDown;
        for hold in &mut self.holds {
            // Hold it again, or its try would be staged in the files for the app's next start.
            hold.is_released = false;
            if is_telling && exit.created > hold.taken_back {
                hold.record_exit_without_it();
            }
        }
    }

    fn release_due_holds(&mut self, now: Duration) {
        let run = self.uptime.run.as_ref();
        for hold in &mut self.holds {
            let time = hold.release_time(run, self.last_try);
            if time.is_none_or(|time| time > now) {
                continue;
            }
            hold.is_released = true;
            if run.is_none() {
                hold.verdict = Verdict::NotTheCause;
            }
            self.last_try = now;
        }
    }

    /// The changes that are kept out.
    pub fn holds(&self) -> impl Iterator<Item = &Hold> {
        self.holds.iter().filter(|hold| !hold.is_released)
    }

    pub fn hold_of(&self, item: &WorkItem) -> Option<&Hold> {
        self.holds().find(|hold| hold.items.contains(item))
    }

    /// Lets the Generic with this uid be tried as if it were new.
    pub fn forget_hold_of(&mut self, uid: &str) {
        self.holds
            .retain(|hold| hold.items[0].generic_uid() != Some(uid));
    }

    /// Takes what is held out of the diff, and adds the undos that cannot wait for a process.
    pub fn adjust(&self, diff: &mut Diff, context: PlanContext<'_>) {
        let held: BTreeSet<_> = self.holds().flat_map(|hold| &hold.items).collect();
        if held.is_empty() {
            return;
        }
        diff.items.retain(|item| !held.contains(item));
        if context.inputs.can_act() || context.desired.is_paused() {
            return;
        }

        let held_generics: BTreeSet<_> =
            held.iter().filter_map(|item| item.generic_uid()).collect();
        for name in lasting_leftovers(&diff.current, context) {
            if let Some(applied) = context.applied.parameters.get(name)
                && held_generics.contains(applied.owner.as_str())
                && applied.can_be_set_without_process()
            {
                diff.items.push(WorkItem::Parameter(name.clone()));
            }
        }
    }

    /// When a start counts as failed or a hold ends, unless the app does something first.
    pub fn next_deadline(&self, context: PlanContext<'_>) -> Option<Instant> {
        if context.desired.is_paused() {
            return None;
        }
        let run = self.uptime.run.as_ref();
        let releases = self.holds.iter().filter(|_| !self.awaits_write);
        let time = releases
            .filter_map(|hold| hold.release_time(run, self.last_try))
            .chain(self.uptime.next_deadline().filter(|_| self.has_suspects()))
            .min()?;
        Some(to_instant(time, context.inputs))
    }

    fn has_suspects(&self) -> bool {
        !self.generics.is_empty() || self.base.is_some() || !self.holds.is_empty()
    }

    /// Whether the app is down, and a start that fails would count for or against a change.
    pub fn awaits_start(&self) -> bool {
        self.uptime.run.is_none() && self.has_suspects()
    }

    /// Until when the app is taken to be reading its files for the first time.
    pub fn app_starts_until(&self, inputs: &Inputs) -> Option<Instant> {
        let time = self.uptime.run.as_ref()?.starting_until()?;
        Some(to_instant(time, inputs)).filter(|time| *time > inputs.now.instant)
    }

    /// Whether the app had just started at this clock tick.
    pub fn app_was_starting(&self, ticks: u64) -> bool {
        let run = self.uptime.run.as_ref();
        run.is_some_and(|run| run.is_starting(since_boot(ticks)))
    }

    /// Whether an app that is slow to start may not have read its files by this clock tick.
    pub fn app_may_have_been_starting(&self, ticks: u64) -> bool {
        let run = self.uptime.run.as_ref();
        run.is_some_and(|run| run.may_be_starting(since_boot(ticks)))
    }

    /// What a later sidecar needs. `None` if nothing is on probation or held.
    pub fn for_journal(&self) -> Option<Self> {
        self.has_suspects().then(|| Self {
            uptime: self.uptime.for_journal(),
            generics: self.generics.clone(),
            base: self.base.clone().filter(BaseProbation::is_worth_storing),
            holds: self.holds.clone(),
            last_try: self.last_try,
            awaits_write: false,
        })
    }

    /// Whether the journal must keep the applied version of a source, since its latest one is held.
    pub fn holds_source(&self, name: &str) -> bool {
        let mut items = self.holds.iter().flat_map(|hold| &hold.items);
        items.any(|item| item.source_name() == Some(name))
    }
}

/// The parameters that an action has left with another value than `current` gives them, and that outlive a restart.
fn lasting_leftovers<'a>(
    current: &'a ResolvedState,
    context: PlanContext<'a>,
) -> impl Iterator<Item = &'a String> {
    let parameters = context.applied.parameters.all().iter();
    parameters.filter_map(move |(name, applied)| {
        let parameter = &applied.definition.parameter;
        let lasts = parameter.reapply == Reapply::Never && parameter.control != Control::Templates;
        let is_left =
            current.value(name) != Some(&applied.value) && applied.sync != SyncState::UndoToConfirm;
        (lasts && is_left).then_some(name)
    })
}

fn to_instant(time: Duration, inputs: &Inputs) -> Instant {
    inputs.now.instant + time.saturating_sub(since_boot(inputs.ticks))
}
