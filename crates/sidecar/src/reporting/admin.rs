//! The sidecar's `/livez`, `/readyz` and `/metrics`.

use configurator_cluster::runtime::admin::{Page, text};
use http::StatusCode;

use super::status_store::StatusStore;
use crate::shared::Shared;

pub fn page(path: &str, shared: &Shared) -> Option<Page> {
    let store = shared.status.borrow();
    match path {
        "/livez" => Some(text(StatusCode::OK, "ok")),
        "/readyz" => Some(readiness(&store, shared)),
        "/metrics" => Some(shared.metrics.page(&store, &shared.watches)),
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
