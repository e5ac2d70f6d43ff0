//! Says which changes are kept out because the app crashed, and which refused ones it may still have.

use super::view::StatusView;
use crate::{
    reason::{Explanation, Reason},
    work_item::WorkItem,
};

const RESTART_NEEDED: &str = "the app was starting while the refused change was in its files, and may be running \
                              with it; the service has no `reload`, so restart the app";

impl StatusView<'_> {
    /// Why this version of a Generic is kept out.
    pub fn hold_of(&self, item: &WorkItem) -> Option<Explanation> {
        let mut why = self.state.crashes.hold_of(item)?.explain();
        let parameters = self.state.applied.parameters.set_by(item.generic_uid()?);
        let mut repairs = parameters
            .map(|name| WorkItem::Parameter(name.clone()))
            .chain([WorkItem::Files]);
        if let Some(failure) = repairs.find_map(|repair| self.failure_of(&repair)) {
            why.message += &format!("; the rollback is not complete: {}", failure.message);
        }
        Some(why)
    }

    /// Why the app may have a refused value of the Generic with this uid.
    pub fn exposure_to(&self, uid: &str) -> Option<Explanation> {
        let is_exposed = self.state.applied.is_exposed_to(uid);
        is_exposed.then(|| Reason::RestartNeeded.because(RESTART_NEEDED))
    }

    /// What the service's own report says of both.
    pub fn crash_failures(&self) -> Vec<Explanation> {
        let mut failures = Vec::new();
        for hold in self.state.crashes.holds() {
            if hold.items.iter().any(WorkItem::is_base_input) {
                let mut names: Vec<_> = hold
                    .items
                    .iter()
                    .map(|item| self.state.describe(item))
                    .collect();
                names.dedup();
                let what = format!("the latest version of the {}", names.join(" and the "));
                failures.push(hold.explain().prefixed(what));
            }
        }
        let exposure = self.state.applied.exposure.as_ref();
        if exposure.is_some_and(|exposure| exposure.live_items().next().is_some()) {
            failures.push(Reason::RestartNeeded.because(RESTART_NEEDED));
        }
        failures
    }
}
