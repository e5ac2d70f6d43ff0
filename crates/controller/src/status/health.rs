//! What the status controller shows in `/readyz` and `/metrics`.

use configurator_cluster::{index::Index, k8s::FaultSlot, runtime::admin::register};
use prometheus_client::{
    metrics::{counter::Counter, family::Family, gauge::Gauge},
    registry::Registry,
};

type OneLabel = [(&'static str, &'static str); 1];

pub struct ControllerHealth {
    leader: Gauge,
    status_writes: Family<OneLabel, Counter>,
    watch_up: Family<OneLabel, Gauge>,
    stale_index: FaultSlot,
}

#[derive(Clone, Copy, strum::IntoStaticStr)]
#[strum(serialize_all = "lowercase")]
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
    pub fn new(registry: &mut Registry) -> Self {
        Self {
            leader: register(
                registry,
                "controller_leader",
                "Whether this replica holds the Lease",
            ),
            status_writes: register(
                registry,
                "controller_status_writes",
                "Writes of a Generic's status",
            ),
            watch_up: register(
                registry,
                "watch_up",
                "Whether the watch of this kind is current",
            ),
            stale_index: FaultSlot::default(),
        }
    }

    pub fn observe(&self, index: &Index) {
        for (kind, stale_reason) in index.stale_reasons() {
            let is_up = stale_reason.is_none();
            self.watch_up
                .get_or_create(&[("kind", kind)])
                .set(is_up.into());
        }
        self.stale_index.set_or_clear(index.stale_reason());
    }

    pub fn mark_leader(&self) -> LeaderGuard<'_> {
        self.leader.set(1);
        LeaderGuard(&self.leader)
    }

    pub fn count(&self, write: StatusWrite) {
        self.status_writes
            .get_or_create(&[("result", write.into())])
            .inc();
    }
}
