//! The `ConfigRollout`: parameters that reach their pods step by step, and go back if the pods get worse.
//!
//! Sidecars know nothing of it. The controller carries it out with plain Generics. See docs/guides/rollouts.md.

mod count;
mod generic;
mod owned;
mod record;
mod request;
mod spec;
mod status;
mod stored;
#[cfg(test)]
mod tests;

pub use count::{PodCount, PodCountError};
pub use generic::OwnedGeneric;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;
use kube_core::TypeMeta;
pub use owned::{REVISION_LABEL, ROLLOUT_LABEL, generic_name, revision_in_name};
pub use record::{REQUEST_EVENT_ANNOTATION, RequestEvent, RequestRecord};
pub use request::{HandledRequests, Request};
use serde::{Deserialize, Serialize};
pub use spec::{
    DEFAULT_BAKE, DEFAULT_DEADLINE, DEFAULT_PRIORITY, HealthQuery, OnFailure, RolloutSpec, Step,
};
pub use status::{
    Baseline, DroppedParameter, EXPIRED_CONDITION, Failure, Phase, PickedPod, QueryResult, Reason,
    RolloutStatus,
};
pub use stored::StoredRollout;

/// The service of a rollout that sets nothing. A command makes one for a moment, to see whether a controller answers.
pub const PROBE_SERVICE: &str = "(probe)";

/// A well-formed ConfigRollout. The CRD cannot check that a parameter's value is a scalar, so decoding may fail.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ConfigRollout {
    #[serde(flatten)]
    pub types: TypeMeta,
    pub metadata: ObjectMeta,
    pub spec: RolloutSpec,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<RolloutStatus>,
}
