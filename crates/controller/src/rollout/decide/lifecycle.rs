//! What starts and ends an attempt: edits, requests, deleted Generics and failures.

use std::mem::take;

use configurator_api::rollout::{
    Baseline, Failure, HandledRequests, OnFailure, Phase, Reason, Request, RequestRecord,
    RolloutStatus,
};
use configurator_util::digest::Digest;
use jiff::Timestamp;

use super::Inputs;

/// Whether the spec asks for the revision that all pods are meant to have.
pub fn is_stable(status: &RolloutStatus) -> bool {
    status.stable_revision.as_ref() == Some(&status.revision)
}

/// Whoever deletes a rollout's Generic, as `unset --all` does, wants its values gone. So roll back, and do not
/// create the Generic again.
pub fn notice_deleted_generics(status: &mut RolloutStatus, inputs: Inputs) {
    let is_deleted = |name: &&String| inputs.own_generic(name).is_none();
    let deleted_stable = status.stable_generic.iter().find(is_deleted).cloned();
    let deleted_shard = status.generics.iter().find(is_deleted).cloned();
    if deleted_stable.is_some() {
        forget_stable(status);
    }
    if let Some(name) = deleted_stable.or(deleted_shard) {
        let message = format!("its Generic {name} was deleted");
        roll_back(status, failure(Reason::GenericDeleted, message, inputs.now));
    }
}

pub fn forget_stable(status: &mut RolloutStatus) {
    status.stable_generic = None;
    status.stable_revision = None;
}

/// An edit starts another attempt, unless it only moves the expiry.
pub fn notice_edit(status: &mut RolloutStatus, inputs: Inputs) {
    if status.observed_generation == inputs.rollout.generation {
        return;
    }
    if status.spec_hash.is_some() && status.spec_hash == spec_hash(status.attempt, inputs) {
        status.observed_generation = inputs.rollout.generation;
    } else {
        start(status, inputs);
    }
}

fn spec_hash(attempt: u32, inputs: Inputs) -> Option<String> {
    let spec = inputs.rollout.spec_without_expiry?;
    Some(Digest::of_named([(attempt.to_string(), spec)]).into())
}

pub fn handle_requests(status: &mut RolloutStatus, inputs: Inputs) {
    let requests = HandledRequests::from_annotations(&inputs.rollout.annotations);
    let is_asked = |request| {
        let value = requests.get(request);
        let is_new = value != status.handled.get(request);
        is_new && value.map(Request::revision_in) == Some(&status.revision)
    };
    // A promote is for what its sender saw, and not for an attempt that has only just begun.
    let is_same_attempt = status.attempt == inputs.rollout.status.attempt;

    if is_stable(status) {
        // A complete rollout ignores requests. Only an edit of its spec changes it.
    } else if is_asked(Request::Abort) {
        record(Request::Abort, status, inputs);
        roll_back(
            status,
            failure(Reason::Aborted, "it was aborted", inputs.now),
        );
    } else if is_asked(Request::Retry) && status.failure.is_some() {
        record(Request::Retry, status, inputs);
        start(status, inputs);
    } else if is_asked(Request::Promote) && is_same_attempt {
        record(Request::Promote, status, inputs);
        promote(status, inputs);
    }
    status.handled = requests;
}

/// Notes who sent a request, before it is carried out.
fn record(request: Request, status: &mut RolloutStatus, inputs: Inputs) {
    // Only a retry changes a rollout that has been rolled back.
    if status.phase == Phase::RolledBack && request != Request::Retry {
        return;
    }
    let mut undone_generics = Vec::new();
    if request != Request::Promote {
        let names = inputs
            .own_generics()
            .map(|generic| generic.name().to_owned());
        undone_generics.extend(names.filter(|name| Some(name) != status.stable_generic.as_ref()));
    }
    // After an edit or a failure, the Generics were to be deleted anyway.
    if status.phase == Phase::RolledBack || status.attempt != inputs.rollout.status.attempt {
        undone_generics.clear();
    }
    let user = inputs.rollout.requesters.get(&request);
    status.record_request(RequestRecord {
        time: inputs.now,
        action: request.outcome().to_owned(),
        by: user.cloned().unwrap_or_default(),
        generation: inputs.rollout.generation,
        revision: status.revision.clone(),
        step: status.step,
        undone_generics,
    });
}

