//! The controller's `/livez`, `/readyz` and `/metrics`.

use configurator_cluster::{
    index::Index,
    k8s::current_fault,
    runtime::{admin, admin::Routes},
};
use http::StatusCode;
use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};
use tokio::sync::watch;

type OneLabel = [(&'static str, &'static str); 1];

#[derive(Default)]
pub struct ControllerHealth {
    leader: Gauge,
    status_writes: Family<OneLabel, Counter>,
    watch_up: Family<OneLabel, Gauge>,
    not_ready_reason: watch::Sender<Option<String>>,
}

#[derive(Clone, Copy)]
pub enum StatusWrite {
    Ok,
    /// The Generic had changed or gone meanwhile.
    Stale,
    Error,
}

/// Shows this replica as the leader until it is dropped.
pub struct LeaderGuard<'a>(&'a Gauge);

impl Drop for LeaderGuard<'_> {
    fn drop(&mut self) {
        self.0.set(0);
    }
}

impl ControllerHealth {
    pub fn observe(&self, index: &Index) {
        for (kind, stale_reason) in index.stale_reasons() {
            let is_up = stale_reason.is_none();
            self.watch_up
                .get_or_create(&[("kind", kind)])
                .set(is_up.into());
        }
        let reason = index.stale_reason().map(str::to_owned);
        self.not_ready_reason.send_replace(reason);
    }

    pub fn mark_leader(&self) -> LeaderGuard<'_> {
        self.leader.set(1);
        LeaderGuard(&self.leader)
    }

    pub fn count(&self, write: StatusWrite) {
        let result = match write {
            StatusWrite::Ok => "ok",
            StatusWrite::Stale => "stale",
            StatusWrite::Error => "error",
        };
        self.status_writes
            .get_or_create(&[("result", result)])
            .inc();
    }

    /// `registry` is [`Self::registry`], with whatever else the program counts.
    pub fn routes(&self, registry: Registry) -> impl Routes + use<> {
        let not_ready_reason = self.not_ready_reason.subscribe();
        move |path: &str| match path {
            "/metrics" => Some(admin::metrics(&registry)),
            "/livez" => Some(admin::text(StatusCode::OK, "ok")),
            "/readyz" => {
                let reason = not_ready_reason.borrow().clone();
                Some(admin::probe(reason.or_else(current_fault)))
            }
            _ => None,
        }
    }

    pub fn registry(&self) -> Registry {
        let mut registry = Registry::with_prefix("configurator");
        registry.register(
            "controller_leader",
            "Whether this replica holds the Lease",
            self.leader.clone(),
        );
        registry.register(
            "controller_status_writes",
            "Writes of a Generic's status",
            self.status_writes.clone(),
        );
        registry.register(
            "watch_up",
            "Whether the watch of this kind is current",
            self.watch_up.clone(),
        );
        registry
    }
}
