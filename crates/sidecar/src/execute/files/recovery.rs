//! Puts back the backups that a sidecar left when it died during a change.

use std::{io, path::Path};

use configurator_core::Failure;

use super::{
    Swaps,
    backup::Backup,
    failed,
    overwrite::mend_overwrite,
    paths::Location,
    reached::{is_mounted_in_other_root, reach_in_entry},
    versioned::VersionedFolder,
};
use crate::{attached, roots::reach};

impl Swaps {
    /// Does nothing if the edit of `path` had not begun, or had been kept.
    pub fn restore_backup(&self, root: &Path, path: &Path, in_place: bool) -> Result<(), Failure> {
        let in_place = in_place || self.mounted.in_place.contains(path);
        let result = self.try_restore_backup(root, path, in_place);
        result.map_err(|error| failed("restore", path, &error))
    }

    fn try_restore_backup(&self, root: &Path, path: &Path, in_place: bool) -> io::Result<()> {
        let behind_links = reach(path)?;
        if behind_links.is_dir() {
            return self.restore_version(&behind_links);
        }
        let (root, path) = reach_in_entry(root, path)?;
        let in_place =
            in_place || is_mounted_in_other_root(&path) || attached::must_write_in_place(&path);
        restore_file(&self.locate_in_entry(&path, &root), in_place)
    }

    /// For a file in which a key is edited. Does nothing unless an edit in place was cut short.
    pub fn mend(&self, path: &Path) -> Result<(), Failure> {
        let Ok(location) = reach(path).and_then(|path| self.locate_behind_links(&path)) else {
            return Ok(());
        };
        mend_overwrite(&location).map_err(|error| failed("mend", path, &error))
    }

    /// Brings back the files of the old version, and then turns the link to it.
    fn restore_version(&self, path: &Path) -> io::Result<()> {
        let folder = VersionedFolder::new(path);
        let data_link = self.locate(&folder.data_link(), path);
        let Some(Backup::Link(name)) = Backup::recover(&data_link) else {
            return Ok(());
        };
        if let Some(version) = folder.version(&name) {
            for location in Location::all_in(&version, self.backup_folder.as_deref()) {
                restore_file(&location, false)?;
            }
        }
        Backup::Link(name).restore(&data_link, false)?;
        folder.tidy();
        Ok(())
    }
}

fn restore_file(location: &Location, in_place: bool) -> io::Result<()> {
    location.prepare()?;
    match Backup::recover(location) {
        Some(backup) => backup.restore(location, in_place),
        None => Ok(()),
    }
}
