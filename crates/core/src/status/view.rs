//! What both the service's and the Generics' status are told from.

use configurator_config::DriftAction;

use crate::{
    diff::Diff,
    drift::Drift,
    inputs::{Inputs, Mode},
    reason::{Explanation, Reason, no_process},
    state::State,
    work_item::WorkItem,
};

pub(super) struct StatusView<'a> {
    pub inputs: &'a Inputs,
    pub state: &'a State,
    pub diff: &'a Diff,
}

impl StatusView<'_> {
    pub fn failure_of(&self, item: &WorkItem) -> Option<Explanation> {
        Some(Explanation::of_failure(
            item,
            self.state.retries.entry(item)?,
        ))
    }

    pub fn explain_drift(&self, drift: &Drift) -> Explanation {
        let repairs = self
            .state
            .service()
            .drift
            .is_some_and(|policy| policy.action == DriftAction::Repair);
        let note = if repairs && self.state.drift.is_backing_off() {
            " (something keeps changing it, so repairs are backing off)"
        } else {
            ""
        };
        Reason::Drifted.because(format_args!("drifted: {}{note}", drift.message))
    }

    /// Why work that has not failed is not done yet.
    pub fn delay(&self) -> Explanation {
        if let Some(pause) = self.pause() {
            pause
        } else if self.inputs.can_act() {
            Reason::InProgress.because("in progress")
        } else {
            no_process()
        }
    }

    pub fn pause(&self) -> Option<Explanation> {
        let annotation = Mode::ANNOTATION;
        let message = match self.state.desired.mode.as_ref()? {
            Mode::Paused => format!("the pod's annotation {annotation} is set to paused"),
            Mode::Misspelt(text) => {
                format!(
                    "paused, since the pod's annotation {annotation} has the unknown value {text}; write paused or defaults"
                )
            }
            Mode::Normal | Mode::Defaults => return None,
        };
        Some(Reason::Paused.because(message))
    }
}
