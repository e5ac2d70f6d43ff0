//! A refusal as the user sees it: its place, its cause, and the flags that get past it.

use configurator_util::yaml::ConfigFileError;

use super::{
    manifest::Place, out_of_reach::OutOfReach, plan::check_port, problem::Refusal,
    survey::Candidate,
};

/// A flag's long name, and its value.
pub type Flag = (&'static str, String);

#[derive(Debug, thiserror::Error)]
#[error("{remark}")]
pub struct Refused {
    pub remark: ConfigFileError,
    /// Each is a way past it: flags that take the place of those with the same names.
    pub retries: Vec<Vec<Flag>>,
    pub needs_config: bool,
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
            Refusal::NoPasswordVariable(_) => {}
            Refusal::NotAServer(_) => retries.push(vec![only(candidate)]),
            Refusal::DifferentUsers => retries.push(vec![("run-from", "app".to_owned())]),
            Refusal::PortTaken { port, .. } => {
                let free = free_port(*port, all).map(|port| vec![("port", port.to_string())]);
                retries.extend(free);
            }
            _ if !others.is_empty() => retries.push(others.clone()),
            _ => {}
        }
        Self {
            remark: candidate.place.remark(format!("{workload}: {refusal}")),
            retries,
            needs_config: matches!(refusal, Refusal::UnknownProgram(_)),
        }
    }

    pub(super) fn out_of_reach(place: &Place, object: &OutOfReach) -> Self {
        Self {
            remark: place.remark(object.to_string()),
            retries: Vec::new(),
            needs_config: false,
        }
    }
}

fn only(candidate: &Candidate) -> Flag {
    ("workload", candidate.workload.to_string())
}

fn free_port(taken: u16, all: &[&Candidate]) -> Option<u16> {
    let is_free = |port: &u16| {
        let mut specs = all.iter().map(|candidate| candidate.pod().get("spec"));
        specs.all(|spec| check_port(spec, *port).is_ok())
    };
    (taken..=u16::MAX).find(is_free)
}
