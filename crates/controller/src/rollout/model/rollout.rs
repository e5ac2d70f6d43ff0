//! A ConfigRollout with its spec checked part by part: bad windows must not keep it from going back.

use std::collections::BTreeMap;

use configurator_api::{
    Author, Key, Labels, Scalar, Selector,
    history::MAX_USER_BYTES,
    mark,
    rollout::{DEFAULT_PRIORITY, Request, RolloutSpec, RolloutStatus, StoredRollout},
};
use configurator_util::{digest::Digest, text::head};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde_json::json;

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
    pub expiry: Result<Option<Timestamp>, String>,
    /// If it has an expiry, stands for all else in its spec.
    pub spec_without_expiry: Option<Digest>,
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
        // Only an edit removes an expiry. An older CRD hides it, and its Generics must not lose theirs for that.
        let is_unedited = status.observed_generation == as_generic.generation;
        if is_unedited && status.tells_of_expiry() && as_generic.expiry == Ok(None) {
            tracing::warn!(
                "ignoring the ConfigRollout {key}: the CRD is too old for its expiry; run `configurator crd | kubectl apply -f -`"
            );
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
            expiry: as_generic.expiry,
            spec_without_expiry: spec.ok().and_then(digest_without_expiry),
            status,
        })
    }

    pub fn selects(&self, labels: &Labels) -> bool {
        let revision = self.revision.as_ref();
        revision.is_ok_and(|revision| revision.selector.matches(labels))
    }

    pub fn expires_at(&self) -> Option<Timestamp> {
        self.expiry.clone().unwrap_or_default()
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        self.expires_at().is_some_and(|expiry| expiry <= now)
    }
}

fn digest_without_expiry(mut spec: RolloutSpec) -> Option<Digest> {
    spec.expires_at.take()?;
    Some(Digest::of_all([json!(spec).to_string()]))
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
