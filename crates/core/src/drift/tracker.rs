//! Remembers what has drifted, when the next check is due, and whether a repair may run.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use configurator_util::time::Backoff;

use super::finding::{Drift, DriftedThing};
use crate::{
    applied::{AppliedState, PendingReload},
    change::Steps,
    retry::BACKOFF,
};

/// The longest wait between two repairs of what something keeps changing back.
const MAX_REPAIR_DELAY: Duration = Duration::from_secs(3600);

/// A repair that is undone this soon has not lasted, however short its backoff is.
const MIN_LASTING_TIME: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, Default)]
pub(crate) struct DriftTracker {
    /// What the last check or a later reading found, and no change has written since.
    pub found: Vec<Drift>,
    /// What was found outside a check, and has no Event yet.
    unreported: Vec<Drift>,
    /// `None` until the first sync is over, and for a service without `drift`.
    pub next_check: Option<Instant>,
    /// Whether the next change may write the files that have drifted.
    pub may_repair_files: bool,
    /// Of what a drift check found.
    last_repair: Option<Repair>,
    /// Of files that were found missing or changed in any way.
    last_file_repair: Option<Repair>,
}

/// If something keeps undoing a repair, as the service's own reload may, the repairs back off.
#[derive(Clone, Copy, Debug)]
struct Repair {
    /// How many repairs in a row before it did not last.
    repeats: u32,
    next_not_before: Instant,
    has_lasted_at: Instant,
}

impl Repair {
    fn after(earlier: Option<Self>, backoff: Backoff, now: Instant) -> Self {
        let repeats = match earlier {
            Some(earlier) if now <= earlier.has_lasted_at => earlier.repeats.saturating_add(1),
            _ => 0,
        };
        let delay = backoff.delay(repeats.saturating_add(1));
        // Drift is seen only by the next check, which is up to twice the first delay later.
        let time_to_next = delay + backoff.first * 2;
        Self {
            repeats,
            next_not_before: now + delay,
            has_lasted_at: now + MIN_LASTING_TIME + time_to_next * 3,
        }
    }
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
        let new = found
            .iter()
            .filter(|drift| self.is_new(drift))
            .cloned()
            .collect();
        self.found = found;
        new
    }

    /// Takes a finding from outside a check.
    pub fn add(&mut self, drift: Drift) {
        if self.is_new(&drift) {
            self.unreported.push(drift.clone());
        }
        match self
            .found
            .iter_mut()
            .find(|known| known.is_about_same(&drift))
        {
            Some(known) => *known = drift,
            None => self.found.push(drift),
        }
    }

    pub fn take_unreported(&mut self) -> Vec<Drift> {
        std::mem::take(&mut self.unreported)
    }

    pub fn has_found(&self, thing: &DriftedThing) -> bool {
        self.found.iter().any(|drift| drift.thing == *thing)
    }

    pub fn has_found_file(&self) -> bool {
        self.found
            .iter()
            .any(|drift| matches!(drift.thing, DriftedThing::File(_)))
    }

    fn is_new(&self, drift: &Drift) -> bool {
        !self.found.iter().any(|known| known.is_about_same(drift))
    }

    /// Tells whether a repair may run now, and if so counts it. Each that is undone soon doubles the wait.
    pub fn take_repair(&mut self, every: Duration, now: Instant) -> bool {
        if self
            .last_repair
            .is_some_and(|last| now < last.next_not_before)
        {
            return false;
        }
        let backoff = Backoff {
            first: every / 2,
            max: MAX_REPAIR_DELAY,
        };
        self.last_repair = Some(Repair::after(self.last_repair, backoff, now));
        true
    }

    /// Tells how many repairs of the files in a row have not lasted.
    pub fn record_file_repair(&mut self, now: Instant) -> u32 {
        let repair = Repair::after(self.last_file_repair, BACKOFF, now);
        self.last_file_repair = Some(repair);
        repair.repeats
    }

    /// Once checks run, they alone decide when a file that has drifted is written again. Nor is a file
    /// written again just because someone has asked what it holds.
    pub fn repairs_files(&self) -> bool {
        self.may_repair_files || (self.next_check.is_none() && !self.has_found_file())
    }

    /// Whether drift keeps coming back after its repair.
    pub fn is_backing_off(&self) -> bool {
        self.last_repair.is_some_and(|last| last.repeats > 0)
    }

    /// For a service without `drift`. What its checks found goes with them.
    pub fn stop_checks(&mut self) {
        if self.next_check.is_none() {
            return;
        }
        *self = Self {
            last_file_repair: self.last_file_repair,
            ..Self::default()
        };
    }

    /// Makes it ordinary work.
    pub fn start_repair(&mut self, thing: &DriftedThing, applied: &mut AppliedState) {
        match thing {
            DriftedThing::File(_) => self.may_repair_files = true,
            DriftedThing::Parameter(name) => applied.set_again(name, BTreeSet::new()),
            DriftedThing::Service => applied.reloads.add(PendingReload::for_any_process(None)),
        }
    }

    /// For a change that has passed.
    pub fn forget_what_is_set_by(&mut self, steps: &Steps) {
        self.found.retain(|drift| match &drift.thing {
            DriftedThing::File(path) => !steps.edits.iter().any(|edit| edit.path == *path),
            DriftedThing::Parameter(name) => {
                !steps.parameters.iter().any(|change| change.name == *name)
            }
            DriftedThing::Service => steps.reloads.is_empty(),
        });
    }
}
