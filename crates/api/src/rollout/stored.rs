//! A ConfigRollout as the API server holds it.

use kube_core::{DynamicObject, ObjectMeta};
use serde::Deserialize;
use serde_json::json;

use super::{
    PROBE_SERVICE,
    owned::revision_in_name,
    request::Request,
    spec::{DEFAULT_PRIORITY, RolloutSpec},
    status::RolloutStatus,
};
use crate::{Generic, Keeper, status::ReportingPod};

/// Read part by part, so that a malformed rollout can still be shown, aborted and deleted.
#[derive(Clone, Debug)]
pub struct StoredRollout {
    pub metadata: ObjectMeta,
    /// What it sets on which pods once it is complete, as if it were a Generic, under its own name and author.
    pub as_generic: Generic,
    /// An error if a parameter's value is no scalar, which the CRD cannot refuse.
    pub spec: Result<RolloutSpec, String>,
    /// It may be about an earlier generation. See [`Self::current_status`].
    pub status: RolloutStatus,
    /// Why the status cannot be read, in which case `status` is empty.
    pub status_error: Option<String>,
}

impl StoredRollout {
    pub fn from_json(json: &str) -> Option<Self> {
        Self::from_object(serde_json::from_str(json).ok()?)
    }

    /// One that only a finalizer still holds counts as deleted: `None`.
    pub fn from_object(object: DynamicObject) -> Option<Self> {
        let spec = &object.data["spec"];
        let generic = json!({
            "metadata": object.metadata,
            "selector": spec["selector"],
            "spec": {
                "service": spec["service"],
                "config": spec["config"],
                "expiresAt": spec["expiresAt"],
                "priority": spec["priority"].as_i64().unwrap_or(DEFAULT_PRIORITY),
            },
        });
        let status = Option::<RolloutStatus>::deserialize(&object.data["status"]);
        Some(Self {
            metadata: object.metadata,
            as_generic: Generic::from_json(&generic.to_string())?,
            spec: RolloutSpec::deserialize(spec).map_err(|error| format!("spec: {error}")),
            status_error: status.as_ref().err().map(ToString::to_string),
            status: status.unwrap_or_default().unwrap_or_default(),
        })
    }

    pub fn name(&self) -> &str {
        &self.as_generic.name
    }

    pub fn namespace(&self) -> &str {
        self.metadata.namespace.as_deref().unwrap_or_default()
    }

    pub fn uid(&self) -> &str {
        &self.as_generic.uid
    }

    pub fn is_probe(&self) -> bool {
        self.as_generic.service.as_deref() == Ok(PROBE_SERVICE)
    }

    /// Whether it selects this pod, and the pod has its service.
    pub fn is_for(&self, namespace: &str, pod: ReportingPod) -> bool {
        namespace == self.namespace() && pod.result(&self.as_generic).is_some()
    }

    /// Whether the controller made this Generic, of the same namespace, to carry it out.
    pub fn owns(&self, generic: &Generic) -> bool {
        generic.author.keeper == Some(Keeper::Rollout) && self.owns_name(&generic.name)
    }

    /// For a Generic of which only the name is left.
    pub fn owns_name(&self, generic: &str) -> bool {
        revision_in_name(generic, self.name()).is_some()
    }

    /// The revision that the spec asks for, even if the controller has yet to see it.
    pub fn revision(&self) -> String {
        match &self.spec {
            Ok(spec) => spec.revision(),
            Err(_) => self.status.revision.clone(),
        }
    }

    /// The status, once the controller has seen the spec and every promote, abort and retry.
    pub fn current_status(&self) -> Option<&RolloutStatus> {
        let has_pending_request = Request::ALL
            .into_iter()
            .any(|request| self.is_pending(request));
        let is_observed = self.metadata.generation == Some(self.status.observed_generation);
        if is_observed && !has_pending_request {
            Some(&self.status)
        } else {
            None
        }
    }

    /// Whether this has been asked of the present revision, and the controller has yet to see that.
    pub fn is_pending(&self, request: Request) -> bool {
        let annotations = self.metadata.annotations.as_ref();
        let asked = annotations.and_then(|annotations| annotations.get(request.annotation()));
        asked.is_some_and(|value| {
            self.status.handled.get(request) != Some(value)
                && Request::revision_in(value) == self.revision()
        })
    }
}
