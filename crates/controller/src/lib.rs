//! The controller. `status` keeps each Generic's status up to date, and `rollout` carries out ConfigRollouts.

mod rollout;
mod status;

pub use rollout::RolloutController;
pub use status::Controller;
