//! Where a rollout stands, as far as that matters to a command that waits for it.

use configurator_api::rollout::{Phase, Reason, StoredRollout};

use crate::clock;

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
    /// It was complete, and its time is up.
    Expired,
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
            Phase::Held if status.has_reason(Reason::NoData) => Self::Moving,
            Phase::Held => Self::Blocked,
            Phase::RolledBack if status.updated_pods > 0 => Self::Undoing,
            Phase::RolledBack => Self::RolledBack,
            // Pods do not wait for the controller to say so.
            Phase::Complete if rollout.as_generic.has_expired(clock::now()) => Self::Expired,
            Phase::Complete => Self::Complete,
        }
    }
}
