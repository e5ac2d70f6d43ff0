//! Follows workloads by listing them when the role has no `watch` on them, as Reloader's own role has not.
//!
//! All are listed at an interval. In between, the cache asks for a list of one namespace whenever it must be current:
//! when a source there has changed, and after an action.

use std::{
    collections::BTreeSet,
    sync::{Arc, Once},
    time::Duration,
};

use configurator_api::{Key, WorkloadKind, snapshot::SnapshotUpdate};
use configurator_cluster::k8s::{NamespaceScope, Query, is_watch_forbidden};
use futures::{StreamExt, stream::BoxStream};
use jiff::Timestamp;
use kube::Client;
use tokio::time::{Instant, sleep_until};
use tracing::warn;

use super::{
    event::{CacheEvent, ListRequests, PolledList},
    watches::{CacheEvents, watch_unless_ignored},
};
use crate::{kind::WorkloadId, model::Workload, options::ReloaderOptions};

const POLL_INTERVAL: Duration = Duration::from_secs(15);
/// Sources that change all the time cause no more than one round of lists in this time.
const MIN_ROUND_INTERVAL: Duration = Duration::from_secs(1);
/// For more namespaces than this, one list of all is cheaper.
const MAX_NAMESPACE_LISTS: usize = 10;

/// Watches the workloads of one kind, or polls them for as long as that is forbidden.
pub fn watch_or_poll(
    client: &Client,
    options: &Arc<ReloaderOptions>,
    kind: WorkloadKind,
    scope: NamespaceScope,
) -> CacheEvents {
    let poller = WorkloadPoller {
        client: client.clone(),
        options: Arc::clone(options),
        kind,
        current: None,
        scope,
        requests: ListRequests::default(),
        round: BTreeSet::new(),
        next_round: Instant::now(),
        next_full_list: Instant::now(),
    };
    futures::stream::unfold(poller, async |mut poller| {
        let event = poller.next_event().await?;
        Some((event, poller))
    })
    .boxed()
}

struct WorkloadPoller {
    client: Client,
    options: Arc<ReloaderOptions>,
    kind: WorkloadKind,
    scope: NamespaceScope,
    /// `None` between polls.
    current: Option<ListAndWatch>,
    requests: ListRequests,
    /// The namespaces that are still to be listed in this round.
    round: BTreeSet<String>,
    next_round: Instant,
    next_full_list: Instant,
}

/// To poll is to drop this after its first list.
struct ListAndWatch {
    scope: NamespaceScope,
    started: Timestamp,
    updates: BoxStream<'static, SnapshotUpdate<Arc<Workload>>>,
}

impl WorkloadPoller {
    async fn next_event(&mut self) -> Option<CacheEvent> {
        let mut current = match self.current.take() {
            Some(current) => current,
            None => self.start_next_list().await,
        };
        let update = current.updates.next().await?;
        let SnapshotUpdate::Listed(workloads) = update else {
            return Some(self.keep_following(current, update));
        };
        // Asking after each full list notices both a `watch` that was granted and one that was taken away.
        if current.scope == self.scope {
            let query = Query::new(self.kind.resource(), self.scope.namespace());
            if !is_watch_forbidden(&self.client, &query).await {
                return Some(self.keep_following(current, SnapshotUpdate::Listed(workloads)));
            }
            advise_once();
            self.next_full_list = Instant::now() + POLL_INTERVAL;
        }
        Some(CacheEvent::PolledWorkloads(PolledList {
            kind: self.kind,
            poller_scope: self.scope.clone(),
            requests: self.requests.clone(),
            listed_scope: current.scope,
            started: current.started,
            workloads,
        }))
    }

    fn keep_following(
        &mut self,
        current: ListAndWatch,
        update: SnapshotUpdate<Arc<Workload>>,
    ) -> CacheEvent {
        self.current = Some(current);
        CacheEvent::Workloads(self.kind, self.scope.clone(), update)
    }

    async fn start_next_list(&mut self) -> ListAndWatch {
        let scope = self.wait_for_next_scope().await;
        let query = Query::new(self.kind.resource(), scope.namespace());
        let kind = self.kind;
        let parse = move |key: &_, json: &_, options: &_| parse_workload(kind, key, json, options);
        ListAndWatch {
            scope,
            started: Timestamp::now(),
            updates: watch_unless_ignored(&self.client, &self.options, query, parse),
        }
    }

    /// Waits until a list is due, and says of what.
    async fn wait_for_next_scope(&mut self) -> NamespaceScope {
        if self.round.is_empty() {
            sleep_until(self.next_round).await;
            tokio::select! {
                () = self.requests.wait_for_any() => {}
                () = sleep_until(self.next_full_list) => {}
            }
            self.round = self.requests.take();
            self.next_round = Instant::now() + MIN_ROUND_INTERVAL;
            if self.round.len() > MAX_NAMESPACE_LISTS || Instant::now() >= self.next_full_list {
                self.round.clear();
            }
        }
        match self.round.pop_first() {
            Some(namespace) => NamespaceScope::One(namespace),
            None => self.scope.clone(),
        }
    }
}

fn parse_workload(
    kind: WorkloadKind,
    key: &Key,
    json: &str,
    options: &ReloaderOptions,
) -> Option<Arc<Workload>> {
    let id = WorkloadId {
        key: key.clone(),
        kind,
    };
    match Workload::parse(id.clone(), json, options) {
        Ok(workload) => workload.map(Arc::new),
        Err(error) => {
            warn!("{id} is left alone, since it cannot be read: {error}");
            None
        }
    }
}

fn advise_once() {
    static ADVICE: Once = Once::new();
    ADVICE.call_once(|| {
        warn!(
            "the role has no `watch` on workloads, so they are listed every {POLL_INTERVAL:?} and when a source \
             changes; to spare the API server, add `watch` to each rule that has `list`"
        );
    });
}
