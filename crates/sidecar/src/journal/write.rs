//! The ways in which a journal's file is written.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Seek, SeekFrom, Write},
    ops::Range,
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::{create_private_folder, lasting::leave_to_owner_of_data};

/// Spaces after the JSON, which keep room for [`overwrite`].
const RESERVE: [u8; 4096] = [b' '; 4096];
const BLOCK_BYTES: usize = 4096;

pub fn spare_file(path: &Path) -> PathBuf {
    path.with_extension("new")
}

/// Opens a file for writing, and keeps what it holds. A journal may hold a Secret, so only its owner can read it.
fn open_private(path: &Path) -> io::Result<File> {
    OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(path)
}

/// Two files trade places. Making a new one each time would be the larger part of a change's
/// latency, and on ext4 a plain rename over a file writes to the disk.
///
/// `in_spare` is what the spare file holds, or empty if that is not known. Only the blocks that differ are written.
pub fn replace(path: &Path, bytes: &[u8], in_spare: &[u8]) -> io::Result<()> {
    let spare = spare_file(path);
    let mut file = open_private(&spare)?;
    let old_length = file.seek(SeekFrom::End(0))?;
    // The file may have been removed, or never have traded places.
    let in_spare = if old_length == in_spare.len() as u64 {
        in_spare
    } else {
        &[]
    };
    for range in differing_ranges(in_spare, bytes) {
        file.write_all_at(&bytes[range.clone()], range.start as u64)?;
    }
    let length = bytes.len() as u64;
    if old_length > length {
        file.set_len(length)?;
    }
    // The first time there is nothing to trade with.
    renameat_with(CWD, &spare, CWD, path, RenameFlags::EXCHANGE)
        .or_else(|_| fs::rename(&spare, path))
}

/// The runs of blocks of `new` that `old` does not have in the same place.
fn differing_ranges(old: &[u8], new: &[u8]) -> Vec<Range<usize>> {
    let mut ranges: Vec<Range<usize>> = Vec::new();
    for start in (0..new.len()).step_by(BLOCK_BYTES) {
        let end = new.len().min(start + BLOCK_BYTES);
        if old.get(start..end) == new.get(start..end) {
            continue;
        }
        match ranges.last_mut() {
            Some(last) if last.end == start => last.end = end,
            _ => ranges.push(start..end),
        }
    }
    ranges
}

/// What this copy describes survives a power cut, so the copy must too.
pub fn replace_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    create_private_folder(folder)?;
    let spare = spare_file(path);
    let mut file = open_private(&spare)?;
    file.set_len(0)?;
    file.write_all(bytes)?;
    file.write_all(&RESERVE)?;
    file.sync_all()?;
    fs::rename(&spare, path)?;
    leave_to_owner_of_data(path);
    File::open(folder)?.sync_all()
}

/// Writes into the room that the file already has, for a volume that is full. It is not atomic.
pub fn overwrite(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let file = OpenOptions::new().write(true).open(path)?;
    let old_length = file.metadata()?.len() as usize;
    // Growing comes first, and by spaces, so that the old journal is still whole if there is no room.
    let growth = vec![b' '; bytes.len().saturating_sub(old_length)];
    file.write_all_at(&growth, old_length as u64)?;

    let mut padded = bytes.to_vec();
    padded.resize(old_length.max(bytes.len()), b' ');
    file.write_all_at(&padded, 0)?;
    file.sync_all()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_journal_is_whole_whichever_blocks_change_and_if_its_spare_goes() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("app.journal");
        let mut rng = fastrand::Rng::with_seed(1);
        let mut in_spare = Vec::new();
        let mut written = Vec::new();
        for round in 0..200 {
            let mut bytes = written.clone();
            bytes.resize(rng.usize(3..5) * BLOCK_BYTES + rng.usize(..2), b' ');
            let place = rng.usize(..bytes.len());
            bytes[place] = rng.u8(..);
            if round % 50 == 49 {
                fs::remove_file(spare_file(&path)).unwrap();
            }
            replace(&path, &bytes, &in_spare).unwrap();
            assert!(fs::read(&path).unwrap() == bytes, "round {round}");
            in_spare = std::mem::replace(&mut written, bytes);
        }
    }
}
