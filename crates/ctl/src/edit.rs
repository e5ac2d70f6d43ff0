//! Writes Generics: a whole one, or an edit to the version that the user has seen.

use configurator_api::Generic;
use http::{Request, header::CONTENT_TYPE};
use kube::api::{DynamicObject, ObjectMeta};
use serde::Serialize;

use crate::{
    call::{CallError, call_generics, until_no_conflict},
    cluster::Cluster,
};

/// How a Generic is sent.
#[derive(Clone, Copy)]
pub struct WriteParams {
    /// The command, as `managedFields` names it.
    pub manager: &'static str,
    /// Has the API server check the write, rights and admission included, and store nothing.
    pub dry_run: bool,
}

#[derive(Debug, thiserror::Error)]
pub enum EditError {
    #[error("someone else has changed or deleted {0} meanwhile")]
    Outdated(String),
    #[error("cannot write {name}: {source}")]
    Write { name: String, source: CallError },
}

/// Makes `change` to the Generic, unless it is no longer as `seen`. It needs no right to patch.
pub async fn edit(
    cluster: &Cluster,
    seen: &Generic,
    manager: &'static str,
    change: impl Fn(&mut DynamicObject),
) -> Result<Generic, EditError> {
    let name = &seen.name;
    let params = WriteParams {
        manager,
        dry_run: false,
    };
    let edit_once = async || {
        let current = cluster.generics().get_opt(name).await?;
        let Some(mut object) = current.filter(|object| is_version_of(seen, &object.metadata))
        else {
            return Ok(None);
        };
        change(&mut object);
        let json = send(cluster, Some(name), &object, params).await?;
        Ok(Generic::from_json(&json))
    };
    match call_generics("get, update", until_no_conflict(edit_once)).await {
        Ok(written) => written.ok_or_else(|| EditError::Outdated(name.clone())),
        Err(source) => Err(EditError::Write {
            name: name.clone(),
            source,
        }),
    }
}

fn is_version_of(generic: &Generic, metadata: &ObjectMeta) -> bool {
    metadata.uid.as_ref() == Some(&generic.uid) && metadata.generation == Some(generic.generation)
}

/// Replaces the Generic named `existing`, or else creates one. Gives its JSON as the API server has stored it.
pub async fn send(
    cluster: &Cluster,
    existing: Option<&str>,
    object: &impl Serialize,
    params: WriteParams,
) -> kube::Result<String> {
    // Without strict validation, a CRD that lacks `podNames` or `expiresAt` would drop them, and the change would go
    // to every pod and stay. kube's `PostParams` cannot ask for it.
    let mut query = format!("fieldManager={}&fieldValidation=Strict", params.manager);
    if params.dry_run {
        query += "&dryRun=All";
    }
    let generics = cluster.generics();
    let collection = generics.resource_url();
    let request = match existing {
        Some(name) => Request::put(format!("{collection}/{name}?{query}")),
        None => Request::post(format!("{collection}?{query}")),
    };
    let body = serde_json::to_vec(object).map_err(kube::Error::SerdeError)?;
    let request = request
        .header(CONTENT_TYPE, "application/json")
        .body(body)
        .map_err(kube::Error::HttpError)?;
    cluster.client.request_text(request).await
}
