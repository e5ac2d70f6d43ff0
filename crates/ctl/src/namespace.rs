//! Tells a namespace that does not exist from one that is empty. A list gives the same answer for both.

use configurator_api as api;
use configurator_cluster::k8s::{ApiKind, Objects};
use k8s_openapi::api::core::v1::Namespace;
use kube::Client;
use serde_json::json;

/// False also if the user has no right by which to find out.
pub async fn is_missing(client: &Client, name: &str) -> bool {
    let namespaces: Objects = Objects::new(client, ApiKind::of::<Namespace>(), None);
    match namespaces.get_opt(name).await {
        Ok(found) => found.is_none(),
        Err(error) if error.has_status(&[403]) => refuses_new_objects(client, name).await,
        Err(_) => false,
    }
}

/// Whoever may make a Generic is told that its namespace is not found, also in a dry run.
async fn refuses_new_objects(client: &Client, namespace: &str) -> bool {
    let kind = api::generics();
    let metadata = json!({"generateName": "dry-run-"});
    let empty = json!({"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata});
    let generics: Objects = Objects::new(client, kind, Some(namespace));
    let not_found = format!("namespaces \"{namespace}\" not found");
    let created = generics.dry_run(true).create(&empty).await;
    created.is_err_and(|error| error.answer_contains(&not_found))
}
