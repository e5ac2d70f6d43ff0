//! Remembers what has drifted, when the next check is due, and whether a repair may run.

use std::time::{Duration, Instant};

use configurator_util::time::Backoff;

use super::finding::{Drift, DriftedThing};
use crate::applied::Repair;

/// The longest wait between two repairs of what something keeps changing back.
const MAX_REPAIR_DELAY: Duration = Duration::from_secs(3600);

#[derive(Clone, Debug, Default)]
pub(crate) struct DriftTracker {
    /// What the last check found, and no change has written since.
    pub found: Vec<Drift>,
    /// `None` until the first sync is over, and for a service without `drift`.
    pub next_check: Option<Instant>,
    /// Whether the next change may write the files that have drifted.
    pub may_repair_files: bool,
    last_repair: Option<Repair>,
}

impl DriftTracker {
    /// `random` is from 0 to 1. Pods that start together spread their first checks over one interval.
    pub fn schedule_first(&mut self, every: Duration, random: f64, now: Instant) {
        // After `every` was shortened, the wait is no longer than meant.
        if self
            .next_check
            .is_none_or(|time| time > now + every.saturating_mul(2))
        {
            self.next_check = Some(now + every.mul_f64(random));
        }
    }

    /// Takes the findings of a check, and gives those that are new.
    pub fn record_check(
        &mut self,
        found: Vec<Drift>,
        every: Duration,
        random: f64,
        now: Instant,
    ) -> Vec<Drift> {
        self.next_check = Some(now + every.mul_f64(0.9 + random / 5.0));
        let is_new = |drift: &&Drift| {
            !self
                .found
                .iter()
                .any(|known| known.thing == drift.thing && known.generic == drift.generic)
        };
        let new = found.iter().filter(is_new).cloned().collect();
        self.found = found;
        new
    }

    /// Tells whether a repair may run now, and if so counts it. Each that is undone soon doubles the wait.
    pub fn take_repair(&mut self, every: Duration, now: Instant) -> bool {
        let relapses = match self.last_repair {
            Some(last) => {
                let delay = repair_delay(every, last.relapses);
                if now < last.at + delay {
                    return false;
                }
                let has_lasted = now > last.at + (delay + every).saturating_mul(3);
                if has_lasted {
                    0
                } else {
                    last.relapses.saturating_add(1)
                }
            }
            None => 0,
        };
        self.last_repair = Some(Repair { at: now, relapses });
        true
    }

    /// Once checks run, they alone decide when a file that has drifted is written again.
    pub fn repairs_files(&self) -> bool {
        self.next_check.is_none() || self.may_repair_files
    }

    /// Whether drift keeps coming back after its repair.
    pub fn is_backing_off(&self) -> bool {
        self.last_repair.is_some_and(|last| last.relapses > 0)
    }

    pub fn forget(&mut self, thing: &DriftedThing) {
        self.found.retain(|drift| drift.thing != *thing);
    }
}

fn repair_delay(every: Duration, relapses: u32) -> Duration {
    let backoff = Backoff {
        first: every / 2,
        max: MAX_REPAIR_DELAY,
    };
    backoff.delay(relapses.saturating_add(1))
}
