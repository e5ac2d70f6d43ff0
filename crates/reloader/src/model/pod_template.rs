//! Finds the sources that a pod template references.

use std::collections::{BTreeMap, BTreeSet};

use configurator_api::Labels;
use serde::Deserialize;

use super::{metadata::ObjectMetadata, source::KeySelection};
use crate::kind::SourceType;

/// How a pod uses one source.
#[derive(Debug, PartialEq)]
pub struct SourceReference {
    /// The index of the container that is marked when the source changes.
    pub container: usize,
    pub keys: KeySelection,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct PodTemplate {
    metadata: ObjectMetadata,
    spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PodSpec {
    containers: Vec<Container>,
    init_containers: Vec<Container>,
    volumes: Vec<Volume>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Container {
    env: Vec<EnvVar>,
    env_from: Vec<SourceChoice>,
    volume_mounts: Vec<VolumeMount>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct EnvVar {
    value_from: SourceChoice,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct VolumeMount {
    name: String,
    sub_path: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Volume {
    name: String,
    #[serde(flatten)]
    source: SourceChoice,
    projected: ProjectedVolume,
    csi: CsiVolume,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct ProjectedVolume {
    sources: Vec<SourceChoice>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CsiVolume {
    volume_attributes: Labels,
}

/// Names a ConfigMap or a Secret in a `valueFrom`, an `envFrom` or a volume, which differ only in spelling.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SourceChoice {
    #[serde(alias = "configMapRef", alias = "configMapKeyRef")]
    config_map: Option<SourceSelector>,
    #[serde(alias = "secretRef", alias = "secretKeyRef")]
    secret: Option<SourceSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SourceSelector {
    #[serde(alias = "secretName")]
    name: String,
    key: Option<String>,
    items: Vec<KeyToPath>,
}

#[derive(Deserialize)]
struct KeyToPath {
    key: String,
}

impl PodTemplate {
    pub fn annotations(&self) -> &Labels {
        &self.metadata.annotations
    }

    pub fn has_containers(&self) -> bool {
        !self.spec.containers.is_empty()
    }

    /// The sources of one type that the pod uses, by name.
    pub fn references(&self, source_type: SourceType) -> BTreeMap<String, SourceReference> {
        let mut references = References::default();
        // Mounts come first, since Reloader prefers to mark a container that mounts the source.
        for (index, container) in self.containers() {
            for mount in &container.volume_mounts {
                let Some(volume) = self.volume(&mount.name) else {
                    continue;
                };
                for (name, keys) in volume.sources(source_type) {
                    references.add(name, index, keys.or_else(|| mount.sub_path_key()));
                }
            }
        }
        for (index, container) in self.containers() {
            let single_values = container.env.iter().map(|variable| &variable.value_from);
            for choice in single_values.chain(&container.env_from) {
                if let Some(source) = choice.get(source_type) {
                    references.add(&source.name, index, source.keys());
                }
            }
        }
        references.0
    }

    /// Each container, with the index of the one to mark for it. For an init container that is the first container.
    fn containers(&self) -> impl Iterator<Item = (usize, &Container)> {
        let init_containers = self.spec.init_containers.iter().map(|init| (0, init));
        self.spec
            .containers
            .iter()
            .enumerate()
            .chain(init_containers)
    }

    fn volume(&self, name: &str) -> Option<&Volume> {
        self.spec.volumes.iter().find(|volume| volume.name == name)
    }
}

#[derive(Default)]
struct References(BTreeMap<String, SourceReference>);

impl References {
    /// The first use of a source decides its container, and the keys of all its uses add up.
    fn add(&mut self, name: &str, container: usize, keys: KeySelection) {
        let Some(reference) = self.0.get_mut(name) else {
            self.0
                .insert(name.to_owned(), SourceReference { container, keys });
            return;
        };
        match (&mut reference.keys, keys) {
            (Some(known), Some(more)) => known.extend(more),
            _ => reference.keys = None,
        }
    }
}

impl SourceChoice {
    fn get(&self, source_type: SourceType) -> Option<&SourceSelector> {
        match source_type {
            SourceType::ConfigMap => self.config_map.as_ref(),
            SourceType::Secret => self.secret.as_ref(),
            SourceType::SecretProviderClass => None,
        }
    }
}

impl Volume {
    /// The name and the keys of each source of this type in the volume.
    fn sources(&self, source_type: SourceType) -> Vec<(&str, KeySelection)> {
        let mut sources = Vec::new();
        if source_type == SourceType::SecretProviderClass
            && let Some(class) = self.csi.volume_attributes.get("secretProviderClass")
        {
            sources.push((class.as_str(), None));
        }
        for choice in self.projected.sources.iter().chain([&self.source]) {
            if let Some(source) = choice.get(source_type) {
                sources.push((source.name.as_str(), source.keys()));
            }
        }
        sources
    }
}

impl VolumeMount {
    /// The one key that a `subPath` picks. Paths such as `.` and `..data` lead to all of them.
    fn sub_path_key(&self) -> KeySelection {
        let path = &self.sub_path;
        if path.is_empty() || path == "." || path.starts_with("..") || path.contains('/') {
            return None;
        }
        Some(BTreeSet::from([path.clone()]))
    }
}

impl SourceSelector {
    fn keys(&self) -> KeySelection {
        let mut keys: BTreeSet<_> = self.items.iter().map(|item| item.key.clone()).collect();
        keys.extend(self.key.clone());
        if keys.is_empty() { None } else { Some(keys) }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    fn reference(spec: Value) -> Option<SourceReference> {
        PodTemplate::deserialize(json!({"spec": spec}))
            .unwrap()
            .references(SourceType::Secret)
            .remove("s")
    }

    #[test]
    fn a_mount_outranks_a_variable_and_an_init_container_stands_for_the_first() {
        let volumes = json!([{"name": "v", "secret": {"secretName": "s"}}]);
        let mounts = json!({"volumeMounts": [{"name": "v"}]});
        let env = json!({"envFrom": [{"secretRef": {"name": "s"}}]});
        let table = [
            (json!([{}, env, mounts]), json!([]), Some(2)),
            (json!([{}, env, env]), json!([]), Some(1)),
            (json!([{}, env]), json!([{}, mounts]), Some(0)),
            (
                json!([{"envFrom": [{"configMapRef": {"name": "s"}}]}]),
                json!([]),
                None,
            ),
        ];
        for (containers, init, expected) in table {
            let spec =
                json!({"containers": containers, "initContainers": init, "volumes": volumes});
            assert_eq!(
                reference(spec).map(|found| found.container),
                expected,
                "{containers} {init}"
            );
        }
    }

    #[test]
    fn the_keys_in_use_add_up() {
        let variable = json!([{"valueFrom": {"secretKeyRef": {"name": "s", "key": "a"}}}]);
        let table = [
            (json!([{"key": "b"}]), "", json!(["a", "b"])),
            (json!([{"key": "b"}]), "renamed", json!(["a", "b"])),
            (json!([]), "c", json!(["a", "c"])),
            (json!([]), "..data", json!(null)),
            (json!([]), "", json!(null)),
        ];
        for (items, sub_path, expected) in table {
            let source = json!({"secret": {"name": "s", "items": items}});
            let volume = json!({"name": "v", "projected": {"sources": [source]}});
            let container =
                json!({"env": variable, "volumeMounts": [{"name": "v", "subPath": sub_path}]});
            let found = reference(json!({"containers": [container], "volumes": [volume]})).unwrap();
            assert_eq!(json!(found.keys), expected, "{items} {sub_path}");
        }
    }
}
