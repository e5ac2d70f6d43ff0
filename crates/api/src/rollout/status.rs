//! A ConfigRollout's `status`: what people read, and all that the controller remembers.

use std::fmt;

use jiff::Timestamp;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::Condition;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use strum::{Display, EnumIter};

use super::{HandledRequests, RequestRecord};
use crate::{
    Scalar,
    conditions::{READY, RECONCILING, STALLED},
};

/// The type of the condition that a rollout has while it has an expiry. The CRD refuses such a rollout's status without
/// it, which stops a controller that would ignore the expiry.
pub const EXPIRED_CONDITION: &str = "Expired";

/// Write it with [`Self::to_patch`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct RolloutStatus {
    /// -1 until the controller has seen the rollout. The rest says nothing of a later generation.
    pub observed_generation: i64,
    pub phase: Phase,
    /// A [`Reason`]. A reader must expect words that it does not know.
    pub reason: String,
    /// The whole state in a sentence. It holds no countdown, so it changes only when something happens.
    pub message: String,
    pub revision: String,
    /// The last revision that completed, unless its Generic has been deleted.
    pub stable_revision: Option<String>,
    /// Counts the starts at the first step, of all revisions.
    pub attempt: u32,
    /// Counted from 1.
    pub step: usize,
    /// With the implied last one.
    pub steps: usize,
    /// Whether the current step has been promoted.
    pub approved: bool,
    /// Whether a promote has let the steps of this attempt take pods that are unhealthy already.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub accepts_unhealthy_pods: bool,
    /// Of a rollout with an expiry: stands for this attempt and its spec, but for the time of the expiry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub spec_hash: Option<String>,
    /// The live pods that it selects and that report the service.
    pub total_pods: usize,
    /// The pods that have the revision, or are about to.
    pub target_pods: usize,
    /// The pods that have applied the revision. When RolledBack, those that have yet to undo it.
    pub updated_pods: usize,
    /// `updatedPods/totalPods`, since a column of `kubectl get` can show only one field.
    pub progress: String,
    /// Set while pods have yet to apply it.
    pub deadline_at: Option<Timestamp>,
    /// Set once all of the step's pods have applied it.
    pub bake_ends_at: Option<Timestamp>,
    /// Set while it is AwaitingWindow.
    pub window_opens_at: Option<Timestamp>,
    /// Why it is RolledBack, or Held under `onFailure: Hold`.
    pub failure: Option<Failure>,
    pub queries: Vec<QueryResult>,
    /// What the stable revision sets and this one does not.
    pub dropped_parameters: Vec<DroppedParameter>,
    /// In the order in which they were picked. Empty once it is Complete or RolledBack.
    pub pods: Vec<PickedPod>,
    /// The pods of this attempt that ended badly with the change. They go on counting as unhealthy.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lost_pods: Vec<String>,
    /// The Generics of this attempt that have been seen to exist.
    pub generics: Vec<String>,
    pub stable_generic: Option<String>,
    pub handled: HandledRequests,
    /// The oldest first. It never becomes empty again, so a merge patch may leave an empty one out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub requests: Vec<RequestRecord>,
    pub conditions: Vec<Condition>,
}

impl RolloutStatus {
    /// A merge patch keeps any key that it does not name, so an absent field is sent as null.
    pub fn to_patch(&self) -> Value {
        let mut patch = json!(self);
        for field in ["acceptsUnhealthyPods", "specHash", "lostPods"] {
            if patch.get(field).is_none() {
                patch[field] = Value::Null;
            }
        }
        patch
    }

    pub fn has_reason(&self, reason: Reason) -> bool {
        self.reason == reason.to_string()
    }

    /// Whether the controller that wrote it knew of an expiry.
    pub fn tells_of_expiry(&self) -> bool {
        let mut conditions = self.conditions.iter();
        conditions.any(|condition| condition.type_ == EXPIRED_CONDITION)
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, Display, EnumIter)]
pub enum Phase {
    #[default]
    Progressing,
    AwaitingApproval,
    AwaitingWindow,
    /// With a `failure`, until someone acts. Without one, until the cause goes away.
    Held,
    Complete,
    RolledBack,
}

impl Phase {
    /// The type of the one condition that is true in this phase.
    pub fn true_condition(self) -> &'static str {
        match self {
            Self::Progressing | Self::AwaitingApproval | Self::AwaitingWindow => RECONCILING,
            Self::Held | Self::RolledBack => STALLED,
            Self::Complete => READY,
        }
    }
}

/// Statuses and Events carry these names, so none may be renamed. docs/guides/rollouts.md lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
pub enum Reason {
    NoPods,
    /// The step has only unhealthy pods to choose from. A promote lets it take them.
    NoHealthyPods,
    /// The last bake is over, and some pods do not run with the change. A promote completes it without them.
    AwaitingPods,
    Applying,
    Baking,
    /// The spec is the stable revision again, and pods have yet to undo another.
    Reverting,
    AwaitingApproval,
    AwaitingWindow,
    Complete,
    /// If it was not complete by then, this is a failure.
    Expired,

    // These hold a rollout until the cause goes away.
    InvalidSpec,
    NoPrometheus,
    Conflict,
    TooManyPods,
    Overridden,
    NoData,
    /// The API server does not take one of its Generics.
    WriteRefused,

    // These are failures.
    PodFailed,
    PodRejected,
    PodRestarted,
    PodUnready,
    PodEvicted,
    DeadlineExceeded,
    QueryFailed,
    Aborted,
    GenericDeleted,
}

/// Why a rollout stopped.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Failure {
    /// A [`Reason`].
    pub reason: String,
    /// The first unhealthy pod, if a pod is the cause.
    pub pod: Option<String>,
    /// The evidence, such as `container app restarted (Error, exit code 1)`. It does not repeat `pod`.
    pub message: String,
    pub time: Timestamp,
}

/// The last answer to one of `health.queries`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct QueryResult {
    pub name: String,
    /// The value nearest to a bound or beyond it, or why there is none.
    pub result: String,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct DroppedParameter {
    pub name: String,
    /// What the steps set it to. Without one, it leaves all pods at once when the rollout completes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<Scalar>,
}

/// A pod that gets the revision, and how it was before.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PickedPod {
    pub name: String,
    pub uid: String,
    /// The step that added it.
    pub step: usize,
    /// Of all its containers together.
    pub restarts: u32,
    pub baseline: Baseline,
    /// When a pod that is `Starting` was first seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub joined_at: Option<Timestamp>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Baseline {
    Healthy,
    /// It came during the last step, and has yet to turn ready with the change.
    Starting,
    /// Its restarts and its readiness say nothing of the change.
    Unhealthy,
}

/// `web-3: container app restarted`
impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.pod {
            Some(pod) => write!(f, "{pod}: {}", self.message),
            None => f.write_str(&self.message),
        }
    }
}
