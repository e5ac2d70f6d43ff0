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
    action::WorkloadAction,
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
    Act {
        action: WorkloadAction,
        /// Replaces the workload's history once the action has succeeded.
        next_history: Box<WorkloadHistory>,
    },
}

pub fn decide(inputs: &DecisionInputs, history: &mut WorkloadHistory) -> Decision {
    let workload = inputs.workload;
    match workload.handling {
        Handling::LeaveAlone => return Decision::Wait(None),
        Handling::RestoreJob => {
            return act(
                inputs,
                WorkloadAction::RestoreJob,
                WorkloadHistory::default(),
            );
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
    let record = last.next(diff.seen);
    let Some(action) = action_for_changes(inputs, record.clone(), diff.changes) else {
        return Decision::Wait(None);
    };
    let mut next_history = history.clone();
    next_history.catch_up(record);
    act(inputs, action, next_history)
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
fn action_for_changes(
    inputs: &DecisionInputs,
    record: SeenRecord,
    changes: Vec<SourceChange>,
) -> Option<WorkloadAction> {
    if inputs.options.webhook.is_some() {
        return Some(WorkloadAction::CallWebhook(changes));
    }
    let workload = inputs.workload;
    match workload.handling {
        Handling::MarkTemplate => Some(WorkloadAction::Roll {
            record,
            changes,
            pause: begins_pause(workload, inputs.now),
        }),
        Handling::RestartPods => Some(WorkloadAction::Restart { record, changes }),
        Handling::StartJob => Some(WorkloadAction::StartJob { record, changes }),
        Handling::SkipSuspended => Some(WorkloadAction::SkipSuspended(record)),
        Handling::RecreateJob => Some(WorkloadAction::BackUpJob(changes)),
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
        return act(inputs, WorkloadAction::Resume(record), history.clone());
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
    act(inputs, WorkloadAction::SaveRecord(record), next_history)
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

/// Goes ahead with `action`, unless it needs a slot and has none.
fn act(
    inputs: &DecisionInputs,
    mut action: WorkloadAction,
    mut next_history: WorkloadHistory,
) -> Decision {
    if action.starts_rollout(inputs.workload) {
        if !inputs.has_slot {
            return Decision::WaitForSlot;
        }
        action.set_rollout_start(inputs.now);
    }
    if let Some(record) = action.saved_record() {
        next_history.saved_serial = Some(record.serial);
        next_history.record = Some(record.clone());
    }
    Decision::Act {
        action,
        next_history: Box::new(next_history),
    }
}
