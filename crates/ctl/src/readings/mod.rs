//! What the pods' programs have now, for `get`, `knobs` and `set --dry-run`.

mod request;

use configurator_api::{
    reading::{FEATURE, HIDDEN, NO_READER, NOT_NEEDED, ONLY_WRITTEN, OwnerChange, Reading},
    report::ServiceReport,
    status::AGENT_DIED,
};
use configurator_util::text::quoted;
pub use request::{Freshness, read_anew, refresh, send_and_wait};

/// Stands in a table for a value that could not be read.
pub const UNKNOWN: &str = "unknown";
const OLD_SIDECAR: &str = "OldSidecar";

/// The last reading of a parameter, or why there is none.
pub fn reading_of(service: &ServiceReport, name: &str) -> Reading {
    if service.has_dead_agent() {
        let last = service
            .readings
            .as_ref()
            .and_then(|readings| readings.get(name));
        return Reading {
            original: last.and_then(|reading| reading.original.clone()),
            ..unknown(service, name, AGENT_DIED, "its agent has died")
        };
    }
    let Some(readings) = &service.readings else {
        if service.features.iter().any(|feature| feature == FEATURE) {
            let message = "the cluster's ConfigReport CRD is too old; run `configurator crd | kubectl apply -f -`";
            return unknown(service, name, "OldCrd", message);
        }
        return unknown(
            service,
            name,
            OLD_SIDECAR,
            "its sidecar is too old to read values",
        );
    };
    let of_family = || readings.get(&service.find_schema(name)?.name);
    match readings.get(name).or_else(of_family) {
        Some(reading) => Reading {
            name: name.to_owned(),
            ..reading.clone()
        },
        None => unknown(service, name, "NotRead", "its report holds no reading"),
    }
}

/// Whether the pod has a way to read it, though that may have failed.
pub fn is_readable(reading: &Reading) -> bool {
    !matches!(
        reading.reason.as_deref(),
        Some(NO_READER | ONLY_WRITTEN | OLD_SIDECAR)
    )
}

/// Reads on from the parameter's name. `None` for a kind of change that only a later version knows.
pub fn describe_owner_change(change: &OwnerChange) -> Option<String> {
    match (change.reason.as_str(), &change.value) {
        (HIDDEN, Some(value)) => Some(format!("hides the owner's new value {}", quoted(value))),
        (HIDDEN, None) => Some("hides a change in the owner's config".to_owned()),
        (NOT_NEEDED, _) => {
            Some("is no longer needed, since the owner's config has this value".to_owned())
        }
        _ => None,
    }
}

fn unknown(service: &ServiceReport, name: &str, reason: &str, message: &str) -> Reading {
    let in_effect = service.in_effect.iter().find(|set| set.name == name);
    Reading {
        name: name.to_owned(),
        reason: Some(reason.to_owned()),
        message: Some(message.to_owned()),
        generic: in_effect.map(|set| set.generic.clone()),
        ..Reading::default()
    }
}
