//! The part of each ConfigRollout and Pod that decisions need.

mod matchers;
mod query;
mod rollout;
mod strategy;

pub use configurator_cluster::index::RolloutPod as Pod;
pub use query::{Answer, Query};
pub use rollout::{CheckedRollout, Revision};
pub use strategy::{Reach, Step, Strategy};
