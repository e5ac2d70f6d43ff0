//! Writes a file that is not ours, and takes that back, without losing what the app writes to it meanwhile.

use std::{
    fs::{self, File, Metadata, OpenOptions},
    io::{self, ErrorKind, Read, Seek, Write},
    os::unix::fs::MetadataExt,
    path::Path,
    thread,
    time::Duration,
};

use configurator_core::undo_record::KeyChanges;

use super::{
    entry::{Attributes, NewEntry},
    overwrite::{forget_overwrite, overwrite_text},
    paths::{Location, is_out_of_room},
};

const MAX_TRIES: usize = 5;
/// An app that was caught writing gets this long to write more, up to [`MAX_TRIES`] times.
const SETTLE_TIME: Duration = Duration::from_millis(50);

/// The edit of one file, in the change that is under way.
pub struct EditedSwap {
    pub location: Location,
    changes: KeyChanges,
    in_place: bool,
    /// `None` until a write has begun.
    write: Option<Rewrite>,
}

struct Rewrite {
    before: Vec<u8>,
    after: Vec<u8>,
}

impl EditedSwap {
    pub fn new(location: Location, changes: KeyChanges, in_place: bool) -> Self {
        Self {
            location,
            changes,
            in_place,
            write: None,
        }
    }

    pub fn make(&mut self, planned: &[u8]) -> io::Result<()> {
        let changes = self.changes.clone();
        if let Some(obstacle) = &changes.obstacle {
            return Err(io::Error::other(obstacle.clone()));
        }
        let planned_from = changes.planned_from.bytes();
        self.rewrite(|found| {
            // The retry plans from what the file becomes.
            if !changes.plan_holds_for(found) {
                return Err(changed_meanwhile());
            }
            changes
                .carry(planned_from, planned, found)
                .map_err(io::Error::other)
        })
    }

    pub fn keep(self) {
        forget_overwrite(&self.location);
    }

    /// Takes back our keys, and not the whole file.
    pub fn undo(&mut self) -> io::Result<()> {
        let Some(Rewrite { before, after }) = self.write.take() else {
            return Ok(());
        };
        let changes = self.changes.clone();
        let take_back = |found: &[u8]| {
            changes
                .carry(&after, &before, found)
                .map_err(io::Error::other)
        };
        match self.rewrite(take_back) {
            Err(error) if error.kind() == ErrorKind::NotFound => {}
            // A refused value must not stay for want of room for a second file.
            Err(error) if is_out_of_room(&error) => {
                self.in_place = true;
                self.rewrite(take_back)?;
            }
            result => result?,
        }
        forget_overwrite(&self.location);
        Ok(())
    }

    /// Makes the file hold what `edit` makes of its present content.
    fn rewrite(&mut self, edit: impl Fn(&[u8]) -> io::Result<Vec<u8>>) -> io::Result<()> {
        let path = self.location.path.clone();
        for _ in 0..MAX_TRIES {
            let mut old = File::open(&path)?;
            let as_read = old.metadata()?;
            let before = read_all(&mut old)?;
            let after = edit(&before)?;
            if after == before {
                return Ok(());
            }
            let attributes = Attributes::of(&as_read);
            if self.in_place {
                let has_written = overwrite_text(&self.location, &before, &after)?;
                if !has_written {
                    continue;
                }
                self.write = Some(Rewrite { before, after });
                return Ok(());
            }

            let entry = NewEntry::file(&self.location, &after, attributes)?;
            if fs::metadata(&path)?.ino() != as_read.ino() {
                continue;
            }
            entry.put(&self.location)?;
            let Rewrite { before, .. } = self.write.insert(Rewrite { before, after });
            // On NFS the old file may be gone at once.
            if !old
                .metadata()
                .is_ok_and(|now| is_written_between(&as_read, &now))
            {
                return Ok(());
            }
            return rescue_late_write(&mut old, before, &self.location, attributes);
        }
        Err(changed_meanwhile())
    }
}

/// Brings over what the app has written to the `old` file since it was read as `before`.
fn rescue_late_write(
    old: &mut File,
    before: &[u8],
    location: &Location,
    attributes: Attributes,
) -> io::Result<()> {
    let mut late = read_all(old)?;
    if late == before {
        return Ok(());
    }
    for _ in 0..MAX_TRIES {
        thread::sleep(SETTLE_TIME);
        let earlier = std::mem::replace(&mut late, read_all(old)?);
        if earlier == late {
            break;
        }
    }
    if let Some(appended) = late.strip_prefix(before) {
        return append(&location.path, appended);
    }
    NewEntry::file(location, &late, attributes)?.put(location)?;
    Err(changed_meanwhile())
}

fn is_written_between(earlier: &Metadata, later: &Metadata) -> bool {
    earlier.len() != later.len() || earlier.modified().ok() != later.modified().ok()
}

fn append(path: &Path, text: &[u8]) -> io::Result<()> {
    OpenOptions::new().append(true).open(path)?.write_all(text)
}

fn read_all(file: &mut File) -> io::Result<Vec<u8>> {
    let mut content = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut content)?;
    Ok(content)
}

pub fn changed_meanwhile() -> io::Error {
    io::Error::other("another program changed it during the edit")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_the_app_writes_just_before_the_rename_is_not_lost() {
        for (late, expected) in [("a = 1\nb = 2\n", "a = 9\nb = 2\n"), ("c = 3\n", "c = 3\n")] {
            let folder = tempfile::tempdir().unwrap();
            let path = folder.path().join("conf");
            let location = Location::new(&path, folder.path(), None);
            fs::write(&path, late).unwrap();
            let mut old = File::open(&path).unwrap();
            let attributes = Attributes::of(&old.metadata().unwrap());
            let ours = NewEntry::file(&location, b"a = 9\n", attributes).unwrap();
            ours.put(&location).unwrap();

            let result = rescue_late_write(&mut old, b"a = 1\n", &location, attributes);

            assert_eq!(fs::read_to_string(&path).unwrap(), expected);
            assert_eq!(result.is_ok(), expected.contains("a = 9"));
        }
    }
}
