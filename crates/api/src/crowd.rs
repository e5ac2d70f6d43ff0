//! How the pods of a large fleet take turns to report a change that has reached them all at once.
//!
//! The API server queues at most 300 requests of one service account, and answers the rest with 429. Its `Retry-After`
//! doubles, up to 32 s, for as long as it keeps refusing some. So it is far quicker never to fill the queue. A sidecar
//! does not know how many others there are, so whoever writes a Generic notes that on it. The change itself never waits.

use std::time::Duration;

use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

const ANNOTATION: &str = "rtcfg.dvext.io/pods";

/// The queue has room for a report and an Event from each of these.
const PODS_AT_ONCE: usize = 150;
/// So that a wrong number cannot hold reports back for long.
const MAX_PODS: usize = 10_000;
/// A pod more or less then changes no Generic.
const PRECISION: usize = 50;
/// An API server on two cores keeps up with this.
const TIME_PER_REPORT: Duration = Duration::from_millis(2);
/// Nobody waits for Events, so they leave room for the reports of the next change.
const TIME_PER_EVENT: Duration = Duration::from_millis(8);
/// For the last reports to leave the queue.
const TIME_BEFORE_EVENTS: Duration = Duration::from_secs(1);

/// About how many pods a Generic reaches. The default stands for so few that none has to wait.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Crowd(u32);

impl Crowd {
    pub fn of(pods: usize) -> Self {
        if pods <= PODS_AT_ONCE {
            return Self::default();
        }
        Self(pods.min(MAX_PODS).next_multiple_of(PRECISION) as u32)
    }

    /// A note that cannot be read counts as absent.
    pub fn noted_in(metadata: &ObjectMeta) -> Self {
        let note = metadata
            .annotations
            .as_ref()
            .and_then(|all| all.get(ANNOTATION));
        Self::of(note.and_then(|pods| pods.parse().ok()).unwrap_or(0))
    }

    /// Replaces the earlier note.
    pub fn write_to(self, metadata: &mut ObjectMeta) {
        if self.takes_turns() {
            let annotations = metadata.annotations.get_or_insert_default();
            annotations.insert(ANNOTATION.to_owned(), self.0.to_string());
        } else if let Some(annotations) = &mut metadata.annotations {
            annotations.remove(ANNOTATION);
        }
    }

    pub fn takes_turns(self) -> bool {
        self != Self::default()
    }

    /// How long a pod waits with its report. `place` is from 0 for the first pod to 1 for the last.
    pub fn report_delay(self, place: f64) -> Duration {
        let pods_ahead = f64::from(self.0) * place - PODS_AT_ONCE as f64;
        TIME_PER_REPORT.mul_f64(pods_ahead.max(0.0))
    }

    pub fn longest_report_delay(self) -> Duration {
        self.report_delay(1.0)
    }

    /// How long a pod waits with its Events, which follow the reports of all.
    pub fn event_delay(self, place: f64) -> Duration {
        let pods_ahead = f64::from(self.0) * place;
        self.longest_report_delay() + TIME_BEFORE_EVENTS + TIME_PER_EVENT.mul_f64(pods_ahead)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn noted(text: &str) -> Crowd {
        Crowd::noted_in(&ObjectMeta {
            annotations: Some([(ANNOTATION.to_owned(), text.to_owned())].into()),
            ..ObjectMeta::default()
        })
    }

    #[test]
    fn only_a_large_fleet_is_noted() {
        let mut metadata = ObjectMeta::default();
        Crowd::of(PODS_AT_ONCE).write_to(&mut metadata);
        assert_eq!(metadata, ObjectMeta::default());

        Crowd::of(990).write_to(&mut metadata);
        assert_eq!(Crowd::noted_in(&metadata), Crowd::of(1000));

        Crowd::of(3).write_to(&mut metadata);
        assert!(!Crowd::noted_in(&metadata).takes_turns());
    }

    #[test]
    fn no_note_holds_reports_back_for_long() {
        for text in ["", "many", "-5", "1e9", "99999999999999999999999"] {
            assert!(!noted(text).takes_turns(), "{text}");
        }
        let most = noted(&usize::MAX.to_string());
        assert!(most.longest_report_delay() < Duration::from_secs(30));
    }

    #[test]
    fn the_first_pods_report_at_once_and_events_follow_the_last() {
        let crowd = Crowd::of(1000);
        assert_eq!(crowd.report_delay(0.1), Duration::ZERO);
        assert!(crowd.report_delay(0.5) > Duration::ZERO);
        assert!(crowd.event_delay(0.0) > crowd.longest_report_delay());
    }
}
