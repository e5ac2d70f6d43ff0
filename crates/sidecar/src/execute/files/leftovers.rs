//! Removes the temporary files of a sidecar that was killed between naming a new file and moving it into place.
//!
//! They are found by their names, since there may be no journal to tell of them.

use std::{
    collections::BTreeSet,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    thread,
    time::Duration,
};

use configurator_config::Service;
use configurator_core::State;
use walkdir::WalkDir;

use super::{
    paths::{is_temporary, log_leftover, remove_if_present, temporary_beside},
    versioned::VersionedFolder,
};
use crate::roots::{canonicalize, reach, reach_entry};

/// A live sidecar renames its temporary file at once.
const MAX_TEMPORARY_AGE: Duration = Duration::from_secs(1);

/// Runs before the service's first change, and after its backups were restored.
pub fn remove_leftovers(service: &Service, state: &State) {
    let unrestored = state.applied.files_with_backups();
    for entries in service.files_by_path() {
        let path = &entries[0].path;
        if entries[0].source().is_none() {
            log_leftover(
                reach_entry(path).and_then(|file| remove_if_present(&temporary_beside(&file))),
            );
            continue;
        }
        let Ok(folder) = reach(path) else {
            continue;
        };
        remove_temporaries_in(&folder);
        // The rollback of a switch that was cut short may still need the old version.
        if !unrestored.iter().any(|(_, unknown)| unknown == path) {
            VersionedFolder::new(&folder).remove_old_versions();
        }
    }
    let edited = service.edited_paths().flat_map(reach);
    for path in edited.flat_map(|path| canonicalize(&path)) {
        log_leftover(remove_if_present(&temporary_beside(&path)));
    }
}

/// Another sidecar may share the folder, and be about to move a temporary file of its own into place.
fn remove_temporaries_in(folder: &Path) {
    let found = temporaries_in(folder);
    if found.is_empty() {
        return;
    }
    thread::sleep(MAX_TEMPORARY_AGE);
    for (path, _changed_at) in found.intersection(&temporaries_in(folder)) {
        log_leftover(remove_if_present(path));
    }
}

/// Each with its change time, which tells it from a later file of the same name.
fn temporaries_in(folder: &Path) -> BTreeSet<(PathBuf, (i64, i64))> {
    let mut temporaries = BTreeSet::new();
    for entry in WalkDir::new(folder).into_iter().flatten() {
        if !entry.file_type().is_dir()
            && is_temporary(entry.file_name())
            && let Ok(metadata) = entry.path().symlink_metadata()
        {
            let changed_at = (metadata.ctime(), metadata.ctime_nsec());
            temporaries.insert((entry.path().to_owned(), changed_at));
        }
    }
    temporaries
}
