//! Counts the exits of the app against one change.

use std::{fmt, time::Duration};

use serde::{Deserialize, Serialize};

use super::{
    PROVEN_UPTIME, STABLE_UPTIME,
    uptime::{Exit, Run, Sign},
};

/// One restart proves nothing. Two telling exits, or three that may have another cause, take the change out.
const POINTS_TO_FAIL: u32 = 6;
const POINTS_OF_TELLING_EXIT: u32 = 3;
const POINTS_OF_DOUBTFUL_EXIT: u32 = 2;
/// An exit this soon after an action or a reload may be all that it does.
pub(super) const IMMEDIATE_EXIT: Duration = Duration::from_secs(2);

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Probation {
    /// When the change was first made.
    pub made: Duration,
    /// When the app last got it. A value that a restart wipes is given again.
    pub given: Duration,
    /// Whether the app has stayed up with it, if only after a reload.
    pub has_run: bool,
    /// Whether the app has started with it, and stayed up for long.
    pub is_proven: bool,
    /// Whether it has been taken out before. One quick exit then settles it.
    pub is_last_try: bool,
    /// Whether the app was up until it got the change, and each exit since was plain to see.
    pub is_clear_cut: bool,
    pub evidence: Evidence,
    points: u32,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct Evidence {
    pub exits: u32,
    /// The starts that were too short to be seen.
    pub failed_starts: u32,
    /// The longest that the app has lasted with the change.
    longest: Duration,
    status: Option<String>,
}

impl Probation {
    pub fn new(run: Option<&Run>, now: Duration) -> Self {
        Self {
            made: now,
            given: now,
            is_clear_cut: run.is_some_and(|run| now >= run.since + STABLE_UPTIME),
            ..Self::default()
        }
    }

    /// Goes on from the exits that took the change out before.
    pub fn make_last_try(&mut self, evidence: &Evidence) {
        self.is_last_try = true;
        self.evidence = evidence.clone();
        self.points = POINTS_TO_FAIL - POINTS_OF_TELLING_EXIT;
    }

    /// Tells whether the change is proven from now on.
    pub fn record_uptime(&mut self, run: &Run, now: Duration) -> bool {
        let uptime = run.uptime_after(self.given, now);
        self.has_run |= uptime > STABLE_UPTIME;
        let has_passed_last_try = self.is_last_try && uptime > self.evidence.safe_uptime();
        if has_passed_last_try
            || uptime > PROVEN_UPTIME
            || (self.is_proven && uptime > STABLE_UPTIME)
        {
            self.forget_exits();
        }
        if self.is_proven || uptime <= PROVEN_UPTIME || !run.started_after(self.made) {
            return false;
        }
        self.is_proven = true;
        self.is_last_try = false;
        true
    }

    pub fn forget_exits(&mut self) {
        self.points = 0;
        self.evidence = Evidence::default();
    }

    /// Counts an exit of an app that had the change.
    pub fn record_exit(&mut self, exit: &Exit) {
        // The reload of another change may have restarted the app.
        let follows_other_change = exit.after_reload.is_some_and(|time| time != self.given);
        if exit.at < self.given || follows_other_change {
            return;
        }
        let uptime = exit.at.saturating_sub(exit.up_since.max(self.given));
        let is_quick = uptime <= STABLE_UPTIME;
        if uptime > PROVEN_UPTIME || (self.is_proven && !is_quick) {
            return;
        }

        let may_be_restart = exit.after_reload.is_some() && uptime <= IMMEDIATE_EXIT;
        self.is_clear_cut &= is_quick && !may_be_restart;
        // Someone may well restart an app twice in a row, but not so that it never comes up.
        let ends_last_try = self.is_last_try && is_quick && !may_be_restart;
        let never_came_up = exit.never_came_up && is_quick;
        self.points += if self.is_clear_cut || ends_last_try || never_came_up {
            POINTS_OF_TELLING_EXIT
        } else {
            POINTS_OF_DOUBTFUL_EXIT
        };
        self.evidence.add(exit, uptime);
    }

    pub fn has_exits(&self) -> bool {
        self.points > 0
    }

    /// Whether one more exit of any kind would take the change out.
    pub fn is_about_to_fail(&self) -> bool {
        self.points + POINTS_OF_DOUBTFUL_EXIT >= POINTS_TO_FAIL
    }

    pub fn has_failed(&self) -> bool {
        self.points >= POINTS_TO_FAIL
    }
}

impl Evidence {
    fn add(&mut self, exit: &Exit, uptime: Duration) {
        match exit.sign {
            Sign::Exited => self.exits += 1,
            Sign::FailedStart | Sign::StayedDown => self.failed_starts += 1,
        }
        self.longest = self.longest.max(uptime);
        self.status.clone_from(&exit.status);
    }

    /// An app that lasts this long has done better than it did with the change.
    pub fn safe_uptime(&self) -> Duration {
        (self.longest * 2).clamp(STABLE_UPTIME, PROVEN_UPTIME)
    }
}

impl fmt::Display for Evidence {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut parts = Vec::new();
        if self.exits > 0 {
            let mut part = format!(
                "exited {}, at most {:.1} s after it started or got the change",
                times(self.exits),
                self.longest.as_secs_f64()
            );
            if let Some(status) = &self.status {
                part += &format!(" ({status})");
            }
            parts.push(part);
        }
        if self.failed_starts > 0 {
            parts.push(format!("failed to come up {}", times(self.failed_starts)));
        }
        write!(f, "the app {}", parts.join(", and "))
    }
}

fn times(count: u32) -> String {
    match count {
        1 => "once".to_owned(),
        _ => format!("{count} times"),
    }
}
