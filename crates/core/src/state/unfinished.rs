//! Notes what a change leaves to do if it is cut short, is rolled back, or fails in part.

use jiff::Timestamp;

use super::State;
use crate::{
    applied::AppliedState,
    change::{ParameterChange, Update},
    outcome::{Outcome, Step},
};

/// The state to start from if the sidecar dies during `update`: all that it touches is unknown.
pub(crate) fn intent(
    state: &State,
    update: &Update,
    parameters: &[ParameterChange],
    now: Timestamp,
) -> State {
    let mut intent = state.clone();
    let applied = &mut intent.applied;
    applied
        .files
        .mark_unknown(&update.steps.edits, &update.edited_keys);
    for change in parameters {
        if change.apply().is_some() {
            applied
                .parameters
                .set(&change.name, change.when_cut_short(now));
        }
    }
    for reload in update.reloads() {
        applied.reloads.add(reload.clone());
    }
    if !update.steps.reloads.is_empty() {
        applied.parameters.mark_wiped_by_reload();
    }
    intent
}

/// Notes what a rollback cannot take back.
pub(super) fn record_rollback(applied: &mut AppliedState, update: &Update, outcome: &Outcome) {
    for parameter in &outcome.parameters {
        applied
            .parameters
            .set_original(&parameter.name, parameter.original.clone());
    }
    // A mounted folder cannot be rolled back, so the process may still hold the refused content.
    if outcome.reloaded {
        for source in update.mounts.keys() {
            applied.files.mark_mount_unknown(source);
        }
    }
}

pub(super) fn record_failed_step(
    applied: &mut AppliedState,
    step: Step,
    update: &Update,
    outcome: &Outcome,
) {
    let steps = &update.steps;
    match step {
        Step::Write => {
            for parameter in &steps.parameters {
                if parameter.is_in_a_file(&applied.base.service) {
                    applied.files.leave_behind(parameter.generics());
                }
            }
        }
        Step::Restore => applied
            .files
            .mark_unknown(&steps.edits, &update.edited_keys),
        Step::Parameter(index) => {
            let change = &outcome.parameters[index];
            applied
                .parameters
                .set(&change.name, change.when_unfinished(outcome.ended));
        }
        Step::Reload(index) => {
            let reload = &steps.reloads[index].pending;
            applied.reloads.add_until(reload, outcome.ended_ticks);
        }
        Step::Verify => {}
    }
}
