//! Marks a pod template as Reloader does, so that its pods are replaced.

use jiff::Timestamp;
use serde_json::{Value, json};

use super::json::value_at;
use crate::{
    decide::SourceChange, kind::SourceType, model::reloader_hash, options::ReloadStrategy,
};

const LAST_RELOADED_FROM: &str = "reloader.stakater.com/last-reloaded-from";

pub fn mark_template(
    template: &mut Value,
    changes: &[SourceChange],
    strategy: ReloadStrategy,
    namespace: &str,
    now: Timestamp,
) {
    let needs_annotation = match strategy {
        ReloadStrategy::Annotations => true,
        ReloadStrategy::EnvVars => {
            let before = template.clone();
            for change in changes {
                set_variable(template, change);
            }
            // `kubectl rollout undo` brings back an old hash, and starts pods that read the source as it is then. If
            // the edit is reverted next, the variable is right already but those pods are not.
            *template == before
        }
    };
    if needs_annotation && let Some(change) = changes.last() {
        set_annotation(template, change, namespace, now);
    }
}

fn set_variable(template: &mut Value, change: &SourceChange) {
    let Some(container) = template.pointer_mut(&container_pointer(change)) else {
        return;
    };
    let env = value_at(container, &["env"]);
    let mut variables = env.as_array().cloned().unwrap_or_default();
    let name = variable_name(change.source_type, &change.name);
    let variable = json!({"name": name, "value": hash_of(change)});
    match variables
        .iter()
        .position(|existing| existing["name"] == name)
    {
        Some(index) if change.hash.is_none() => {
            variables.remove(index);
        }
        Some(index) => variables[index] = variable,
        // Also for a deleted source: with no variable to remove, nothing would roll.
        None => variables.push(variable),
    }
    *env = variables.into();
}

fn set_annotation(template: &mut Value, change: &SourceChange, namespace: &str, now: Timestamp) {
    let container = template.pointer(&container_pointer(change));
    let description = json!({
        "type": change.source_type.name().to_uppercase(),
        "name": change.name,
        "namespace": namespace,
        "hash": hash_of(change),
        "containerRefs": [container.map(|container| &container["name"])],
        "observedAt": now.as_second(),
    });
    let annotation = value_at(template, &["metadata", "annotations", LAST_RELOADED_FROM]);
    *annotation = description.to_string().into();
}

fn container_pointer(change: &SourceChange) -> String {
    format!("/spec/containers/{}", change.container)
}

/// A deleted source has the hash of an empty one.
fn hash_of(change: &SourceChange) -> String {
    match &change.hash {
        Some(hash) => hash.clone(),
        None => reloader_hash(Vec::new()),
    }
}

fn variable_name(source_type: SourceType, source_name: &str) -> String {
    let words: Vec<_> = source_name
        .split(|c: char| !c.is_ascii_alphanumeric())
        .filter(|word| !word.is_empty())
        .collect();
    format!("STAKATER_{}_{}", words.join("_"), source_type.name()).to_uppercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_run_of_other_characters_is_one_underscore() {
        assert_eq!(
            variable_name(SourceType::ConfigMap, "my--app.v2"),
            "STAKATER_MY_APP_V2_CONFIGMAP"
        );
        assert_eq!(
            variable_name(SourceType::SecretProviderClass, "vault"),
            "STAKATER_VAULT_SECRETPROVIDERCLASS"
        );
    }

    #[test]
    fn a_template_of_an_odd_shape_is_marked_all_the_same() {
        let changes = [SourceChange {
            source_type: SourceType::Secret,
            name: "s".into(),
            hash: Some("h".into()),
            container: 0,
        }];
        let mut template = json!({"metadata": 1, "spec": {"containers": [{"env": "x"}]}});

        for strategy in [ReloadStrategy::EnvVars, ReloadStrategy::Annotations] {
            mark_template(
                &mut template,
                &changes,
                strategy,
                "shop",
                Timestamp::UNIX_EPOCH,
            );
        }

        let env = &template["spec"]["containers"][0]["env"];
        assert_eq!(*env, json!([{"name": "STAKATER_S_SECRET", "value": "h"}]));
        assert!(template["metadata"]["annotations"][LAST_RELOADED_FROM].is_string());
    }
}
