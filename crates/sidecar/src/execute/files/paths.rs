//! The paths that belong to one edited file: its own, its backup's and its temporary name.

use std::{
    collections::BTreeSet,
    ffi::OsStr,
    fs::{self},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
};

use configurator_util::digest::Digest;
use tracing::debug;
use walkdir::WalkDir;

use super::folders;
use crate::journal::create_private_folder;

const TEMPORARY_PREFIX: &str = "..new-";

pub struct Location {
    pub path: PathBuf,
    /// The folder that `path` may not leave.
    base: PathBuf,
    /// Without this, empty folders below `base` are ours to remove.
    pub keeps_folders: bool,
    stored: Option<StoredBackup>,
}

struct StoredBackup {
    /// The folder of all backups.
    folder: PathBuf,
    path: PathBuf,
}

impl Location {
    pub fn new(path: &Path, base: &Path, backup_folder: Option<&Path>) -> Self {
        let stored = backup_folder.map(|folder| StoredBackup {
            folder: folder.to_owned(),
            path: folder.join(id(path)),
        });
        Self {
            path: path.to_owned(),
            base: base.to_owned(),
            keeps_folders: false,
            stored,
        }
    }

    /// Each file in `folder`, at any depth, and each that was removed from it and has a backup. The backups keep their
    /// names, in a folder of their own, since nothing else would tell what those were.
    pub fn all_in(folder: &Path, backup_folder: Option<&Path>) -> Vec<Self> {
        let mut names = file_names(folder);
        if let Some(backups) = backup_folder {
            names.extend(file_names(&backups.join(id(folder))));
        }
        let locate = |name: &PathBuf| Self {
            path: folder.join(name),
            base: parent(folder).to_owned(),
            keeps_folders: false,
            stored: backup_folder.map(|backups| StoredBackup {
                folder: backups.to_owned(),
                path: backups.join(id(folder)).join(name),
            }),
        };
        names.iter().map(locate).collect()
    }

    /// Refuses a path that a link would lead out of its base. A folder at the path gives way only if it is an emptied
    /// one of ours.
    pub fn prepare(&self) -> io::Result<()> {
        if folders_between(&self.path, &self.base).any(Path::is_symlink) {
            return Err(io::Error::other(
                "one of its subfolders is a symlink, and files are not written through symlinks",
            ));
        }
        match self.path.symlink_metadata() {
            Ok(metadata) if metadata.is_dir() => folders::remove_emptied(&self.path),
            _ => Ok(()),
        }
    }

    /// Whether a file is there, and not a link to one.
    pub fn is_plain_file(&self) -> bool {
        let metadata = self.path.symlink_metadata();
        metadata.is_ok_and(|metadata| metadata.is_file())
    }

    /// Makes the file's folder if it is missing, and gives it.
    pub fn create_folder(&self) -> io::Result<&Path> {
        if !self.folder().is_dir() {
            fs::create_dir_all(&self.base)?;
            let subfolders: Vec<&Path> = folders_between(&self.path, &self.base).collect();
            subfolders.into_iter().rev().try_for_each(folders::create)?;
        }
        Ok(self.folder())
    }

    pub fn folder(&self) -> &Path {
        parent(&self.path)
    }

    /// Removes the file, and the folders that this leaves empty.
    pub fn remove(&self) -> io::Result<()> {
        if self.keeps_folders {
            return remove_if_present(&self.path);
        }
        remove_with_empty_folders(&self.path, &self.base)
    }

    /// A name that the app never sees. A rename from it works only if the state folder is on the same mount.
    pub fn temporary_in_state_folder(&self) -> Option<PathBuf> {
        let stored = self.stored.as_ref()?;
        Some(stored.folder.join(format!("{}.new", id(&self.path))))
    }

    pub fn stored_backup(&self) -> Option<&Path> {
        Some(&self.stored.as_ref()?.path)
    }

    pub fn create_backup_folder(&self) -> io::Result<()> {
        let Some(stored) = &self.stored else {
            return Ok(());
        };
        create_private_folder(parent(&stored.path))
    }

    pub fn remove_stored_backup(&self) {
        if let Some(stored) = &self.stored {
            log_leftover(remove_with_empty_folders(&stored.path, &stored.folder));
        }
    }

    /// Where the first release kept a file of that kind: `old`, `copy` or `new`.
    pub fn legacy(&self, kind: &str) -> PathBuf {
        self.base.join(format!("..{kind}-{}", id(&self.path)))
    }
}

/// A name in the file's own folder, from which a rename always works.
pub fn temporary_beside(path: &Path) -> PathBuf {
    parent(path).join(format!("{TEMPORARY_PREFIX}{}", id(path)))
}

/// Whether [`temporary_beside`] gives such names.
pub fn is_temporary(name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    let Some(digits) = name.strip_prefix(TEMPORARY_PREFIX) else {
        return false;
    };
    digits.len() == id(Path::new("")).len() && digits.bytes().all(|digit| digit.is_ascii_hexdigit())
}

fn id(path: &Path) -> String {
    Digest::of(path.as_os_str().as_encoded_bytes()).short()
}

fn parent(path: &Path) -> &Path {
    match path.parent() {
        Some(parent) if !parent.as_os_str().is_empty() => parent,
        _ => Path::new("."),
    }
}

/// The folders that hold `path`, innermost first, up to but without `base`.
fn folders_between<'a>(path: &'a Path, base: &'a Path) -> impl Iterator<Item = &'a Path> {
    path.ancestors()
        .skip(1)
        .take_while(move |folder| *folder != base)
}

/// Relative to `folder`.
fn file_names(folder: &Path) -> BTreeSet<PathBuf> {
    let mut names = BTreeSet::new();
    for entry in WalkDir::new(folder).min_depth(1).into_iter().flatten() {
        if !entry.file_type().is_dir() {
            names.insert(entry.relative_path().to_owned());
        }
    }
    names
}

fn remove_with_empty_folders(path: &Path, base: &Path) -> io::Result<()> {
    remove_if_present(path)?;
    for folder in folders_between(path, base) {
        if fs::remove_dir(folder).is_err() {
            break;
        }
    }
    Ok(())
}

pub fn remove_if_present(path: &Path) -> io::Result<()> {
    match fs::remove_file(path) {
        Err(error) if is_absent(&error) => Ok(()),
        result => result,
    }
}

/// A file is also gone if another has taken the name of its folder.
pub fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

pub fn is_out_of_room(error: &io::Error) -> bool {
    matches!(
        error.kind(),
        ErrorKind::StorageFull | ErrorKind::QuotaExceeded
    )
}

/// For cleaning up after ourselves, which must not fail a change.
pub fn log_leftover(result: io::Result<()>) {
    if let Err(error) = result {
        debug!("cannot remove a leftover file: {error}");
    }
}
