//! Holds the report and the Events back until this pod's turn, if a change has reached a whole [`Crowd`] at once.

use std::collections::BTreeMap;

use configurator_api::{
    Crowd,
    report::{GenericReport, GenericState},
};
use configurator_cluster::k8s::events::Events;
use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

pub struct Turns {
    report_at: Mutex<Instant>,
    events: Option<Events>,
}

impl Turns {
    pub fn new(events: Option<Events>) -> Self {
        Self {
            report_at: Mutex::new(Instant::now()),
            events,
        }
    }

    /// Draws a place among the pods that have the same news now.
    pub fn take(&self, crowd: Crowd) {
        if !crowd.takes_turns() {
            return;
        }
        let now = Instant::now();
        let place = fastrand::f64();
        if let Some(events) = &self.events {
            events.postpone_until(now + crowd.event_delay(place));
        }
        // A report that waits already keeps its turn, and takes the news along.
        let mut report_at = self.report_at.lock();
        if *report_at <= now {
            *report_at = now + crowd.report_delay(place);
        }
    }

    pub async fn await_report(&self) {
        let report_at = *self.report_at.lock();
        if report_at > Instant::now() {
            sleep_until(report_at).await;
        }
    }
}

/// What one service has last said of each Generic that reaches a crowd, by its uid.
#[derive(Default)]
pub struct CrowdedGenerics(BTreeMap<String, (Progress, Crowd)>);

/// The part of an entry that changes on all pods together. A drift or an override may be on this pod alone.
#[derive(PartialEq)]
struct Progress {
    generation: i64,
    reapplied: Option<String>,
    is_waiting: bool,
    has_expired: bool,
}

impl CrowdedGenerics {
    /// The largest crowd that has the same news to report.
    pub fn observe(
        &mut self,
        entries: &[GenericReport],
        crowd_of: impl Fn(&str) -> Crowd,
    ) -> Crowd {
        let mut earlier = std::mem::take(&mut self.0);
        let mut largest = Crowd::default();
        for entry in entries {
            let crowd = crowd_of(&entry.uid);
            if !crowd.takes_turns() {
                continue;
            }
            let progress = Progress::of(entry);
            let last = earlier.remove(&entry.uid);
            if last.is_none_or(|(last, _crowd)| last != progress) {
                largest = largest.max(crowd);
            }
            self.0.insert(entry.uid.clone(), (progress, crowd));
        }
        // These have been deleted, or narrowed to a few pods.
        let undone = earlier.into_values().map(|(_progress, crowd)| crowd);
        undone.fold(largest, Crowd::max)
    }
}

impl Progress {
    fn of(entry: &GenericReport) -> Self {
        Self {
            generation: entry.generation,
            reapplied: entry.reapplied.clone(),
            is_waiting: entry.state == GenericState::Waiting,
            has_expired: entry.state == GenericState::Expired,
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{from_value, json};

    use super::*;

    #[test]
    fn a_pod_takes_a_turn_only_with_news_that_the_crowd_has_too() {
        let table: [(&[_], bool); 8] = [
            (&[("wide", 1, "Waiting")], true),
            (&[("wide", 1, "Applied")], true),
            (
                &[("wide", 1, "Overridden"), ("narrow", 1, "Applied")],
                false,
            ),
            (&[("wide", 1, "Failed")], false),
            (&[("wide", 2, "Applied")], true),
            (&[("wide", 2, "Expired")], true),
            (&[], true),
            (&[], false),
        ];
        let crowd_of = |uid: &str| Crowd::of(if uid == "wide" { 1000 } else { 1 });
        let mut generics = CrowdedGenerics::default();
        for (listed, takes_turn) in table {
            let entries = listed.iter().map(|(uid, generation, state)| {
                let entry =
                    json!({"name": uid, "uid": uid, "generation": generation, "state": state});
                from_value(entry).unwrap()
            });
            let crowd = generics.observe(&entries.collect::<Vec<_>>(), crowd_of);
            assert_eq!(crowd.takes_turns(), takes_turn, "{listed:?}");
        }
    }

    #[tokio::test(start_paused = true)]
    async fn a_stream_of_changes_does_not_put_a_report_off() {
        let turns = Turns::new(None);
        let crowd = Crowd::of(1000);
        let start = Instant::now();
        while *turns.report_at.lock() == start {
            turns.take(crowd);
        }
        let turn = *turns.report_at.lock();

        turns.take(crowd);
        turns.await_report().await;

        assert_eq!(*turns.report_at.lock(), turn);
        assert!(Instant::now() >= turn);
    }
}
