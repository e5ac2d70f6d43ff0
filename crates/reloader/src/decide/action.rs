//! What the reloader can do to a workload.

use super::{diff::SourceChange, history::WorkloadHistory};
use crate::model::{PauseState, SeenRecord, Workload};

#[derive(Debug)]
pub struct WorkloadAction {
    pub kind: ActionKind,
    /// What the workload has seen once the action has succeeded.
    pub record: SeenRecord,
    /// The changes that led to it, if any did.
    pub changes: Vec<SourceChange>,
    /// Replaces the workload's history once the action has succeeded.
    pub next_history: WorkloadHistory,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ActionKind {
    /// Writes the record, which rolls nothing.
    SaveRecord,
    /// Marks the pod template and writes the record, in one patch. With `pause` it also pauses the Deployment.
    Roll {
        pause: bool,
    },
    /// Sets an Argo Rollout's `restartAt` and writes the record.
    Restart,
    /// Ends a pause and writes the record.
    Resume,
    /// Creates a Job from a CronJob. The record gives the Job a name that is the same on a second try.
    StartJob,
    /// Writes the record of a suspended CronJob, so that the change does not run it later.
    SkipSuspended,
    /// Creates a marked backup of a Job, as the first step of recreating it.
    BackUpJob,
    /// Replaces a Job by its backup, as the second step.
    RestoreJob,
    CallWebhook,
}

impl ActionKind {
    /// Whether it writes the record on the workload. After the others, saving is an action of its own.
    pub(super) fn saves_record(self) -> bool {
        !matches!(
            self,
            Self::StartJob | Self::BackUpJob | Self::RestoreJob | Self::CallWebhook
        )
    }

    /// Whether it needs one of the slots of `--max-concurrent`.
    pub fn starts_rollout(self, workload: &Workload) -> bool {
        match self {
            Self::Roll { pause } => !pause && !workload.pause.is_paused(),
            Self::Resume => workload.pause != PauseState::ResumedEarly,
            Self::Restart => true,
            _ => false,
        }
    }
}
