//! Edits files so that no reader sees half of one, and so that each edit can be taken back.
//!
//! An app may read every entry of its folder, so nothing of ours is kept there: a new file has no name until it is
//! whole, and a backup has none at all, or is in the state folder. The exception is the
//! [note of a write in place](lasting_note), which is gone before any command runs.

mod backup;
mod copy;
mod edited;
mod entry;
mod folders;
mod in_place;
mod lasting_note;
mod leftovers;
mod mounted;
mod overwrite;
mod paths;
mod reached;
mod recovery;
mod tear_marker;
#[cfg(test)]
mod tests;
pub mod versioned;

use std::{
    collections::BTreeMap,
    fs::{self, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use configurator_api::Blob;
use configurator_config::FileOwner;
use configurator_core::{Artifact, Content, Edit, Failure, Stage, undo_record::KeyChanges};
use configurator_util::digest::Digest;

use self::{
    backup::Backup,
    edited::{EditedSwap, changed_meanwhile},
    entry::{Attributes, NewEntry, check_owner},
    paths::Location,
    reached::{as_reached, is_mounted_in_other_root},
    versioned::VersionedFolder,
};
pub use self::{
    copy::write_copy,
    entry::write_beside,
    lasting_note::mend_from_volume,
    leftovers::remove_leftovers,
    reached::{note_what_is_there, reach_in_entry},
};
use crate::{
    attached,
    blank_file::is_blank,
    file_error::{explain, explain_read_only_edit},
    roots,
    volumes::MountedFiles,
};

/// Each backup that reserves its room on the volume holds a file descriptor.
const MAX_RESERVED_BACKUPS: usize = 128;

/// The edits of the change that is under way. [`Self::keep`] or [`Self::undo`] ends it.
pub struct Swaps {
    /// Where backups outlive this process. Without it, a change that is cut short cannot be taken back.
    backup_folder: Option<PathBuf>,
    done: Vec<Swap>,
    versioned_folders: Vec<VersionedFolder>,
    edited: Vec<EditedSwap>,
    /// What the change does to each file that others write to as well.
    pub key_changes: BTreeMap<PathBuf, KeyChanges>,
    pub mounted: Arc<MountedFiles>,
    /// The paths that the change has written.
    written: Vec<PathBuf>,
}

/// One path that was replaced or removed.
struct Swap {
    location: Location,
    /// `None` if nothing was there.
    backup: Option<Backup>,
    in_place: bool,
}

impl Swaps {
    /// `backup_folder` is in the state folder, and is made when it is first needed.
    pub fn new(backup_folder: Option<PathBuf>) -> Self {
        Self {
            backup_folder,
            done: Vec::new(),
            versioned_folders: Vec::new(),
            edited: Vec::new(),
            key_changes: BTreeMap::new(),
            mounted: Arc::default(),
            written: Vec::new(),
        }
    }

    pub fn make(&mut self, edit: &Edit) -> Result<(), Failure> {
        self.try_make(edit).map_err(|error| {
            if edit.is_key_edit() && error.kind() == io::ErrorKind::ReadOnlyFilesystem {
                return Failure::new(Stage::Write, explain_read_only_edit(&edit.root));
            }
            failed("write", &edit.root, &error)
        })?;
        self.update_replaced(&edit.path);
        self.written.push(edit.path.clone());
        Ok(())
    }

    /// Lets the edits stand.
    pub fn keep(&mut self) {
        self.written = Vec::new();
        self.edited.drain(..).for_each(EditedSwap::keep);
        for swap in self.done.drain(..) {
            swap.location.remove_stored_backup();
        }
        for folder in self.versioned_folders.drain(..) {
            folder.tidy();
        }
    }

    /// Takes the edits back, last first. Tells whether any file was left because it is new and `spare_new` is set.
    pub fn undo(&mut self, spare_new: bool) -> Result<bool, Failure> {
        let versioned_folders = std::mem::take(&mut self.versioned_folders);
        let mut spared_any = false;
        let mut first_error = None;
        // All are tried, whatever becomes of one.
        while let Some(Swap {
            location,
            backup,
            in_place,
        }) = self.done.pop()
        {
            let result = match backup {
                Some(backup) => backup.restore(&location, in_place),
                None if spare_new => {
                    spared_any = true;
                    Ok(())
                }
                None => location.remove(),
            };
            if let Err(error) = result {
                first_error.get_or_insert(failed("restore", &location.path, &error));
            }
        }
        for mut swap in self.edited.drain(..) {
            if let Err(error) = swap.undo() {
                first_error.get_or_insert(failed("restore", &swap.location.path, &error));
            }
        }
        for path in std::mem::take(&mut self.written) {
            self.update_replaced(&path);
        }
        if let Some(error) = first_error {
            return Err(error);
        }
        for folder in versioned_folders {
            folder.tidy();
        }
        Ok(spared_any)
    }

    fn try_make(&mut self, edit: &Edit) -> io::Result<()> {
        note_what_is_there(edit)?;
        let changes = self.key_changes.remove(&edit.path);
        let is_mounted = self.mounted.in_place.contains(&edit.path);
        let edit = &as_reached(edit)?;
        let is_mounted = is_mounted || is_mounted_in_other_root(&edit.path);
        if edit.unknown && edit.creates_file {
            // What the edit that was cut short left has never passed, and must not become a backup.
            let location = self.locate_edit(edit);
            location.prepare()?;
            location.remove_stored_backup();
            // A file that is mounted by itself cannot be removed.
            if !is_mounted {
                location.remove()?;
            }
        }
        let Some(artifact) = &edit.artifact else {
            return self.swap(self.locate_edit(edit), None, edit.unknown);
        };
        match &artifact.content {
            Content::File(blob) => {
                let in_place =
                    artifact.in_place || is_mounted || attached::must_write_in_place(&edit.path);
                match changes {
                    Some(changes) => self.edit_keys(edit, blob, changes, in_place),
                    None => self.write_file(edit, blob, artifact, in_place),
                }
            }
            Content::Folder(files) => self.switch_folder(&edit.path, files, artifact, edit.unknown),
        }
    }

    fn locate_edit(&self, edit: &Edit) -> Location {
        let mut location = self.locate_in_entry(&edit.path, &edit.root);
        location.keeps_folders = edit.keeps_folders;
        location
    }

    /// `root` is the `path` in the config, which is the file itself or a folder that holds it.
    fn locate_in_entry(&self, path: &Path, root: &Path) -> Location {
        match path.parent() {
            Some(parent) if path == root => self.locate(path, parent),
            _ => self.locate(path, root),
        }
    }

    fn locate(&self, path: &Path, base: &Path) -> Location {
        Location::new(path, base, self.backup_folder.as_deref())
    }

    fn edit_keys(
        &mut self,
        edit: &Edit,
        blob: &Blob,
        changes: KeyChanges,
        in_place: bool,
    ) -> io::Result<()> {
        let mut swap = EditedSwap::new(self.locate_behind_links(&edit.path)?, changes, in_place);
        let result = swap.make(&blob.read()?);
        self.edited.push(swap);
        result.and_then(|()| check_owner(&edit.path, edit.owner()))
    }

    fn write_file(
        &mut self,
        edit: &Edit,
        blob: &Blob,
        artifact: &Artifact,
        in_place: bool,
    ) -> io::Result<()> {
        let location = match artifact.edited_from {
            Some(content) => self.locate_unchanged(&edit.path, content)?,
            None => self.locate_edit(edit),
        };
        location.prepare()?;
        let path = location.path.clone();
        // A new journal knows none of the files that an earlier run left, and would back up each of them.
        if edit.creates_file && holds(&path, artifact) {
            return Ok(());
        }
        let content = blob.read()?;
        let attributes = Attributes::for_new_version(&path, artifact);
        if in_place && location.is_plain_file() {
            let (backup, _) = back_up(&location, edit.unknown, false)?;
            // Half a write must be rolled back too.
            self.done.push(Swap {
                location,
                backup,
                in_place: true,
            });
            in_place::overwrite(&path, &content, attributes)?;
        } else {
            let entry = NewEntry::file(&location, &content, attributes)?;
            self.swap(location, Some(entry), edit.unknown)?;
        }
        check_owner(&path, artifact.owner)
    }

    /// Finds a file that is not ours behind any links, which must stay links.
    fn locate_behind_links(&self, path: &Path) -> io::Result<Location> {
        let path = roots::canonicalize(path)?;
        Ok(self.locate(&path, path.parent().unwrap_or(&path)))
    }

    fn locate_unchanged(&self, path: &Path, content: Digest) -> io::Result<Location> {
        if Digest::of(&fs::read(path)?) != content {
            return Err(changed_meanwhile());
        }
        self.locate_behind_links(path)
    }

    /// Writes a new version beside the old one, turns one link, and removes the old one.
    fn switch_folder(
        &mut self,
        path: &Path,
        files: &BTreeMap<String, Blob>,
        artifact: &Artifact,
        was_cut_short: bool,
    ) -> io::Result<()> {
        let folder = VersionedFolder::new(path);
        self.versioned_folders.push(folder.clone());
        let version = folder.write_version(files, artifact)?;

        let data_link = self.locate(&folder.data_link(), path);
        self.swap(data_link, Some(NewEntry::Link(version)), was_cut_short)?;
        let old_version = self
            .last_replaced_link()
            .and_then(|link| folder.version(link));

        for (link, target) in folder.missing_links()? {
            let location = self.locate(&link, path);
            self.swap(location, Some(NewEntry::Link(target)), was_cut_short)?;
        }
        if let Some(old_version) = old_version {
            // After a change that was cut short, the old version's files may be left only as backups.
            for location in Location::all_in(&old_version, self.backup_folder.as_deref()) {
                self.swap(location, None, was_cut_short)?;
            }
        }
        folder.tidy();
        Ok(())
    }

    /// What the link that the last swap replaced led to.
    fn last_replaced_link(&self) -> Option<&Path> {
        match &self.done.last()?.backup {
            Some(Backup::Link(target)) => Some(target),
            _ => None,
        }
    }

    /// Backs up what is at `location`, and puts `new` there, or nothing.
    fn swap(
        &mut self,
        location: Location,
        new: Option<NewEntry<'_>>,
        was_cut_short: bool,
    ) -> io::Result<()> {
        location.prepare()?;
        let may_reserve = self.done.len() < MAX_RESERVED_BACKUPS;
        let (backup, is_recovered) = back_up(&location, was_cut_short, may_reserve)?;

        let result = match new {
            Some(entry) => entry.put(&location),
            None => location.remove(),
        };
        match result {
            Ok(()) => self.done.push(Swap {
                location,
                backup,
                in_place: false,
            }),
            Err(_) if is_recovered => {}
            Err(_) => location.remove_stored_backup(),
        }
        result
    }
}

fn failed(verb: &str, path: &Path, error: &io::Error) -> Failure {
    Failure::new(
        Stage::Write,
        format!("cannot {verb} {}", explain(path, error)),
    )
}

/// A file that cannot be read gets a digest that no content has. `assumed_mode` stands in for the file's own.
pub fn read_digest(path: &Path, metadata: &Metadata, assumed_mode: Option<u32>) -> Option<Digest> {
    if !metadata.is_file() {
        return None;
    }
    let mode = assumed_mode.unwrap_or(metadata.mode() & 0o777);
    match fs::read(path) {
        Ok(bytes) => Some(Digest::of(&bytes).with_mode(mode)),
        Err(_) => Some(Digest::default()),
    }
}

/// Whether a plain file is at `path` that is already all that `artifact` asks for.
fn holds(path: &Path, artifact: &Artifact) -> bool {
    let Ok(metadata) = path.symlink_metadata() else {
        return false;
    };
    let has_owner = artifact
        .owner
        .is_none_or(|owner| owner.is_met_by(FileOwner::of(&metadata)));
    let assumed_mode = artifact.keeps_mode.then_some(artifact.mode);
    has_owner
        && !is_blank(&metadata)
        && read_digest(path, &metadata, assumed_mode) == Some(artifact.digest())
}

/// Also tells whether the backup is one that an edit which was cut short has left.
fn back_up(
    location: &Location,
    was_cut_short: bool,
    may_reserve: bool,
) -> io::Result<(Option<Backup>, bool)> {
    // After such an edit, its backup is the last good version, and what is in place is not.
    if was_cut_short && let Some(backup) = Backup::recover(location) {
        return Ok((Some(backup), true));
    }
    Ok((Backup::take(location, may_reserve)?, false))
}
