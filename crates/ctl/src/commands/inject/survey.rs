//! Reads the manifests once, for all that the choice of workloads, configs and containers depends on.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    Selection,
    companions::{Companions, Mark},
    manifest::{Document, Node, Place},
    out_of_reach::{OutOfReach, controller_of},
    sidecar, workload,
    workload::Workload,
};

const HELM_HOOK: &str = "helm.sh/hook";

pub struct Survey {
    /// Every workload, in the order of the manifests.
    pub candidates: Vec<Candidate>,
    pub out_of_reach: Vec<(Place, OutOfReach)>,
}

pub struct Candidate {
    pub workload: Workload,
    pub place: Place,
    pub object: Node,
    /// The `data` of the ConfigMap from an earlier run, if that is among the manifests.
    pub earlier_files: Option<BTreeMap<String, String>>,
    pub is_out_of_reach: bool,
}

impl Survey {
    pub fn of(documents: &mut [Document], selection: &Selection) -> Self {
        let mut objects: Vec<(&Place, &Node)> = Vec::new();
        for Document { root, place, .. } in documents {
            for object in workload::objects(root) {
                objects.push((&*place, &*object));
            }
        }
        let mut kinds_and_names = BTreeSet::new();
        let mut config_maps = BTreeMap::new();
        for &(_, object) in &objects {
            let kind = object.get("kind").text();
            kinds_and_names.insert((kind, object.get("metadata").name()));
            if kind == Some("ConfigMap") {
                for mark in Mark::all_of(object) {
                    config_maps.entry(mark).or_insert(object);
                }
            }
        }

        let mut candidates = Vec::new();
        let mut out_of_reach = Vec::new();
        for &(place, object) in &objects {
            let unreachable = OutOfReach::of(object);
            if let Some(workload) = Workload::of(object) {
                let companions = Companions::of(&workload, selection.namespace.as_deref());
                let config_map = companions
                    .marks()
                    .iter()
                    .find_map(|mark| config_maps.get(mark).copied());
                candidates.push(Candidate {
                    earlier_files: config_map.map(files_of),
                    workload,
                    place: place.clone(),
                    object: object.clone(),
                    is_out_of_reach: unreachable.is_some(),
                });
            }
            // As in `kubectl get all`, where the Deployment speaks for its ReplicaSets and Pods.
            let has_controller_here = controller_of(object).is_some_and(|controller| {
                kinds_and_names.contains(&(controller.get("kind").text(), controller.name()))
            });
            if let Some(unreachable) = unreachable
                && (!has_controller_here || selection.names(&unreachable))
            {
                out_of_reach.push((place.clone(), unreachable));
            }
        }
        Self {
            candidates,
            out_of_reach,
        }
    }
}

impl Candidate {
    pub fn pod(&self) -> &Node {
        self.object.at(self.workload.kind.template_path())
    }

    pub fn is_injected(&self) -> bool {
        sidecar::is_injected(self.pod())
    }

    pub fn is_helm_hook(&self) -> bool {
        self.object.at(&["metadata", "annotations"]).has(HELM_HOOK)
    }
}

fn files_of(config_map: &Node) -> BTreeMap<String, String> {
    let text = |node: &Node| node.scalar().unwrap_or_default().to_owned();
    let entries = config_map.get("data").entries().iter();
    entries
        .map(|(key, value)| (text(key), text(value)))
        .collect()
}
