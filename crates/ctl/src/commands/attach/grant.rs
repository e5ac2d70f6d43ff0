//! Gives an agent its rights and its token, and takes them back if it never starts. The pod owns both objects.

use anyhow::{Error, Result, anyhow};
use configurator_cluster::{
    agent::{StoredToken, grant_name, reference_to, service_account_of, store_token},
    k8s::{ApiKind, CallError},
};
use k8s_openapi::api::{
    core::v1::{Pod, Secret},
    rbac::v1::RoleBinding,
};
use serde_json::{Value, json};

use crate::{cluster::Cluster, commands::inject::MINIMAL_ROLE};

const RBAC: &str = "rbac.authorization.k8s.io";
const ROLE_HINT: &str =
    "The ClusterRole configurator-attach has all the rights that attaching takes.";

/// What this run has made for one pod.
#[derive(Default)]
pub struct Grant {
    /// The binding's uid. `None` also if an earlier agent's is still there.
    binding: Option<String>,
    pub token: Option<StoredToken>,
}

impl Grant {
    /// If one of the two fails, the other is still noted, so that it can be taken back.
    pub async fn make(
        &mut self,
        cluster: &Cluster,
        pod: &Pod,
        needs_token: bool,
        dry_run: bool,
    ) -> Result<()> {
        let binding = async {
            let bindings = cluster.objects(ApiKind::of::<RoleBinding>());
            let bindings = bindings.needing("create, delete").dry_run(dry_run);
            match bindings.create(&binding(pod)).await {
                Ok(made) => self.binding = made.metadata.uid,
                Err(error) if error.is_stale() => {}
                Err(error) => return Err(error),
            }
            Ok(())
        };
        let token = async {
            if needs_token {
                self.token = Some(store_token(&cluster.client, pod, dry_run).await?);
            }
            Ok(())
        };
        let (binding, token) = tokio::join!(binding, token);
        binding.and(token).map_err(explain)
    }

    pub async fn take_back(&self, cluster: &Cluster, pod: &Pod) -> Result<()> {
        let secret = self.token.as_ref().map(|token| token.secret_uid.as_str());
        delete(cluster, pod, self.binding.as_deref(), secret, false).await
    }

    /// Fails if the user could not take a grant back.
    pub async fn check_right_to_delete(
        cluster: &Cluster,
        pod: &Pod,
        has_token: bool,
    ) -> Result<()> {
        // No object has this uid, but the right is checked first.
        let uid = "";
        delete(cluster, pod, Some(uid), has_token.then_some(uid), true).await
    }
}

/// Takes the uids of the objects to delete.
async fn delete(
    cluster: &Cluster,
    pod: &Pod,
    binding: Option<&str>,
    secret: Option<&str>,
    dry_run: bool,
) -> Result<()> {
    let delete_one = async |kind: ApiKind, uid: Option<&str>| {
        let Some(uid) = uid else {
            return Ok(());
        };
        let objects = cluster.objects(kind).dry_run(dry_run);
        match objects.delete(&grant_name(pod), uid, None).await {
            // The object of that name is not the one that this run has made.
            Err(error) if error.is_stale() => Ok(()),
            result => result,
        }
    };
    let (binding, secret) = tokio::join!(
        delete_one(ApiKind::of::<RoleBinding>(), binding),
        delete_one(ApiKind::of::<Secret>(), secret),
    );
    binding.and(secret).map_err(explain)
}

/// Names the remedy where a call of `attach` is refused for a missing right.
pub fn explain(error: CallError) -> Error {
    // The API server's own message lists each rule of the role, and not the one that helps.
    if error.answer_contains("attempting to grant RBAC permissions") {
        return anyhow!(
            "you may not give the agent its role; ask for the rule \
             {{apiGroups: [{RBAC}], resources: [clusterroles], resourceNames: [{MINIMAL_ROLE}], verbs: [bind]}}\n{ROLE_HINT}"
        );
    }
    if is_for_lack_of_right(&error) {
        return anyhow!("{error}\n{ROLE_HINT}");
    }
    error.into()
}

/// Admission refuses with the same status, and in other words.
pub fn is_for_lack_of_right(error: &CallError) -> bool {
    error.has_status(&[403]) && error.answer_contains("\" cannot ")
}

fn binding(pod: &Pod) -> Value {
    json!({
        "metadata": {
            "name": grant_name(pod),
            "labels": {"app.kubernetes.io/managed-by": "configurator"},
            "ownerReferences": [reference_to(pod)],
        },
        "roleRef": {"apiGroup": RBAC, "kind": "ClusterRole", "name": MINIMAL_ROLE},
        "subjects": [{
            "kind": "ServiceAccount",
            "name": service_account_of(pod),
            "namespace": pod.metadata.namespace,
        }],
    })
}
