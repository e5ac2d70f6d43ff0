//! The part of an object's metadata that the reloader reads.

use configurator_api::Labels;
use jiff::Timestamp;
use serde::{Deserialize, de::IgnoredAny};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ObjectMetadata {
    pub uid: String,
    pub resource_version: String,
    pub generation: u64,
    pub creation_timestamp: Option<Timestamp>,
    pub labels: Labels,
    pub annotations: Labels,
    deletion_timestamp: Option<IgnoredAny>,
    owner_references: Vec<OwnerReference>,
}

#[derive(Deserialize)]
struct OwnerReference {
    kind: String,
}

impl ObjectMetadata {
    pub fn is_deleted(&self) -> bool {
        self.deletion_timestamp.is_some()
    }

    pub fn is_owned_by(&self, kind: &str) -> bool {
        self.owner_references.iter().any(|owner| owner.kind == kind)
    }
}
