//! The part of each Generic, Pod and ConfigReport that the index keeps.

use configurator_api::{
    Generic, Labels, report::Report, rollout::ROLLOUT_LABEL, status::GenericStatus,
};
use configurator_util::text::abridged;
use serde::Deserialize;
use serde_json::value::RawValue;

/// A Generic as the API server holds it.
#[derive(Debug)]
pub struct StoredGeneric {
    pub generic: Generic,
    pub resource_version: String,
    pub status: GenericStatus,
    pub is_of_rollout: bool,
}

impl StoredGeneric {
    pub fn from_json(json: &str) -> Option<Self> {
        let object: PartialObject = serde_json::from_str(json).ok()?;
        Some(Self {
            generic: Generic::from_json(json)?,
            is_of_rollout: object.metadata.labels.contains_key(ROLLOUT_LABEL),
            resource_version: object.metadata.resource_version,
            // A status that cannot be read is simply written anew.
            status: decode(object.status).unwrap_or_default(),
        })
    }
}

#[derive(Debug, PartialEq)]
pub struct LivePod {
    pub uid: String,
    pub labels: Labels,
    /// The kind and name of what made it, such as `StatefulSet/db`.
    pub workload: Option<Box<str>>,
    pub is_pending: bool,
}

impl LivePod {
    /// `None` for a pod that has ended or is terminating. The pods of a lost node stay terminating until it returns.
    pub fn from_json(json: &str) -> Option<Self> {
        #[derive(Deserialize)]
        struct PodPhase<'a> {
            phase: &'a str,
        }

        let object: PartialObject = serde_json::from_str(json).ok()?;
        let phase = decode::<PodPhase>(object.status).map(|status| status.phase);
        let has_ended = matches!(phase, Some("Succeeded" | "Failed"));
        if has_ended || object.metadata.deletion_timestamp.is_some() {
            return None;
        }
        Some(Self {
            workload: object.metadata.workload().map(String::into_boxed_str),
            is_pending: phase == Some("Pending"),
            uid: object.metadata.uid,
            labels: object.metadata.labels,
        })
    }
}

/// A report, and the pod that owns it.
#[derive(Debug, PartialEq)]
pub struct OwnedReport {
    pub pod_uid: String,
    /// `None` if the report cannot be read.
    pub report: Option<Report>,
}

impl OwnedReport {
    /// `None` for a report that no pod owns.
    pub fn from_json(json: &str) -> Option<Self> {
        let object: PartialObject = serde_json::from_str(json).ok()?;
        let mut owners = object.metadata.owner_references.into_iter();
        let pod = owners.find(|owner| owner.kind == "Pod")?;
        Some(Self {
            pod_uid: pod.uid,
            report: decode(object.report),
        })
    }

    /// Keeps only what a Generic's status is made from, since the controller holds every report of the cluster.
    pub fn slim_from_json(json: &str) -> Option<Self> {
        let mut owned = Self::from_json(json)?;
        if let Some(report) = &mut owned.report {
            for service in &mut report.services {
                service.reason = None;
                service.message = String::new();
                service.parameters = Vec::new();
                service.in_effect = Vec::new();
                service.features = Vec::new();
                service.history = None;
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
        Some(owned)
    }
}

/// Any of the three kinds. `status` and `report` are decoded apart, so that a bad one does not hide the object.
#[derive(Deserialize)]
struct PartialObject<'a> {
    metadata: PartialMetadata,
    #[serde(borrow)]
    status: Option<&'a RawValue>,
    report: Option<&'a RawValue>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct PartialMetadata {
    uid: String,
    resource_version: String,
    deletion_timestamp: Option<String>,
    labels: Labels,
    owner_references: Vec<PartialOwnerReference>,
}

impl PartialMetadata {
    /// The ReplicaSets of one Deployment count as one workload, since an old one may lack the sidecar.
    fn workload(&self) -> Option<String> {
        let mut owners = self.owner_references.iter();
        let owner = owners.find(|owner| owner.controller)?;
        let hash = self.labels.get("pod-template-hash");
        let without_hash = hash.and_then(|hash| owner.name.strip_suffix(hash.as_str()));
        Some(format!(
            "{}/{}",
            owner.kind,
            without_hash.unwrap_or(&owner.name)
        ))
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct PartialOwnerReference {
    kind: String,
    name: String,
    uid: String,
    controller: bool,
}

fn decode<'a, T: Deserialize<'a>>(json: Option<&'a RawValue>) -> Option<T> {
    serde_json::from_str(json?.get()).ok()
}
