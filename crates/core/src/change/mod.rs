//! Turns a batch of work items into what is to be written and run for it.

mod hooks;
mod parameter;
mod steps;
mod task;
mod update;
mod validate;

use std::collections::BTreeSet;

pub(super) use hooks::{has_reload_command, is_read_only_by_env};
pub use parameter::ParameterChange;
pub(super) use parameter::{Direction, Finding, Verdict, is_in_a_file};
pub use steps::Steps;
pub use task::Task;
pub(super) use task::unchanged_subject;
pub use update::Update;

use crate::{
    context::PlanContext,
    diff::Diff,
    failure::Failure,
    resolved::ResolvedState,
    retry::{Batch, BatchKind, RetryQueue},
    work_item::WorkItem,
};

/// A batch, and the change that tries it.
#[derive(Debug)]
pub struct Attempt {
    pub batch: Batch,
    pub change: Change,
    pub(super) runners_up: Vec<RunnerUp>,
}

#[derive(Debug)]
pub enum Change {
    /// All or nothing: it is rolled back if any step fails. If its reload does not reach the app, it waits.
    Apply(Update),
    /// The same for what the app has refused before. The app must not find that in its files when it
    /// comes back, so it is also rolled back if its reload does not arrive.
    Retry(Update),
    /// To a state that was good before. What succeeds stays, and `verify` cannot refuse it.
    Undo(Update),
    /// There is no process, so it only writes and checks. Actions and reloads wait.
    Stage(Update),
    /// An undo while there is no process.
    StageUndo(Update),
    /// Writes, checks and rolls back, to learn whether the batch passes `check`. It never reloads.
    Trial(Update),
    /// Only asks whether `verify` passes on what is applied.
    Probe(Steps),
    /// It cannot be rendered, so nothing runs.
    Invalid(Failure),
    /// The same change has disturbed the app and failed, so nothing runs.
    KnownBad,
}

/// A parameter that passes to a Generic outside the batch, whose value has so far been overridden
/// and so never tried.
#[derive(Debug)]
pub(super) struct RunnerUp {
    pub parameter: String,
    pub uid: String,
}

impl Attempt {
    pub(super) fn new(
        batch: Batch,
        diff: &Diff,
        retries: &RetryQueue,
        context: PlanContext<'_>,
    ) -> Self {
        let items = &batch.items;
        let target = diff.current.with(items, context);
        let runners_up = match &target {
            Ok(target) => find_runners_up(items, &diff.current, target),
            Err(_) => Vec::new(),
        };
        let is_undo = runners_up.is_empty() && items.iter().all(WorkItem::goes_back);
        let update = target.and_then(|target| Update::new(items, target, is_undo, diff, context));
        let change = match update {
            Err(failure) => Change::Invalid(failure),
            Ok(update) if context.inputs.can_act() => {
                Change::on_running_app(update, is_undo, &batch, retries)
            }
            Ok(update) if is_undo => Change::StageUndo(update.without_process()),
            Ok(update) => Change::Stage(update.without_process()),
        };
        Self {
            batch,
            change,
            runners_up,
        }
    }

    /// Whether `debounce` counts it. Nobody asked for a repair, and without a process there is
    /// nothing to spare.
    pub(super) fn is_debounced(&self) -> bool {
        let has_input = !self.batch.items.iter().all(WorkItem::is_repair);
        match &self.change {
            Change::Apply(_) | Change::Retry(_) | Change::Undo(_) => {
                has_input && !self.change.is_empty()
            }
            Change::Trial(_) => true,
            _ => false,
        }
    }
}

impl Change {
    fn on_running_app(
        mut update: Update,
        is_undo: bool,
        batch: &Batch,
        retries: &RetryQueue,
    ) -> Self {
        if retries.is_known_failure(batch, || update.fingerprint()) {
            return Self::KnownBad;
        }
        let steps = &mut update.steps;
        let disturbs_app =
            steps.has_actions() || !steps.reloads.is_empty() || !steps.verifies.is_empty();
        if batch.items == [WorkItem::Reload] && retries.app_is_unreachable() {
            // The files passed `check` when they were written, and this is asked every few seconds.
            steps.check = None;
        }
        match batch.kind {
            BatchKind::Probe => Self::probe(update.steps),
            kind if kind.is_trial() && disturbs_app => Self::trial(update),
            _ if is_undo => Self::Undo(update),
            _ if retries.any_was_refused_by_app(&batch.items) => Self::Retry(update),
            _ => Self::Apply(update),
        }
    }

    fn trial(mut update: Update) -> Self {
        let steps = &mut update.steps;
        if steps.check.is_none() {
            // That it renders is all that a trial can tell.
            *steps = Steps::default();
        }
        // An action that no reload follows takes effect at once, as a drain does.
        let reloads = &steps.reloads;
        steps.parameters.retain(|change| {
            reloads
                .iter()
                .any(|reload| reload.triggers.parameters.contains(&change.name))
        });
        steps.verifies.clear();
        Self::Trial(update)
    }

    fn probe(steps: Steps) -> Self {
        let mut verifies: Vec<_> = steps.verifies.iter().map(Task::reversed).collect();
        // A parameter's own `verify` cannot be asked about a value that is not known.
        verifies.retain(|task| {
            task.subject
                .as_ref()
                .is_none_or(|subject| subject.value.is_some())
        });
        // The change may have failed only because the program could not be asked.
        verifies.extend(steps.parameters.iter().filter_map(ParameterChange::read));
        Self::Probe(Steps {
            verifies,
            scope: steps.scope_before,
            ..Steps::default()
        })
    }

    /// What it writes and runs. A trial lists the reloads that it leaves out.
    pub fn steps(&self) -> Option<&Steps> {
        match self {
            Self::Probe(steps) => Some(steps),
            _ => self.update().map(|update| &update.steps),
        }
    }

    pub(super) fn update(&self) -> Option<&Update> {
        match self {
            Self::Apply(update)
            | Self::Retry(update)
            | Self::Undo(update)
            | Self::Stage(update)
            | Self::StageUndo(update)
            | Self::Trial(update) => Some(update),
            Self::Probe(_) | Self::Invalid(_) | Self::KnownBad => None,
        }
    }

    /// Whether there is nothing to write or run, only something to record.
    pub fn is_empty(&self) -> bool {
        self.steps().is_none_or(Steps::is_empty)
    }

    /// What it puts into effect, unless it is refused.
    pub fn lasting_steps(&self) -> Option<&Steps> {
        match self {
            Self::Trial(_) | Self::Probe(_) => None,
            _ => self.steps(),
        }
    }

    /// Whether any file is different once it has passed.
    pub fn edits_files(&self) -> bool {
        self.lasting_steps()
            .is_some_and(|steps| !steps.edits.is_empty())
    }

    pub(crate) fn is_undo(&self) -> bool {
        matches!(self, Self::Undo(_) | Self::StageUndo(_))
    }

    pub(crate) fn is_stage(&self) -> bool {
        matches!(self, Self::Stage(_) | Self::StageUndo(_))
    }
}

fn find_runners_up(
    items: &[WorkItem],
    current: &ResolvedState,
    target: &ResolvedState,
) -> Vec<RunnerUp> {
    let in_batch: BTreeSet<&str> = items.iter().filter_map(WorkItem::generic_uid).collect();
    let mut runners_up = Vec::new();
    for (name, winner) in &target.winners {
        if current.value(name) != Some(&winner.value) && !in_batch.contains(winner.uid.as_str()) {
            runners_up.push(RunnerUp {
                parameter: name.clone(),
                uid: winner.uid.clone(),
            });
        }
    }
    runners_up
}
