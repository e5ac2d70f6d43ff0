//! The ways in which a command about a rollout fails.

use std::io;

use configurator_cluster::k8s::{CallError, ConnectError};
use configurator_util::text::quoted;

use crate::cluster::NamespaceScope;

#[derive(Debug, thiserror::Error)]
pub enum RolloutError {
    #[error(transparent)]
    Connect(#[from] ConnectError),
    #[error(transparent)]
    Call(#[from] CallError),
    #[error("no ConfigRollout {} {scope}; {hint}", quoted(.name))]
    NotFound {
        name: String,
        scope: NamespaceScope,
        hint: String,
    },
    #[error("{name} {refusal}")]
    Refused { name: String, refusal: Refusal },
    #[error("cannot follow {name}, but the rollout continues: {cause}")]
    CannotFollow { name: String, cause: String },
    #[error("someone else has changed {0} meanwhile")]
    ChangedMeanwhile(String),
    #[error("someone else has deleted {0} meanwhile")]
    DeletedMeanwhile(String),
    /// The rollout did not get where the command was to take it.
    #[error("{outcome}\n{advice}")]
    Unfinished { outcome: String, advice: String },
    #[error(transparent)]
    Print(#[from] io::Error),
}

/// Why nothing was written. It is displayed after the rollout's name.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum Refusal {
    #[error(
        "already exists for another service or other pods, and a rollout cannot change those; choose another --name"
    )]
    OtherTarget,
    #[error("is being deleted; choose another --name")]
    BeingDeleted,
    #[error(
        "has changes that the controller has not seen yet; check it with `rollout status` first"
    )]
    NotObserved,
    #[error("is complete, so there is nothing to abort; roll out the old values, or unset it")]
    AlreadyComplete,
    #[error("needs no approval now: {0}")]
    NothingToPromote(String),
    #[error(
        "has been rolled back, so there is nothing to promote; to try again, use `rollout retry`: {0}"
    )]
    RolledBack(String),
    #[error("has not failed, so there is nothing to retry: {0}")]
    NothingToRetry(String),
}
