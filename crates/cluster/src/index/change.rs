//! What an update has changed in the index, so that its readers need to look only at that.

use configurator_api::{
    Key,
    status::{Candidate, ReportingPod},
};

use super::{
    Index,
    objects::{OwnedReport, StoredGeneric},
    pod::{IndexedPod, Phase, RolloutPod},
};

pub enum IndexChange {
    /// Nothing that the index keeps.
    Nothing,
    /// One Generic, or only its status.
    Generic {
        key: Key,
        before: Option<Box<StoredGeneric>>,
    },
    /// One pod, or its report.
    Pod(Box<PodChange>),
    /// A watch has listed its objects, or has failed.
    Everything,
}

/// A pod as it was. The index has it as it is now.
pub struct PodChange {
    pub key: Key,
    pod: Option<IndexedPod>,
    report: Option<OwnedReport>,
}

/// A pod, and the report of its name.
#[derive(Clone, Copy, PartialEq)]
pub struct JoinedPod<'a> {
    pub(super) name: &'a str,
    pub(super) pod: &'a IndexedPod,
    pub(super) report: Option<&'a OwnedReport>,
}

impl IndexChange {
    /// Whether it is a change to a Generic that leaves all that pods go by as it was.
    pub fn is_only_of_status(&self, index: &Index) -> bool {
        let Self::Generic { key, before } = self else {
            return false;
        };
        let versions = [before.as_deref(), index.generic(key)];
        let [before, after] = versions.map(|stored| stored.map(|stored| &stored.generic));
        before == after
    }

    pub fn may_concern_ended_agent(&self, index: &Index) -> bool {
        match self {
            Self::Nothing | Self::Generic { .. } => false,
            Self::Pod(change) => {
                let mut versions = change.before().into_iter().chain(index.pod(&change.key));
                versions.any(|joined| joined.pod.ended_agent.is_some())
            }
            Self::Everything => true,
        }
    }
}

impl PodChange {
    /// For an index that has yet to change.
    pub(super) fn starting(key: &Key, index: &Index) -> Self {
        let joined = index.pod(key);
        Self {
            key: key.clone(),
            pod: joined.map(|joined| joined.pod.clone()),
            report: joined.and_then(|joined| joined.report.cloned()),
        }
    }

    pub fn before(&self) -> Option<JoinedPod<'_>> {
        Some(JoinedPod {
            name: &self.key.name,
            pod: self.pod.as_ref()?,
            report: self.report.as_ref(),
        })
    }

    /// Most updates of a pod are to fields that are not kept. But an ended agent's successor waits for one of those.
    pub(super) fn matters(&self, index: &Index) -> bool {
        let before = self.before();
        let has_ended_agent = before.is_some_and(|joined| joined.pod.ended_agent.is_some());
        has_ended_agent || before != index.pod(&self.key)
    }

    /// The pod as it last was, if it had a sidecar and is gone or replaced.
    pub fn departed_pod(&self, index: &Index) -> Option<RolloutPod<'_>> {
        let before = self.before()?;
        let after = index.pod(&self.key);
        let stays = after.is_some_and(|after| after.pod.uid == before.pod.uid);
        (!stays && before.report.is_some()).then(|| before.for_rollouts())
    }
}

impl<'a> JoinedPod<'a> {
    /// `None` unless it is live.
    pub fn candidate(self) -> Option<Candidate<'a>> {
        self.pod.is_live().then(|| Candidate {
            name: self.name,
            labels: &self.pod.labels,
            workload: self.pod.workload.as_deref(),
            is_pending: self.pod.phase == Phase::Pending,
            reporting: self.reporting(),
        })
    }

    pub fn for_rollouts(self) -> RolloutPod<'a> {
        RolloutPod {
            name: self.name,
            uid: &self.pod.uid,
            labels: &self.pod.labels,
            health: self.pod.health(),
            report: self.reporting().and_then(|pod| pod.report),
        }
    }

    /// A StatefulSet's new pod has the name of the old one, and must not inherit its report.
    pub(super) fn reporting(self) -> Option<ReportingPod<'a>> {
        let owned = self.report?;
        (*self.pod.uid == owned.pod_uid).then_some(ReportingPod {
            name: self.name,
            labels: &self.pod.labels,
            report: owned.report.as_ref(),
        })
    }
}
