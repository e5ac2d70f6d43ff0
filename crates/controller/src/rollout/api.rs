//! The calls to the API server that carry out a plan.

use std::time::Duration;

use configurator_api as api;
use configurator_api::{
    ConfigRollout, GenericObject,
    rollout::{OwnedGeneric, ROLLOUT_LABEL, RolloutStatus},
};
use configurator_cluster::k8s::{ApiKind, explain_error, has_status, retry_after, with_timeout};
use kube::{
    Api, Client, ResourceExt,
    api::{DeleteParams, DynamicObject, ListParams, Patch, PatchParams, PostParams, Preconditions},
};
use serde_json::json;

use super::decide::Write;

const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const FIELD_MANAGER: &str = "configurator-controller";

#[derive(Debug, thiserror::Error)]
pub enum CallError {
    /// The object has changed, come or gone meanwhile, and a watch is about to say so.
    #[error("the object has changed")]
    Stale,
    /// By RBAC, a policy or a quota, so that trying again will not help until someone acts.
    #[error("{0}")]
    Refused(String),
    #[error("{message}")]
    Failed {
        message: String,
        retry_after: Option<Duration>,
    },
}

/// The ConfigRollouts and Generics of one namespace.
pub struct RolloutApi {
    rollouts: Api<ConfigRollout>,
    /// Untyped where an answer may hold a malformed object.
    any_rollouts: Api<DynamicObject>,
    any_generics: Api<DynamicObject>,
    generics: Api<GenericObject>,
}

impl RolloutApi {
    pub fn new(client: &Client, namespace: &str) -> Self {
        let rollouts = kube::core::ApiResource::erase::<ConfigRollout>(&());
        Self {
            rollouts: Api::namespaced(client.clone(), namespace),
            any_rollouts: Api::namespaced_with(client.clone(), namespace, &rollouts),
            any_generics: Api::namespaced_with(client.clone(), namespace, &api::generics()),
            generics: Api::namespaced(client.clone(), namespace),
        }
    }

    /// The Generics of all rollouts, from etcd and not from a cache.
    pub async fn list_generics(&self) -> Result<Vec<OwnedGeneric>, CallError> {
        let params = ListParams::default().labels(ROLLOUT_LABEL);
        let list = call("list", "generics", self.any_generics.list(&params)).await?;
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
        let params = PatchParams {
            field_manager: Some(FIELD_MANAGER.to_owned()),
            ..PatchParams::default()
        };
        let body = json!({"metadata": {"resourceVersion": resource_version}, "status": status});
        let patch = Patch::Merge(body);
        let request = self.any_rollouts.patch_status(name, &params, &patch);
        let written = call("patch", "configrollouts/status", request).await?;
        Ok(written.resource_version().unwrap_or_default())
    }

    pub async fn write(&self, write: &Write) -> Result<(), CallError> {
        let params = PostParams {
            field_manager: Some(FIELD_MANAGER.to_owned()),
            ..PostParams::default()
        };
        match write {
            Write::Create(object) => {
                call("create", "generics", self.generics.create(&params, object)).await?;
            }
            Write::Update(object) => {
                let name = object.name_any();
                call(
                    "update",
                    "generics",
                    self.generics.replace(&name, &params, object),
                )
                .await?;
            }
            Write::Delete { name, uid } => self.delete(name, uid, None).await?,
        }
        Ok(())
    }

    /// Deletes a Generic if its rollout is really gone. The garbage collector would too, but in its own time.
    pub async fn delete_orphan(&self, orphan: &OwnedGeneric) -> Result<(), CallError> {
        let request = self.rollouts.get_metadata_opt(&orphan.rollout);
        if let Some(rollout) = call("get", "configrollouts", request).await?
            && rollout.metadata.uid.as_ref() == Some(&orphan.rollout_uid)
        {
            let keeps_generics = rollout.finalizers().iter().any(|name| name == "orphan");
            if rollout.metadata.deletion_timestamp.is_none() || keeps_generics {
                return Ok(());
            }
        }
        // With its version, since `--cascade=orphan` may have set it free just now.
        let version = orphan.metadata.resource_version.clone();
        self.delete(orphan.name(), &orphan.generic.uid, version)
            .await
    }

    async fn delete(
        &self,
        name: &str,
        uid: &str,
        resource_version: Option<String>,
    ) -> Result<(), CallError> {
        let params = DeleteParams::default().preconditions(Preconditions {
            uid: Some(uid.to_owned()),
            resource_version,
        });
        call(
            "delete",
            "generics",
            self.any_generics.delete(name, &params),
        )
        .await?;
        Ok(())
    }
}

async fn call<T>(
    verb: &str,
    resource: &str,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, CallError> {
    let error = match with_timeout(CALL_TIMEOUT, request).await {
        Ok(answer) => return Ok(answer),
        Err(error) if has_status(&error, &[404, 409]) => return Err(CallError::Stale),
        Err(error) => error,
    };
    let kind = ApiKind::new(api::API_VERSION, resource, resource);
    let message = format!(
        "cannot {verb} {resource}: {}",
        explain_error(&error, &kind, verb)
    );
    if has_status(&error, &[400, 403, 413, 422]) {
        return Err(CallError::Refused(message));
    }
    Err(CallError::Failed {
        message,
        retry_after: retry_after(&error),
    })
}
