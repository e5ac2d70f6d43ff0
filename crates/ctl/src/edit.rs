//! Edits the version of a Generic that the user has seen.

use anyhow::{Result, anyhow};
use configurator_api::Generic;
use configurator_cluster::k8s::until_no_conflict;
use kube::api::{DynamicObject, ObjectMeta};
use serde_json::json;

use crate::cluster::Cluster;

/// Makes `change` to the Generic, unless it is no longer as `seen`. It needs no right to patch.
pub async fn edit(
    cluster: &Cluster,
    seen: &Generic,
    manager: &'static str,
    dry_run: bool,
    change: impl Fn(&mut DynamicObject),
) -> Result<Generic> {
    let name = &seen.name;
    let generics = cluster
        .generics()
        .field_manager(manager)
        .dry_run(dry_run)
        .needing("get, update");
    let edit_once = async || {
        let current = generics.get_opt(name).await?;
        let Some(mut object) = current.filter(|object| is_version_of(seen, &object.metadata))
        else {
            return Ok(None);
        };
        change(&mut object);
        let written = generics.replace(name, &object).await?;
        Ok(Generic::from_json(&json!(written).to_string()))
    };
    let written = until_no_conflict(edit_once).await?;
    written.ok_or_else(|| anyhow!("someone else has changed or deleted {name} meanwhile"))
}

fn is_version_of(generic: &Generic, metadata: &ObjectMeta) -> bool {
    metadata.uid.as_ref() == Some(&generic.uid) && metadata.generation == Some(generic.generation)
}
