//! The Generics that are deleted, and that some pod has yet to undo.

use std::collections::{BTreeMap, BTreeSet};

use configurator_api::{
    report::{GenericReport, GenericState},
    status::{OverallState, PodResult, ReportingPod, Summary, describe_pods_in},
};
use configurator_cluster::index::Index;
use serde::Serialize;

/// What the pods still have of a deleted Generic.
#[derive(Default, Serialize)]
pub struct NotUndone<'a> {
    /// `None` if no report says.
    pub service: Option<&'a str>,
    /// Each as `name=value`.
    pub values: BTreeSet<String>,
}

pub struct DeletedGeneric<'a> {
    pub namespace: &'a str,
    pub name: &'a str,
    /// The state of the undo on each pod that still lists it.
    pub pods: Vec<PodResult<'a>>,
    pub not_undone: NotUndone<'a>,
}

pub fn deleted_generics<'a>(
    index: &'a Index,
    pods: &[(&'a str, ReportingPod<'a>)],
) -> Vec<DeletedGeneric<'a>> {
    let existing: BTreeSet<&str> = index
        .generics(None)
        .map(|(_key, stored)| stored.generic.uid.as_str())
        .collect();
    let mut deleted = BTreeMap::new();
    for &(namespace, pod) in pods {
        for entry in pod.generics() {
            if !existing.contains(entry.uid.as_str()) {
                let identity = (namespace, &entry.name, &entry.uid);
                let generic = deleted.entry(identity).or_insert_with(|| DeletedGeneric {
                    namespace,
                    name: &entry.name,
                    pods: Vec::new(),
                    not_undone: NotUndone::default(),
                });
                generic.pods.push(pod.undo_result(entry));
                generic.not_undone.add(pod, entry);
            }
        }
    }
    deleted.into_values().collect()
}

impl<'a> NotUndone<'a> {
    fn add(&mut self, pod: ReportingPod<'a>, entry: &'a GenericReport) {
        if let Some(leftover) = &entry.leftover {
            self.service = Some(&leftover.service);
            for (name, value) in &leftover.values {
                self.values.insert(format!("{name}={value}"));
            }
            return;
        }
        // The sidecar has not heard of the delete.
        for service in pod.services() {
            for value in &service.in_effect {
                if value.generic == entry.name {
                    self.service = Some(&service.name);
                    self.values
                        .insert(format!("{}={}", value.name, value.value));
                }
            }
        }
        if let [only] = pod.services() {
            self.service.get_or_insert(&only.name);
        }
    }
}

pub fn undo_summary(results: &[PodResult]) -> Summary {
    let (on_pod, state) = if results.iter().any(PodResult::is_failure) {
        (GenericState::Failed, OverallState::Failed)
    } else {
        (GenericState::Waiting, OverallState::Waiting)
    };
    let pods = describe_pods_in(on_pod, results).unwrap_or_default();
    Summary {
        state,
        message: format!("undo: {pods}"),
    }
}
