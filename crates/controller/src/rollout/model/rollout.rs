//! A ConfigRollout with its spec checked part by part: bad windows must not keep it from going back.

use std::collections::BTreeMap;

use configurator_api::{
    Author, Key, Scalar, Selector,
    history::MAX_USER_BYTES,
    mark,
    rollout::{DEFAULT_PRIORITY, Request, RolloutSpec, RolloutStatus, StoredRollout},
};
use configurator_util::text::head;
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;

use super::strategy::{SpecError, Strategy};

#[derive(Clone, Debug)]
pub struct CheckedRollout {
    pub key: Key,
    pub uid: String,
    pub generation: i64,
    pub resource_version: String,
    pub created: Timestamp,
    pub annotations: BTreeMap<String, String>,
    /// Who sent the request that each annotation holds, where that is known.
    pub requesters: BTreeMap<Request, String>,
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

impl CheckedRollout {
    /// `None` for one that is being deleted.
    pub fn from_json(key: &Key, json: &str) -> Option<Self> {
        let StoredRollout {
            metadata,
            as_generic,
            spec,
            status,
            status_error,
        } = StoredRollout::from_json(json)?;
        // To start afresh would take the stable revision off its pods, so one with an unreadable status is left alone.
        if let Some(error) = status_error {
            tracing::warn!("ignoring the ConfigRollout {key}: cannot read its status: {error}");
            return None;
        }
        // Its parameters get the same limits and the same messages as a Generic's.
        let spec = as_generic.parameters.and(spec);
        let mut requesters = BTreeMap::new();
        for request in Request::ALL {
            if let Some(user) = mark::user_in(&metadata, request.annotation()) {
                requesters.insert(request, head(user, MAX_USER_BYTES).to_owned());
            }
        }
        Some(Self {
            requesters,
            key: key.clone(),
            uid: as_generic.uid,
            generation: as_generic.generation,
            resource_version: metadata.resource_version?,
            created: as_generic.created,
            annotations: metadata.annotations.unwrap_or_default(),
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
