//! The sidecar's `/livez`, `/readyz` and `/metrics`.

use configurator_api::report::GenericState;
use configurator_cluster::runtime::admin::{Page, text};
use http::StatusCode;
use strum::IntoEnumIterator;

use super::{metrics::Readings, status_store::StatusStore};
use crate::shared::Shared;

pub fn page(path: &str, shared: &Shared) -> Option<Page> {
    let store = shared.status.borrow();
    match path {
        "/livez" => Some(text(StatusCode::OK, "ok")),
        "/readyz" => Some(readiness(&store, shared)),
        "/metrics" => Some(shared.metrics.page(readings(&store, shared))),
        _ => None,
    }
}

fn readiness(store: &StatusStore, shared: &Shared) -> Page {
    if store.is_ready() {
        let mut lines = vec!["ok"];
        if shared.options.wait_for_config {
            lines.extend(store.errors().map(String::as_str));
        }
        return text(StatusCode::OK, &lines.join("\n"));
    }
    let mut lines = vec![format!("waiting for: {}", store.not_ready().join(", "))];
    lines.extend(store.watch_errors.iter().cloned());
    text(StatusCode::SERVICE_UNAVAILABLE, &lines.join("\n"))
}

fn readings(store: &StatusStore, shared: &Shared) -> Readings {
    let mut readings = Readings::default();
    for state in GenericState::iter() {
        readings.generics.insert(state.to_string(), 0);
    }
    for entry in store.services.values().flatten() {
        for generic in &entry.status.generics {
            *readings
                .generics
                .entry(generic.state.to_string())
                .or_default() += 1;
        }
        let service = &entry.status.service;
        readings
            .drifted
            .insert(service.name.clone(), entry.status.drifted as i64);
        readings
            .left_out
            .insert(service.name.clone(), entry.status.left_out.len() as i64);
        if entry.has_process {
            readings
                .processes
                .insert(service.name.clone(), service.pid.is_some().into());
        }
    }

    let own_watches = store
        .watches
        .iter()
        .map(|(kind, is_up)| ((*kind).to_owned(), *is_up));
    // A kind is up only if every watch of it is.
    for (kind, is_up) in own_watches.chain(shared.watches.health()) {
        *readings.watches.entry(kind).or_insert(1) &= i64::from(is_up);
    }
    readings
}
