//! Finds the pods on which an undo needs a new agent, since theirs has died.

use anyhow::{Result, bail};
use configurator_api::status::{AGENT_DIED, PodResult, ReportingPod};

use super::{selection::Selection, target::UnsetTarget};
use crate::{cluster::ClusterOptions, output::format::short_list};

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

/// Fails if a pod is left with no agent to undo the change. `started` is how the start of their successors went.
pub fn conclude(
    results: &[PodResult],
    started: Result<()>,
    cluster: &ClusterOptions,
) -> Result<()> {
    let dead = results
        .iter()
        .filter(|result| result.reason == Some(AGENT_DIED));
    let pods: Vec<&str> = dead.map(|result| result.pod).collect();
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
