//! The controller. `status` keeps each Generic's status up to date, and `rollout` carries out ConfigRollouts. Both read
//! the one index of Generics, Pods and ConfigReports that `run` feeds.

mod rollout;
mod run;
mod status;

pub use rollout::Prometheus;
pub use run::{ControllerOptions, run};

/// The controller's name in `managedFields`.
const FIELD_MANAGER: &str = "configurator-controller";
