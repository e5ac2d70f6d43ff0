//! Asks the app the questions of a drift check.

use std::time::Duration;

use configurator_core::{
    Stage,
    drift::{DriftCheck, DriftReadings},
    readings::action_failure,
};
use tracing::debug;

use crate::actions::ActionRunner;

impl ActionRunner {
    /// Dropping this kills the command that is running.
    pub async fn check_drift(&self, check: DriftCheck) -> DriftReadings {
        let mut readings = DriftReadings::default();
        for task in check.gets {
            let reading = self
                .run_task(&task, &check.scope, Stage::Action)
                .await
                .map_err(action_failure);
            if let Err(failure) = &reading {
                debug!("cannot check for drift: {}", failure.summary);
            }
            readings.values.push((task, reading));
        }
        for task in check.verifies {
            if let Err(failure) = self.verify(&task, &check.scope, Duration::MAX).await {
                readings.failed_verifies.push((task, failure));
            }
        }
        readings
    }
}
