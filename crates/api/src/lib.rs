//! The objects that operators and sidecars exchange through Kubernetes, and their CRDs.

pub mod agent;
pub mod author;
mod blob;
pub mod conditions;
#[cfg(test)]
mod crd_tests;
mod crowd;
pub mod generic;
pub mod history;
mod item;
mod keeper;
mod key;
pub mod lifetime;
pub mod mark;
pub mod name;
pub mod object;
pub mod offer;
pub mod parameter;
mod range;
pub mod reading;
pub mod reapply;
pub mod report;
pub mod rollout;
pub mod selector;
pub mod snapshot;
pub mod spelling;
pub mod status;
pub mod window;
mod workload;

use std::collections::BTreeMap;

pub use author::{Author, Signature};
pub use blob::{Blob, Storage};
pub use crowd::Crowd;
pub use generic::Generic;
pub use item::Item;
pub use keeper::Keeper;
pub use key::{Key, in_namespace};
use kube_core::ApiResource;
pub use object::{ConfigReport, GenericObject};
pub use parameter::{ParameterSchema, Scalar};
pub use range::Range;
pub use rollout::ConfigRollout;
pub use selector::Selector;
pub use workload::WorkloadKind;

pub type Labels = BTreeMap<String, String>;

pub const GROUP: &str = "rtcfg.dvext.io";
pub const VERSION: &str = "v1alpha1";
pub const API_VERSION: &str = "rtcfg.dvext.io/v1alpha1";

/// Where Kubernetes mounts the token of a pod's service account.
pub const TOKEN_PATH: &str = "/var/run/secrets/kubernetes.io/serviceaccount";

/// The one service in the report of a sidecar that waits for its first config.
pub const NO_CONFIG_SERVICE: &str = "(no config)";

/// The CRDs, as one YAML stream.
pub const CRDS: &str = concat!(
    include_str!("generic.crd.yaml"),
    "---\n",
    include_str!("report.crd.yaml"),
    "---\n",
    include_str!("rollout.crd.yaml")
);

pub fn generics() -> ApiResource {
    ApiResource::erase::<GenericObject>(&())
}

/// Controllers for different namespaces may run side by side, so each has a Lease of its own.
pub fn controller_lease_name(watched_namespace: Option<&str>) -> String {
    match watched_namespace {
        Some(namespace) => format!("configurator-controller-{namespace}"),
        None => "configurator-controller".to_owned(),
    }
}
