//! The ways in which `set` fails.

use std::{error::Error, io};

use configurator_api::{Selector, status::Summary};
use configurator_cluster::k8s::CallError;
use configurator_util::text::{pod_count, quoted};

use crate::{
    commands::rollout::RolloutError, edit::EditError, live_index::LoadError, not_found::NotFound,
    rights::MissingRights, workload::WorkloadError,
};

#[derive(Debug, thiserror::Error)]
pub enum SetError {
    #[error("{} is given twice; keep one", quoted(.0))]
    DuplicateParameter(String),
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error("{0}\nNothing was set.")]
    Refused(#[from] Refusal),
    #[error(transparent)]
    Call(#[from] CallError),
    #[error(transparent)]
    Edit(#[from] EditError),
    #[error("{0} is being deleted, held by a finalizer; choose another --name")]
    BeingDeleted(String),
    #[error("someone else has changed {0} meanwhile")]
    ChangedMeanwhile(String),
    #[error("someone else has deleted {0} meanwhile")]
    DeletedMeanwhile(String),
    #[error("{}\n{outlook} To remove it: {undo_command}", .summary.message.trim_end())]
    NotApplied {
        summary: Summary,
        outlook: String,
        undo_command: String,
    },
    #[error("{pods}\n{name} stays in effect on the other pods. To remove it: {undo_command}")]
    Unreported {
        pods: String,
        name: String,
        undo_command: String,
    },
    #[error(transparent)]
    Rollout(#[from] RolloutError),
    #[error(transparent)]
    Print(#[from] io::Error),
}

/// Why no Generic was written.
#[derive(Debug, thiserror::Error)]
pub enum Refusal {
    #[error(transparent)]
    NotFound(#[from] NotFound),
    #[error(transparent)]
    Workload(#[from] WorkloadError),
    #[error("no live pod {pod} has the service {service}; {hint}")]
    UnknownPod {
        pod: String,
        service: String,
        hint: String,
    },
    #[error("the pod {pod} does not report the service {service}: {cause}")]
    SilentPod {
        pod: String,
        service: String,
        cause: &'static str,
    },
    #[error("the pod {0} has ended or is terminating")]
    EndedPod(String),
    #[error("{0}")]
    Unreported(String),
    #[error("the pod {pod} does not match {selector}")]
    PodNotSelected { pod: String, selector: Selector },
    #[error("no pod with the service {service} matches {selector}; {hint}")]
    NoPodSelected {
        service: String,
        selector: Selector,
        hint: String,
    },
    #[error(transparent)]
    UnknownParameter(Box<dyn Error>),
    #[error("{parameter}: {cause}")]
    InvalidValue {
        parameter: String,
        cause: Box<dyn Error>,
    },
    #[error("{count} of {} would reject it; {first_pod}: {cause}", pod_count(*.total))]
    RejectedBySome {
        count: usize,
        total: usize,
        first_pod: String,
        cause: Box<Self>,
    },
    #[error("{name} already exists for the service {service}; choose another --name")]
    NameTaken { name: String, service: String },
    #[error("a Generic named {0} already exists; choose another --name for the rollout")]
    NameOfGeneric(String),
    #[error("the cluster's Generic CRD is too old; run `configurator crd | kubectl apply -f -`")]
    OutdatedCrd,
    #[error("{0} never expires, so there is nothing to extend")]
    NoExpiry(String),
    #[error("the expiry of {name} cannot be read: {cause}")]
    UnreadableExpiry { name: String, cause: String },
    #[error(transparent)]
    MissingRights(#[from] MissingRights),
    #[error("cancelled")]
    Declined,
}
