//! Tells the log and the metrics how a change ended.

use std::{cell::LazyCell, time::Duration};

use configurator_core::{Attempt, Change, Inputs, Outcome, Stage, State, Steps};
use tracing::{debug, info, trace, warn};

use super::metrics::Metrics;
use crate::secrets::Secrets;

/// Takes what may hold a Secret out of the outcome, and logs it only at the highest verbosity.
pub fn withhold_secrets(attempt: &Attempt, outcome: &mut Outcome, inputs: &Inputs, state: &State) {
    let secrets = LazyCell::new(|| Secrets::gather(inputs, state));
    for failure in outcome.failures_mut() {
        if failure.detail.is_empty() {
            continue;
        }
        trace!("{failure}");
        let mut tasks = attempt.change.steps().into_iter().flat_map(Steps::tasks);
        if inputs.service.has_secret_source()
            || state.service().has_secret_source()
            || tasks.any(|task| task.reads_retired_secret())
        {
            failure.withhold_detail();
        } else {
            failure.detail = secrets.hide_in_output(&failure.detail);
        }
    }
}

pub fn log(attempt: &Attempt, outcome: &Outcome, took: Duration, state: &State, metrics: &Metrics) {
    let mut causes: Vec<_> = attempt
        .batch
        .items
        .iter()
        .map(|item| state.describe(item))
        .collect();
    causes.dedup();
    let cause = causes.join(", ");
    let passed = outcome.refusal.is_none();

    match (&attempt.change, &outcome.refusal) {
        (Change::KnownBad, _) => debug!(
            cause,
            "not tried again, since nothing has changed since it failed"
        ),
        (Change::Probe(_), _) => debug!(cause, passed, "ran verify on what is applied"),
        (Change::Trial(_), _) => debug!(cause, passed, "ran check without a reload"),
        // The status says once that the change waits.
        (_, Some(failure)) if failure.stage == Stage::Delivery => debug!(cause, "{failure}"),
        (_, Some(failure)) => warn!(cause, "not changed: {failure}"),
        (_, None) => {}
    }
    for error in &outcome.step_errors {
        if error.failure.stage == Stage::Delivery {
            // The status says once that the change waits.
            debug!(cause, "{}", error.failure);
        } else {
            warn!(cause, "during an undo or a rollback: {}", error.failure);
        }
    }

    let Some(steps) = attempt.change.lasting_steps() else {
        return;
    };
    // A change that waits for the app is counted when it arrives.
    let refusal = outcome.refusal.as_ref();
    let found_no_app = refusal.is_some_and(|failure| failure.stage == Stage::Delivery);
    if steps.is_empty() || found_no_app || outcome.awaits_delivery() {
        return;
    }
    let succeeded = passed && outcome.step_errors.is_empty();
    metrics.count_change(&state.service().name, succeeded, took);
    if succeeded {
        let files = steps.edits.len();
        let actions = steps.tasks().count();
        info!(cause, files, actions, ?took, "changed");
    }
}
