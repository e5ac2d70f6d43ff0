//! Keeps the note of a write in place on the file's own volume, so that any pod can finish a write that was cut short.
//!
//! The note is kept as an undo record is, and only while the write lasts. Where it does not fit, as when the file is
//! mounted without its folder, a [`TearMarker`] takes its place.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
};

use configurator_core::UnreadableFile;
use tracing::debug;

use super::{
    overwrite::{finish_write, mended, parse_note},
    tear_marker::{Condition, TearMarker},
};
use crate::volumes::{RecordStore, resolve};

/// To be called with the files locked, since the note of a write that is under way looks the same. Gives the files that
/// stay half written.
pub fn mend_from_volume(paths: BTreeSet<&Path>) -> BTreeMap<PathBuf, UnreadableFile> {
    let mut torn = BTreeMap::new();
    for path in paths {
        if let Err(problem) = LastingNote::of(&resolve(path)).mend() {
            torn.insert(path.to_owned(), problem);
        }
    }
    torn
}

pub struct LastingNote {
    file: PathBuf,
    store: RecordStore,
}

impl LastingNote {
    /// `file` is a path without links.
    pub fn of(file: &Path) -> Self {
        Self {
            file: file.to_owned(),
            store: RecordStore::for_write_into(file),
        }
    }

    /// A full volume must not hold up an undo, so a failure is no error.
    pub fn write(&self, note: &[u8]) {
        if self.store.write_bytes(note, true).is_err()
            && let Some((old, new)) = parse_note(note)
        {
            self.write_marker(&TearMarker::new(old, new));
        }
    }

    pub fn remove(&self) {
        self.store.remove();
    }

    fn write_marker(&self, marker: &TearMarker) {
        let json = serde_json::to_vec(marker).map_err(|error| error.to_string());
        // The digest of a short file would help to guess a password in it.
        if let Err(error) = json.and_then(|json| self.store.write_bytes(&json, true)) {
            debug!(
                "cannot note the write into {}: {error}",
                self.file.display()
            );
        }
    }

    fn mend(&self) -> Result<(), UnreadableFile> {
        let Some((_, note)) = self.store.read_bytes() else {
            return Ok(());
        };
        if !self.file.is_file() {
            self.remove();
            return Ok(());
        }
        let found = fs::read(&self.file).map_err(cannot_mend)?;
        match condition(&note, &found) {
            Condition::Whole => self.remove(),
            Condition::Mendable(whole) => {
                finish_write(&self.file, &found, &whole).map_err(cannot_mend)?;
            }
            Condition::NewlyTorn(marker) => {
                self.write_marker(&marker);
                return Err(UnreadableFile::HalfWritten);
            }
            Condition::StillTorn => return Err(UnreadableFile::HalfWritten),
        }
        Ok(())
    }
}

fn condition(note: &[u8], found: &[u8]) -> Condition {
    let Some((old, new)) = parse_note(note) else {
        let marker = serde_json::from_slice::<TearMarker>(note);
        return marker.map_or(Condition::Whole, |marker| marker.examine(found));
    };
    match mended(old, new, found) {
        Some(whole) => Condition::Mendable(whole),
        None if found.starts_with(new) => Condition::Whole,
        None => TearMarker::new(old, new).examine(found),
    }
}

fn cannot_mend(error: io::Error) -> UnreadableFile {
    UnreadableFile::Other(format!(
        "an edit of it was cut short, and cannot be finished: {error}"
    ))
}
