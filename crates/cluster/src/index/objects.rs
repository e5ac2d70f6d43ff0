//! The part of each Generic and ConfigReport that the index keeps.

use configurator_api::{
    Generic, Labels,
    report::Report,
    rollout::{OwnedGeneric, ROLLOUT_LABEL},
    status::GenericStatus,
};
use configurator_util::text::abridged;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::OwnerReference;
use serde::Deserialize;
use serde_json::value::RawValue;

/// How much the index keeps. The controller holds every pod and report of the cluster, so it keeps only what it reads.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Detail {
    /// What a Generic's status is made from.
    Status,
    /// Also each pod's health, the parameters that it offers, and which rollout owns a Generic.
    Rollouts,
    /// Whole reports, for the operator's commands.
    Commands,
}

/// A Generic as the API server holds it.
#[derive(Debug)]
pub struct StoredGeneric {
    pub generic: Generic,
    pub resource_version: String,
    pub status: GenericStatus,
    pub is_of_rollout: bool,
    /// Known only with [`Detail::Rollouts`].
    pub owned: Option<Box<OwnedGeneric>>,
}

impl StoredGeneric {
    pub(super) fn from_json(json: &str, detail: Detail) -> Option<Self> {
        let object: PartialObject = serde_json::from_str(json).ok()?;
        let is_of_rollout = object.metadata.labels.contains_key(ROLLOUT_LABEL);
        let mut owned = None;
        if is_of_rollout && detail == Detail::Rollouts {
            owned = OwnedGeneric::from_json(json).map(Box::new);
        }
        Some(Self {
            generic: Generic::from_json(json)?,
            is_of_rollout,
            owned,
            resource_version: object.metadata.resource_version,
            // A status that cannot be read is simply written anew.
            status: decode(object.status).unwrap_or_default(),
        })
    }
}

/// A report, and the pod that owns it.
#[derive(Clone, Debug, PartialEq)]
pub struct OwnedReport {
    pub pod_uid: String,
    /// `None` if the report cannot be read.
    pub report: Option<Report>,
    /// The labels that an agent goes by. Known only with [`Detail::Commands`].
    pub agent_labels: Option<Labels>,
}

impl OwnedReport {
    /// `None` for a report that no pod owns.
    pub fn from_json(json: &str) -> Option<Self> {
        let object: PartialObject = serde_json::from_str(json).ok()?;
        let mut owners = object.metadata.owner_references.into_iter();
        let pod = owners.find(|owner| owner.kind == "Pod")?;
        let report: Option<Report> = decode(object.report);
        let is_of_agent = report.as_ref().is_some_and(|report| report.agent.is_some());
        Some(Self {
            pod_uid: pod.uid,
            report,
            agent_labels: is_of_agent.then_some(object.metadata.labels),
        })
    }

    pub(super) fn with_detail(mut self, detail: Detail) -> Self {
        if let Some(report) = &mut self.report
            && detail != Detail::Commands
        {
            slim_down(report, detail);
            self.agent_labels = None;
        }
        self
    }
}

fn slim_down(report: &mut Report, detail: Detail) {
    for service in &mut report.services {
        service.reason = None;
        service.message = String::new();
        service.in_effect = Vec::new();
        service.features = Vec::new();
        service.offer = None;
        service.history = None;
        service.readings = None;
        if detail == Detail::Status {
            service.parameters = Vec::new();
        }
        for parameter in &mut service.parameters {
            parameter.description = String::new();
        }
    }
    for generic in &mut report.generics {
        generic.reason = None;
        generic.reapplied = None;
        generic.leftover = None;
        generic.message = abridged(&generic.message);
    }
    report.services.shrink_to_fit();
    report.generics.shrink_to_fit();
}

/// Any of the three kinds. All but the metadata are decoded apart, so that a bad one does not hide the object.
#[derive(Deserialize)]
pub(super) struct PartialObject<'a> {
    pub metadata: PartialMetadata,
    #[serde(borrow)]
    pub spec: Option<&'a RawValue>,
    #[serde(borrow)]
    pub status: Option<&'a RawValue>,
    report: Option<&'a RawValue>,
}

/// Not `ObjectMeta`, which would build the tree of `managedFields` at each change to any pod or report of the cluster.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PartialMetadata {
    pub uid: String,
    resource_version: String,
    pub deletion_timestamp: Option<String>,
    pub labels: Labels,
    owner_references: Vec<OwnerReference>,
}

impl PartialMetadata {
    /// The ReplicaSets of one Deployment count as one workload, since an old one may lack the sidecar.
    pub fn workload(&self) -> Option<String> {
        let mut owners = self.owner_references.iter();
        let owner = owners.find(|owner| owner.controller == Some(true))?;
        let hash = self.labels.get("pod-template-hash");
        let without_hash = hash.and_then(|hash| owner.name.strip_suffix(hash.as_str()));
        Some(format!(
            "{}/{}",
            owner.kind,
            without_hash.unwrap_or(&owner.name)
        ))
    }
}

pub(super) fn decode<'a, T: Deserialize<'a>>(json: Option<&'a RawValue>) -> Option<T> {
    serde_json::from_str(json?.get()).ok()
}
