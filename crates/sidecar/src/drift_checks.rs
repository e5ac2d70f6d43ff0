//! Runs a service's drift checks beside its loop, so that a slow one holds up no change.

use configurator_config::Process;
use configurator_core::drift::{DriftCheck, DriftReadings};
use tokio::task::JoinSet;
use tracing::Instrument;

use crate::actions::ActionRunner;

#[derive(Default)]
pub struct DriftChecks {
    /// Holds at most one check. Dropping it cancels that.
    running: JoinSet<DriftReadings>,
    finished: Option<DriftReadings>,
    /// The process that the checks ask.
    process: Option<Process>,
}

impl DriftChecks {
    pub fn is_running(&self) -> bool {
        !self.running.is_empty()
    }

    pub fn start(&mut self, check: DriftCheck, runner: &ActionRunner) {
        let runner = runner.for_reading();
        self.running
            .spawn_local(async move { runner.check_drift(check).await }.in_current_span());
    }

    /// Ends when the running check has. While none runs, it never does.
    pub async fn wait(&mut self) {
        match self.running.join_next().await {
            Some(result) => self.finished = result.ok(),
            None => std::future::pending().await,
        }
    }

    pub fn take_readings(&mut self) -> Option<DriftReadings> {
        self.finished.take()
    }

    /// Cancels a check of any other process.
    pub fn set_process(&mut self, process: Option<&Process>) {
        if self.process.as_ref() != process {
            self.process = process.cloned();
            self.cancel();
        }
    }

    /// What a check has read is of no use once the app has been changed or replaced.
    pub fn cancel(&mut self) {
        self.running = JoinSet::new();
        self.finished = None;
    }
}
