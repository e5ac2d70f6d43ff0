//! All that is read from the cluster, for the checks to judge.

use std::{collections::BTreeMap, sync::Arc};

use configurator_api::{Key, WorkloadKind, report::Report};
use configurator_config::{Config, Service};
use jiff::Timestamp;
use serde_json::Value as Json;

use super::{config_files::ConfigFault, pod::Pod, sidecar::Sidecar};

/// What was read, or why it could not be.
pub type Fact<T> = Result<T, String>;

pub struct Installation {
    /// By the API server's clock, since a laptop's may be far from the cluster's.
    pub now: Timestamp,
    /// The schema of each of our kinds that the cluster serves.
    pub schemas: Fact<BTreeMap<String, Json>>,
    /// Our ClusterRoles, by name.
    pub roles: Fact<BTreeMap<String, Json>>,
    /// Those of the controllers that would look after the namespace.
    pub leases: Fact<Vec<Lease>>,
    pub controllers: Fact<Vec<ControllerDeployment>>,
    pub has_injection_policy: Fact<bool>,
}

pub struct Lease {
    pub key: Key,
    /// `None` if nobody holds it.
    pub held_until: Option<Timestamp>,
}

pub struct ControllerDeployment {
    pub key: Key,
    pub replicas: u64,
    pub image: Option<String>,
}

/// The pod or workload that is asked about.
pub struct Subject {
    /// As kubectl names it: `deployment/web`.
    pub name: String,
    pub owner: Owner,
    /// A workload's template, or else a pod's own spec. A pod's too, if the label adds the sidecar.
    pub template: Pod,
    pub pods: Fact<Vec<Pod>>,
    /// By the uid of the pod that wrote each. `None` for one that cannot be read.
    pub reports: Fact<BTreeMap<String, Option<Report>>>,
    /// `None` if no container is seen to run the sidecar.
    pub setup: Option<Setup>,
    /// The RoleBinding by which an earlier release's `inject` let the sidecar read Pods.
    pub old_binding: Option<String>,
    /// `None` if its controller is not kept from creating pods.
    pub rejection: Fact<Option<Rejection>>,
}

/// The API server's refusal of the pods that a controller tries to create.
pub struct Rejection {
    pub message: String,
    /// The `spec.limits` of all the namespace's LimitRanges.
    pub limits: Fact<Vec<Json>>,
}

/// Where a change of the pods' spec has to be made.
#[derive(Clone)]
pub struct Owner {
    /// As kubectl names it.
    pub name: String,
    /// `None` for one that cannot be read, such as an operator's own kind.
    pub kind: Option<WorkloadKind>,
    /// Whether admission adds the sidecar, so that only annotations can change it.
    pub injects_by_label: bool,
    /// The owner's manifest, or if that cannot be read, the manifest of the object that it controls.
    pub manifest: Json,
}

/// The sidecar, and what it depends on.
pub struct Setup {
    pub sidecar: Sidecar,
    pub config: Result<Config, ConfigFault>,
    /// `None` if the service account does not exist.
    pub account: Fact<Option<ServiceAccount>>,
    pub rights: Fact<Vec<RightsFault>>,
}

pub struct ServiceAccount {
    pub mounts_token: bool,
}

pub enum RightsFault {
    /// The rule has only the verbs that are missing.
    Denied(Rule),
    UnknownKind {
        api_version: String,
        kind: String,
    },
}

/// An RBAC rule that the sidecar needs.
#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    /// `None` for the whole cluster.
    pub namespace: Option<String>,
    pub group: String,
    pub resource: String,
    pub name: Option<String>,
    pub verbs: Vec<&'static str>,
    /// The source that needs it. `None` for a rule of the sidecar's own role.
    pub source: Option<String>,
}

impl Installation {
    /// The release, if Helm made the installation.
    pub fn helm_release(&self) -> Option<Key> {
        let role = self.roles.as_ref().ok()?.values().next()?;
        let annotation = |name| Some(role["metadata"]["annotations"][name].as_str()?.to_owned());
        Some(Key {
            namespace: annotation("meta.helm.sh/release-namespace")?,
            name: annotation("meta.helm.sh/release-name")?,
        })
    }

    /// Configurator's image, by a name that this cluster can pull.
    pub fn image(&self) -> Option<&str> {
        self.controllers.as_ref().ok()?.first()?.image.as_deref()
    }

    pub fn lacks_role(&self, name: &str) -> bool {
        self.roles
            .as_ref()
            .is_ok_and(|roles| !roles.contains_key(name))
    }
}

impl Subject {
    /// `None` if the pod has written none.
    pub fn report_of(&self, pod: &Pod) -> Option<&Option<Report>> {
        self.reports.as_ref().ok()?.get(pod.metadata.uid.as_ref()?)
    }
}

impl Setup {
    /// Empty if the config is not known.
    pub fn services(&self) -> &[Arc<Service>] {
        self.config.as_ref().map_or(&[], |config| &config.services)
    }
}

/// Whether the sidecar has any use for Generics and its pod. One that only copies sources runs without those rights.
pub fn needs_sidecar_role(config: &Result<Config, ConfigFault>) -> bool {
    match config {
        Ok(config) => config.services.iter().any(|service| service.needs_pod()),
        Err(_) => true,
    }
}
