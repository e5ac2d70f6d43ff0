//! One struct for each of our kinds, field for field as its CRD declares it.
//!
//! kube's derive cannot put `selector` or `report` beside `spec`, so the two traits that make a struct a
//! [`kube_core::Resource`] are implemented here.

use std::collections::BTreeMap;

use jiff::Timestamp;
use k8s_openapi::{
    Metadata, NamespaceResourceScope, Resource,
    apimachinery::pkg::apis::meta::v1::{LabelSelector, ObjectMeta},
};
use kube_core::TypeMeta;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use crate::{
    API_VERSION, ConfigRollout, GROUP, Scalar, VERSION, report::Report, status::GenericStatus,
};

/// A well-formed Generic, for writing one. Read with [`super::Generic`], which also takes one that is malformed.
#[skip_serializing_none]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GenericObject {
    #[serde(flatten)]
    pub types: TypeMeta,
    pub metadata: ObjectMeta,
    pub selector: Option<LabelSelector>,
    pub spec: GenericSpec,
    pub status: Option<GenericStatus>,
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct GenericSpec {
    pub service: String,
    #[serde(default)]
    pub config: GenericConfig,
    pub pod_names: Option<Vec<String>>,
    pub priority: Option<i64>,
    pub ttl: Option<String>,
    pub expires_at: Option<Timestamp>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GenericConfig {
    #[serde(default)]
    pub parameters: BTreeMap<String, Scalar>,
}

/// A pod's report. It is named after the pod, is owned by it and carries its labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfigReport {
    #[serde(flatten)]
    pub types: TypeMeta,
    pub metadata: ObjectMeta,
    #[serde(default)]
    pub report: Report,
}

impl GenericObject {
    pub fn new(metadata: ObjectMeta, selector: LabelSelector, spec: GenericSpec) -> Self {
        Self {
            types: TypeMeta::resource::<Self>(),
            metadata,
            selector: Some(selector),
            spec,
            status: None,
        }
    }
}

impl ConfigReport {
    pub fn new(metadata: ObjectMeta, report: Report) -> Self {
        Self {
            types: TypeMeta::resource::<Self>(),
            metadata,
            report,
        }
    }
}

/// The metadata of an object of any kind, whatever the rest of it holds.
pub fn metadata_of(json: &str) -> Option<ObjectMeta> {
    #[derive(Deserialize)]
    struct WithMetadata {
        metadata: ObjectMeta,
    }

    let object: WithMetadata = serde_json::from_str(json).ok()?;
    Some(object.metadata)
}

macro_rules! namespaced_resource {
    ($object:ty, kind: $kind:literal, plural: $plural:literal) => {
        impl Resource for $object {
            const API_VERSION: &str = API_VERSION;
            const GROUP: &str = GROUP;
            const KIND: &str = $kind;
            const VERSION: &str = VERSION;
            const URL_PATH_SEGMENT: &str = $plural;
            type Scope = NamespaceResourceScope;
        }

        impl Metadata for $object {
            type Ty = ObjectMeta;

            fn metadata(&self) -> &ObjectMeta {
                &self.metadata
            }

            fn metadata_mut(&mut self) -> &mut ObjectMeta {
                &mut self.metadata
            }
        }
    };
}

namespaced_resource!(GenericObject, kind: "Generic", plural: "generics");
namespaced_resource!(ConfigReport, kind: "ConfigReport", plural: "configreports");
namespaced_resource!(ConfigRollout, kind: "ConfigRollout", plural: "configrollouts");
