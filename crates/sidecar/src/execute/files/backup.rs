//! Keeps what was at a path, out of the app's sight, until the change has passed or been taken back.
//!
//! A copy in the state folder is still there after `kill -9`. On a volume that could fill up meanwhile, a file also gets
//! an unnamed copy, which can be put back without writing a byte.

use std::{
    fs::{self, File},
    io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use tracing::debug;

use super::{
    entry::{Attributes, NewEntry, Owner, UnnamedFile, write_named},
    in_place::overwrite,
    paths::{Location, is_absent, is_out_of_room, log_leftover, remove_if_present},
};

/// With this much free, a volume is not expected to fill up during one change, and a second copy would only slow it.
const AMPLE_FREE_BYTES: u64 = 1024 * 1024 * 1024;

/// The copy that an undo will use.
pub enum Backup {
    Link(PathBuf),
    /// On the file's own volume.
    Reserved(UnnamedFile),
    /// In the state folder, at this path.
    Stored(PathBuf),
    /// There was room in neither place, or a copy was left by the first release.
    InMemory(Vec<u8>, Attributes),
}

impl Backup {
    /// Gives `None` if nothing is at `location`.
    pub fn take(location: &Location, may_reserve: bool) -> io::Result<Option<Self>> {
        location.remove_stored_backup();
        let path = &location.path;
        let metadata = match path.symlink_metadata() {
            Ok(metadata) => metadata,
            Err(error) if is_absent(&error) => return Ok(None),
            Err(error) => return Err(error),
        };
        if !metadata.is_file() && !metadata.is_symlink() {
            return Err(io::Error::other(
                "it is a device, a pipe or a socket, not a file",
            ));
        }

        let stored = store(path, location);
        if metadata.is_symlink() {
            return Self::read(path).map(Some);
        }
        let needs_reserve = stored.is_none() || !has_ample_room(location.folder());
        if may_reserve
            && needs_reserve
            && let Ok(Some(copy)) = UnnamedFile::write(
                location.folder(),
                File::open(path)?,
                Attributes::of(&metadata),
            )
        {
            return Ok(Some(Self::Reserved(copy)));
        }
        match stored {
            Some(stored) => Ok(Some(Self::Stored(stored))),
            None => Self::read(path).map(Some),
        }
    }

    /// Finds the backup of an edit that was cut short, and removes what else that edit left.
    pub fn recover(location: &Location) -> Option<Self> {
        let legacy_path = location.legacy("old");
        let legacy = Self::read(&legacy_path).ok();
        if legacy.is_some() {
            store(&legacy_path, location);
        }
        let leftovers = [legacy_path, location.legacy("copy"), location.legacy("new")];
        for leftover in leftovers
            .into_iter()
            .chain(location.temporary_in_state_folder())
        {
            log_leftover(remove_if_present(&leftover));
        }
        if legacy.is_some() {
            return legacy;
        }

        let stored = location.stored_backup()?;
        let metadata = stored.symlink_metadata().ok()?;
        if metadata.is_file() {
            Some(Self::Stored(stored.to_owned()))
        } else {
            Self::read(stored).ok()
        }
    }

    /// With `in_place`, the content goes back into the file that is there, if one is. If this fails, the copy in the
    /// state folder stays for the next try.
    pub fn restore(self, location: &Location, in_place: bool) -> io::Result<()> {
        match self {
            Self::Link(target) => NewEntry::Link(target).put(location)?,
            Self::Reserved(copy) => NewEntry::Written(copy).put(location)?,
            Self::Stored(path) => return Self::read(&path)?.restore(location, in_place),
            Self::InMemory(content, attributes) if in_place && location.is_plain_file() => {
                overwrite(&location.path, &content, attributes)?;
            }
            Self::InMemory(content, attributes) => write_back(location, &content, attributes)?,
        }
        location.remove_stored_backup();
        Ok(())
    }

    fn read(path: &Path) -> io::Result<Self> {
        let metadata = path.symlink_metadata()?;
        if metadata.is_symlink() {
            Ok(Self::Link(fs::read_link(path)?))
        } else {
            Ok(Self::InMemory(fs::read(path)?, Attributes::of(&metadata)))
        }
    }
}

fn has_ample_room(folder: &Path) -> bool {
    rustix::fs::statvfs(folder)
        .is_ok_and(|volume| volume.f_bavail.saturating_mul(volume.f_frsize) >= AMPLE_FREE_BYTES)
}

fn write_back(location: &Location, content: &[u8], attributes: Attributes) -> io::Result<()> {
    let write = || NewEntry::file(location, content, attributes)?.put(location);
    match write() {
        Err(error) if is_out_of_room(&error) => {
            // The refused file holds the only room that is ours to free.
            remove_if_present(&location.path)?;
            write()
        }
        result => result,
    }
}

/// Copies `source` into the state folder, and gives the copy's path. A full state folder must not hold up an undo, so
/// a failure is no error.
fn store(source: &Path, location: &Location) -> Option<PathBuf> {
    let stored = location.stored_backup()?;
    let temporary = location.temporary_in_state_folder()?;
    let result = location
        .create_backup_folder()
        .and_then(|()| copy(source, &temporary))
        .and_then(|()| fs::rename(&temporary, stored));
    if let Err(error) = result {
        debug!("cannot store a backup of {}: {error}", source.display());
        log_leftover(remove_if_present(&temporary));
        return None;
    }
    Some(stored.to_owned())
}

fn copy(source: &Path, destination: &Path) -> io::Result<()> {
    let metadata = source.symlink_metadata()?;
    if metadata.is_symlink() {
        remove_if_present(destination)?;
        return symlink(fs::read_link(source)?, destination);
    }
    let copy = write_named(
        destination,
        File::open(source)?,
        Attributes::of(&metadata).mode,
    )?;
    // If this fails, a warning about the file itself has been given.
    let _ = Owner::of(&metadata).apply(&copy);
    Ok(())
}
