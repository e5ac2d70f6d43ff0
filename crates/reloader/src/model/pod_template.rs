//! Finds the sources that a pod template references.

use std::collections::{BTreeMap, BTreeSet};

use configurator_api::Labels;
use k8s_openapi::{
    api::core::v1::{Container, KeyToPath, PodSpec, Volume, VolumeMount},
    apimachinery::pkg::apis::meta::v1::ObjectMeta,
};
use serde::Deserialize;

use super::source::KeySelection;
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
    metadata: ObjectMeta,
    spec: PodSpec,
}

pub fn annotations_of(metadata: &ObjectMeta) -> &Labels {
    static NONE: Labels = Labels::new();
    metadata.annotations.as_ref().unwrap_or(&NONE)
}

impl PodTemplate {
    pub fn annotations(&self) -> &Labels {
        annotations_of(&self.metadata)
    }

    pub fn has_containers(&self) -> bool {
        !self.spec.containers.is_empty()
    }

    /// The sources of one type that the pod uses, by name.
    pub fn references(&self, source_type: SourceType) -> BTreeMap<String, SourceReference> {
        let mut references = References {
            wanted: source_type,
            container: 0,
            found: BTreeMap::new(),
        };
        // Mounts come first, since Reloader prefers to mark a container that mounts the source.
        for (index, container) in self.containers() {
            references.container = index;
            for mount in container.volume_mounts.iter().flatten() {
                if let Some(volume) = self.volume(&mount.name) {
                    references.add_mount(mount, volume);
                }
            }
        }
        for (index, container) in self.containers() {
            references.container = index;
            references.add_variables(container);
        }
        references.found
    }

    /// Each container, with the index of the one to mark for it. For an init container that is the first container.
    fn containers(&self) -> impl Iterator<Item = (usize, &Container)> {
        let init_containers = self
            .spec
            .init_containers
            .iter()
            .flatten()
            .map(|init| (0, init));
        self.spec
            .containers
            .iter()
            .enumerate()
            .chain(init_containers)
    }

    fn volume(&self, name: &str) -> Option<&Volume> {
        let mut volumes = self.spec.volumes.iter().flatten();
        volumes.find(|volume| volume.name == name)
    }
}

/// Collects the sources of one type.
struct References {
    wanted: SourceType,
    /// The index of the container that is being searched.
    container: usize,
    found: BTreeMap<String, SourceReference>,
}

impl References {
    fn add_mount(&mut self, mount: &VolumeMount, volume: &Volume) {
        let keys = |items| listed_keys(items).or_else(|| sub_path_key(mount));
        if let Some(source) = &volume.config_map {
            self.add(SourceType::ConfigMap, &source.name, keys(&source.items));
        }
        if let Some(source) = &volume.secret
            && let Some(name) = &source.secret_name
        {
            self.add(SourceType::Secret, name, keys(&source.items));
        }
        if let Some(csi) = &volume.csi
            && let Some(attributes) = &csi.volume_attributes
            && let Some(class) = attributes.get("secretProviderClass")
        {
            self.add(SourceType::SecretProviderClass, class, sub_path_key(mount));
        }
        let Some(projected) = &volume.projected else {
            return;
        };
        for projection in projected.sources.iter().flatten() {
            if let Some(source) = &projection.config_map {
                self.add(SourceType::ConfigMap, &source.name, keys(&source.items));
            }
            if let Some(source) = &projection.secret {
                self.add(SourceType::Secret, &source.name, keys(&source.items));
            }
        }
    }

    fn add_variables(&mut self, container: &Container) {
        let variables = container.env.iter().flatten();
        for from in variables.filter_map(|variable| variable.value_from.as_ref()) {
            if let Some(source) = &from.config_map_key_ref {
                self.add(SourceType::ConfigMap, &source.name, one_key(&source.key));
            }
            if let Some(source) = &from.secret_key_ref {
                self.add(SourceType::Secret, &source.name, one_key(&source.key));
            }
        }
        for from in container.env_from.iter().flatten() {
            if let Some(source) = &from.config_map_ref {
                self.add(SourceType::ConfigMap, &source.name, None);
            }
            if let Some(source) = &from.secret_ref {
                self.add(SourceType::Secret, &source.name, None);
            }
        }
    }

    /// The first use of a source decides its container, and the keys of all its uses add up.
    fn add(&mut self, source_type: SourceType, name: &str, keys: KeySelection) {
        if source_type != self.wanted {
            return;
        }
        let container = self.container;
        let Some(reference) = self.found.get_mut(name) else {
            self.found
                .insert(name.to_owned(), SourceReference { container, keys });
            return;
        };
        match (&mut reference.keys, keys) {
            (Some(known), Some(more)) => known.extend(more),
            _ => reference.keys = None,
        }
    }
}

/// The one key that a `subPath` picks. Paths such as `.` and `..data` lead to all of them.
fn sub_path_key(mount: &VolumeMount) -> KeySelection {
    let path = mount.sub_path.as_ref()?;
    if path.is_empty() || path == "." || path.starts_with("..") || path.contains('/') {
        return None;
    }
    one_key(path)
}

fn one_key(key: &str) -> KeySelection {
    Some(BTreeSet::from([key.to_owned()]))
}

/// A volume that lists no items has all keys.
fn listed_keys(items: &Option<Vec<KeyToPath>>) -> KeySelection {
    let items = items.as_ref().filter(|items| !items.is_empty())?;
    Some(items.iter().map(|item| item.key.clone()).collect())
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
    fn each_way_to_name_a_source_is_found() {
        let named = |name| json!({"name": name, "key": "k"});
        let projected = json!([{"configMap": named("c1")}, {"secret": named("s1")}]);
        let template = json!({"spec": {
            "volumes": [
                {"name": "a", "projected": {"sources": projected}},
                {"name": "b", "configMap": named("c2")},
                {"name": "c", "secret": {"secretName": "s2"}},
                {"name": "d", "csi": {"volumeAttributes": {"secretProviderClass": "p"}}},
            ],
            "containers": [{
                "volumeMounts": [{"name": "a"}, {"name": "b"}, {"name": "c"}, {"name": "d"}],
                "env": [
                    {"valueFrom": {"configMapKeyRef": named("c3")}},
                    {"valueFrom": {"secretKeyRef": named("s3")}},
                ],
                "envFrom": [{"configMapRef": named("c4")}, {"secretRef": named("s4")}],
            }],
        }});
        let template = PodTemplate::deserialize(template).unwrap();
        let names = |source_type| Vec::from_iter(template.references(source_type).into_keys());

        assert_eq!(names(SourceType::ConfigMap), ["c1", "c2", "c3", "c4"]);
        assert_eq!(names(SourceType::Secret), ["s1", "s2", "s3", "s4"]);
        assert_eq!(names(SourceType::SecretProviderClass), ["p"]);
    }

    /// The API server stores an Argo Rollout's template as it was written.
    #[test]
    fn a_template_may_have_numbers_for_quantities_and_unknown_fields() {
        let container = json!({
            "resources": {"limits": {"cpu": 1}, "requests": {"cpu": 0.5}},
            "envFrom": [{"secretRef": {"name": "s"}}],
            "ofALaterKubernetes": {},
        });
        assert!(reference(json!({"containers": [container], "volumes": null})).is_some());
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
