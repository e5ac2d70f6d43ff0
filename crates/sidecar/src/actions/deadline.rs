//! The time that an action has left.

use std::time::Duration;

use tokio::time::{Instant, timeout_at};

use super::error::ActionError;
use crate::process::Output;

#[derive(Clone, Copy)]
pub struct Deadline {
    pub at: Instant,
    /// The action's `timeout`, which messages name.
    pub timeout: Duration,
}

impl Deadline {
    /// Limits a step that sends nothing to the app.
    pub async fn for_connect<T>(self, step: impl Future<Output = T>) -> Result<T, ActionError> {
        timeout_at(self.at, step)
            .await
            .map_err(|_| ActionError::ConnectTimedOut(self.timeout))
    }

    /// Limits a step that may have an effect even if it is cut short.
    pub async fn for_answer<T>(self, step: impl Future<Output = T>) -> Result<T, ActionError> {
        timeout_at(self.at, step)
            .await
            .map_err(|_| ActionError::TimedOut {
                timeout: self.timeout,
                output: Output::default(),
            })
    }
}
