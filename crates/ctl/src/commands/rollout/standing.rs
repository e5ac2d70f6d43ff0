//! Where a rollout stands, as far as that matters to a command that waits for it.

use configurator_api::rollout::{Phase, Reason, StoredRollout};

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Standing {
    /// The controller has yet to see the spec, or a promote, abort or retry.
    Unseen,
    Moving,
    AwaitingApproval,
    AwaitingWindow,
    /// It stays where it is until someone removes the cause.
    Blocked,
    /// It has failed under `onFailure: Hold`.
    HeldByFailure,
    /// It has gone back, and some pods have yet to undo it.
    Undoing,
    RolledBack,
    Complete,
}

impl Standing {
    pub fn of(rollout: &StoredRollout) -> Self {
        let Some(status) = rollout.current_status() else {
            return Self::Unseen;
        };
        match status.phase {
            Phase::Progressing => Self::Moving,
            Phase::AwaitingApproval => Self::AwaitingApproval,
            Phase::AwaitingWindow => Self::AwaitingWindow,
            Phase::Held if status.failure.is_some() => Self::HeldByFailure,
            // Prometheus may well have data at its next scrape.
            Phase::Held if status.reason == Reason::NoData.to_string() => Self::Moving,
            Phase::Held => Self::Blocked,
            Phase::RolledBack if status.updated_pods > 0 => Self::Undoing,
            Phase::RolledBack => Self::RolledBack,
            Phase::Complete => Self::Complete,
        }
    }
}
