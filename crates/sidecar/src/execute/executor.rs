//! The real files, processes and journal that a service's changes are made on.

use std::{
    path::{Path, PathBuf},
    time::Duration,
};

use configurator_config::{File, Process, Scope};
use configurator_core::{Edit, Effects, Failure, NewFiles, Stage, State, Task, TaskError};
use configurator_util::time::Now;

use super::{disk::Disk, existing_file::ExistingFiles, files::Swaps};
use crate::{
    actions::ActionRunner,
    copies::announce_edit,
    journal::{Journal, StateDir},
    process, roots,
    volumes::UndoRecords,
};

pub struct Executor {
    pub runner: ActionRunner,
    pub journal: Journal,
    pub records: UndoRecords,
    pub disk: Disk,
    pub existing_files: ExistingFiles,
    /// The edits of the change that is under way.
    pub swaps: Swaps,
    /// The files in which that change has edited keys.
    edited_paths: Vec<PathBuf>,
    has_run_task_since_edit: bool,
}

impl Executor {
    pub fn new(runner: ActionRunner, journal: Journal, state_dir: &StateDir) -> Self {
        Self {
            runner,
            journal,
            records: UndoRecords::new(state_dir.path()),
            disk: Disk::default(),
            existing_files: ExistingFiles::default(),
            edited_paths: Vec::new(),
            swaps: Swaps::new(state_dir.file("backups")),
            has_run_task_since_edit: false,
        }
    }
}

impl Effects for Executor {
    fn now(&self) -> Now {
        Now::read()
    }

    fn ticks(&self) -> u64 {
        process::ticks()
    }

    async fn pause(&mut self, time: Duration) {
        tokio::time::sleep(time).await;
    }

    fn is_running(&self, process: &Process) -> bool {
        let followed = self.runner.followed.borrow();
        followed
            .as_ref()
            .is_some_and(|found| !found.is_stale() && found.process.is(process))
    }

    fn save(&mut self, state: &State) -> Result<(), Failure> {
        self.records.write(state);
        self.journal
            .save(state)
            .map_err(|error| Failure::new(Stage::Write, error.to_string()))
    }

    fn edit(&mut self, edit: &Edit) -> Result<(), Failure> {
        self.has_run_task_since_edit = false;
        self.existing_files.forget(&edit.path);
        self.swaps.make(edit)?;
        if edit.is_key_edit() {
            announce_edit(&edit.path);
            self.edited_paths.push(edit.path.clone());
        }
        Ok(())
    }

    fn keep_edits(&mut self, edits: &[Edit]) {
        self.swaps.keep();
        self.edited_paths.clear();
        for edit in edits {
            // Only a task can have consumed a file. One that someone else has deleted is written again.
            if self.has_run_task_since_edit
                || roots::reach(&edit.path).is_ok_and(|path| path.exists())
            {
                self.disk.trust(edit);
            }
        }
    }

    fn undo_edits(&mut self, new_files: NewFiles) -> Result<bool, Failure> {
        let result = self.swaps.undo(new_files == NewFiles::Keep);
        for path in self.edited_paths.drain(..) {
            announce_edit(&path);
        }
        result
    }

    fn restore_backup(&mut self, entry: &File, path: &Path) -> Result<(), Failure> {
        self.swaps.restore_backup(&entry.path, path, entry.in_place)
    }

    async fn run(&mut self, task: &Task, scope: &Scope, stage: Stage) -> Result<String, TaskError> {
        self.has_run_task_since_edit = true;
        self.runner.run_task(task, scope, stage).await
    }

    async fn verify(&mut self, task: &Task, scope: &Scope, limit: Duration) -> Result<(), Failure> {
        self.runner.verify(task, scope, limit).await
    }

    async fn verify_until_exit(&mut self, task: &Task, scope: &Scope) -> Result<(), Failure> {
        let mut followed = self.runner.followed.clone();
        let exit = followed.wait_for(|found| {
            let process = scope.process.as_ref();
            process.is_some_and(|process| {
                found
                    .as_ref()
                    .is_none_or(|found| !found.process.is(process))
            })
        });
        tokio::select! {
            result = self.runner.verify(task, scope, Duration::MAX) => result,
            Ok(_) = exit => {
                let summary = format!("the process exited before {} passed", task.label());
                Err(Failure::new(Stage::Verify, summary))
            }
        }
    }
}
