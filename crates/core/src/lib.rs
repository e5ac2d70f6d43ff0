//! Decides what a service changes, and in which order. Nothing here reads a clock, a file or the network: that is
//! behind [`Effects`].
//!
//! A service's loop calls [`State::observe`], then [`plan`], then runs the [`Change`] and hands its
//! [`Outcome`] to [`State::record`].
//!
//! Each input has a version that is applied and a latest version. Each difference between the two
//! is a `WorkItem`. The retry queue picks a batch of items, and a change tries that batch on top
//! of what is applied.

mod applied;
mod artifact;
mod change;
mod context;
mod copied_file;
mod crash;
mod desired;
mod diff;
pub mod drift;
mod edit_cache;
mod edited_file;
mod execute;
mod failure;
mod folder;
mod inputs;
pub mod journal;
mod outcome;
mod owner_values;
mod plan;
pub mod readings;
mod reason;
mod render;
mod resolved;
mod retry;
mod state;
mod status;
#[cfg(test)]
mod tests;
mod throttle;
pub mod undo_record;
mod work_item;

pub use applied::Setting;
pub use artifact::{Artifact, Content, Edit};
pub use change::{Attempt, Change, Steps, Task};
pub use copied_file::{CopyBase, SetKey, overlay};
pub use crash::ChildCrash;
pub use diff::Diff;
pub use edit_cache::EditCache;
pub use execute::{Delivery, Effects, NewFiles, TaskError, execute, restore_backups};
pub use failure::{Failure, Stage};
pub use inputs::{
    ExistingFile, FoundFiles, Inputs, Mode, SourceCache, SourceObjects, UnreadableFile,
};
pub use outcome::Outcome;
pub use plan::{Next, plan};
pub use reason::Reason;
pub use state::State;
pub use status::{LeftOutObject, Status};
