//! How far back the history can see.

use std::collections::BTreeSet;

use configurator_api::NO_CONFIG_SERVICE;
use configurator_cluster::index::Index;
use jiff::Timestamp;
use serde::Serialize;

use super::timeline::Record;
use crate::output::format;

/// The field names are those of `-o json`.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Reach {
    /// The reports hold all that the live pods have done since then.
    reports_since: Option<Timestamp>,
    oldest_event: Option<Timestamp>,
    /// Why the Events are left out.
    events_error: Option<String>,
    pods_without_history: BTreeSet<String>,
}

impl Reach {
    pub fn of(index: &Index, service: Option<&str>, events: &Result<Vec<Record>, String>) -> Self {
        let mut histories = Vec::new();
        let mut pods_without_history = BTreeSet::new();
        for pod in index.all_pods() {
            for report in pod.services() {
                let is_other = service.is_some_and(|wanted| wanted != report.name);
                if is_other || report.name == NO_CONFIG_SERVICE {
                    continue;
                }
                match &report.history {
                    Some(history) => histories.push(history),
                    None => {
                        pods_without_history.insert(pod.name.to_owned());
                    }
                }
            }
        }
        // A history that starts late has lost nothing if its pod is that young. One that was truncated has.
        let truncated = histories.iter().filter(|history| history.truncated);
        let last_loss = truncated.map(|history| history.since).max();
        let first_start = histories.iter().map(|history| history.since).min();
        Self {
            reports_since: last_loss.or(first_start),
            oldest_event: events
                .iter()
                .flatten()
                .map(|record| record.entry.time)
                .min(),
            events_error: events.as_ref().err().cloned(),
            pods_without_history,
        }
    }

    pub fn describe(&self, now: Timestamp) -> String {
        let back_to = |time| format!("{time:.0} ({} ago)", format::time_between(time, now));
        let mut lines = Vec::new();
        if let Some(since) = self.reports_since {
            lines.push(format!(
                "The live pods' reports go back to {}.",
                back_to(since)
            ));
        }
        lines.push(match (&self.events_error, self.oldest_event) {
            (Some(error), _) => format!("Deleted pods are not shown, because Events cannot be listed: {error}"),
            (None, Some(oldest)) => format!(
                "Events, which also cover deleted pods, go back to {}. Most clusters keep them for an hour.",
                back_to(oldest)
            ),
            (None, None) => "There are no Events, so deleted pods are not shown. Most clusters keep Events for an hour.".to_owned(),
        });
        if !self.pods_without_history.is_empty() {
            let pods: Vec<&String> = self.pods_without_history.iter().collect();
            lines.push(format!(
                "The reports of {} hold no history, so only their Events are shown.",
                format::short_list(&pods)
            ));
        }
        lines.join("\n")
    }
}
