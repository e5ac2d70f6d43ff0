//! The part of each ConfigRollout and Pod that decisions need.

mod pod;
mod query;
mod rollout;
mod strategy;

pub use pod::Pod;
pub use query::{Answer, Query};
pub use rollout::{CheckedRollout, Revision};
pub use strategy::{Reach, Step, Strategy};
