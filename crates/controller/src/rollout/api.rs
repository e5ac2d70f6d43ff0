//! The calls to the API server that carry out a plan.

use configurator_api::{
    ConfigRollout, generics,
    rollout::{OwnedGeneric, ROLLOUT_LABEL, RolloutStatus},
};
use configurator_cluster::k8s::{ApiKind, CallError, Objects};
use kube::{Client, ResourceExt, api::ListParams};
use serde_json::json;

use super::decide::Write;
use crate::FIELD_MANAGER;

/// The ConfigRollouts and Generics of one namespace.
pub struct RolloutApi {
    rollouts: Objects,
    generics: Objects,
}

impl RolloutApi {
    pub fn new(client: &Client, namespace: &str) -> Self {
        let objects =
            |kind| Objects::new(client, kind, Some(namespace)).field_manager(FIELD_MANAGER);
        Self {
            // A status lists each pod, and the watch brings it anyway.
            rollouts: objects(ApiKind::of::<ConfigRollout>()).metadata_only(),
            generics: objects(generics().into()),
        }
    }

    /// The Generics of all rollouts, from etcd and not from a cache.
    pub async fn list_generics(&self) -> Result<Vec<OwnedGeneric>, CallError> {
        let params = ListParams::default().labels(ROLLOUT_LABEL);
        let list = self.generics.list(&params).await?;
        let objects = list.iter().map(|object| json!(object).to_string());
        Ok(objects
            .filter_map(|json| OwnedGeneric::from_json(&json))
            .collect())
    }

    /// Gives the rollout's new resourceVersion, which is the old one if the status was the same.
    pub async fn write_status(
        &self,
        name: &str,
        resource_version: &str,
        status: &RolloutStatus,
    ) -> Result<String, CallError> {
        let patch =
            json!({"metadata": {"resourceVersion": resource_version}, "status": status.to_patch()});
        let written = self.rollouts.patch_status(name, &patch).await?;
        Ok(written.resource_version().unwrap_or_default())
    }

    pub async fn write(&self, write: &Write) -> Result<(), CallError> {
        match write {
            Write::Create(object) => {
                self.generics.create(object).await?;
            }
            Write::Update(object) => {
                self.generics.replace(&object.name_any(), object).await?;
            }
            Write::Delete { name, uid } => self.generics.delete(name, uid, None).await?,
        }
        Ok(())
    }

    /// Deletes a Generic if its rollout is really gone. The garbage collector would too, but in its own time.
    pub async fn delete_orphan(&self, orphan: &OwnedGeneric) -> Result<(), CallError> {
        if let Some(rollout) = self.rollouts.get_opt(&orphan.rollout).await?
            && rollout.metadata.uid.as_ref() == Some(&orphan.rollout_uid)
        {
            let keeps_generics = rollout.finalizers().iter().any(|name| name == "orphan");
            if rollout.metadata.deletion_timestamp.is_none() || keeps_generics {
                return Ok(());
            }
        }
        // With its version, since `--cascade=orphan` may have set it free just now.
        let version = orphan.metadata.resource_version.as_deref();
        self.generics
            .delete(orphan.name(), &orphan.generic.uid, version)
            .await
    }
}
