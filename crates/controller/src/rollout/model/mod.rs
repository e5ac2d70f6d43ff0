//! The part of each ConfigRollout, Generic, Pod and ConfigReport that decisions need.

mod generic;
mod pod;
mod query;
mod rollout;
mod strategy;

pub use generic::OwnedGeneric;
pub use pod::Pod;
pub use query::{Answer, Query};
pub use rollout::{CheckedRollout, Revision};
pub use strategy::{Reach, Step, Strategy};
