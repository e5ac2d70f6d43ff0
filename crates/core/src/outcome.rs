//! How a change ended.

use jiff::Timestamp;

use crate::failure::{Failure, Stage};

#[derive(Debug, Default)]
pub struct Outcome {
    /// Why the change was rolled back, or `None` if it stands.
    pub refusal: Option<Failure>,
    /// The steps that failed without refusing the change, and are left to do.
    pub step_errors: Vec<StepError>,
    /// Whether any reload reached the app.
    pub reloaded: bool,
    pub ended: Timestamp,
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
    pub fn failures_mut(&mut self) -> impl Iterator<Item = &mut Failure> {
        let of_steps = self.step_errors.iter_mut().map(|error| &mut error.failure);
        self.refusal.iter_mut().chain(of_steps)
    }

    /// Whether the change stands, and waits for the app to take its reload.
    pub fn awaits_delivery(&self) -> bool {
        let is_undelivered = |error: &StepError| error.failure.stage == Stage::Delivery;
        self.refusal.is_none() && self.step_errors.iter().any(is_undelivered)
    }

    pub fn failed_at(&self, step: Step) -> bool {
        self.step_errors.iter().any(|error| error.step == step)
    }

    /// Whether the app was reloaded and refused that, or then failed `verify`.
    pub(super) fn was_refused_by_app(&self) -> bool {
        let of_steps = self.step_errors.iter().map(|error| &error.failure);
        let mut failures = self.refusal.iter().chain(of_steps);
        failures.any(|failure| failure.stage.is_refusal_by_app())
    }
}
