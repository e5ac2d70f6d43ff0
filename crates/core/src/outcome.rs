//! How a change ended.

use configurator_util::time::Now;

use crate::{
    change::{Change, ParameterChange},
    failure::{Failure, Stage},
};

#[derive(Debug)]
pub struct Outcome {
    /// The change's parameters, in its order, each with what `get` found for it.
    pub parameters: Vec<ParameterChange>,
    /// Why the change was rolled back, or `None` if it stands.
    pub refusal: Option<Failure>,
    /// The steps that failed without refusing the change, and are left to do.
    pub step_errors: Vec<StepError>,
    /// Whether any reload reached the app.
    pub reloaded: bool,
    /// Whether the process exited, or a reload replaced it, before it had confirmed a new value, which is then yet to pass.
    pub(crate) awaits_successor: bool,
    /// Whether the app, asked after a rollback, had the revision from before the change.
    pub(crate) kept_revision: bool,
    pub ended: Now,
    /// In clock ticks since boot, as the start time of a process is.
    pub started_ticks: u64,
    pub ended_ticks: u64,
}

/// A failure during an undo or a rollback, or a reload that was not delivered.
#[derive(Debug)]
pub struct StepError {
    pub step: Step,
    pub failure: Failure,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Step {
    /// An undo could not write its files, so they are as they were.
    Write,
    /// A rollback did not restore the files.
    Restore,
    /// By its index in the change.
    Parameter(usize),
    /// By its index in the change.
    Reload(usize),
    Verify,
}

impl Outcome {
    /// The outcome before anything has run. Only a change that cannot be rendered has failed by then.
    pub(crate) fn new(change: &Change, now: Now, ticks: u64) -> Self {
        let refusal = match change {
            Change::Invalid(failure) => Some(failure.clone()),
            _ => None,
        };
        let parameters = change.steps().map(|steps| steps.parameters.clone());
        Self {
            parameters: parameters.unwrap_or_default(),
            refusal,
            step_errors: Vec::new(),
            reloaded: false,
            awaits_successor: false,
            kept_revision: false,
            ended: now,
            started_ticks: ticks,
            ended_ticks: ticks,
        }
    }

    /// For a dry run: the outcome if every step passes at once, and each `get` prints `found`.
    pub fn assumed(change: &Change, found: &str, now: Now) -> Self {
        let mut outcome = Self::new(change, now, 0);
        for parameter in &mut outcome.parameters {
            if parameter.get().is_some()
                && let Err(failure) = parameter.assume_original(found)
            {
                outcome.refusal = Some(failure);
            }
        }
        outcome
    }

    pub fn failures_mut(&mut self) -> impl Iterator<Item = &mut Failure> {
        let of_steps = self.step_errors.iter_mut().map(|error| &mut error.failure);
        self.refusal.iter_mut().chain(of_steps)
    }

    /// Whether the change stands, and waits for the app to take its reload.
    pub fn awaits_delivery(&self) -> bool {
        let is_undelivered = |error: &StepError| {
            matches!(error.step, Step::Reload(_)) && error.failure.stage == Stage::Delivery
        };
        self.refusal.is_none() && self.step_errors.iter().any(is_undelivered)
    }

    /// Whether a change that stands has written its files.
    pub fn wrote_files(&self) -> bool {
        !self.failed_at(Step::Write)
    }

    pub(crate) fn failed_at(&self, step: Step) -> bool {
        self.step_errors.iter().any(|error| error.step == step)
    }

    /// Whether the app was reloaded and refused that, or then failed `verify`.
    pub(super) fn was_refused_by_app(&self) -> bool {
        let of_steps = self.step_errors.iter().map(|error| &error.failure);
        let mut failures = self.refusal.iter().chain(of_steps);
        failures.any(|failure| failure.stage.is_refusal_by_app())
    }
}
