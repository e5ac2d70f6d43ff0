//! Decides what to do about one workload. No I/O, clock or async.

mod action;
mod diff;
mod history;
mod hold;
mod rotation;
#[cfg(test)]
mod tests;

use std::time::Duration;

use configurator_util::time::after;
use jiff::Timestamp;

use self::diff::SourceDiff;
pub use self::{
    action::{ActionKind, WorkloadAction},
    diff::{CurrentSource, CurrentSources, SourceChange},
    history::WorkloadHistory,
    hold::Hold,
};
use crate::{
    model::{Handling, PauseState, SeenRecord, Workload},
    options::ReloaderOptions,
};

/// A record that somebody keeps removing is written again this often, so that we do not fight a GitOps tool.
const REWRITE_INTERVAL: Duration = Duration::from_secs(3600);

pub struct DecisionInputs<'a> {
    pub workload: &'a Workload,
    pub sources: &'a CurrentSources<'a>,
    pub options: &'a ReloaderOptions,
    /// Whether `--max-concurrent` lets this workload start a rollout.
    pub has_slot: bool,
    pub now: Timestamp,
}

#[derive(Debug)]
pub enum Decision {
    /// Do nothing until something changes, or until this time.
    Wait(Option<Timestamp>),
    /// Do nothing until another rollout has ended.
    WaitForSlot,
    Act(Box<WorkloadAction>),
}

pub fn decide(inputs: &DecisionInputs, history: &mut WorkloadHistory) -> Decision {
    let workload = inputs.workload;
    match workload.handling {
        Handling::LeaveAlone => return Decision::Wait(None),
        Handling::RestoreJob => {
            let record = SeenRecord::empty(&workload.uid);
            return act(inputs, history, ActionKind::RestoreJob, record, Vec::new());
        }
        _ => {}
    }

    let last = history.current_record(workload);
    let mut diff = SourceDiff::between(&last.sources, inputs.sources, workload, inputs.options);
    history.hold = None;
    if !diff.changes.is_empty() && waits_for_window(workload, inputs.now) {
        history.hold = Some(Hold {
            changes: diff.postpone_changes(&last.sources),
            until: workload.next_roll_time(inputs.now),
            freeze: workload.awaited_freeze(inputs.now).cloned(),
        });
    }
    if diff.changes.is_empty() {
        let record = if diff.seen == last.sources {
            last
        } else {
            last.next(diff.seen)
        };
        history.catch_up(record.clone());
        return decide_without_changes(inputs, history, record);
    }

    let roll_at = history.debounce(&diff.seen, inputs.now);
    if inputs.now < roll_at {
        return Decision::Wait(Some(roll_at));
    }
    match action_for_changes(inputs) {
        Some(kind) => act(inputs, history, kind, last.next(diff.seen), diff.changes),
        None => Decision::Wait(None),
    }
}

/// A suspended CronJob lets a change pass at any time, or it would run for it if it were resumed before its window.
fn waits_for_window(workload: &Workload, now: Timestamp) -> bool {
    !workload.may_roll_at(now) && workload.handling != Handling::SkipSuspended
}

/// A pause that would end outside the window is left out, since it would block all deployments until the next one.
fn begins_pause(workload: &Workload, now: Timestamp) -> bool {
    let Some(period) = workload.pause_period else {
        return false;
    };
    !workload.pause.is_paused() && workload.may_roll_at(after(now, period))
}

/// Returns `None` if the changes must wait until the workload itself changes.
fn action_for_changes(inputs: &DecisionInputs) -> Option<ActionKind> {
    if inputs.options.webhook.is_some() {
        return Some(ActionKind::CallWebhook);
    }
    match inputs.workload.handling {
        Handling::MarkTemplate => Some(ActionKind::Roll {
            pause: begins_pause(inputs.workload, inputs.now),
        }),
        Handling::RestartPods => Some(ActionKind::Restart),
        Handling::StartJob => Some(ActionKind::StartJob),
        Handling::SkipSuspended => Some(ActionKind::SkipSuspended),
        Handling::RecreateJob => Some(ActionKind::BackUpJob),
        Handling::WaitForRunningJob | Handling::RestoreJob | Handling::LeaveAlone => None,
    }
}

/// Ends a pause that is over, or else brings the workload's annotation up to date with `record`.
fn decide_without_changes(
    inputs: &DecisionInputs,
    history: &mut WorkloadHistory,
    record: SeenRecord,
) -> Decision {
    let &DecisionInputs { workload, now, .. } = inputs;
    let resume_at = pause_end(workload, now);
    if resume_at.is_some_and(|time| time <= now) {
        let record = record.next(record.sources.clone());
        return act(inputs, history, ActionKind::Resume, record, Vec::new());
    }

    let window_opens_at = history.hold.as_ref().and_then(|hold| hold.until);
    let wake_at = resume_at.into_iter().chain(window_opens_at).min();

    let annotated_serial = workload.record.as_ref().map(|record| record.serial);
    let is_saved = workload.record.as_ref() == Some(&record);
    let is_empty = record.serial == 0;
    if is_saved || is_empty {
        history.saved_serial = annotated_serial;
        return Decision::Wait(wake_at);
    }

    let mut next_history = history.clone();
    let was_overwritten =
        history.saved_serial.is_some() && history.saved_serial != annotated_serial;
    if was_overwritten {
        if let Some(rewrite_at) = history.no_rewrite_before
            && now < rewrite_at
        {
            let wake_at = wake_at.map_or(rewrite_at, |time| time.min(rewrite_at));
            return Decision::Wait(Some(wake_at));
        }
        next_history.no_rewrite_before = Some(after(now, REWRITE_INTERVAL));
    }
    act(
        inputs,
        &next_history,
        ActionKind::SaveRecord,
        record,
        Vec::new(),
    )
}

/// When a pause that the reloader began is to be ended, if there is one.
fn pause_end(workload: &Workload, now: Timestamp) -> Option<Timestamp> {
    match workload.pause {
        PauseState::PausedByReloader { since } => {
            let period_end = after(since, workload.pause_period.unwrap_or_default());
            workload.next_roll_time(period_end.max(now))
        }
        PauseState::ResumedEarly => Some(now),
        PauseState::NotPaused | PauseState::PausedByUser => None,
    }
}

/// Goes ahead with an action, unless it needs a slot and has none.
fn act(
    inputs: &DecisionInputs,
    history: &WorkloadHistory,
    kind: ActionKind,
    mut record: SeenRecord,
    changes: Vec<SourceChange>,
) -> Decision {
    if kind.starts_rollout(inputs.workload) {
        if !inputs.has_slot {
            return Decision::WaitForSlot;
        }
        record.rolled_at = Some(inputs.now);
    }
    let mut next_history = history.clone();
    next_history.catch_up(record.clone());
    if kind.saves_record() {
        next_history.saved_serial = Some(record.serial);
    }
    Decision::Act(Box::new(WorkloadAction {
        kind,
        record,
        changes,
        next_history,
    }))
}
