//! Decides what a service does next.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use crate::{
    applied::WayBack,
    change::Attempt,
    diff::Diff,
    inputs::{Inputs, is_path_source},
    retry::Batch,
    state::State,
    undo_record::next_expiry_on_other_pods,
    work_item::WorkItem,
};

const UNKNOWN_KEY_POLL: Duration = Duration::from_secs(5);

pub enum Next {
    Try(Box<Attempt>),
    /// Nothing to do before this time, unless an input changes.
    WaitUntil(Option<Instant>),
}

/// Also gives the diff that it decided by, from which the status is told.
pub fn plan(inputs: &Inputs, state: &State) -> (Next, Diff) {
    let context = state.context(inputs);
    let mut diff = Diff::new(context, state.drift.repairs_files());
    state.crashes.adjust(&mut diff, context);
    leave_parameters_to_their_generics(&mut diff, state);
    let feedback_hold = hold_back_feedback(&mut diff, inputs, state);
    let next_expiry = state.desired.next_expiry();
    let next_start = state.desired.next_start(state.service());
    let wait_until = |deadline: Option<Instant>| {
        let deadlines = [
            deadline,
            feedback_hold,
            state.crashes.next_deadline(context),
            next_expiry.map(|expiry| inputs.now.to_instant(expiry)),
            next_start.map(|start| inputs.now.to_instant(start)),
            next_expiry_on_other_pods(inputs).map(|expiry| inputs.now.to_instant(expiry)),
            next_look_at_keys(inputs, state),
        ];
        Next::WaitUntil(deadlines.into_iter().flatten().min())
    };

    let Some(batch) = state.retries.next_batch(&diff, context) else {
        return (
            wait_until(state.retries.next_deadline(&diff, context)),
            diff,
        );
    };
    let attempt_of = |batch| Box::new(Attempt::new(batch, &diff, &state.retries, context));
    let attempt = attempt_of(batch);
    let next = match state.throttle.debounced_until(inputs) {
        // The search for a bad input is part of the change that met it.
        Some(time) if attempt.is_debounced() && !attempt.batch.kind.is_part_of_search() => {
            match only_reapplies(attempt.batch) {
                Some(batch) => Next::Try(attempt_of(batch)),
                None => wait_until(Some(time)),
            }
        }
        _ => Next::Try(attempt),
    };
    (next, diff)
}

/// A key whose original is unknown counts as undone once someone has changed it, and no watch tells of that.
fn next_look_at_keys(inputs: &Inputs, state: &State) -> Option<Instant> {
    let mut keys = state.applied.files.edited_keys().iter();
    keys.any(|key| key.way_back == WayBack::Unknown)
        .then(|| inputs.now.instant + UNKNOWN_KEY_POLL)
}

/// A Generic that was staged is work again once the app answers, while its actions have already run.
/// They must not be undone before that Generic has had its turn.
fn leave_parameters_to_their_generics(diff: &mut Diff, state: &State) {
    let mut untried = BTreeSet::new();
    for item in &diff.items {
        if let WorkItem::Generic { uid, .. } = item
            && state.retries.entry(item).is_none()
        {
            untried.insert(uid.clone());
        }
    }
    diff.items.retain(|item| {
        let WorkItem::Parameter(name) = item else {
            return true;
        };
        let applied = state.applied.parameters.get(name);
        !applied.is_some_and(|applied| applied.sync.is_set() && untried.contains(&applied.owner))
    });
}

/// Takes the path sources out of the diff while each change for them edits them again, and tells
/// until when.
fn hold_back_feedback(diff: &mut Diff, inputs: &Inputs, state: &State) -> Option<Instant> {
    let until = state.throttle.path_sources_held_until(inputs.now.instant)?;
    diff.items.retain(|item| {
        item.source_name()
            .is_none_or(|name| !is_path_source(state.service(), name))
    });
    Some(until)
}

/// The part of a debounced batch that goes ahead all the same: a drain must not wait to be set again.
fn only_reapplies(mut batch: Batch) -> Option<Batch> {
    batch
        .items
        .retain(|item| matches!(item, WorkItem::Parameter(_)));
    (!batch.items.is_empty()).then_some(batch)
}
