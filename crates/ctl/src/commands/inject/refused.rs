//! A refusal as the user sees it: its place, its cause, and the flags that get past it.

use configurator_api::WorkloadKind;
use configurator_util::yaml::ConfigFileError;

use super::{
    manifest::Place,
    out_of_reach::{OutOfReach, namespace_flag},
    plan::check_port,
    problem::Refusal,
    survey::Candidate,
};

/// A flag's long name, and its value, which is empty for a switch.
pub type Flag = (&'static str, String);

#[derive(Debug, thiserror::Error)]
#[error("{remark}")]
pub struct Refused {
    pub remark: ConfigFileError,
    /// Each is a way past it: flags that take the place of those with the same names.
    pub retries: Vec<Vec<Flag>>,
    pub missing: Option<Missing>,
}

/// What would get past a refusal, but cannot be told from the manifests.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Missing {
    Config,
    Namespace,
    ConsentToCopy,
}

impl Refused {
    pub(super) fn of(candidate: &Candidate, refusal: Refusal) -> Self {
        Self::among(candidate, &[], refusal)
    }

    /// `all` are the workloads that were to get the sidecar.
    pub(super) fn among(candidate: &Candidate, all: &[&Candidate], refusal: Refusal) -> Self {
        let workload = &candidate.workload;
        let others = all.iter().filter(|other| other.workload != *workload);
        let others: Vec<Flag> = others.map(|other| only(other)).collect();

        let mut retries = Vec::new();
        let mut choose = |flag: Flag| {
            // The choice is for this workload, and would be wrong for the others.
            let alone = (!others.is_empty()).then(|| only(candidate));
            retries.push(alone.into_iter().chain([flag]).collect());
        };
        match &refusal {
            Refusal::SeveralPrograms(recipes) => {
                for recipe in recipes {
                    choose(("recipe", (*recipe).to_owned()));
                }
            }
            Refusal::SeveralServers { containers, .. } => {
                for container in containers {
                    choose(("container", container.clone()));
                }
            }
            Refusal::SeveralWorkloads(_) => retries.extend(all.iter().map(|it| vec![only(it)])),
            Refusal::NoPasswordVariable(_) | Refusal::NoNamespace(_) => {}
            Refusal::NotAServer(_) => retries.push(vec![only(candidate)]),
            Refusal::DifferentUsers => retries.push(vec![("run-from", "app".to_owned())]),
            Refusal::PortTaken { port, .. } => {
                let free = free_port(*port, all).map(|port| vec![("port", port.to_string())]);
                retries.extend(free);
            }
            _ if !others.is_empty() => retries.push(others.clone()),
            _ => {}
        }
        let missing = match refusal {
            Refusal::UnknownProgram(_) => Some(Missing::Config),
            Refusal::NoNamespace(_) => Some(Missing::Namespace),
            Refusal::ImageFile(_) => Some(Missing::ConsentToCopy),
            _ => None,
        };
        let mut message = format!("{workload}: {refusal}");
        if refusal == Refusal::HostPid
            && let Some(command) = remove_host_pid(candidate)
        {
            message += &format!(" with: {command}");
        }
        Self {
            remark: candidate.place.remark(message),
            retries,
            missing,
        }
    }

    pub(super) fn out_of_reach(place: &Place, object: &OutOfReach) -> Self {
        Self {
            remark: place.remark(object.to_string()),
            retries: Vec::new(),
            missing: None,
        }
    }
}

fn only(candidate: &Candidate) -> Flag {
    ("workload", candidate.workload.to_string())
}

/// `None` unless the workload is in a cluster, and its pod template can be changed there.
fn remove_host_pid(candidate: &Candidate) -> Option<String> {
    let Candidate {
        workload, object, ..
    } = candidate;
    let is_fixed = matches!(workload.kind, WorkloadKind::Pod | WorkloadKind::Job);
    if is_fixed || !object.get("metadata").has("uid") {
        return None;
    }
    let template = workload.kind.template_path().join("/");
    let patch = format!(r#"[{{"op":"remove","path":"/{template}/spec/hostPID"}}]"#);
    let namespace = namespace_flag(object);
    Some(format!(
        "kubectl patch {workload}{namespace} --type json -p '{patch}'"
    ))
}

fn free_port(taken: u16, all: &[&Candidate]) -> Option<u16> {
    let is_free = |port: &u16| {
        let mut specs = all.iter().map(|candidate| candidate.pod().get("spec"));
        specs.all(|spec| check_port(spec, *port).is_ok())
    };
    (taken..=u16::MAX).find(is_free)
}
