//! Finds the pods on which an undo needs a new agent, since theirs has died.

use anyhow::{Result, bail};
use configurator_api::{
    Generic,
    report::GenericState,
    status::{AGENT_DIED, PodResult, ReportingPod},
};

use super::{selection::Selection, target::UnsetTarget};
use crate::{cluster::ClusterOptions, output::format::short_list};

const JOURNAL_LOST: &str = "JournalLost";

/// An agent may have died before it reported a change. So unless only the user's own Generics are to go, a pod counts
/// whenever it has the service.
pub fn concerned(
    selection: &Selection,
    target: &UnsetTarget,
    is_only_own: bool,
    pods: &[ReportingPod],
) -> Vec<String> {
    let has_change = |pod: ReportingPod| {
        let mut generics = selection
            .to_change
            .iter()
            .chain(selection.already_trimmed.values());
        let is_reached = generics.any(|generic| pod.result(generic).is_some());
        let mut deleted = selection.already_deleted.keys();
        is_reached || deleted.any(|uid| pod.generic(uid).is_some())
    };
    let may_have_change = |pod: ReportingPod| match target {
        UnsetTarget::Names(_) => false,
        UnsetTarget::Service(service) | UnsetTarget::Parameters(service, _) => {
            pod.may_have_service(service)
        }
        UnsetTarget::All => true,
    };

    let mut names = Vec::new();
    for &pod in pods {
        if pod.dead_agent().is_some() && (has_change(pod) || (!is_only_own && may_have_change(pod)))
        {
            names.push(pod.name.to_owned());
        }
    }
    names
}

/// Of the pods that are [`concerned`], those whose last report may lack a change that is to be undone.
pub fn with_unreported_change(selection: &Selection, pods: &[ReportingPod]) -> Vec<String> {
    let mut names = Vec::new();
    for &pod in pods {
        if !selection
            .with_dead_agent
            .iter()
            .any(|name| name == pod.name)
        {
            continue;
        }
        let mut generics = selection.to_change.iter();
        let lacks_one =
            generics.any(|generic| pod.result(generic).is_some() && !has_reported(pod, generic));
        // The agent owed something, so a report that lists nothing is incomplete.
        if lacks_one || pod.generics().is_empty() {
            names.push(pod.name.to_owned());
        }
    }
    names
}

fn has_reported(pod: ReportingPod, generic: &Generic) -> bool {
    let Some(entry) = pod.generic(&generic.uid) else {
        return false;
    };
    let mut in_effect = pod.services().iter().flat_map(|it| &it.in_effect);
    let is_settled = entry.state == GenericState::Expired
        || in_effect.any(|value| value.generic == generic.name);
    is_settled && entry.generation == generic.generation
}

/// A successor with no journal undoes only what was reported. So on the `unreported` pods, its being done proves nothing.
pub fn doubt_without_journal(
    results: &mut [PodResult],
    unreported: &[String],
    pods: &[ReportingPod],
) {
    for pod in pods {
        let is_journal_lost = pod.report.is_some_and(|report| report.journal_lost);
        if !is_journal_lost || !unreported.iter().any(|name| name == pod.name) {
            continue;
        }
        for result in results.iter_mut() {
            if result.pod == pod.name && result.state == GenericState::Applied {
                result.state = GenericState::Failed;
                result.reason = Some(JOURNAL_LOST);
                result.message = "it is unknown whether the change was made";
            }
        }
    }
}

/// Fails if a pod is left with no agent to undo the change. `started` is how the start of their successors went.
pub fn conclude(
    results: &[PodResult],
    started: Result<()>,
    cluster: &ClusterOptions,
) -> Result<()> {
    let pods = pods_with_reason(results, AGENT_DIED);
    if pods.is_empty() {
        return Ok(());
    }
    let cause = match started {
        Err(error) => format!("{error:#}"),
        Ok(()) => "the agent has died".to_owned(),
    };
    let attach = cluster.command_line(&["attach", "--pod", &pods.join(",")]);
    bail!(
        "not undone on {}: {cause}\nThe change may still be in effect there. A new agent undoes it as soon as it runs: {attach}",
        short_list(&pods)
    )
}

/// Fails if [`doubt_without_journal`] has found a pod.
pub fn require_certainty(results: &[PodResult], cluster: &ClusterOptions) -> Result<()> {
    let pods = pods_with_reason(results, JOURNAL_LOST);
    if pods.is_empty() {
        return Ok(());
    }
    let get = cluster.command_line(&["get", "--pod", &pods.join(",")]);
    bail!(
        "may not be undone on {}: the agent died before it had reported the change, and its journal is lost\n\
         If the change is still in effect, put the original back by hand or replace the pod. To check: {get}",
        short_list(&pods)
    )
}

fn pods_with_reason<'a>(results: &[PodResult<'a>], reason: &str) -> Vec<&'a str> {
    let matching = results
        .iter()
        .filter(|result| result.reason == Some(reason));
    matching.map(|result| result.pod).collect()
}
