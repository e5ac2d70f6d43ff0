//! What a change does to the world. The model tests put a simulated app behind it.

use std::{path::Path, time::Duration};

use configurator_config::{File, Process, Scope};
use configurator_util::time::Now;

use crate::{Edit, Failure, Stage, State, Task};

#[expect(
    async_fn_in_trait,
    reason = "no caller moves these futures to another thread"
)]
pub trait Effects {
    fn now(&self) -> Now;

    /// Clock ticks since boot.
    fn ticks(&self) -> u64;

    async fn pause(&mut self, time: Duration);

    /// Whether this is still the app's process.
    fn is_running(&self, process: &Process) -> bool;

    /// Writes the journal.
    fn save(&mut self, state: &State) -> Result<(), Failure>;

    fn edit(&mut self, edit: &Edit) -> Result<(), Failure>;

    /// Lets the edits of this change stand.
    fn keep_edits(&mut self, edits: &[Edit]);

    /// Rolls the edits of this change back. Tells whether it left any new file in place.
    fn undo_edits(&mut self, new_files: NewFiles) -> Result<bool, Failure>;

    /// Puts back what was at `path`, which belongs to `entry`, before an edit that was cut short.
    fn restore_backup(&mut self, entry: &File, path: &Path) -> Result<(), Failure>;

    /// Gives what the task printed, or the first capture of its `match`.
    async fn run(&mut self, task: &Task, scope: &Scope, stage: Stage) -> Result<String, TaskError>;

    /// Repeats the task until it passes, or until its own timeout or `limit` is up.
    async fn verify(&mut self, task: &Task, scope: &Scope, limit: Duration) -> Result<(), Failure>;

    /// The same, until its own timeout is up or the process of `scope` has exited.
    async fn verify_until_exit(&mut self, task: &Task, scope: &Scope) -> Result<(), Failure>;
}

/// What a rollback does with a file that did not exist before the change.
#[derive(Clone, Copy, PartialEq)]
pub enum NewFiles {
    Remove,
    Keep,
}

/// How far a failed action got.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delivery {
    /// Nothing reached the app, which may just not be up yet.
    Unreachable,
    /// It had no effect, and waiting will not help.
    NotStarted,
    /// It may have had an effect.
    Started,
}

pub struct TaskError {
    pub failure: Failure,
    pub delivery: Delivery,
}
