//! What the reloader can do to a workload.

use jiff::Timestamp;

use super::diff::SourceChange;
use crate::model::{PauseState, SeenRecord, Workload};

#[derive(Debug)]
pub enum WorkloadAction {
    /// Writes the record, which rolls nothing.
    SaveRecord(SeenRecord),
    /// Marks the pod template and writes the record, in one patch. With `pause` it also pauses the Deployment.
    Roll {
        record: SeenRecord,
        changes: Vec<SourceChange>,
        pause: bool,
    },
    /// Sets an Argo Rollout's `restartAt` and writes the record.
    Restart {
        record: SeenRecord,
        changes: Vec<SourceChange>,
    },
    /// Ends a pause and writes the record.
    Resume(SeenRecord),
    /// Creates a Job from a CronJob. The record gives the Job a name that is the same on a second try.
    StartJob {
        record: SeenRecord,
        changes: Vec<SourceChange>,
    },
    /// Writes the record of a suspended CronJob, so that the change does not run it later.
    SkipSuspended(SeenRecord),
    /// Creates a marked backup of a Job, as the first step of recreating it.
    BackUpJob(Vec<SourceChange>),
    /// Replaces a Job by its backup, as the second step.
    RestoreJob,
    CallWebhook(Vec<SourceChange>),
}

impl WorkloadAction {
    /// The changes that it passes on.
    pub fn changes(&self) -> &[SourceChange] {
        match self {
            Self::Roll { changes, .. }
            | Self::Restart { changes, .. }
            | Self::StartJob { changes, .. }
            | Self::BackUpJob(changes)
            | Self::CallWebhook(changes) => changes,
            Self::SaveRecord(_) | Self::Resume(_) | Self::SkipSuspended(_) | Self::RestoreJob => {
                &[]
            }
        }
    }

    /// The record that it writes on the workload. After the other actions, saving is an action of its own.
    pub fn saved_record(&self) -> Option<&SeenRecord> {
        match self {
            Self::SaveRecord(record)
            | Self::Resume(record)
            | Self::SkipSuspended(record)
            | Self::Roll { record, .. }
            | Self::Restart { record, .. } => Some(record),
            Self::StartJob { .. }
            | Self::BackUpJob(_)
            | Self::RestoreJob
            | Self::CallWebhook(_) => None,
        }
    }

    /// Whether it needs one of the slots of `--max-concurrent`.
    pub fn starts_rollout(&self, workload: &Workload) -> bool {
        match self {
            Self::Roll { pause, .. } => !pause && !workload.pause.is_paused(),
            Self::Resume(_) => workload.pause != PauseState::ResumedEarly,
            Self::Restart { .. } => true,
            _ => false,
        }
    }

    pub(super) fn set_rollout_start(&mut self, time: Timestamp) {
        if let Self::Roll { record, .. } | Self::Restart { record, .. } | Self::Resume(record) =
            self
        {
            record.rolled_at = Some(time);
        }
    }
}
