//! The time that an action has left.

use std::time::Duration;

use configurator_core::Delivery;
use tokio::time::{Instant, timeout_at};

use super::error::ActionError;

#[derive(Clone, Copy)]
pub struct Deadline {
    pub at: Instant,
    /// The action's `timeout`, which messages name.
    pub timeout: Duration,
}

impl Deadline {
    /// `delivery` is what a step that is cut short may have done.
    pub async fn limit<T>(
        self,
        delivery: Delivery,
        step: impl Future<Output = T>,
    ) -> Result<T, ActionError> {
        timeout_at(self.at, step)
            .await
            .map_err(|_| self.missed(delivery))
    }

    pub fn missed(self, delivery: Delivery) -> ActionError {
        ActionError::new(delivery, format!("timed out after {:?}", self.timeout))
    }
}
