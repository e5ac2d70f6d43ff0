//! A ConfigRollout's `spec`, field for field as its CRD declares it.

use std::{str::FromStr, time::Duration};

use configurator_util::{digest::Digest, text::head};
use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::LabelSelector;
use serde::{Deserialize, Serialize};
use serde_with::skip_serializing_none;

use super::{PodCount, PodCountError, owned::REVISION_DIGITS};
use crate::{object::GenericConfig, window::WindowSpec};

/// Below a Generic's default of 0, so that whoever is on call wins.
pub const DEFAULT_PRIORITY: i64 = -100;
pub const DEFAULT_BAKE: Duration = Duration::from_secs(60);
pub const DEFAULT_DEADLINE: Duration = Duration::from_secs(120);

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RolloutSpec {
    /// Immutable.
    pub selector: LabelSelector,
    /// Immutable.
    pub service: String,
    #[serde(default)]
    pub config: GenericConfig,
    pub priority: Option<i64>,
    /// Each of its Generics carries it, so pods keep to it without the controller.
    pub expires_at: Option<Timestamp>,
    /// From 1 to 32. A last step to all pods is implied.
    pub steps: Vec<Step>,
    /// For the steps that give none, and for the last.
    pub bake: Option<String>,
    pub health: Option<Health>,
    pub on_failure: Option<OnFailure>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub windows: Vec<WindowSpec>,
}

impl RolloutSpec {
    /// Eight hex digits that stand for what pods get: the parameters and their priority.
    ///
    /// Statuses store it, so it may never change. `8` and `"8"` are one revision, as they are one value.
    pub fn revision(&self) -> String {
        let mut parts = vec![self.priority.unwrap_or(DEFAULT_PRIORITY).to_string()];
        for (name, value) in &self.config.parameters {
            parts.extend([name.clone(), value.to_string()]);
        }
        head(&Digest::of_all(parts).short(), REVISION_DIGITS).to_owned()
    }
}

/// It has either `pods` or `selector`.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Step {
    /// How many pods have the change at this step, with those of earlier steps.
    pub pods: Option<PodCount>,
    /// Adds the rollout's pods that match this too.
    pub selector: Option<LabelSelector>,
    /// How long the pods must stay healthy once all have the change.
    pub bake: Option<String>,
    /// Whether it waits for a promote after its bake.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub approve: bool,
}

/// Reads one item of `--steps 1,10%,50%`.
impl FromStr for Step {
    type Err = PodCountError;

    fn from_str(text: &str) -> Result<Self, PodCountError> {
        let pods: PodCount = text.parse()?;
        if pods.is_zero() {
            return Err(PodCountError::EmptyStep(pods));
        }
        Ok(Self {
            pods: Some(pods),
            ..Self::default()
        })
    }
}

#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Health {
    /// Of the pods that have the change. The default is 0.
    pub max_unhealthy: Option<PodCount>,
    /// How long a step's pods may take to apply the change.
    pub deadline: Option<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub queries: Vec<HealthQuery>,
}

/// A PromQL query, each of whose values must stay within the bounds.
#[skip_serializing_none]
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct HealthQuery {
    pub name: String,
    pub query: String,
    pub min: Option<f64>,
    pub max: Option<f64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum OnFailure {
    #[default]
    RollBack,
    Hold,
}
