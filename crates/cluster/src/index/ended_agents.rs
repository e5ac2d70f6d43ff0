//! Swaps the reports of agents that have ended for what [`EndedAgent`] makes of them.
//!
//! It is done once for each update of such a pod or its report, so that no reader of the index needs to know.

use std::collections::BTreeMap;

use configurator_api::{Key, snapshot::Snapshot, status::ReportFate};

use super::{objects::OwnedReport, pod::IndexedPod};

/// For each pod whose last agent has ended, the report that the API server holds.
#[derive(Default)]
pub(super) struct StoredReports(BTreeMap<Key, Option<OwnedReport>>);

impl StoredReports {
    pub fn pods(&self, namespace: Option<&str>) -> impl Iterator<Item = &Key> {
        configurator_api::in_namespace(&self.0, namespace).map(|(key, _report)| key)
    }

    pub fn has(&self, key: &Key) -> bool {
        self.0.contains_key(key)
    }

    /// Makes `reports` as the API server has them: that of one pod, or all.
    pub fn put_back(&mut self, only: Option<&Key>, reports: &mut Snapshot<OwnedReport>) {
        let Some(reports) = &mut reports.objects else {
            return;
        };
        let taken = match only {
            Some(key) => BTreeMap::from_iter(self.0.remove_entry(key)),
            None => std::mem::take(&mut self.0),
        };
        for (key, stored) in taken {
            match stored {
                Some(stored) => reports.insert(key, stored),
                None => reports.remove(&key),
            };
        }
    }

    /// The opposite of [`Self::put_back`].
    pub fn set_aside(
        &mut self,
        only: Option<&Key>,
        pods: &Snapshot<IndexedPod>,
        reports: &mut Snapshot<OwnedReport>,
    ) {
        let Some(reports) = &mut reports.objects else {
            return;
        };
        let Some(key) = only else {
            for (key, pod) in pods.in_namespace(None) {
                self.swap(key, pod, reports);
            }
            return;
        };
        if let Some(pod) = pods.get(key) {
            self.swap(key, pod, reports);
        }
    }

    fn swap(&mut self, key: &Key, pod: &IndexedPod, reports: &mut BTreeMap<Key, OwnedReport>) {
        let Some(ended) = &pod.ended_agent else {
            return;
        };
        let own = reports.get(key).filter(|owned| owned.pod_uid == *pod.uid);
        let last = own.and_then(|owned| owned.report.as_ref());
        let stored = match ended.fate_of(last) {
            ReportFate::Kept => return,
            ReportFate::Ignored => reports.remove(key),
            ReportFate::Replaced(stand_in) => {
                let owned = OwnedReport {
                    pod_uid: pod.uid.to_string(),
                    report: Some(stand_in),
                    agent_labels: None,
                };
                reports.insert(key.clone(), owned)
            }
        };
        self.0.insert(key.clone(), stored);
    }
}
