//! A Generic that a ConfigRollout owns.

use k8s_openapi::{Resource, apimachinery::pkg::apis::meta::v1::ObjectMeta};

use super::owned::ROLLOUT_LABEL;
use crate::{ConfigRollout, Generic, Scalar, object::metadata_of};

#[derive(Clone, Debug)]
pub struct OwnedGeneric {
    pub generic: Generic,
    /// Whole, so that an update keeps what others have added.
    pub metadata: ObjectMeta,
    /// The name of its ConfigRollout.
    pub rollout: String,
    pub rollout_uid: String,
}

impl OwnedGeneric {
    /// `None` for one that is being deleted, or that `kubectl delete --cascade=orphan` has set free.
    pub fn from_json(json: &str) -> Option<Self> {
        let mut metadata = metadata_of(json)?;
        metadata.managed_fields = None;
        let rollout = metadata.labels.as_ref()?.get(ROLLOUT_LABEL)?.clone();
        let mut owners = metadata.owner_references.iter().flatten();
        let owner =
            owners.find(|owner| owner.kind == ConfigRollout::KIND && owner.name == rollout)?;
        Some(Self {
            generic: Generic::from_json(json)?,
            rollout,
            rollout_uid: owner.uid.clone(),
            metadata,
        })
    }

    pub fn name(&self) -> &str {
        &self.generic.name
    }

    /// `None` if it reaches every pod that it selects.
    pub fn pod_names(&self) -> Option<&[String]> {
        match &self.generic.selector {
            Ok(selector) => selector.pod_names.as_deref(),
            Err(_) => Some(&[]),
        }
    }

    pub fn parameters(&self) -> &[(String, Scalar)] {
        self.generic.parameters.as_deref().unwrap_or_default()
    }
}
