//! Writes the Generic of a request that has been checked.

use anyhow::{Result, anyhow};
use configurator_api::{Generic, author::SET_MANAGER, reapply};
use configurator_cluster::k8s::{CallError, Objects, until_no_conflict};
use kube::api::{DynamicObject, ObjectMeta};
use serde_json::{Value, json};

use super::{command::Set, refused, terms::Terms};
use crate::{clock, signed};

pub struct Written {
    pub generic: Generic,
    /// What it has replaced. A colleague may have written that since the command started.
    pub previous: Option<Generic>,
    pub terms: Terms,
}

/// Makes the Generic say just what the request does. One that exists keeps its metadata.
pub async fn create_or_replace(command: &Set, dry_run: bool) -> Result<Written> {
    let generics = command
        .cluster()
        .generics()
        .field_manager(SET_MANAGER)
        .dry_run(dry_run)
        .needing("get, create, update");
    let written = match until_no_conflict(async || write_once(&generics, command).await).await {
        Err(error) if error.answer_contains("strict decoding error") => {
            return Err(refused(
                "the cluster's Generic CRD is too old; run `configurator crd | kubectl apply -f -`",
            ));
        }
        result => result?,
    };
    let name = &command.key.name;
    written.ok_or_else(|| {
        anyhow!("{name} is being deleted, held by a finalizer; choose another --name")
    })
}

/// The terms go by the very version that is replaced, so that the later of two `set`s keeps the expiry of the earlier.
async fn write_once(generics: &Objects, command: &Set) -> Result<Option<Written>, CallError> {
    let name = &command.key.name;
    let existing = generics.get_opt(name).await?;
    let previous = existing.as_ref().and_then(as_generic);
    let terms = command.terms(previous.as_ref());
    let (exists, metadata, stored) = match existing {
        Some(object) => (true, object.metadata, object.data),
        None => {
            let metadata = ObjectMeta {
                name: Some(name.to_owned()),
                ..ObjectMeta::default()
            };
            (false, metadata, Value::Null)
        }
    };
    let mut object = command.request.to_object(metadata, terms.expiry);
    let changes_spec =
        stored["spec"] != json!(object.spec) || stored["selector"] != json!(object.selector);
    let signature = terms.signature(&command.signature);
    signature.write_to(&mut object.metadata, changes_spec);
    terms.stamp(&mut object.metadata);
    // Someone who sets the same values again may have seen that a pod has lost them.
    if stored["spec"]["config"] == json!(object.spec)["config"] {
        let user = signature.set_by.as_deref();
        let request = reapply::new_request(reapply::Extent::IfLost, clock::now(), user);
        let annotations = object.metadata.annotations.get_or_insert_default();
        annotations.insert(reapply::ANNOTATION.to_owned(), request);
    }
    let written = if exists {
        generics.replace(name, &object).await?
    } else {
        signed::create(generics, &object).await?
    };
    Ok(as_generic(&written).map(|generic| Written {
        generic,
        previous,
        terms,
    }))
}

fn as_generic(object: &DynamicObject) -> Option<Generic> {
    Generic::from_json(&json!(object).to_string())
}
