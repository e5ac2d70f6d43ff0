//! One module for each command.

pub mod complete;
pub mod doctor;
pub mod history;
pub mod inject;
pub mod knobs;
pub mod reapply;
pub mod rollout;
pub mod set;
pub mod status;
pub mod unset;
