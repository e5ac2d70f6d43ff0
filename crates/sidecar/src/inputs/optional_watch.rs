//! Holds back a watch that no service needs, for as long as the cluster would refuse it.
//!
//! A service without parameters runs without our CRDs and with no right to its pod. A watch would warn of both, and ask
//! again every few seconds.

use std::time::Duration;

use configurator_api::{Key, snapshot::SnapshotUpdate};
use configurator_cluster::k8s::{Query, list_and_watch, why_unavailable};
use configurator_util::time::Backoff;
use futures::{
    StreamExt,
    stream::{self, BoxStream},
};
use kube::Client;
use tokio::{sync::watch, time::timeout};
use tracing::debug;

use super::cache::Cache;

const RECHECK: Backoff = Backoff {
    first: Duration::from_secs(2),
    max: Duration::from_secs(300),
};

/// The updates of `query`, from when the config needs them or the cluster allows them.
pub fn watch_once_available<T: Send + 'static>(
    client: Client,
    query: Query,
    decode: impl Fn(&Key, &str) -> Option<T> + Send + Sync + 'static,
    cache: watch::Receiver<Cache>,
    is_needed: fn(&Cache) -> bool,
) -> BoxStream<'static, SnapshotUpdate<T>> {
    let updates = list_and_watch(client.clone(), query.clone(), decode);
    let gate = Gate {
        client,
        query,
        cache,
        is_needed,
        refusals: 0,
    };
    let refusals = stream::unfold(gate, async |mut gate| {
        let refusal = gate.next_refusal().await?;
        Some((SnapshotUpdate::Down(refusal), gate))
    });
    refusals.boxed().chain(updates).boxed()
}

struct Gate {
    client: Client,
    query: Query,
    cache: watch::Receiver<Cache>,
    is_needed: fn(&Cache) -> bool,
    refusals: u32,
}

impl Gate {
    /// `None` once the watch is to start.
    async fn next_refusal(&mut self) -> Option<String> {
        let delay = match self.refusals {
            0 => Duration::ZERO,
            refusals => RECHECK.jittered(refusals),
        };
        let becomes_needed = self.cache.wait_for(self.is_needed);
        if timeout(delay, becomes_needed).await.is_ok() {
            return None;
        }

        let reason = why_unavailable(self.client.clone(), &self.query).await?;
        self.refusals = self.refusals.saturating_add(1);
        let message = format!("cannot watch {}: {reason}", self.query);
        debug!("{message}; no service needs this watch");
        Some(message)
    }
}
