//! Notes what was at a path before an agent wrote to it, in the state folder, where its successor finds that too.
//!
//! An edited key needs no note, since the journal has its original.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf, absolute},
};

use anyhow::{Result, anyhow, bail};
use base64::prelude::{BASE64_STANDARD, Engine};
use configurator_api::Blob;
use configurator_config::{FileOwner, Service};
use configurator_core::{ExistingFile, FoundFiles};
use configurator_util::digest::Digest;
use serde::{Deserialize, Serialize};
use tracing::warn;

use super::app_instance;
use crate::{
    execute::ExistingFiles, journal::create_private_folder, roots::reach_entry,
    volumes::is_on_no_volume,
};

pub struct FoundNotes {
    folder: PathBuf,
}

/// It is stored, so its fields keep their names, and new ones must be optional.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Note {
    /// As the config has it.
    path: PathBuf,
    /// For a path on no volume: the start of the app's container that the note is true of.
    instance: Option<String>,
    found: Found,
}

#[derive(Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Found {
    NoFile,
    NoFolder,
    File {
        base64: String,
        mode: u32,
        owner: FileOwner,
    },
}

impl FoundNotes {
    pub(super) fn new(folder: PathBuf) -> Self {
        Self { folder }
    }

    /// Must succeed before the file at `path` is written. The first note stays.
    pub(crate) fn note(&self, path: &Path) -> io::Result<()> {
        if self.read(path).is_some_and(|note| note.is_current()) {
            return Ok(());
        }
        let found = look_at(path)?;
        for folder in absolute(path)?.ancestors().skip(1) {
            if reach_entry(folder)?.symlink_metadata().is_ok() {
                break;
            }
            self.write(folder, Found::NoFolder)?;
        }
        self.write(path, found)
    }

    /// What the service's files were before they were written.
    pub(crate) fn of(&self, service: &Service) -> FoundFiles {
        let mut found = FoundFiles::new();
        for file in &service.files {
            // A new container starts with the files of its image, which are then what was found.
            if self
                .read(&file.path)
                .is_some_and(|note| note.is_of_earlier_container())
            {
                self.forget(&file.path);
                if let Err(error) = self.note(&file.path) {
                    warn!("cannot look at {}: {error}", file.path.display());
                }
            }
            if let Some(note) = self.read(&file.path) {
                found.insert(file.path.clone(), note.found.into_file());
            }
        }
        found
    }

    /// Leaves the files that are back as they were to the app, which may then change them.
    pub(crate) fn release(&self, service: &Service) {
        for file in &service.files {
            if self
                .read(&file.path)
                .is_some_and(|note| note.is_given_back())
            {
                self.forget(&file.path);
            }
        }
    }

    pub(super) fn clean_up(&self) -> Result<()> {
        let entries = fs::read_dir(&self.folder).into_iter().flatten().flatten();
        let mut notes: Vec<Note> = entries.filter_map(|it| read_note(&it.path())).collect();
        // A folder's content comes before the folder.
        notes.sort_by(|first, second| second.path.cmp(&first.path));
        for note in notes.iter().filter(|note| note.is_current()) {
            let shown = note.path.display();
            let removed = match note.found {
                Found::NoFile => reach_entry(&note.path).and_then(fs::remove_file),
                Found::NoFolder => reach_entry(&note.path).and_then(fs::remove_dir),
                Found::File { .. } if note.is_given_back() => Ok(()),
                Found::File { .. } => bail!("{shown} is not back as it was"),
            };
            // What the app has put into a folder of ours is the app's.
            if let Err(error) = removed
                && !matches!(
                    error.kind(),
                    io::ErrorKind::NotFound | io::ErrorKind::DirectoryNotEmpty
                )
            {
                return Err(anyhow!("cannot remove {shown}: {error}"));
            }
        }
        Ok(())
    }

    fn file_for(&self, path: &Path) -> PathBuf {
        let id = Digest::of(path.as_os_str().as_encoded_bytes()).short();
        self.folder.join(id)
    }

    fn read(&self, path: &Path) -> Option<Note> {
        read_note(&self.file_for(path))
    }

    fn write(&self, path: &Path, found: Found) -> io::Result<()> {
        let note = Note {
            path: path.to_owned(),
            instance: app_instance().filter(|_| is_on_no_volume(path)),
            found,
        };
        create_private_folder(&self.folder)?;
        let file = self.file_for(path);
        let draft = file.with_extension("new");
        fs::write(&draft, serde_json::to_vec(&note)?)?;
        fs::rename(draft, file)
    }

    fn forget(&self, path: &Path) {
        // A note that stays is released in a later round.
        let _ = fs::remove_file(self.file_for(path));
    }
}

impl Note {
    fn is_current(&self) -> bool {
        self.instance.is_none() || self.instance == app_instance()
    }

    /// While the app is out of sight, nothing tells that its container has gone.
    fn is_of_earlier_container(&self) -> bool {
        !self.is_current() && app_instance().is_some()
    }

    fn is_given_back(&self) -> bool {
        look_at(&self.path).is_ok_and(|found| found == self.found)
    }
}

impl Found {
    fn into_file(self) -> Option<ExistingFile> {
        let Self::File {
            base64,
            mode,
            owner,
        } = self
        else {
            return None;
        };
        Some(ExistingFile {
            content: Blob::new(BASE64_STANDARD.decode(base64).ok()?),
            mode,
            owner,
        })
    }
}

fn read_note(file: &Path) -> Option<Note> {
    serde_json::from_slice(&fs::read(file).ok()?).ok()
}

fn look_at(path: &Path) -> io::Result<Found> {
    let metadata = match reach_entry(path)?.symlink_metadata() {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(Found::NoFile),
        result => result?,
    };
    if !metadata.is_file() || metadata.mode() & 0o7000 != 0 {
        return Err(io::Error::other(
            "what is there is not a plain file, and an agent could not put it back; name a plain file or a new one",
        ));
    }
    let file = ExistingFiles::default()
        .read(path)
        .map_err(io::Error::other)?;
    Ok(Found::File {
        base64: BASE64_STANDARD.encode(file.content.bytes()),
        mode: file.mode,
        owner: file.owner,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_was_made_is_removed() {
        let folder = tempfile::tempdir().unwrap();
        let path = |name: &str| folder.path().join(name);
        let notes = FoundNotes::new(path("notes"));
        fs::write(path("old"), "old").unwrap();
        for name in ["old", "ours/deep/file", "ours/file", "used/file"] {
            notes.note(&path(name)).unwrap();
            fs::create_dir_all(path(name).parent().unwrap()).unwrap();
            fs::write(path(name), "new").unwrap();
            notes.note(&path(name)).unwrap();
        }
        fs::write(path("used/theirs"), "").unwrap();

        let error = notes.clean_up().unwrap_err().to_string();
        assert!(error.ends_with("old is not back as it was"), "{error}");
        fs::write(path("old"), "old").unwrap();
        notes.clean_up().unwrap();

        assert!(!path("ours").exists() && !path("used/file").exists());
        assert!(path("old").exists() && path("used/theirs").exists());
    }

    #[test]
    fn a_stored_note_still_opens() {
        let stored = include_str!("../../../../tests/fixtures/journal/v1.found.json");
        let note: Note = serde_json::from_str(stored).unwrap();
        let file = note.found.into_file().unwrap();
        assert_eq!(&*file.content.bytes().to_vec(), b"size = 20\n");
        assert_eq!((file.mode, file.owner.uid), (0o640, Some(101)));
    }
}
