//! What the manager and the reconcilers share.

use configurator_api::history::EVENT_SOURCE;
use configurator_cluster::k8s::events::Events;
use tokio::sync::watch;

use crate::{
    inputs::{spool::Spool, watches::Watches},
    journal::{JournalError, StateDir},
    options::Options,
    process::Scanner,
    reporting::{metrics::Metrics, status_store::StatusStore},
};

pub struct Shared {
    pub options: Options,
    pub state_dir: StateDir,
    pub watches: Watches,
    pub scanner: Scanner,
    pub status: watch::Sender<StatusStore>,
    pub metrics: Metrics,
    /// `None` without a cluster.
    pub events: Option<Events>,
    /// Told each time that a service has written or removed files.
    pub files_changed: watch::Sender<()>,
    /// Told each time that a service has done all that is due.
    pub became_idle: watch::Sender<()>,
}

impl Shared {
    pub fn new(options: Options) -> Result<Self, JournalError> {
        let state_dir = StateDir::open(options.state_dir.as_deref())?;
        let start_events = |client| Events::start(client, EVENT_SOURCE, options.pod_name.clone());
        Ok(Self {
            events: options.client().map(start_events),
            ..Self::without_events(options, state_dir)
        })
    }

    pub fn without_events(options: Options, state_dir: StateDir) -> Self {
        let spool = state_dir.path().map(Spool::open).unwrap_or_default();
        Self {
            state_dir,
            watches: Watches::new(options.client(), spool),
            scanner: Scanner::start(options.spawner.clone()),
            status: watch::Sender::default(),
            metrics: Metrics::default(),
            events: None,
            files_changed: watch::Sender::default(),
            became_idle: watch::Sender::default(),
            options,
        }
    }
}
