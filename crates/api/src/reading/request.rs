//! How an operator asks the pods to read their values anew.
//!
//! A sidecar watches only Generics, and another watch would cost every idle pod. So the request is a Generic that is
//! created and at once deleted: each watch still delivers it. It names a service that no pod has and sets nothing, so
//! that a sidecar of an older version ignores it, and it takes no right to any parameter.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta, OwnerReference};
use serde_json::json;

use crate::{
    API_VERSION, Crowd, Generic, GenericObject, Scalar, generic::PodSelector, object,
    object::GenericSpec,
};

/// The `spec.service` of a request.
pub const REQUEST_SERVICE: &str = "(reading)";
/// Among a request's names, this stands for every setting that the service offers.
pub const ALL_SETTINGS: &str = "*";
/// For one service in one request.
pub const MAX_NAMES: usize = 1024;
/// Holds the [`ParameterNames`] as JSON.
const ANNOTATION: &str = "rtcfg.dvext.io/read";
/// Holds [`ReadingRequest::values`] as JSON.
const VALUES_ANNOTATION: &str = "rtcfg.dvext.io/diff";
const NAME_PREFIX: &str = "reading-";
const NO_UID: &str = "00000000-0000-0000-0000-000000000000";
/// Every report holds a copy.
const MAX_ID_BYTES: usize = 32;

/// By the name of their service.
pub type ParameterNames = BTreeMap<String, BTreeSet<String>>;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct ReadingRequest {
    /// The Generic's name, which a report repeats once it holds the answer.
    pub id: String,
    pub pods: PodSelector,
    pub parameters: ParameterNames,
    /// Asks what these would change in the owner's files. See [`FileEdit`](super::FileEdit).
    pub values: BTreeMap<String, Scalar>,
    pub crowd: Crowd,
}

impl ReadingRequest {
    /// The Generic to create. The API server picks its name, and so the `id`.
    pub fn to_object(&self) -> GenericObject {
        let mut annotations = BTreeMap::new();
        annotations.insert(ANNOTATION.to_owned(), json!(self.parameters).to_string());
        if !self.values.is_empty() {
            annotations.insert(VALUES_ANNOTATION.to_owned(), json!(self.values).to_string());
        }
        // Kubernetes deletes an object whose owner does not exist, so a client that is killed leaves nothing behind.
        let missing_owner = OwnerReference {
            api_version: API_VERSION.to_owned(),
            kind: "Generic".to_owned(),
            name: format!("{NAME_PREFIX}owner"),
            uid: NO_UID.to_owned(),
            ..OwnerReference::default()
        };
        let mut metadata = ObjectMeta {
            generate_name: Some(NAME_PREFIX.to_owned()),
            annotations: Some(annotations),
            owner_references: Some(vec![missing_owner]),
            ..ObjectMeta::default()
        };
        self.crowd.write_to(&mut metadata);
        let spec = GenericSpec {
            service: REQUEST_SERVICE.to_owned(),
            pod_names: self.pods.pod_names.clone().map(Vec::from),
            ..GenericSpec::default()
        };
        GenericObject::new(metadata, LabelSelector::from(&self.pods.selector), spec)
    }

    /// `None` for any other Generic, and for a request that is malformed.
    pub fn from_json(json: &str) -> Option<Self> {
        let generic = Generic::parse(json).filter(Generic::is_reading_request)?;
        if generic.name.len() > MAX_ID_BYTES {
            return None;
        }
        let annotations = object::metadata_of(json)?.annotations?;
        let values = match annotations.get(VALUES_ANNOTATION) {
            Some(json) => serde_json::from_str(json).ok()?,
            None => BTreeMap::new(),
        };
        Some(Self {
            id: generic.name,
            pods: generic.selector.ok()?,
            parameters: serde_json::from_str(annotations.get(ANNOTATION)?).ok()?,
            values,
            crowd: generic.notes.crowd,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_request_reads_back_and_is_no_generic() {
        let request = ReadingRequest {
            id: "reading-x7k2p".to_owned(),
            pods: PodSelector {
                selector: "app=web".parse().unwrap(),
                pod_names: Some(["web-0".to_owned()].into()),
            },
            parameters: [("envoy".to_owned(), ["logger.http".to_owned()].into())].into(),
            values: [("workers".to_owned(), Scalar::Integer(8))].into(),
            crowd: Crowd::of(500),
        };
        let mut stored = json!(request.to_object());
        stored["metadata"]["name"] = json!(request.id);
        stored["metadata"]["uid"] = json!("1");
        stored["metadata"]["generation"] = json!(1);
        stored["metadata"]["creationTimestamp"] = json!("2027-01-05T09:00:00Z");

        assert_eq!(
            ReadingRequest::from_json(&stored.to_string()),
            Some(request)
        );
        assert_eq!(Generic::from_json(&stored.to_string()), None);

        stored["spec"]["service"] = json!("envoy");
        assert_eq!(ReadingRequest::from_json(&stored.to_string()), None);
    }
}
