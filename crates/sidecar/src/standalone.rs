//! Runs one service that needs nothing of the cluster but its sources: no Generics, report, Events or journal.
//!
//! The caller supplies the objects of each source, and so may change them on their way.

use std::{io, sync::Arc};

use configurator_cluster::k8s::Query;
use configurator_config::Service;
use configurator_core::SourceCache;
use tokio::sync::watch;
use tracing::Span;

use crate::{
    inputs::{
        cache::Cache,
        sources::topics,
        watches::{Subscription, Topic},
    },
    journal::StateDir,
    options::Options,
    reconciler,
    shared::Shared,
};

pub struct Standalone {
    shared: Arc<Shared>,
    cache: watch::Sender<Cache>,
    _subscriptions: Vec<Subscription>,
}

/// Where the objects of one query go.
pub struct SourceInput {
    pub query: Query,
    pub snapshot: watch::Sender<SourceCache>,
}

impl Standalone {
    /// The service runs in the background from now on.
    pub fn start(options: Options, service: Service) -> io::Result<(Self, Vec<SourceInput>)> {
        let shared = Arc::new(Shared::new(options, StateDir::Memory, None));
        let mut inputs = Vec::new();
        let mut subscriptions = Vec::new();
        for source in service.sources.values() {
            for topic in topics(&source.origin, &shared.options.namespace) {
                if let Topic::Cluster(query) = topic.clone() {
                    let (snapshot, receiver) = watch::channel(SourceCache::default());
                    subscriptions.push(shared.watches.supply(topic, receiver));
                    inputs.push(SourceInput { query, snapshot });
                }
            }
        }

        let name = service.name.clone();
        let cache = watch::Sender::new(Cache {
            services: [(name.clone(), Arc::new(service))].into(),
            has_answers: true,
            ..Cache::default()
        });
        reconciler::spawn(name, Span::none(), Arc::clone(&shared), cache.subscribe())?;
        let standalone = Self {
            shared,
            cache,
            _subscriptions: subscriptions,
        };
        Ok((standalone, inputs))
    }

    /// Changes each time that files have been written or removed.
    pub fn file_changes(&self) -> watch::Receiver<()> {
        self.shared.files_changed.subscribe()
    }

    /// Has the service compare its files with the disk, and write again those that were deleted or changed.
    pub fn resync(&self) {
        self.cache.send_modify(|_| {});
    }

    /// Waits until all that has been supplied so far is on disk, or has failed.
    pub async fn flush(&self) {
        let mut idle = self.shared.became_idle.subscribe();
        // The first round to end may have read its inputs before this call.
        for _round in 0..2 {
            self.resync();
            // The sender is ours, and so cannot have gone.
            let _ = idle.changed().await;
        }
    }
}