pub fn start(status: &mut RolloutStatus, inputs: Inputs) {
    let rollout = inputs.rollout;
    let revision = rollout.revision.as_ref().map(|revision| &revision.hash);
    let strategy = rollout.strategy.as_ref();
    let attempt = status.attempt.wrapping_add(1);
    *status = RolloutStatus {
        observed_generation: rollout.generation,
        revision: revision.cloned().unwrap_or_default(),
        attempt,
        spec_hash: spec_hash(attempt, inputs),
        step: 1,
        steps: strategy.map_or(1, |strategy| strategy.steps.len()),
        stable_revision: take(&mut status.stable_revision),
        stable_generic: take(&mut status.stable_generic),
        handled: take(&mut status.handled),
        requests: take(&mut status.requests),
        conditions: take(&mut status.conditions),
        ..RolloutStatus::default()
    };
    if is_stable(status) && !has_values_of_stable(status, inputs) {
        // The stable Generic stays, as the way back.
        status.stable_revision = None;
    }
    if is_stable(status) {
        status.step = status.steps;
        status.reason = Reason::Reverting.to_string();
    }
}

/// A revision's hash is short. Other values with the same hash must not skip the steps and their approvals.
fn has_values_of_stable(status: &RolloutStatus, inputs: Inputs) -> bool {
    let name = status.stable_generic.as_deref();
    let stable = name.and_then(|name| inputs.own_generic(name));
    let (Some(stable), Ok(revision)) = (stable, &inputs.rollout.revision) else {
        return false;
    };
    let stable_values = stable
        .parameters()
        .iter()
        .map(|(name, value)| (name, value.to_string()));
    let values = revision
        .parameters
        .iter()
        .map(|(name, value)| (name, value.to_string()));
    stable.generic.priority == Ok(revision.priority) && stable_values.eq(values)
}

fn promote(status: &mut RolloutStatus, inputs: Inputs) {
    if status.failure.is_none() && status.has_reason(Reason::NoHealthyPods) {
        accept_unhealthy_pods(status);
    } else if status.failure.is_none() {
        status.approved = true;
    } else if status.phase == Phase::Held {
        status.failure = None;
        status.lost_pods.clear();
        for picked in &mut status.pods {
            let found = inputs
                .pods
                .binary_search_by_key(&picked.name.as_str(), |pod| pod.name);
            if let Ok(index) = found {
                picked.restarts = inputs.pods[index].health.restarts;
            }
        }
    }
}

/// It is no approval of the step, which has yet to be tried.
fn accept_unhealthy_pods(status: &mut RolloutStatus) {
    status.accepts_unhealthy_pods = true;
    for picked in &mut status.pods {
        if picked.baseline == Baseline::Starting {
            picked.baseline = Baseline::Unhealthy;
        }
    }
}

pub fn failure(reason: Reason, message: impl Into<String>, time: Timestamp) -> Failure {
    Failure {
        reason: reason.to_string(),
        pod: None,
        message: message.into(),
        time,
    }
}

pub fn fail(status: &mut RolloutStatus, failure: Failure, on_failure: OnFailure) {
    match on_failure {
        OnFailure::RollBack => roll_back(status, failure),
        OnFailure::Hold => {
            status.phase = Phase::Held;
            status.failure = Some(failure);
            stop_clocks(status);
        }
    }
}

/// The first failure stays, since it is the evidence.
pub fn roll_back(status: &mut RolloutStatus, failure: Failure) {
    status.phase = Phase::RolledBack;
    status.failure.get_or_insert(failure);
    end_attempt(status);
}

/// Makes `generic`, which reaches all pods, the stable one.
pub fn complete(status: &mut RolloutStatus, generic: &str) {
    status.stable_revision = Some(status.revision.clone());
    status.stable_generic = Some(generic.to_owned());
    end_attempt(status);
}

fn end_attempt(status: &mut RolloutStatus) {
    status.pods.clear();
    status.lost_pods.clear();
    status.generics.clear();
    status.dropped_parameters.clear();
    stop_clocks(status);
}

pub fn stop_clocks(status: &mut RolloutStatus) {
    status.deadline_at = None;
    status.bake_ends_at = None;
    status.window_opens_at = None;
}
