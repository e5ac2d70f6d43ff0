//! Follows the undoing of deleted Generics, pod by pod.

use std::collections::{BTreeMap, BTreeSet};

use configurator_api::{
    Generic,
    report::{GenericReport, GenericState},
    status::{PodResult, ReportingPod},
};

use super::{dead_agents, trim};

pub struct UndoTracker {
    uids: BTreeSet<String>,
    /// The pods that have listed any of the Generics, each with the failures that it listed before the delete.
    earlier_failures: BTreeMap<String, Vec<GenericReport>>,
    trimmed: Vec<Generic>,
    /// The pods whose agent may have died before it reported a change.
    unreported: Vec<String>,
}

impl UndoTracker {
    /// `pods` is as it was before `just_deleted` were deleted. It also follows what was taken out of `trimmed`.
    pub fn new(
        just_deleted: BTreeSet<String>,
        already_deleted: BTreeSet<String>,
        trimmed: Vec<Generic>,
        pods: &[ReportingPod],
    ) -> Self {
        let mut earlier_failures = BTreeMap::<String, Vec<_>>::new();
        for pod in pods {
            for entry in just_deleted.iter().filter_map(|uid| pod.generic(uid)) {
                let failures = earlier_failures.entry(pod.name.to_owned()).or_default();
                if entry.state == GenericState::Failed {
                    failures.push(entry.clone());
                }
            }
        }
        Self {
            uids: &just_deleted | &already_deleted,
            earlier_failures,
            trimmed,
            unreported: Vec::new(),
        }
    }

    /// These pods count even if they list none of the Generics.
    pub fn follow(&mut self, pods: &[String], unreported: Vec<String>) {
        self.unreported = unreported;
        for pod in pods {
            self.earlier_failures.entry(pod.clone()).or_default();
        }
    }

    /// The state of the undo on each pod that has had any of the Generics. Applied means that the undo is done.
    pub fn results<'a>(&mut self, pods: &[ReportingPod<'a>]) -> Vec<PodResult<'a>> {
        let mut results: Vec<_> = pods.iter().filter_map(|&pod| self.result(pod)).collect();
        dead_agents::doubt_without_journal(&mut results, &self.unreported, pods);
        results
    }

    /// The first of a pod's results that is Waiting, or else Failed, or else done.
    fn result<'a>(&mut self, pod: ReportingPod<'a>) -> Option<PodResult<'a>> {
        let of_deleted = self.result_of_deleted(pod);
        if of_deleted.is_some() && pod.dead_agent().is_some() {
            return pod.dead_agent_result();
        }
        let of_trimmed = self
            .trimmed
            .iter()
            .filter_map(|trimmed| trim::result(trimmed, pod));
        let results = of_deleted.into_iter().chain(of_trimmed);
        results.min_by_key(|result| (!result.is_waiting(), !result.is_failure()))
    }

    fn result_of_deleted<'a>(&mut self, pod: ReportingPod<'a>) -> Option<PodResult<'a>> {
        let still_listed: Vec<&GenericReport> = pod
            .generics()
            .iter()
            .filter(|entry| self.uids.contains(&entry.uid))
            .collect();
        if still_listed.is_empty() {
            return self.result_when_unlisted(pod);
        }

        let earlier_failures = self
            .earlier_failures
            .entry(pod.name.to_owned())
            .or_default();
        earlier_failures.retain(|failure| pod.generics().contains(failure));

        let mut first_failure = None;
        for entry in still_listed {
            let mut result = pod.undo_result(entry);
            // A failure to apply the Generic is not a failure to undo it.
            if earlier_failures.contains(entry) || !is_about_undo(entry) {
                result.state = GenericState::Waiting;
            }
            // The pod is not settled while any of its undos is pending.
            if result.is_waiting() {
                return Some(result);
            }
            first_failure.get_or_insert(result);
        }
        first_failure
    }

    fn result_when_unlisted<'a>(&self, pod: ReportingPod<'a>) -> Option<PodResult<'a>> {
        if pod
            .report
            .is_some_and(|report| report.omitted_generics.is_some())
        {
            return Some(PodResult {
                pod: pod.name,
                state: GenericState::Waiting,
                reason: None,
                message: "its ConfigReport is too full to list every Generic",
            });
        }
        let has_listed_any = self.earlier_failures.contains_key(pod.name);
        if !has_listed_any {
            return None;
        }
        if pod.report.is_none() {
            return Some(pod.unreadable());
        }
        Some(PodResult {
            pod: pod.name,
            state: GenericState::Applied,
            reason: None,
            message: "",
        })
    }
}

/// A report that was written before the delete may arrive after it. An older sidecar gives no `leftover`.
fn is_about_undo(entry: &GenericReport) -> bool {
    entry.leftover.is_some() || entry.message.starts_with("not undone")
}

#[cfg(test)]
mod tests {
    use configurator_api::{Labels, report::Report};

    use super::{GenericState::*, *};

    /// A report that lists the Generic with the uid `u`.
    fn listing(state: GenericState, message: &str) -> Report {
        let entry = GenericReport {
            name: "g".into(),
            uid: "u".into(),
            generation: 1,
            state,
            reason: None,
            message: message.into(),
            reapplied: None,
            leftover: None,
        };
        Report {
            generics: vec![entry],
            ..Report::default()
        }
    }

    fn not_listing() -> Report {
        Report::default()
    }

    /// The pod's state after each of its reports, the first of which is from before the delete.
    fn states_after(reports: &[Report]) -> Vec<Option<GenericState>> {
        let labels = Labels::new();
        let pod_with = |report| ReportingPod {
            name: "a",
            labels: &labels,
            report: Some(report),
        };
        let deleted = BTreeSet::from(["u".to_owned()]);
        let mut undo = UndoTracker::new(
            deleted,
            BTreeSet::new(),
            Vec::new(),
            &[pod_with(&reports[0])],
        );
        reports
            .iter()
            .map(|report| undo.result(pod_with(report)).map(|result| result.state))
            .collect()
    }

    #[test]
    fn a_pod_is_done_when_it_no_longer_lists_the_generic() {
        let states = states_after(&[
            listing(Applied, ""),
            listing(Waiting, ""),
            listing(Failed, "not undone: no"),
            not_listing(),
        ]);
        assert_eq!(states, [Waiting, Waiting, Failed, Applied].map(Some));
    }

    #[test]
    fn a_failure_from_before_the_delete_is_not_that_of_the_undo() {
        let states = states_after(&[listing(Failed, "apply"), not_listing()]);
        assert_eq!(states, [Waiting, Applied].map(Some));

        let states = states_after(&[listing(Failed, "apply"), listing(Failed, "not undone: no")]);
        assert_eq!(states, [Waiting, Failed].map(Some));
    }

    #[test]
    fn a_failure_that_is_reported_late_is_not_that_of_the_undo() {
        let states = states_after(&[
            listing(Applied, ""),
            listing(Failed, "drifted: a is 1"),
            not_listing(),
        ]);
        assert_eq!(states, [Waiting, Waiting, Applied].map(Some));
    }

    #[test]
    fn an_entry_that_a_report_had_no_room_for_is_not_undone() {
        let cut = Report {
            omitted_generics: Some(1),
            ..Report::default()
        };
        let states = states_after(&[listing(Applied, ""), cut, not_listing()]);
        assert_eq!(states, [Waiting, Waiting, Applied].map(Some));
    }

    #[test]
    fn a_pod_that_applies_it_late_is_waited_for() {
        let states = states_after(&[not_listing(), listing(Applied, ""), not_listing()]);
        assert_eq!(states, [None, Some(Waiting), Some(Applied)]);
    }
}
