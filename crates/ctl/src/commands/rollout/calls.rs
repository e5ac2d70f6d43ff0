//! Calls to the API server about ConfigRollouts.

use configurator_api::{ConfigRollout, rollout::StoredRollout};
use configurator_util::text::suggest;
use kube::{
    Api,
    api::{ApiResource, DeleteParams, DynamicObject, ListParams, Preconditions},
};

use super::error::RolloutError;
use crate::{
    call::{CallError, call_rollouts},
    cluster::{Cluster, NamespaceScope},
};

/// The ConfigRollouts of one namespace.
pub struct Rollouts {
    /// Untyped, so that one malformed rollout does not fail a list.
    pub(super) api: Api<DynamicObject>,
    scope: NamespaceScope,
}

impl Rollouts {
    pub fn of(cluster: &Cluster) -> Self {
        let resource = ApiResource::erase::<ConfigRollout>(&());
        Self {
            api: Api::namespaced_with(cluster.client.clone(), &cluster.namespace, &resource),
            scope: cluster.scope(),
        }
    }

    pub async fn list(&self) -> Result<Vec<StoredRollout>, CallError> {
        let list = call_rollouts("list", self.api.list(&ListParams::default())).await?;
        Ok(list
            .into_iter()
            .filter_map(StoredRollout::from_object)
            .collect())
    }

    /// Lists them all, so that the error for an unknown name can suggest another.
    pub(super) async fn find(&self, name: &str) -> Result<StoredRollout, RolloutError> {
        let mut rollouts = self.list().await?;
        match rollouts.iter().position(|rollout| rollout.name() == name) {
            Some(index) => Ok(rollouts.swap_remove(index)),
            None => Err(RolloutError::NotFound {
                name: name.to_owned(),
                scope: self.scope.clone(),
                hint: suggest(name, rollouts.iter().map(StoredRollout::name)),
            }),
        }
    }

    pub async fn delete(&self, rollout: &StoredRollout) -> Result<(), CallError> {
        let params = DeleteParams::default().preconditions(Preconditions {
            uid: rollout.metadata.uid.clone(),
            resource_version: None,
        });
        match call_rollouts("delete", self.api.delete(rollout.name(), &params)).await {
            Err(error) if !error.has_status(404) => Err(error),
            _ => Ok(()),
        }
    }
}
