//! Keeps what was refused out of the files while the app may be reading them for the first time.

use super::{RetryEntry, RetryQueue};
use crate::{Stage, change::is_in_a_file, context::PlanContext, work_item::WorkItem};

impl RetryQueue {
    /// Whether the app has just started, or has exited and may start at any moment. Before its first
    /// start it waits for us, and must get all that can pass.
    pub(super) fn app_is_starting(&self, context: PlanContext<'_>) -> bool {
        let is_down = !context.inputs.can_act() && context.applied.process.is_some();
        is_down || self.app_starts_until.is_some()
    }
}

/// Whether another try of the item would put into the files what has been refused.
pub(super) fn writes_refused_files(
    item: &WorkItem,
    entry: &RetryEntry,
    context: PlanContext<'_>,
) -> bool {
    if item.goes_back() || matches!(entry.failure.stage, Stage::Render | Stage::Write) {
        return false;
    }
    let base = &context.applied.base;
    // The app may be unable to start until it has the first version of a source.
    if let Some(name) = item.source_name() {
        return base.sources.contains_key(name);
    }
    let Some(desired) = item
        .generic_uid()
        .and_then(|uid| context.desired.generics.get(uid))
    else {
        return true;
    };
    let values = desired.generic.parameters.as_deref().unwrap_or_default();
    values.iter().any(|(name, _)| {
        let parameter = base.service.parameter(name);
        parameter.is_ok_and(|parameter| is_in_a_file(name, parameter, &base.service))
    })
}
