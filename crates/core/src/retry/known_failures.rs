//! Remembers the changes that disturbed the app and failed, so that no other input repeats them.

use configurator_util::digest::Digest;

use super::entry::is_over_limit;
use crate::failure::Stage;

/// The oldest is forgotten beyond this, and may then be tried once more.
const MAX_KNOWN_FAILURES: usize = 1024;

#[derive(Clone, Debug)]
pub struct KnownFailure {
    /// Of what the change rendered and ran.
    pub fingerprint: Digest,
    pub tries: u32,
    pub repeat: Repeat,
    pub failed_on_earlier_process: bool,
}

/// Whether a failed change may run again. One item alone is repeated by its own backoff.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Repeat {
    No,
    /// It is of items that pass `check` only together, and has tries left.
    AtRecheck,
    Now,
}

#[derive(Clone, Debug, Default)]
pub struct KnownFailures(pub Vec<KnownFailure>);

impl KnownFailures {
    pub(super) fn blocks(&self, fingerprint: Digest) -> bool {
        self.0
            .iter()
            .any(|known| known.fingerprint == fingerprint && known.repeat != Repeat::Now)
    }

    pub(super) fn record(&mut self, fingerprint: Digest, stage: Stage, pass_only_together: bool) {
        let position = self
            .0
            .iter()
            .position(|known| known.fingerprint == fingerprint);
        let earlier = position.map(|index| self.0.remove(index));
        let tries = earlier
            .as_ref()
            .map_or(0, |earlier| earlier.tries)
            .saturating_add(1);
        let repeat = if pass_only_together && !is_over_limit(stage, tries) {
            Repeat::AtRecheck
        } else {
            Repeat::No
        };
        if self.0.len() >= MAX_KNOWN_FAILURES {
            self.0.remove(0);
        }
        self.0.push(KnownFailure {
            fingerprint,
            tries,
            repeat,
            failed_on_earlier_process: earlier
                .is_some_and(|earlier| earlier.failed_on_earlier_process),
        });
    }

    pub(super) fn any_awaits_recheck(&self) -> bool {
        self.0.iter().any(|known| known.repeat == Repeat::AtRecheck)
    }

    pub(super) fn start_recheck(&mut self) {
        for known in &mut self.0 {
            if known.repeat == Repeat::AtRecheck {
                known.repeat = Repeat::Now;
            }
        }
    }

    pub(super) fn record_restart(&mut self) {
        for known in &mut self.0 {
            known.failed_on_earlier_process = true;
        }
    }

    pub(super) fn any_on_earlier_process(&self) -> bool {
        self.0.iter().any(|known| known.failed_on_earlier_process)
    }

    /// Lets each change that an earlier process refused run once more.
    pub(super) fn allow_on_new_process(&mut self) {
        for known in &mut self.0 {
            if std::mem::take(&mut known.failed_on_earlier_process) {
                known.repeat = Repeat::Now;
            }
        }
    }
}
