//! Reads ConfigRollouts from the API server.

use configurator_api::rollout::StoredRollout;
use configurator_cluster::k8s::CallError;
use configurator_util::text::suggest;
use kube::api::ListParams;

use super::error::RolloutError;
use crate::cluster::Cluster;

pub(super) async fn list(cluster: &Cluster) -> Result<Vec<StoredRollout>, CallError> {
    let objects = cluster.rollouts().list(&ListParams::default()).await?;
    Ok(objects
        .into_iter()
        .filter_map(StoredRollout::from_object)
        .collect())
}

/// Lists them all, so that the error for an unknown name can suggest another.
pub(super) async fn find(cluster: &Cluster, name: &str) -> Result<StoredRollout, RolloutError> {
    let mut rollouts = list(cluster).await?;
    match rollouts.iter().position(|rollout| rollout.name() == name) {
        Some(index) => Ok(rollouts.swap_remove(index)),
        None => Err(RolloutError::NotFound {
            name: name.to_owned(),
            scope: cluster.scope(),
            hint: suggest(name, rollouts.iter().map(StoredRollout::name)),
        }),
    }
}
