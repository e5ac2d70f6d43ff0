//! What each long-running program needs besides its work: logs, signals, a client and the admin server.
//!
//! A program starts a [`Runtime`] first, and takes the rest from it.

pub mod admin;
pub mod logs;
mod shutdown;

use std::path::PathBuf;

use kube::Client;
pub use shutdown::{Shutdown, StopSignals};
use tokio::sync::OnceCell;

use crate::{k8s, k8s::ConnectError};

/// What a program's flags say about its [`Runtime`].
pub struct RuntimeConfig {
    pub logs: logs::LogConfig,
    pub stop_signals: StopSignals,
    /// `None` finds the cluster as kubectl does, or else from within the pod.
    pub kubeconfig: Option<PathBuf>,
}

#[derive(Debug, thiserror::Error)]
pub enum StartError {
    #[error(transparent)]
    LogFile(#[from] logs::LogFileError),
    #[error("cannot handle signals: {0}")]
    Signals(#[source] std::io::Error),
}

pub struct Runtime {
    shutdown: Shutdown,
    kubeconfig: Option<PathBuf>,
    client: OnceCell<Client>,
}

impl Runtime {
    /// Starts the log and catches the stop signals. Call it once in a process.
    pub fn start(config: RuntimeConfig) -> Result<Self, StartError> {
        logs::start(config.logs)?;
        let shutdown = shutdown::catch(config.stop_signals).map_err(StartError::Signals)?;
        Ok(Self {
            shutdown,
            kubeconfig: config.kubeconfig,
            client: OnceCell::new(),
        })
    }

    /// The program's one client. It is made on first use, since a sidecar can run without a cluster.
    pub async fn client(&self) -> Result<Client, ConnectError> {
        // Boxed, so that the program's future does not hold room for a kubeconfig all its life.
        let connect = || Box::pin(k8s::connect_daemon(self.kubeconfig.as_deref()));
        self.client.get_or_try_init(connect).await.cloned()
    }

    /// A future that ends when the program is asked to stop.
    pub fn shutdown(&self) -> Shutdown {
        self.shutdown.clone()
    }
}
