//! Removes the temporary files of a sidecar that was killed between naming a new file and moving it into place.
//!
//! They are found by their names, since there may be no journal to tell of them.

use std::{fs, path::Path};

use configurator_config::Service;
use configurator_core::State;
use walkdir::WalkDir;

use super::{
    paths::{is_temporary, log_leftover, remove_if_present, temporary_beside},
    versioned::VersionedFolder,
};

/// Runs before the service's first change, and after its backups were restored.
pub fn remove_leftovers(service: &Service, state: &State) {
    let unrestored = state.applied.files_with_backups();
    for entries in service.files_by_path() {
        let path = &entries[0].path;
        if entries[0].source().is_none() {
            log_leftover(remove_if_present(&temporary_beside(path)));
            continue;
        }
        remove_temporaries_in(path);
        // The rollback of a switch that was cut short may still need the old version.
        if !unrestored.iter().any(|(_, unknown)| unknown == path) {
            VersionedFolder::new(path).remove_old_versions();
        }
    }
    for path in service.edited_paths().flat_map(fs::canonicalize) {
        log_leftover(remove_if_present(&temporary_beside(&path)));
    }
}

fn remove_temporaries_in(folder: &Path) {
    for entry in WalkDir::new(folder).into_iter().flatten() {
        if !entry.file_type().is_dir() && is_temporary(entry.file_name()) {
            log_leftover(remove_if_present(entry.path()));
        }
    }
}
