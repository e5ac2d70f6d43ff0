//! What all services see: the config, the pod, and the Generics that may concern it.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
    time::Instant,
};

use configurator_api::{Generic, Key};
use configurator_cluster::k8s::{ApiKind, events::object_reference};
use configurator_config::{Pod, Service};
use configurator_core::Mode;
use k8s_openapi::api::core::v1::{self, ObjectReference};

use super::deleters::Deleters;

#[derive(Clone, Default)]
pub struct Cache {
    pub services: BTreeMap<String, Arc<Service>>,
    /// `None` until it has been read. When the pod is deleted, it stays as it was last seen.
    pub pod: Option<OwnPod>,
    /// `None` until the first complete list.
    pub generics: Option<BTreeMap<Key, Arc<Generic>>>,
    pub deleters: Deleters,
    /// Whether the first try at each of the two has ended, one way or the other.
    pub has_answers: bool,
    pub sync_timed_out: bool,
    pub server_was_unreachable: bool,
    /// Whether all is to be undone, as it is before an agent leaves.
    pub is_withdrawing: bool,
    pub is_stopping: bool,
}

/// The pod that the sidecar runs in.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OwnPod {
    pub pod: Arc<Pod>,
    pub uid: String,
    pub mode: Mode,
    /// Whether its containers cannot see each other's processes.
    pub is_isolated: bool,
}

impl Cache {
    pub fn needs_generics(&self) -> bool {
        self.may_have(Service::needs_generics)
    }

    pub fn needs_pod(&self) -> bool {
        self.may_have(Service::needs_pod)
    }

    /// A config that has yet to come may have any service.
    fn may_have(&self, is_such: fn(&Service) -> bool) -> bool {
        self.services.is_empty() || self.services.values().any(|service| is_such(service))
    }

    /// A service that has left the config has no Generics, so all of them are undone.
    pub fn generics_of(&self, service: &str) -> Option<Arc<[Arc<Generic>]>> {
        if self.is_withdrawing || !self.services.contains_key(service) {
            return Some(Arc::default());
        }
        let all = self.generics.as_ref()?.values();
        Some(
            all.filter(|generic| !self.is_for_other_pods(generic))
                .cloned()
                .collect(),
        )
    }

    /// Those that the [`Audience`](super::audience::Audience) keeps an outline of.
    pub fn generics_of_other_pods(&self, service: &str) -> Option<Vec<Arc<Generic>>> {
        self.services.get(service)?;
        let all = self.generics.as_ref()?.values();
        let of_service = all.filter(|generic| generic.service.as_deref() == Ok(service));
        Some(
            of_service
                .filter(|generic| self.is_for_other_pods(generic))
                .cloned()
                .collect(),
        )
    }

    fn is_for_other_pods(&self, generic: &Generic) -> bool {
        match (&generic.selector, &self.pod) {
            (Ok(selector), Some(own)) => !selector.matches(&own.pod.name, &own.pod.labels),
            _ => false,
        }
    }

    /// The paths that the other services write.
    pub fn paths_of_others(&self, service: &str) -> BTreeSet<PathBuf> {
        let others = self.services.values().filter(|other| other.name != service);
        let files = others.flat_map(|other| &other.files);
        files.map(|file| file.path.clone()).collect()
    }

    /// Takes one Generic as it is now, or `None` if it was deleted. Tells whether that changed anything.
    pub fn update_generic(&mut self, key: &Key, generic: Option<&Arc<Generic>>) -> bool {
        let Some(generics) = &mut self.generics else {
            return false;
        };
        let before = match generic {
            Some(generic) => generics.insert(key.clone(), Arc::clone(generic)),
            None => generics.remove(key),
        };
        if let Some(before) = &before {
            let after = generic.map(Arc::as_ref);
            self.deleters.observe(before, after, Instant::now());
        }
        before.as_ref() != generic
    }
}

impl OwnPod {
    pub fn from_json(key: &Key, json: &str) -> Option<Self> {
        let v1::Pod { metadata, spec, .. } = serde_json::from_str(json).ok()?;
        let spec = spec?;
        let annotations = metadata.annotations.unwrap_or_default();
        Some(Self {
            mode: Self::mode_in(&annotations),
            pod: Arc::new(Pod {
                name: key.name.clone(),
                namespace: key.namespace.clone(),
                labels: metadata.labels.unwrap_or_default(),
            }),
            uid: metadata.uid.unwrap_or_default(),
            is_isolated: spec.share_process_namespace != Some(true) && spec.host_pid != Some(true),
        })
    }

    pub fn mode_in(annotations: &BTreeMap<String, String>) -> Mode {
        let mode = annotations.get(Mode::ANNOTATION);
        mode.map_or(Mode::Normal, |text| Mode::from_annotation(text))
    }

    pub fn reference(&self) -> ObjectReference {
        let key = Key {
            namespace: self.pod.namespace.clone(),
            name: self.pod.name.clone(),
        };
        object_reference(ApiKind::of::<v1::Pod>(), key, &self.uid)
    }
}
