//! What the pods themselves tell: whether each sidecar runs, and what it reports.

use configurator_api::{
    reading::READ_FAILED,
    report::{GenericState, Report, ServiceState},
};
use configurator_util::text::{abridged, pod_count};

use super::{agents, readings::unreadable};
use crate::{
    commands::doctor::{
        commands::Commands,
        facts::{Subject, needs_sidecar_role},
        finding::{Check, Finding, Remedy},
        pod::Pod,
        sidecar::Sidecar,
    },
    output::format::short_list,
};

const MODE_ANNOTATION: &str = "rtcfg.dvext.io/mode";

/// What is wrong with a pod. Pods with equal symptoms share a finding.
#[derive(PartialEq)]
enum Symptom<'a> {
    NoSidecar,
    /// Other pods of its workload have one.
    NoAgent,
    DeadAgent(&'a str),
    NotRunning {
        container: String,
        reason: &'a str,
    },
    Pending,
    NoReport,
    UnreadableReport,
    Mode(&'a str),
    Service {
        name: &'a str,
        state: ServiceState,
        message: &'a str,
    },
    Unreadable {
        name: &'a str,
        message: &'a str,
    },
    FailedGeneric {
        name: &'a str,
        message: &'a str,
    },
}

pub fn check(subject: &Subject, commands: &Commands) -> Vec<Finding> {
    let pods = match &subject.pods {
        Ok(pods) => pods,
        Err(reason) => return vec![Check::Pods.unknown(reason)],
    };
    let has_agents = pods.iter().any(|pod| agents::is_attached(pod, subject));
    let has_reports = pods.iter().any(|pod| subject.report_of(pod).is_some());
    if subject.setup.is_none() && !has_reports && !has_agents {
        return Vec::new();
    }
    if pods.is_empty() {
        return vec![Check::Pods.unknown(format!("{} has no pods", subject.name))];
    }

    let mut groups: Vec<(Symptom, Vec<&Pod>)> = Vec::new();
    for pod in pods {
        for symptom in symptoms(pod, subject, has_agents) {
            match groups.iter_mut().find(|(known, _)| *known == symptom) {
                Some((_, pods)) => pods.push(pod),
                None => groups.push((symptom, vec![pod])),
            }
        }
    }
    let mut faults = Vec::new();
    for (symptom, pods) in &groups {
        faults.push(explain(symptom, pods, subject, commands));
    }
    if let Err(reason) = &subject.reports {
        faults.push(Check::Pods.unknown(reason));
    }
    Check::Pods.faults_or_ok(faults, format!("no problem on {}", pod_count(pods.len())))
}

fn symptoms<'a>(pod: &'a Pod, subject: &'a Subject, has_agents: bool) -> Vec<Symptom<'a>> {
    if let Some(message) = agents::dead_agent(pod, subject) {
        return vec![Symptom::DeadAgent(message)];
    }
    let sidecar = Sidecar::find(pod);
    let has_neither = sidecar.is_none() && pod.live_agent().is_none();
    if let Some(sidecar) = &sidecar
        && let Some(reason) = pod.why_not_running(&sidecar.container.name)
    {
        let container = sidecar.container.name.clone();
        return vec![Symptom::NotRunning { container, reason }];
    }
    let symptom = match subject.report_of(pod) {
        Some(Some(report)) => return reported_symptoms(pod, report),
        Some(None) => Symptom::UnreadableReport,
        None if has_neither && subject.setup.is_some() => Symptom::NoSidecar,
        None if has_neither && has_agents => Symptom::NoAgent,
        None if !expects_reports(subject) => return Vec::new(),
        None if pod.phase() == "Pending" => Symptom::Pending,
        None => Symptom::NoReport,
    };
    vec![symptom]
}

fn expects_reports(subject: &Subject) -> bool {
    let writes_reports = subject.setup.as_ref().is_none_or(|setup| {
        needs_sidecar_role(&setup.config) && !setup.sidecar.has_flag("generics")
    });
    writes_reports && subject.reports.is_ok()
}

fn reported_symptoms<'a>(pod: &'a Pod, report: &'a Report) -> Vec<Symptom<'a>> {
    let mut symptoms = Vec::new();
    if let Some(mode) = pod.annotation(MODE_ANNOTATION)
        && !mode.trim().is_empty()
    {
        symptoms.push(Symptom::Mode(mode));
    }
    for service in &report.services {
        let is_well = service.state == ServiceState::Ready && service.message.is_empty();
        if service.reason.as_deref() == Some(READ_FAILED) {
            symptoms.push(Symptom::Unreadable {
                name: &service.name,
                message: &service.message,
            });
        } else if !is_well && service.state != ServiceState::Paused {
            // The mode is the cause of a pause.
            symptoms.push(Symptom::Service {
                name: &service.name,
                state: service.state,
                message: &service.message,
            });
        }
    }
    for generic in &report.generics {
        if generic.state == GenericState::Failed {
            symptoms.push(Symptom::FailedGeneric {
                name: &generic.name,
                message: &generic.message,
            });
        }
    }
    symptoms
}

fn explain(symptom: &Symptom, pods: &[&Pod], subject: &Subject, commands: &Commands) -> Finding {
    let names: Vec<&str> = pods.iter().map(|pod| pod.name()).collect();
    let on_pods = |text: &str| format!("{}: {}", short_list(&names), abridged(text));
    let describe = || Remedy::See(commands.kubectl(&["describe", "pod", names[0]]));
    let logs = || {
        let sidecar = Sidecar::find(pods[0]).map(|sidecar| sidecar.container.name);
        let agent = pods[0].live_agent().map(|agent| agent.name());
        Remedy::See(match sidecar.or(agent) {
            Some(container) => commands.kubectl(&["logs", names[0], "-c", &container]),
            None => commands.kubectl(&["logs", names[0], "--all-containers"]),
        })
    };
    match symptom {
        Symptom::NoSidecar => Check::Pods.problem(
            on_pods("created before the sidecar was added; `configurator attach` needs no restart"),
            commands.replace_pods(&subject.owner),
        ),
        Symptom::NoAgent => Check::Pods.warning(
            on_pods("neither a sidecar nor an agent"),
            agents::attach(&names, commands),
        ),
        Symptom::DeadAgent(message) => agents::died(&names, message, commands),
        Symptom::NotRunning { container, reason } => {
            let message = on_pods(&format!(
                "the container {container} is not running: {reason}"
            ));
            let has_run = matches!(*reason, "CrashLoopBackOff" | "Error");
            Check::Pods.problem(message, if has_run { logs() } else { describe() })
        }
        Symptom::Pending => {
            Check::Pods.warning(on_pods("still Pending, with no report"), describe())
        }
        Symptom::NoReport => {
            Check::Pods.problem(on_pods("no ConfigReport has been written"), logs())
        }
        Symptom::UnreadableReport => {
            let get = commands.kubectl(&["get", "configreport", names[0], "-o", "yaml"]);
            let message = on_pods("this version cannot read the ConfigReport");
            Check::Pods.warning(message, Remedy::See(get))
        }
        Symptom::Mode(mode) => {
            let removal = format!("{MODE_ANNOTATION}-");
            let annotate = [&["annotate", "pod"], &*names, &[&removal]].concat();
            let message = on_pods(&format!(
                "{MODE_ANNOTATION}={mode} keeps Generics from applying"
            ));
            Check::Pods.warning(message, Remedy::Fix(commands.kubectl(&annotate)))
        }
        Symptom::Service {
            name,
            state,
            message,
        } => {
            let message = on_pods(&format!("{name} is {state}: {message}"));
            match state {
                ServiceState::Failed => Check::Pods.problem(message, logs()),
                _ => Check::Pods.warning(message, logs()),
            }
        }
        Symptom::Unreadable { name, message } => unreadable(&names, name, message, commands),
        Symptom::FailedGeneric { name, message } => Check::Pods.warning(
            on_pods(&format!("the Generic {name} has failed: {message}")),
            // A pod can write any name into its report, so the command names none.
            Remedy::See(commands.configurator(&["status"])),
        ),
    }
}
