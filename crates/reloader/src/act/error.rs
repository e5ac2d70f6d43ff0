//! Why an action on a workload failed.

use configurator_api::Key;
use configurator_cluster::k8s::CallError;

use crate::{
    kind::WorkloadId,
    model::{REPLACES_ANNOTATION, StoredFormatError},
    webhook::WebhookError,
};

#[derive(Debug, thiserror::Error)]
pub enum ActError {
    #[error(transparent)]
    Api(#[from] CallError),
    #[error("{0} has changed")]
    WorkloadChanged(WorkloadId),
    #[error("Job {0} is not deleted yet, since it has a finalizer")]
    JobNotGone(Key),
    #[error("{REPLACES_ANNOTATION}: {0}, so this Job is left alone")]
    UnreadableBackup(#[from] StoredFormatError),
    #[error(
        "{REPLACES_ANNOTATION}: it was not written for a Job of this name, so this Job is left alone"
    )]
    MisnamedBackup,
    #[error("cannot call the webhook: {0}")]
    Webhook(#[from] WebhookError),
}

impl ActError {
    /// Whether the action only came at the wrong moment. That is routine, and is retried without a warning.
    pub fn is_conflict(&self) -> bool {
        match self {
            Self::Api(error) => error.is_stale(),
            Self::WorkloadChanged(_) | Self::JobNotGone(_) => true,
            Self::UnreadableBackup(_) | Self::MisnamedBackup | Self::Webhook(_) => false,
        }
    }
}
