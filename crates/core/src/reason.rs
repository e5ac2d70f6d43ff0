//! The words that a report gives for programs to read, beside each message.

use std::fmt;

use crate::{failure::Stage, retry::RetryEntry, work_item::WorkItem};

/// Reports carry these names, so none may be renamed. docs/reference/changes.md lists them.
#[derive(Clone, Copy, Debug, PartialEq, strum::Display)]
pub enum Reason {
    InvalidGeneric,
    InvalidParameter,
    OverMaxTTL,
    InvalidConfig,
    RenderFailed,
    WriteFailed,
    ActionFailed,
    CheckFailed,
    ReloadFailed,
    VerifyFailed,
    AppCrashed,
    CrashAfterReapply,
    RestartNeeded,
    FilesKeepChanging,
    FileNotMounted,
    FeedbackLoop,
    Drifted,
    OriginalUnknown,
    SpellingAssumed,
    CameBack,
    ReadFailed,
    NotRead,
    NoReader,
    OnlyWritten,
    KeyAbsent,
    Withheld,
    WaitingForApp,
    WaitingForProcess,
    WaitingForSource,
    WaitingForGenerics,
    WaitingForSettings,
    NoEffect,
    InProgress,
    Paused,
    DefaultsMode,
    Overridden,
}

/// A reason, and the same in a sentence.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Explanation {
    pub reason: Reason,
    pub message: String,
}

impl Reason {
    pub(super) fn of_stage(stage: Stage) -> Self {
        match stage {
            Stage::Render => Self::RenderFailed,
            Stage::Write => Self::WriteFailed,
            Stage::Action => Self::ActionFailed,
            Stage::Check => Self::CheckFailed,
            Stage::Delivery => Self::WaitingForApp,
            Stage::Reload => Self::ReloadFailed,
            Stage::Verify => Self::VerifyFailed,
        }
    }

    pub(super) fn because(self, message: impl fmt::Display) -> Explanation {
        Explanation {
            reason: self,
            message: message.to_string(),
        }
    }
}

impl Explanation {
    pub fn of_failure(item: &WorkItem, entry: &RetryEntry) -> Self {
        let failure = &entry.failure;
        let reason = match (item, failure.stage) {
            // Only the journal of an earlier release has such an entry.
            (WorkItem::Parameter(_), Stage::Reload) => Reason::CrashAfterReapply,
            (WorkItem::Files, Stage::Reload) => Reason::FilesKeepChanging,
            (_, stage) => Reason::of_stage(stage),
        };
        if reason == Reason::WaitingForApp {
            reason.because(format_args!("waiting for the app to answer: {failure}"))
        } else if entry.is_given_up() {
            reason.because(format_args!("{failure} (given up)"))
        } else {
            reason.because(failure)
        }
    }

    pub fn prefixed(self, prefix: impl fmt::Display) -> Self {
        self.reason
            .because(format_args!("{prefix}: {}", self.message))
    }
}

pub(super) fn no_process() -> Explanation {
    Reason::WaitingForProcess.because("waiting for the process")
}

pub(super) fn no_source(name: &str) -> Explanation {
    Reason::WaitingForSource.because(format_args!("waiting for the source {name}"))
}

pub(super) fn came_back(name: &str) -> Explanation {
    Reason::CameBack.because(format_args!(
        "{name} was undone, but the program has restarted with that value and may have saved it; \
         unless you want it, change it in the program and in its own files"
    ))
}
