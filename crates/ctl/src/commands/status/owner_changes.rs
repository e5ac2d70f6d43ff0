//! Where the owner's config has changed under a Generic's values.

use std::collections::BTreeMap;

use configurator_api::{
    Generic,
    reading::{NOT_NEEDED, OwnerChange},
    status::ReportingPod,
};
use serde::Serialize;

use crate::readings::describe_owner_change;

/// Of one Generic on one pod. The field names are those of `-o json`.
#[derive(Serialize)]
pub struct OwnerChanges<'a> {
    pub pod: &'a str,
    pub parameters: BTreeMap<&'a str, &'a OwnerChange>,
    pub message: String,
}

impl<'a> OwnerChanges<'a> {
    /// `None` if the pod has seen none.
    pub fn of(generic: &'a Generic, pod: ReportingPod<'a>) -> Option<Self> {
        let service = pod.service(generic.service.as_ref().ok()?)?;
        let readings = service.readings.as_ref()?;
        let mut parameters = BTreeMap::new();
        for name in generic.parameter_names() {
            if let Some(reading) = readings.get(name)
                && reading.generic.as_ref() == Some(&generic.name)
                && let Some(change) = &reading.owner_change
            {
                parameters.insert(name, change);
            }
        }

        let mut notes = Vec::new();
        for (name, change) in &parameters {
            notes.extend(describe_owner_change(change).map(|note| format!("{name} {note}")));
        }
        if notes.is_empty() {
            return None;
        }
        let needless = parameters
            .values()
            .filter(|change| change.reason == NOT_NEEDED);
        let message = if needless.count() == generic.parameter_names().count() {
            "the Generic is no longer needed, since the owner's config has its values".to_owned()
        } else {
            notes.join("; ")
        };
        Some(Self {
            pod: pod.name,
            parameters,
            message,
        })
    }
}
