//! Creates a Generic or a ConfigRollout whose signature does not pass to a copy of it.

use configurator_api::author::{bind, is_unbound};
use configurator_cluster::k8s::{CallError, Objects, until_no_conflict};
use kube::{ResourceExt, api::DynamicObject};
use serde::Serialize;

/// Gives the object as it was created.
pub async fn create(
    objects: &Objects,
    object: &impl Serialize,
) -> Result<DynamicObject, CallError> {
    let created = objects.create(object).await?;
    let is_dry_run = created.resource_version().is_none();
    if !is_dry_run && is_unbound(&created.metadata) {
        // The change is made, and names its author, even if this fails.
        let _ = until_no_conflict(async || bind_once(objects, &created.name_any()).await).await;
    }
    Ok(created)
}

async fn bind_once(objects: &Objects, name: &str) -> Result<(), CallError> {
    let mut object = objects.get(name).await?;
    if is_unbound(&object.metadata) {
        bind(&mut object.metadata);
        objects.replace(name, &object).await?;
    }
    Ok(())
}
