//! Keeps a change out after the app could not stay up with it, and says when it is tried again.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{
    generic::Reach,
    probation::{Evidence, Probation},
    uptime::Run,
};
use crate::{
    reason::{Explanation, Reason},
    work_item::WorkItem,
};

/// After this uptime the kubelet restarts a container at once, so another crash costs the least.
const WAIT_FOR_LAST_TRY: Duration = Duration::from_secs(600);
/// An app that stays down without a change may need it. This outlasts the kubelet's longest backoff.
const MAX_TIME_DOWN: Duration = Duration::from_secs(360);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Hold {
    pub(crate) items: Vec<WorkItem>,
    pub(super) evidence: Evidence,
    pub(super) verdict: Verdict,
    reach: Reach,
    /// When the last of the change was taken back. A process that is older may have read it.
    pub(super) taken_back: Duration,
    /// Whether the app has stayed up since. Later exits then say nothing about the change.
    has_recovered: bool,
    /// Whether it is work again, and has yet to be tried.
    pub(super) is_released: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum Verdict {
    /// It gets a last try, alone, once the app is stable.
    Suspected,
    /// It gets a last try much later, since the app may have been exiting for reasons of its own.
    Likely,
    Guilty,
    /// The app exited without it too.
    NotTheCause,
}

impl Hold {
    pub(super) fn new(
        items: Vec<WorkItem>,
        probation: &Probation,
        reach: Reach,
        is_only_suspect: bool,
        now: Duration,
    ) -> Self {
        let verdict = match reach {
            _ if probation.is_last_try => Verdict::Guilty,
            _ if !is_only_suspect => Verdict::Suspected,
            // The app always starts without it, so a try can cost no more than one restart.
            Reach::Process => Verdict::Suspected,
            // A try would show nothing, and leave the value there for the next start.
            Reach::FilesAtStart => Verdict::Guilty,
            // Whatever opened our files may not have been the app.
            _ if probation.evidence.exits == 0 => Verdict::Suspected,
            _ if probation.is_clear_cut => Verdict::Guilty,
            Reach::Files | Reach::Storage => Verdict::Likely,
        };
        Self {
            items,
            evidence: probation.evidence.clone(),
            verdict,
            reach,
            taken_back: now,
            has_recovered: false,
            is_released: false,
        }
    }

    pub(super) fn record_uptime(&mut self, run: &Run, now: Duration) {
        self.has_recovered |= run.uptime_after(self.taken_back, now) >= self.evidence.safe_uptime();
    }

    /// Notes an exit of a process that never had the change.
    pub(super) fn record_exit_without_it(&mut self) {
        if !self.has_recovered {
            self.verdict = Verdict::NotTheCause;
        }
    }

    /// Whether the next exit could clear it.
    pub(crate) fn awaits_recovery(&self) -> bool {
        !self.has_recovered && !self.is_released
    }

    /// When it becomes work again. A try must wait for the one at `last_try` to show its effect.
    pub(super) fn release_time(&self, run: Option<&Run>, last_try: Duration) -> Option<Duration> {
        if self.is_released {
            return None;
        }
        let Some(run) = run else {
            let is_unproven = self.verdict == Verdict::NotTheCause || self.evidence.exits == 0;
            return (is_unproven && !self.has_recovered).then(|| self.taken_back + MAX_TIME_DOWN);
        };
        let up_since = run.since.max(self.taken_back);
        let safe_uptime = self.evidence.safe_uptime();
        match self.verdict {
            Verdict::NotTheCause => Some(up_since + safe_uptime),
            Verdict::Suspected => Some(up_since.max(last_try) + safe_uptime),
            Verdict::Likely => Some((up_since + WAIT_FOR_LAST_TRY).max(last_try + safe_uptime)),
            Verdict::Guilty => None,
        }
    }

    pub(crate) fn explain(&self) -> Explanation {
        let reason = match (self.verdict, self.reach) {
            (Verdict::NotTheCause, _) => Reason::WaitingForApp,
            (_, Reach::Process) => Reason::CrashAfterReapply,
            _ => Reason::AppCrashed,
        };
        let is_generic = self.items.iter().any(|item| item.generic_uid().is_some());
        let outlook = match self.verdict {
            Verdict::NotTheCause => {
                "the app crashes without the change too, so the change was not the cause, and the app gets it \
                 again once it stays up"
            }
            Verdict::Suspected => "it is tried once more, alone, when the app stays up",
            Verdict::Likely => "it is tried once more when the app has been up for 10 min",
            Verdict::Guilty if is_generic => "`configurator reapply` tries it again",
            Verdict::Guilty => "its next edit is tried",
        };
        let evidence = &self.evidence;
        reason.because(format_args!("rolled back, since {evidence}; {outlook}"))
    }
}
