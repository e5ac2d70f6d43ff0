//! Finds the owner's values that a `set` replaces, so that a later pod can tell whether they have changed.

use std::collections::BTreeMap;

use configurator_api::{report::ServiceReport, status::ReportingPod};

use super::request::SetRequest;
use crate::readings::{is_readable, reading_of};

/// Every sidecar of the service holds a copy.
const MAX_VALUE_BYTES: usize = 80;

/// By parameter, where the last reports of all selected pods agree.
pub fn replaced_values(request: &SetRequest, pods: &[ReportingPod]) -> BTreeMap<String, String> {
    let services: Vec<&ServiceReport> = pods
        .iter()
        .filter(|pod| request.pods.matches(pod.name, pod.labels))
        .filter_map(|pod| pod.service(&request.service))
        .collect();

    let mut replaced = BTreeMap::new();
    for name in request.parameters.keys() {
        let mut values = services.iter().map(|service| owners_value(service, name));
        if let Some(Some(first)) = values.next()
            && (1..=MAX_VALUE_BYTES).contains(&first.len())
            && values.all(|value| value.as_ref() == Some(&first))
        {
            replaced.insert(name.clone(), first);
        }
    }
    replaced
}

fn owners_value(service: &ServiceReport, name: &str) -> Option<String> {
    let reading = reading_of(service, name);
    if reading.generic.is_some() {
        reading.original
    } else if is_readable(&reading) || service.readings.is_none() {
        reading.value
    } else {
        Some(service.find_schema(name)?.default.as_ref()?.to_string())
    }
}
