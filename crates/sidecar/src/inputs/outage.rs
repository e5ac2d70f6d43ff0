//! Tells a short outage of the API server from a fault that belongs in the report.
//!
//! If every sidecar reported an outage and then its end, a server that has just restarted would get two writes from each.

use std::time::{Duration, Instant};

use configurator_cluster::k8s::MIN_HEALTHY_DURATION;

const MAX_SHORT_OUTAGE: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct Outages {
    /// `None` while any watch is down.
    up_since: Option<Instant>,
    last_began: Option<Instant>,
}

impl Outages {
    pub fn observe(&mut self, all_watches_are_up: bool, now: Instant) {
        if all_watches_are_up {
            self.up_since.get_or_insert(now);
        } else if let Some(up_since) = self.up_since.take()
            && now - up_since >= MIN_HEALTHY_DURATION
        {
            self.last_began = Some(now);
        }
    }

    pub fn is_up(&self) -> bool {
        self.up_since.is_some()
    }

    /// Whether watches that worked are down, and have been for less than a minute.
    pub fn is_in_short_one(&self, now: Instant) -> bool {
        let is_recent = |began| now - began < MAX_SHORT_OUTAGE;
        !self.is_up() && self.last_began.is_some_and(is_recent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each observation is a second and whether all was up then.
    fn is_short_at(second: u64, observations: &[(u64, bool)]) -> bool {
        let start = Instant::now();
        let at = |second| start + Duration::from_secs(second);
        let mut outages = Outages::default();
        for &(second, is_up) in observations {
            outages.observe(is_up, at(second));
        }
        outages.is_in_short_one(at(second))
    }

    #[test]
    fn an_outage_is_short_for_a_minute_from_its_start_however_the_watches_flap() {
        let flapping = [(0, true), (100, false), (130, true), (131, false)];
        assert!(is_short_at(159, &flapping));
        assert!(!is_short_at(160, &flapping));
    }

    #[test]
    fn a_watch_that_has_never_worked_is_no_outage() {
        assert!(!is_short_at(1, &[(0, false)]));
        assert!(!is_short_at(1, &[(0, true), (1, false)]));
    }
}
