//! Puts what the pods recorded in order, with one row for what several of them did alike.

use std::collections::BTreeMap;

use configurator_api::history::HistoryEntry;
use jiff::{SignedDuration, Timestamp};
use serde::Serialize;

/// A pod that does the same later than this, such as a new one, gets a row of its own.
const MAX_ROW_SPAN: SignedDuration = SignedDuration::from_mins(1);

/// One entry of one pod. Records sort by time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Record {
    pub entry: HistoryEntry,
    pub namespace: String,
    /// Empty if it is not known.
    pub service: String,
    /// `None` for what was done to a rollout.
    pub pod: Option<String>,
}

#[derive(Debug, Serialize)]
pub struct Row {
    pub namespace: String,
    pub service: String,
    /// With the time of the first pod.
    #[serde(flatten)]
    pub entry: HistoryEntry,
    pub pods: Vec<String>,
}

pub fn rows(mut records: Vec<Record>) -> Vec<Row> {
    records.sort();
    // Most are both in an Event and in a report.
    records.dedup();

    let mut rows: Vec<Row> = Vec::new();
    let mut latest_row_of = BTreeMap::<Record, usize>::new();
    // Each pod's rows stay in its own order, so that its last row is how it stands.
    let mut latest_row_of_pod = BTreeMap::<(String, Option<String>), usize>::new();
    for record in records {
        let likeness = record.without_time_and_pod();
        let pod = (record.namespace.clone(), record.pod.clone());
        if let Some(&position) = latest_row_of.get(&likeness)
            && latest_row_of_pod
                .get(&pod)
                .is_none_or(|&own| own < position)
            && record.entry.time.duration_since(rows[position].entry.time) <= MAX_ROW_SPAN
        {
            latest_row_of_pod.insert(pod, position);
            rows[position].pods.extend(record.pod);
            continue;
        }
        latest_row_of_pod.insert(pod, rows.len());
        latest_row_of.insert(likeness, rows.len());
        rows.push(Row {
            namespace: record.namespace,
            service: record.service,
            entry: record.entry,
            pods: Vec::from_iter(record.pod),
        });
    }
    for row in &mut rows {
        row.pods.sort();
    }
    rows
}

impl Record {
    fn without_time_and_pod(&self) -> Self {
        let mut likeness = self.clone();
        likeness.entry.time = Timestamp::UNIX_EPOCH;
        likeness.pod = None;
        likeness
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(second: i64, action: &str, pod: &str) -> Record {
        Record {
            entry: HistoryEntry {
                time: Timestamp::from_second(second).unwrap(),
                action: action.to_owned(),
                ..HistoryEntry::default()
            },
            namespace: "shop".to_owned(),
            service: "web".to_owned(),
            pod: Some(pod.to_owned()),
        }
    }

    #[test]
    fn pods_share_a_row_unless_one_repeats_itself_or_comes_much_later() {
        let records = vec![
            record(500, "Set", "new"),
            record(2, "Set", "a"),
            record(1, "Set", "b"),
            record(1, "Set", "b"),
            record(3, "Undone", "a"),
            record(4, "Set", "a"),
        ];
        let shown: Vec<String> = rows(records)
            .iter()
            .map(|row| format!("{} {}", row.entry.action, row.pods.join(",")))
            .collect();
        assert_eq!(shown, ["Set a,b", "Undone a", "Set a", "Set new"]);
    }

    #[test]
    fn a_pod_that_failed_and_then_caught_up_does_not_end_on_its_failure() {
        let records = vec![
            record(1, "Undone", "a"),
            record(2, "Failed", "b"),
            record(3, "Undone", "b"),
        ];
        let actions: Vec<String> = rows(records)
            .into_iter()
            .map(|row| row.entry.action)
            .collect();
        assert_eq!(actions, ["Undone", "Failed", "Undone"]);
    }
}
