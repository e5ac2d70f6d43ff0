//! The part of a status that is for its readers: the phase in words, the counts and the conditions.

use configurator_api::{
    conditions::NextConditions,
    report::{GenericReport, GenericState},
    rollout::{EXPIRED_CONDITION, Phase, Reason, RolloutStatus, revision_in_name},
};
use configurator_util::text::abridged;

use super::{Inputs, fleet::Fleet, lifecycle::is_stable};
use crate::rollout::model::Pod;

const MAX_NAMED_PODS: usize = 5;

pub struct Standing {
    phase: Phase,
    reason: String,
    message: String,
}

impl Standing {
    pub fn new(phase: Phase, reason: Reason, message: impl Into<String>) -> Self {
        Self {
            phase,
            reason: reason.to_string(),
            message: message.into(),
        }
    }

    /// After an edit back to the stable revision, it is not Ready until the pods are back.
    pub fn of_stable(status: &RolloutStatus, fleet: &Fleet) -> Self {
        let revision = &status.revision;
        if status.has_reason(Reason::Reverting)
            && let Some(pod) = fleet.members.iter().find(|&&pod| fleet.has_leftovers(pod))
        {
            let message = format!(
                "rolling back to revision {revision}; waiting for {}",
                pod.name
            );
            return Self::new(Phase::Progressing, Reason::Reverting, message);
        }
        let mut message = format!("revision {revision} is rolled out");
        if let Some(expiry) = fleet.inputs.rollout.expires_at() {
            if expiry <= fleet.inputs.now {
                let message = format!("revision {revision} expired at {expiry}");
                return Self::new(Phase::Complete, Reason::Expired, message);
            }
            message += &format!(" until {expiry}");
        }
        if let Some(pods) = find_pods(fleet, |pod| why_left_out(pod, status, fleet)) {
            message += &format!(", except on {pods}");
        }
        Self::new(Phase::Complete, Reason::Complete, message)
    }

    pub fn of_failure(status: &RolloutStatus, fleet: &Fleet) -> Option<Self> {
        let failure = status.failure.as_ref()?;
        let verb = if status.phase == Phase::Held {
            "held"
        } else {
            "rolled back"
        };
        let mut message = format!(
            "{verb} at step {} of {}: {failure}",
            status.step, status.steps
        );
        if let Some(pods) = find_pods(fleet, |pod| why_not_undone(pod, fleet)) {
            message += &format!("; it is still on {pods}");
        }
        Some(Self {
            phase: status.phase,
            reason: failure.reason.clone(),
            message,
        })
    }

    /// `refusal` is why the Generics are not as they should be.
    pub fn write_to(mut self, status: &mut RolloutStatus, refusal: Option<&str>) {
        match refusal {
            Some(refusal) if self.reason == Reason::Applying.to_string() => {
                self = Self::new(Phase::Held, Reason::WriteRefused, refusal);
            }
            Some(refusal) => self.message += &format!("; {refusal}"),
            None => {}
        }
        if let Some(warning) = unstaged_warning(status) {
            self.message += &format!("; {warning}");
        }
        status.phase = self.phase;
        status.reason = self.reason;
        status.message = abridged(&self.message);
    }
}

/// `web-1, web-2 (web-1: check exited 1)`
pub fn describe_pods(names: &[&str], example: &str, evidence: &str) -> String {
    let evidence = evidence.trim_end();
    if let [only] = names {
        return format!("{only} ({evidence})");
    }
    let (named, others) = names.split_at(names.len().min(MAX_NAMED_PODS));
    let mut list = named.join(", ");
    if !others.is_empty() {
        list += &format!(" and {} more", others.len());
    }
    format!("{list} ({example}: {evidence})")
}

/// Describes the members for which there is evidence, if any.
fn find_pods<'a>(
    fleet: &Fleet<'a>,
    evidence_of: impl Fn(Pod<'a>) -> Option<&'a str>,
) -> Option<String> {
    let members = fleet.members.iter();
    let found = members.filter_map(|&pod| Some((pod.name, evidence_of(pod)?)));
    let (names, evidence): (Vec<&str>, Vec<&str>) = found.unzip();
    Some(describe_pods(&names, names.first()?, evidence.first()?))
}

/// A healthy pod that is Waiting is about to have the revision, and is not left out.
fn why_left_out<'a>(pod: Pod<'a>, status: &RolloutStatus, fleet: &Fleet) -> Option<&'a str> {
    let entries = entries_of_revision(pod, status, fleet);
    let entry = entries.max_by_key(|entry| entry.state)?;
    match entry.state {
        GenericState::Failed | GenericState::Rejected => Some(&entry.message),
        GenericState::Waiting if !fleet.is_serving(pod) => Some(&entry.message),
        _ => None,
    }
}

fn why_not_undone<'a>(pod: Pod<'a>, fleet: &Fleet<'a>) -> Option<&'a str> {
    let mut entries = fleet.unstable_entries(pod);
    entries.find_map(|entry| entry.message.strip_prefix("not undone: "))
}

fn entries_of_revision<'a>(
    pod: Pod<'a>,
    status: &RolloutStatus,
    fleet: &Fleet,
) -> impl Iterator<Item = &'a GenericReport> {
    let rollout = &fleet.inputs.rollout.key.name;
    let entries = pod.generics().iter();
    entries.filter(|entry| revision_in_name(&entry.name, rollout) == Some(&status.revision))
}

fn unstaged_warning(status: &RolloutStatus) -> Option<String> {
    let dropped = status.dropped_parameters.iter();
    let unstaged = dropped.filter(|parameter| parameter.default.is_none());
    let names: Vec<&str> = unstaged.map(|parameter| parameter.name.as_str()).collect();
    if names.is_empty() {
        return None;
    }
    let names = names.join(", ");
    Some(format!(
        "{names} will be unset on all pods at once at the end, because there is no default to roll out in steps"
    ))
}

pub fn count_pods<'a>(status: &mut RolloutStatus, fleet: &Fleet<'a>) {
    let is_updated = |&&pod: &&Pod<'a>| {
        // What an earlier attempt has left behind is yet to be undone too.
        if status.phase == Phase::RolledBack {
            return fleet.unstable_entries(pod).next().is_some();
        }
        entries_of_revision(pod, status, fleet).any(|entry| entry.state == GenericState::Applied)
    };
    status.updated_pods = fleet.members.iter().filter(is_updated).count();
    status.total_pods = fleet.members.len();
    status.target_pods = if is_stable(status) {
        status.total_pods
    } else {
        status.pods.len()
    };
    status.progress = format!("{}/{}", status.updated_pods, status.total_pods);
}

pub fn set_conditions(status: &mut RolloutStatus, inputs: Inputs) {
    let next = NextConditions {
        previous: &status.conditions,
        generation: status.observed_generation,
        now: inputs.now,
    };
    let true_type = status.phase.true_condition();
    let mut conditions = next.standard(true_type, &status.reason, &status.message);
    if inputs.rollout.expiry != Ok(None) {
        let has_expired = inputs.rollout.has_expired(inputs.now);
        conditions.push(next.one(EXPIRED_CONDITION, has_expired, "Temporary", ""));
    }
    status.conditions = conditions;
}
