//! The Generics that are deleted, and that some pod has yet to undo.

use std::collections::{BTreeMap, BTreeSet};

use configurator_api::{
    report::{GenericReport, GenericState},
    status::{OverallState, PodResult, ReportingPod, Summary, describe_pods_in},
};
use configurator_cluster::index::Index;
use serde::Serialize;

use super::overview::GenericOverview;

/// What the pods still have of a deleted Generic.
#[derive(Default, Serialize)]
pub struct NotUndone<'a> {
    /// `None` if no report says.
    pub service: Option<&'a str>,
    /// Each as `name=value`.
    pub values: BTreeSet<String>,
}

/// Each with the state of the undo on each pod that still lists it.
pub fn deleted_generics<'a>(
    index: &'a Index,
    pods: &[(&'a str, ReportingPod<'a>)],
) -> Vec<GenericOverview<'a>> {
    let existing: BTreeSet<&str> = index
        .generics(None)
        .map(|(_key, stored)| stored.generic.uid.as_str())
        .collect();
    let mut deleted = BTreeMap::<_, (Vec<PodResult>, NotUndone)>::new();
    for &(namespace, pod) in pods {
        for entry in pod.generics() {
            if !existing.contains(entry.uid.as_str()) {
                let identity = (namespace, &entry.name, &entry.uid);
                let (results, not_undone) = deleted.entry(identity).or_default();
                results.push(pod.undo_result(entry));
                not_undone.add(pod, entry);
            }
        }
    }
    let mut generics = Vec::new();
    for ((namespace, name, _uid), (results, not_undone)) in deleted {
        generics.push(GenericOverview {
            namespace,
            name,
            summary: undo_summary(&results),
            spec: None,
            not_undone: Some(not_undone),
            pods: results,
            unreported: Vec::new(),
            owner_changes: Vec::new(),
        });
    }
    generics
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

fn undo_summary(results: &[PodResult]) -> Summary {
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
