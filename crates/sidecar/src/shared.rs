//! What the manager and the reconcilers share.

use std::sync::Arc;

use configurator_api::reading::ReadingRequest;
use configurator_cluster::k8s::events::Events;
use tokio::sync::{broadcast, watch};

use crate::{
    copies::Copies,
    execute::FileLocks,
    inputs::{spool::Spool, watches::Watches},
    journal::{ReportedValues, StateDir},
    options::Options,
    process::Scanner,
    reporting::{metrics::Metrics, status_store::StatusStore, turns::Turns},
};

/// For a service that is busy with a change.
const MAX_QUEUED_REQUESTS: usize = 64;

pub struct Shared {
    pub options: Options,
    pub state_dir: StateDir,
    pub watches: Watches,
    pub scanner: Scanner,
    pub edited_files: FileLocks,
    pub copies: Arc<Copies>,
    pub status: watch::Sender<StatusStore>,
    pub reading_requests: broadcast::Sender<Arc<ReadingRequest>>,
    pub reported_values: ReportedValues,
    /// Whether the report that was last written has no services.
    pub report_is_empty: watch::Sender<bool>,
    pub metrics: Metrics,
    /// `None` without a cluster.
    pub events: Option<Events>,
    pub turns: Arc<Turns>,
    /// Told each time that a service has written or removed files.
    pub files_changed: watch::Sender<()>,
    /// Told each time that a service has done all that is due.
    pub became_idle: watch::Sender<()>,
}

impl Shared {
    pub fn new(options: Options, state_dir: StateDir, events: Option<Events>) -> Self {
        let spool = state_dir.path().map(Spool::open).unwrap_or_default();
        let status = StatusStore::new(options.agent.as_deref());
        Self {
            state_dir,
            watches: Watches::new(options.client(), spool),
            scanner: Scanner::start(options.spawner.clone()),
            edited_files: FileLocks::default(),
            copies: Arc::default(),
            status: watch::Sender::new(status),
            reading_requests: broadcast::Sender::new(MAX_QUEUED_REQUESTS),
            reported_values: ReportedValues::default(),
            report_is_empty: watch::Sender::default(),
            metrics: Metrics::default(),
            turns: Arc::new(Turns::new(events.clone())),
            events,
            files_changed: watch::Sender::default(),
            became_idle: watch::Sender::default(),
            options,
        }
    }
}
