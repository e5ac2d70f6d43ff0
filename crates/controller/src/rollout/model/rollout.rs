//! A ConfigRollout as the API server holds it, read part by part: bad windows must not keep it from going back.

use std::collections::BTreeMap;

use configurator_api::{
    Author, Generic, Key, Scalar, Selector,
    rollout::{DEFAULT_PRIORITY, RolloutSpec, RolloutStatus},
};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta};
use serde::Deserialize;
use serde_json::value::RawValue;

use super::strategy::{SpecError, Strategy};

#[derive(Clone, Debug)]
pub struct StoredRollout {
    pub key: Key,
    pub uid: String,
    pub generation: i64,
    pub resource_version: String,
    pub created: Timestamp,
    pub annotations: BTreeMap<String, String>,
    pub author: Author,
    pub revision: Result<Revision, String>,
    pub strategy: Result<Strategy, String>,
    pub status: RolloutStatus,
}

/// What the spec asks for, and of which pods.
#[derive(Clone, Debug)]
pub struct Revision {
    pub hash: String,
    pub selector: Selector,
    /// `selector` as it was written.
    pub label_selector: LabelSelector,
    pub service: String,
    pub parameters: BTreeMap<String, Scalar>,
    pub priority: i64,
}

#[derive(Deserialize)]
struct RawRollout<'a> {
    metadata: ObjectMeta,
    #[serde(borrow)]
    spec: &'a RawValue,
    status: Option<&'a RawValue>,
}

impl StoredRollout {
    /// `None` for one that is being deleted.
    pub fn from_json(key: &Key, json: &str) -> Option<Self> {
        let raw: RawRollout = serde_json::from_str(json).ok()?;
        // Its parameters are where a Generic has them, so they get the same limits and the same messages.
        let as_generic = Generic::from_json(json)?;
        let spec = as_generic.parameters.and_then(|_| {
            let spec = serde_json::from_str::<RolloutSpec>(raw.spec.get());
            spec.map_err(|error| format!("spec: {error}"))
        });
        // To start afresh would take the stable revision off its pods, so one with an unreadable status is left alone.
        let status = match raw.status.map(|json| serde_json::from_str(json.get())) {
            Some(Ok(status)) => status,
            Some(Err(error)) => {
                tracing::warn!("ignoring the ConfigRollout {key}: cannot read its status: {error}");
                return None;
            }
            None => RolloutStatus::default(),
        };
        Some(Self {
            key: key.clone(),
            uid: as_generic.uid,
            generation: as_generic.generation,
            resource_version: raw.metadata.resource_version?,
            created: as_generic.created,
            annotations: raw.metadata.annotations.unwrap_or_default(),
            author: as_generic.author,
            revision: read_part(&spec, Revision::new),
            strategy: read_part(&spec, Strategy::new),
            status,
        })
    }
}

fn read_part<T>(
    spec: &Result<RolloutSpec, String>,
    read: fn(&RolloutSpec) -> Result<T, SpecError>,
) -> Result<T, String> {
    read(spec.as_ref()?).map_err(|error| error.to_string())
}

impl Revision {
    fn new(spec: &RolloutSpec) -> Result<Self, SpecError> {
        let selector = Selector::try_from(spec.selector.clone());
        Ok(Self {
            hash: spec.revision(),
            selector: selector.map_err(|error| SpecError::new("selector", error))?,
            label_selector: spec.selector.clone(),
            service: spec.service.clone(),
            parameters: spec.config.parameters.clone(),
            priority: spec.priority.unwrap_or(DEFAULT_PRIORITY),
        })
    }
}
