//! Reads the Generics in one file as kubectl would, so that the file means the same with and without a cluster.

use std::path::Path;

use anyhow::{Result, bail};
use configurator_api as api;
use configurator_util::{
    text::suggest,
    yaml,
    yaml::{At, ConfigError},
};
use serde_json::Value;

/// The keys of each mapping, by its JSON pointer.
const KNOWN_KEYS: [(&str, &[&str]); 4] = [
    (
        "",
        &[
            "apiVersion",
            "kind",
            "metadata",
            "selector",
            "spec",
            "status",
        ],
    ),
    ("/selector", &["matchLabels", "matchExpressions"]),
    (
        "/spec",
        &[
            "service",
            "config",
            "podNames",
            "priority",
            "ttl",
            "expiresAt",
            "selector",
        ],
    ),
    ("/spec/config", &["parameters"]),
];

/// Objects of other kinds are left out.
pub fn read(file: &Path) -> Result<Vec<Value>, ConfigError> {
    let documents = yaml::documents::<At<Value>>(&yaml::read(file)?, |options| {
        options.legacy_octal_numbers = true;
    })?;
    let mut generics = Vec::new();
    for document in &documents {
        for object in objects(&document.value) {
            if is_of_another_kind(object) {
                continue;
            }
            validate(object).map_err(|error| document.error(error))?;
            generics.push(object.clone());
        }
    }
    Ok(generics)
}

pub fn name(object: &Value) -> &str {
    object["metadata"]["name"].as_str().unwrap_or_default()
}

/// The items of a list, or else the document itself.
fn objects(document: &Value) -> &[Value] {
    let kind = document["kind"].as_str().unwrap_or_default();
    match document["items"].as_array() {
        Some(items) if kind.ends_with("List") => items,
        _ => std::slice::from_ref(document),
    }
}

/// An object with either our kind or our group is meant to be a Generic, and is a mistake if it is not one.
fn is_of_another_kind(object: &Value) -> bool {
    match (object["apiVersion"].as_str(), object["kind"].as_str()) {
        (Some(api_version), Some(kind)) => {
            kind != "Generic" && !api_version.starts_with(api::GROUP)
        }
        _ => false,
    }
}

/// Unknown keys are refused, since a misspelt `selector` would reach every pod.
fn validate(object: &Value) -> Result<()> {
    if object["apiVersion"] != api::API_VERSION || object["kind"] != "Generic" {
        bail!(
            "expected `apiVersion: {}` and `kind: Generic`",
            api::API_VERSION
        );
    }
    if name(object).is_empty() {
        bail!("metadata.name is missing, or needs quotes");
    }
    for (pointer, known) in KNOWN_KEYS {
        let Some(Value::Object(mapping)) = object.pointer(pointer) else {
            continue;
        };
        if let Some(key) = mapping.keys().find(|key| !known.contains(&key.as_str())) {
            let suggestion = suggest(key, known.iter().copied());
            bail!("{} has the unknown key `{key}`; {suggestion}", name(object));
        }
    }
    Ok(())
}
