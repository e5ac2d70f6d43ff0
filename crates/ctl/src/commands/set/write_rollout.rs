//! Writes the ConfigRollout of a `set --steps` that has been checked.

use anyhow::{Result, anyhow};
use configurator_api::{ConfigRollout, author::SET_MANAGER, rollout::StoredRollout};
use configurator_cluster::k8s::{CallError, Objects, until_no_conflict};
use kube::api::{ApiResource, DynamicObject};
use serde_json::{Value, json};

use super::{command::Set, terms::Terms};
use crate::signed;

/// What `set` replaces in the spec of a rollout that exists. It has no flags for `health`, `onFailure` and `windows`,
/// and must not strip a rollout of those guards.
const REPLACED_FIELDS: [&str; 5] = ["config", "priority", "expiresAt", "steps", "bake"];

pub async fn create_or_update(command: &Set) -> Result<(StoredRollout, Terms)> {
    let rollouts = command
        .cluster()
        .rollouts()
        .field_manager(SET_MANAGER)
        .dry_run(command.args.dry_run)
        // An older CRD would drop the expiry.
        .strict()
        .needing("get, create, update");
    let (written, terms) = until_no_conflict(async || write_once(&rollouts, command).await).await?;
    let name = &command.key.name;
    let written = StoredRollout::from_object(written)
        .ok_or_else(|| anyhow!("{name} is being deleted; choose another --name"))?;
    Ok((written, terms))
}

/// The terms go by the very version that is replaced, as they do for a Generic.
async fn write_once(
    rollouts: &Objects,
    command: &Set,
) -> Result<(DynamicObject, Terms), CallError> {
    let name = &command.key.name;
    let existing = rollouts.get_opt(name).await?;
    let previous = existing.clone().and_then(StoredRollout::from_object);
    let terms = command.terms(previous.as_ref().map(|previous| &previous.as_generic));
    let new_spec = json!(command.rollout_spec(terms.expiry));
    let signature = terms.signature(&command.signature);

    let Some(mut object) = existing else {
        let mut object = DynamicObject::new(name, &ApiResource::erase::<ConfigRollout>(&()));
        object.data = json!({"spec": new_spec});
        signature.write_to(&mut object.metadata, true);
        terms.stamp(&mut object.metadata);
        return Ok((signed::create(rollouts, &object).await?, terms));
    };
    let old_spec = object.data["spec"].clone();
    replace_fields(&mut object.data["spec"], &new_spec);
    let changes_spec = object.data["spec"] != old_spec;
    signature.write_to(&mut object.metadata, changes_spec);
    terms.stamp(&mut object.metadata);
    Ok((rollouts.replace(name, &object).await?, terms))
}

fn replace_fields(spec: &mut Value, new_spec: &Value) {
    let Some(spec) = spec.as_object_mut() else {
        return;
    };
    for field in REPLACED_FIELDS {
        match new_spec.get(field) {
            Some(value) => spec.insert(field.to_owned(), value.clone()),
            None => spec.remove(field),
        };
    }
}
