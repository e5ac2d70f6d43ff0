//! Writes the Generic of a request that has been checked.

use configurator_api::{Generic, Signature, author::SET_MANAGER};
use jiff::Timestamp;
use kube::api::ObjectMeta;
use serde_json::{Value, json};

use super::{
    error::{Refusal, SetError},
    request::SetRequest,
};
use crate::{
    call::{call_generics, until_no_conflict},
    cluster::Cluster,
    edit::{WriteParams, send},
};

/// Makes the Generic say just what the request does. One that exists keeps its metadata.
pub async fn create_or_replace(
    cluster: &Cluster,
    name: &str,
    request: &SetRequest,
    signature: &Signature,
    dry_run: bool,
) -> Result<Generic, SetError> {
    let params = WriteParams {
        manager: SET_MANAGER,
        dry_run,
    };
    let attempt = async || write_once(cluster, name, request, signature, params).await;
    match call_generics("get, create, update", until_no_conflict(attempt)).await {
        Ok(json) => Generic::from_json(&json).ok_or(SetError::BeingDeleted(name.to_owned())),
        Err(error) if is_unknown_field(error.kube_error()) => Err(Refusal::OutdatedCrd.into()),
        Err(source) => Err(SetError::Write {
            name: name.to_owned(),
            source,
        }),
    }
}

/// Gives the JSON of the Generic as the API server has stored it.
async fn write_once(
    cluster: &Cluster,
    name: &str,
    request: &SetRequest,
    signature: &Signature,
    params: WriteParams,
) -> kube::Result<String> {
    let (existing, metadata, stored) = match cluster.generics().get_opt(name).await? {
        Some(object) => (Some(name), object.metadata, object.data),
        None => {
            let metadata = ObjectMeta {
                name: Some(name.to_owned()),
                ..ObjectMeta::default()
            };
            (None, metadata, Value::Null)
        }
    };
    let mut object = request.to_object(metadata, Timestamp::now());
    let changes_spec =
        stored["spec"] != json!(object.spec) || stored["selector"] != json!(object.selector);
    signature.write_to(&mut object.metadata, changes_spec);
    send(cluster, existing, &object, params).await
}

fn is_unknown_field(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.message.contains("strict decoding error"))
}
