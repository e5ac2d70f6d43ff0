//! The ways in which a journal's file is written.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Seek, SeekFrom, Write},
    os::unix::fs::{FileExt, OpenOptionsExt},
    path::{Path, PathBuf},
};

use rustix::fs::{CWD, RenameFlags, renameat_with};

use super::{create_private_folder, lasting::leave_to_owner_of_data};

/// Spaces after the JSON, which keep room for [`overwrite`].
const RESERVE: [u8; 4096] = [b' '; 4096];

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
pub fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let spare = spare_file(path);
    let mut file = open_private(&spare)?;
    file.write_all(bytes)?;
    let length = bytes.len() as u64;
    if file.seek(SeekFrom::End(0))? > length {
        file.set_len(length)?;
    }
    // The first time there is nothing to trade with.
    renameat_with(CWD, &spare, CWD, path, RenameFlags::EXCHANGE)
        .or_else(|_| fs::rename(&spare, path))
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
