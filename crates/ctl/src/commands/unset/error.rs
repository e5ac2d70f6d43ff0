//! The ways in which `unset` fails.

use std::io;

use configurator_api::parameter::ParameterError;
use configurator_cluster::k8s::CallError;

use crate::{edit::EditError, live_index::LoadError, not_found::NotFound};

#[derive(Debug, thiserror::Error)]
pub enum UnsetError {
    #[error(transparent)]
    Load(#[from] LoadError),
    #[error("{0}\nNothing was deleted.")]
    UnknownGeneric(NotFound),
    #[error(transparent)]
    UnknownService(NotFound),
    #[error(
        "{not_found}\nNothing was deleted. If you mean the service, write: unset --service {words}"
    )]
    ServiceAsGeneric { not_found: NotFound, words: String },
    #[error("{0}\nNothing was deleted.")]
    UnknownParameter(#[from] ParameterError),
    #[error("the cluster does not say who you are, which --mine needs; see `kubectl auth whoami`")]
    UnknownUser,
    #[error("cancelled\nNothing was deleted. To remove only your own, add --mine.")]
    Declined,
    #[error(transparent)]
    Edit(#[from] EditError),
    #[error(transparent)]
    Call(#[from] CallError),
    #[error("undo: {}\nThe sidecar keeps trying. To check: {status_command}", .pods.trim_end())]
    UndoFailed {
        pods: String,
        status_command: String,
    },
    #[error(
        "undo: {}\n{gave_up}. Pods will undo it when they can. To check: {status_command}",
        .pods.trim_end()
    )]
    TimedOut {
        pods: String,
        gave_up: String,
        status_command: String,
    },
    #[error(transparent)]
    Print(#[from] io::Error),
}
