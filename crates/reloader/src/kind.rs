//! The kinds of object that the reloader works with.

use std::fmt;

use configurator_api::{Key, WorkloadKind};
use configurator_cluster::k8s::ApiKind;
use serde::{Deserialize, Serialize};

/// The API of the Secrets Store CSI driver.
pub const CSI_API_VERSION: &str = "secrets-store.csi.x-k8s.io/v1";

/// Sorts by namespace first, so that the workloads of one namespace are a range of a map.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct WorkloadId {
    pub key: Key,
    pub kind: WorkloadKind,
}

impl WorkloadId {
    /// Sorts before every workload of `namespace`.
    pub fn first_in(namespace: &str) -> Self {
        Self {
            key: Key {
                namespace: namespace.to_owned(),
                name: String::new(),
            },
            kind: WorkloadKind::Deployment,
        }
    }
}

impl fmt::Display for WorkloadId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.kind.name(), self.key)
    }
}

/// A kind of object whose change can roll a workload.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, strum::IntoStaticStr,
)]
#[serde(rename_all = "lowercase")]
pub enum SourceType {
    ConfigMap,
    Secret,
    SecretProviderClass,
}

impl SourceType {
    pub fn name(self) -> &'static str {
        self.into()
    }

    pub fn plural(self) -> &'static str {
        match self {
            Self::ConfigMap => "configmaps",
            Self::Secret => "secrets",
            Self::SecretProviderClass => "secretproviderclasses",
        }
    }

    pub fn api(self) -> ApiKind {
        let api_version = match self {
            Self::ConfigMap | Self::Secret => "v1",
            Self::SecretProviderClass => CSI_API_VERSION,
        };
        ApiKind::new(api_version, self.name(), self.plural())
    }
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct SourceId {
    pub source_type: SourceType,
    pub key: Key,
}

impl fmt::Display for SourceId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.source_type.name(), self.key)
    }
}
