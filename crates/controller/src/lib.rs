//! The controller. `status` keeps each Generic's status up to date, `rollout` carries out ConfigRollouts, and `agents`
//! replaces agents that have died. All read the one index of Generics, Pods and ConfigReports that `run` feeds.

mod agents;
mod rollout;
mod run;
mod status;

pub use rollout::{Prometheus, PrometheusOptions};
pub use run::{ControllerOptions, run};

/// The controller's name in `managedFields`.
const FIELD_MANAGER: &str = "configurator-controller";
