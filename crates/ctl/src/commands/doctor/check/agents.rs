//! Pods that have no sidecar, and have or had an agent.

use std::collections::BTreeMap;

use configurator_api::{
    agent::AgentState,
    status::{ReportingPod, why_not_started},
};
use configurator_util::text::abridged;

use crate::{
    commands::doctor::{
        commands::Commands,
        facts::Subject,
        finding::{Check, Finding, Remedy},
        pod::Pod,
    },
    output::format::short_list,
};

/// Whether an agent works in the pod, or ought to.
pub fn is_attached(pod: &Pod, subject: &Subject) -> bool {
    pod.live_agent().is_some() || dead_agent(pod, subject).is_some()
}

/// What to say of the pod, if its agent has died before an undo.
pub fn dead_agent<'a>(pod: &Pod, subject: &'a Subject) -> Option<&'a str> {
    let report = subject.report_of(pod)?.as_ref()?;
    Some(&report.service_of_dead_agent()?.message)
}

/// In place of the finding on the sidecar. `None` if no pod is attached.
pub fn attached(subject: &Subject) -> Option<Finding> {
    let pods = subject.pods.as_deref().unwrap_or_default();
    let attached = pods.iter().filter(|pod| is_attached(pod, subject));
    let names: Vec<&str> = attached.map(Pod::name).collect();
    if names.is_empty() {
        return None;
    }
    Some(Check::Sidecar.ok(format!(
        "{} has an agent in place of a sidecar, on {}; new pods get none",
        subject.name,
        short_list(&names)
    )))
}

/// A finding for each pod whose last `attach` has failed.
pub fn not_started(subject: &Subject, commands: &Commands) -> Vec<Finding> {
    let mut findings = Vec::new();
    for pod in subject.pods.iter().flatten() {
        let agents = pod.agents();
        if !is_attached(pod, subject)
            && let Some(last) = agents.last()
            && let Some(why) = why_not_started(last)
        {
            let name = last.name();
            let see = match last.state {
                AgentState::Refused { .. } => commands.kubectl(&["logs", pod.name(), "-c", &name]),
                _ => commands.kubectl(&["describe", "pod", pod.name()]),
            };
            let message = format!("{}: {name} could not start: {}", pod.name(), abridged(why));
            findings.push(Check::Agents.warning(message, Remedy::See(see)));
        }
    }
    findings
}

/// For all the pods of a namespace. It finds nothing if all is well.
pub fn check(pods: &[ReportingPod], commands: &Commands) -> Vec<Finding> {
    let mut pods_by_message = BTreeMap::<_, Vec<&str>>::new();
    for pod in pods {
        if let Some(message) = pod.dead_agent() {
            pods_by_message.entry(message).or_default().push(pod.name);
        }
    }
    let deaths = pods_by_message.into_iter();
    deaths
        .map(|(message, pods)| died(&pods, message, commands))
        .collect()
}

pub fn died(pods: &[&str], message: &str, commands: &Commands) -> Finding {
    let message = format!("{}: {}", short_list(pods), abridged(message));
    Check::Agents.problem(message, attach(pods, commands))
}

pub fn attach(pods: &[&str], commands: &Commands) -> Remedy {
    Remedy::Fix(commands.configurator(&["attach", "--pod", &pods.join(",")]))
}
