//! Reads ConfigRollouts from the API server.

use anyhow::{Result, bail};
use configurator_api::rollout::StoredRollout;
use configurator_cluster::k8s::CallError;
use configurator_util::text::{quoted, suggest};
use kube::api::ListParams;

use crate::cluster::Cluster;

pub async fn list(cluster: &Cluster) -> Result<Vec<StoredRollout>, CallError> {
    let objects = cluster.rollouts().list(&ListParams::default()).await?;
    Ok(objects
        .into_iter()
        .filter_map(StoredRollout::from_object)
        .filter(|rollout| !rollout.is_probe())
        .collect())
}

/// Lists them all, so that the error for an unknown name can suggest another.
pub(super) async fn find(cluster: &Cluster, name: &str) -> Result<StoredRollout> {
    let mut rollouts = list(cluster).await?;
    match rollouts.iter().position(|rollout| rollout.name() == name) {
        Some(index) => Ok(rollouts.swap_remove(index)),
        None => {
            let hint = suggest(name, rollouts.iter().map(StoredRollout::name));
            bail!(
                "no ConfigRollout {} {}; {hint}",
                quoted(name),
                cluster.scope()
            )
        }
    }
}
