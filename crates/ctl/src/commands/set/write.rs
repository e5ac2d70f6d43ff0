//! Writes the Generic of a request that has been checked.

use anyhow::{Result, anyhow};
use configurator_api::{Generic, Signature, author::SET_MANAGER, reapply};
use configurator_cluster::k8s::{CallError, Objects, until_no_conflict};
use kube::api::{DynamicObject, ObjectMeta};
use serde_json::{Value, json};

use super::{refused, request::SetRequest};
use crate::{clock, cluster::Cluster, signed};

/// Makes the Generic say just what the request does. One that exists keeps its metadata.
pub async fn create_or_replace(
    cluster: &Cluster,
    name: &str,
    request: &SetRequest,
    signature: &Signature,
    dry_run: bool,
) -> Result<Generic> {
    let generics = cluster
        .generics()
        .field_manager(SET_MANAGER)
        .dry_run(dry_run)
        .needing("get, create, update");
    let attempt = async || write_once(&generics, name, request, signature).await;
    let written = match until_no_conflict(attempt).await {
        Err(error) if error.answer_contains("strict decoding error") => {
            return Err(refused(
                "the cluster's Generic CRD is too old; run `configurator crd | kubectl apply -f -`",
            ));
        }
        result => result?,
    };
    Generic::from_json(&json!(written).to_string()).ok_or_else(|| {
        anyhow!("{name} is being deleted, held by a finalizer; choose another --name")
    })
}

async fn write_once(
    generics: &Objects,
    name: &str,
    request: &SetRequest,
    signature: &Signature,
) -> Result<DynamicObject, CallError> {
    let (exists, metadata, stored) = match generics.get_opt(name).await? {
        Some(object) => (true, object.metadata, object.data),
        None => {
            let metadata = ObjectMeta {
                name: Some(name.to_owned()),
                ..ObjectMeta::default()
            };
            (false, metadata, Value::Null)
        }
    };
    let mut object = request.to_object(metadata, clock::now());
    let changes_spec =
        stored["spec"] != json!(object.spec) || stored["selector"] != json!(object.selector);
    signature.write_to(&mut object.metadata, changes_spec);
    // Someone who sets the same values again may have seen that a pod has lost them.
    if stored["spec"]["config"] == json!(object.spec)["config"] {
        let user = signature.set_by.as_deref();
        let request = reapply::new_request(reapply::Extent::IfLost, clock::now(), user);
        let annotations = object.metadata.annotations.get_or_insert_default();
        annotations.insert(reapply::ANNOTATION.to_owned(), request);
    }
    if exists {
        generics.replace(name, &object).await
    } else {
        signed::create(generics, &object).await
    }
}
