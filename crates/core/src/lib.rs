//! Decides what a service changes, and in which order. Nothing here reads a clock, a file or the network: that is
//! behind [`Effects`].
//!
//! A service's loop calls [`State::observe`], then [`plan`], then runs the [`Change`] and hands its
//! [`Outcome`] to [`State::record`].
//!
//! Each input has a version that is applied and a latest version. Each difference between the two
//! is a `WorkItem`. The retry queue picks a batch of items, and a change tries that batch on top
//! of what is applied.
//!
//! The one read that the core can cause is of a large value in the spool. It always returns the same bytes.
//!
//! # The main types, in the order that the loop uses them
//!
//! - `Inputs`: everything known right now: the config, the pod, the Generics, a `SourceCache` for each source, the
//!   process, the disk and the time. Waits use the monotonic clock, and only expiry the wall clock.
//! - `State`: everything remembered: the next three types, a `Throttle` for `debounce` and feedback loops, a
//!   `DriftTracker` and a `CrashGuard`.
//! - `DesiredState`: the pod and its Generics as last seen. `Applicability` says whether a Generic applies to this
//!   pod.
//! - `AppliedState`: what is in effect and how to undo it: the `BaseInputs`, a `GenericVersion` for each Generic,
//!   `AppliedFiles`, `AppliedParameters` and `PendingReloads`.
//! - `RetryQueue`: a `RetryEntry` with its `Budget` for each failed item, and the current search for a bad input. It
//!   picks the next batch.
//! - `PlanContext`: references to the inputs, the desired state and the applied state, for the steps of `plan`.
//! - `ResolvedState`: one version of every input, and the `Winner` of each parameter.
//! - `RenderedFiles`: the files for a `ResolvedState`: an `Artifact` for each that the sidecar writes, and an
//!   `EditedFile` for each in which it edits a key. Comparing them with the disk gives `Edit`s.
//! - `Diff`: a `WorkItem` for each difference between desired and applied: a new version of an input, a `Removal`, or
//!   a repair (`Files`, `Parameter` or `Reload`). Removals and repairs are retried until they work.
//! - `Batch`: the items that are tried together, and the `BatchKind` that says why. A batch and its `Change` form an
//!   `Attempt`.
//! - `Change`: what to do for a batch: `Apply`, `Retry`, `Undo`, `Stage`, `StageUndo`, `Trial` or `Probe`. For
//!   `Invalid` and `KnownBad`, nothing runs.
//! - `Update`, `Steps`: the target state and the steps to reach it: file edits, a `ParameterChange` for each
//!   parameter and a `Task` for each action.
//! - `Outcome`: how the change ended: the `Failure` and its `Stage` if it was refused, a `StepError` for each step
//!   that is still to do, and what `get` found.
//! - `DriftCheck`: the `get` and `verify` actions that run alongside the loop. Their `DriftReadings` reveal each
//!   `Drift`.
//! - `CrashGuard`: which changes the app has yet to stay up with, and which are held back since it crashed.
//!   `crash/mod.rs` has the rule.
//! - `ReadingTracker`: what `configurator get` shows. From a `Snapshot` of the idle loop it picks each `Survey`,
//!   which `sidecar/src/reader.rs` runs alongside the loop.
//! - `Status`: what is reported, with a `Reason` for each message.
//!
//! `state/commit.rs` and `state/unfinished.rs` show what a success and a failure do to the applied state.
//!
//! # Words
//!
//! - base inputs: all inputs except Generics: the config, the pod's labels and the sources.
//! - staged: written and checked, but not loaded by the app. Either there is no process (`Change::Stage`), or the
//!   reload did not reach it.
//! - trial: a change that is written, checked and rolled back without a reload.
//! - probe: a `verify` of the applied state, to find out whether the app is healthy.
//! - fingerprint: a hash of the files and commands of a change.
//! - runner-up: the Generic whose value takes over when the winner is removed.
//! - eviction: undoing a Generic because it blocks the undo of another.
//! - reading: what a program, or else its edited file, says that a parameter is now.
//! - footprint: the values of ours that a program may have saved, and so may start with.
//! - exposure: a time in which the files held a value that was then refused.
//! - base, copy: a read-only file, and the file that the app reads in its place.
//! - retired: said of a parameter that was removed from the config and is not undone yet.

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
mod offered;
mod outcome;
mod owner_values;
mod plan;
pub mod readings;
mod reason;
mod render;
mod resolved;
mod retry;
mod shared_map;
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
pub use folder::FolderCache;
pub use inputs::{
    ExistingFile, FoundFiles, Inputs, Mode, SourceCache, SourceObjects, UnreadableFile,
};
pub use outcome::Outcome;
pub use plan::{Next, plan};
pub use reason::Reason;
pub use shared_map::SharedMap;
pub use state::State;
pub use status::{LeftOutObject, Status};
