//! Decides where a journal's lasting copy is, and from when.

use std::{
    fs,
    os::unix::fs::{MetadataExt, lchown},
    path::{Path, PathBuf},
};

use configurator_core::State;
use rustix::process::geteuid;
use tracing::warn;

use super::{create_private_folder, state_dir::journal_file_name};
use crate::{attached, roots::reach, volumes::is_on_no_volume};

/// The default `journal` of the recipe `postgresql` in release 0.1.0, which kept no undo records.
const FORMER_FOLDER: &str = "/var/lib/postgresql/configurator";

/// The copy that an earlier sidecar has left, if any.
pub fn existing_copy(service: &str, folder: Option<&Path>) -> Option<PathBuf> {
    let file_name = journal_file_name(service);
    match folder {
        // One that cannot be looked at is an error for whoever reads it.
        Some(folder) => {
            let path = reach(&folder.join(file_name)).ok()?;
            path.try_exists().unwrap_or(true).then_some(path)
        }
        None => Some(Path::new(FORMER_FOLDER).join(file_name)).filter(|path| is_ours(path)),
    }
}

/// A journal holds commands that the sidecar runs, and no config has asked for this one.
fn is_ours(path: &Path) -> bool {
    let found = path.symlink_metadata();
    found.is_ok_and(|file| file.uid() == geteuid().as_raw())
}

/// Where the copy of this state belongs, if anywhere. `current` is where it has been so far.
pub fn wanted_copy(state: &State, current: Option<&Path>) -> Option<PathBuf> {
    let service = state.service();
    let Some(folder) = &service.journal else {
        let former = current.filter(|path| path.parent() == Some(Path::new(FORMER_FOLDER)))?;
        return has_values(state).then(|| former.to_owned());
    };
    let configured = folder.join(journal_file_name(&service.name));
    let Ok(path) = reach(&configured) else {
        return current.map(Path::to_owned);
    };
    if current == Some(&path) || path.exists() {
        return Some(path);
    }
    // initdb and its like refuse or skip a folder that holds anything, and the sidecar starts before they run.
    let app_has_started = service.process.is_none() || state.applied.process.is_some();
    let has_anything_to_tell = has_values(state) || service.selected_folders().next().is_some();
    if !app_has_started || !has_anything_to_tell {
        return None;
    }
    if let Some(notes) = attached::found_notes()
        && let Err(error) = notes.note(&configured)
    {
        warn!(
            "{} will stay when the agent leaves: {error}",
            configured.display()
        );
    }
    // No later pod could read it there, so no change should wait for it.
    if is_on_no_volume(folder) && create_private_folder(path.parent()?).is_err() {
        return None;
    }
    Some(path)
}

fn has_values(state: &State) -> bool {
    !state.applied.settings().is_empty()
}

/// pg_basebackup fails on anything in PostgreSQL's data that its user cannot read, such as what root has made there.
pub fn leave_to_owner_of_data(copy: &Path) {
    let is_data = |folder: &&Path| folder.join("PG_VERSION").exists();
    let Some(data) = copy.ancestors().find(is_data) else {
        return;
    };
    let Ok(owner) = fs::metadata(data) else {
        return;
    };
    for path in copy.ancestors().take_while(|path| *path != data) {
        // Only root can do this, and only root can have written there as another user.
        let _ = lchown(path, Some(owner.uid()), None);
    }
}
