//! Narrows the history to what was asked for, which the cluster may no longer have.

use std::collections::BTreeSet;

use anyhow::Result;
use configurator_api::{generic::PodSelector, rollout::revision_in_name};
use configurator_cluster::index::Index;

use super::timeline::Record;
use crate::{
    not_found::require_service,
    subject::{Known, Purpose, Subject, Words},
};

pub fn subject(
    words: &Words,
    pods: Option<PodSelector>,
    records: &[Record],
    known: &Known,
) -> Result<Subject> {
    let mut subject = Subject {
        changes: words
            .changes
            .iter()
            .map(|(_kind, name)| name.clone())
            .collect(),
        pods,
        ..Subject::default()
    };
    let Some((first, rest)) = words.names.split_first() else {
        return Ok(subject);
    };
    let is_live_service = known.pods.iter().any(|pod| pod.service(first).is_some());
    if is_live_service || records.iter().any(|record| record.service == *first) {
        subject.service = Some(first.clone());
        subject.parameters = rest.to_vec();
    } else if records.iter().any(|record| is_of_change(record, first)) {
        subject.changes.extend_from_slice(&words.names);
    } else {
        subject = Subject::of(words, subject.pods, Purpose::Programs, known)?;
        if let Some(service) = &subject.service {
            require_service(service, &known.pods, &known.scope)?;
        }
    }
    Ok(subject)
}

pub fn narrow(records: &mut Vec<Record>, subject: &Subject, index: &Index) {
    records.retain(|record| {
        let mut changes = subject.changes.iter();
        let is_of_changes =
            subject.changes.is_empty() || changes.any(|it| is_of_change(record, it));
        // `pool 10 → 50, trace=true`
        let assignments = record.entry.change.split(", ");
        let parameters = assignments.filter_map(|text| text.split([' ', '=']).next());
        is_of_changes && subject.covers(Some(&record.service), parameters)
    });

    let target = subject.target();
    if target == PodSelector::default() {
        return;
    }
    let mut selected = BTreeSet::new();
    for (namespace, pod) in index.pods(None) {
        if target.matches(pod.name, pod.labels) {
            selected.insert((namespace, pod.name));
        }
    }
    // The labels of a pod that is gone are unknown.
    let named = target
        .pod_names
        .as_deref()
        .filter(|_| target.selector.selects_all());
    records.retain(|record| {
        record.pod.as_ref().is_some_and(|pod| {
            selected.contains(&(record.namespace.as_str(), pod.as_str()))
                || named.is_some_and(|names| names.contains(pod))
        })
    });
}

fn is_of_change(record: &Record, name: &str) -> bool {
    let generic = &record.entry.generic;
    generic == name || revision_in_name(generic, name).is_some()
}
