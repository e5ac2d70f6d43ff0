//! Edits a file that is not ours in place, and mends it if the sidecar dies halfway.
//!
//! Such a file cannot be rendered again, so the state folder has a note with its old and its new content until the
//! change is over. The note is the old content's length on a line, and then the two. Another pod goes by
//! the [note on the file's volume](super::lasting_note).

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Read, Seek, SeekFrom},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
};

use tracing::{debug, warn};

use super::{
    entry::write_named,
    lasting_note::LastingNote,
    paths::{Location, log_leftover, remove_if_present},
};
use crate::volumes::ends_with_pod;

/// Gives false, and writes nothing, if the file no longer has the length of `old`.
pub fn overwrite_text(location: &Location, old: &[u8], new: &[u8]) -> io::Result<bool> {
    let mut file = OpenOptions::new()
        .read(true)
        .write(true)
        .open(&location.path)?;
    let note = [format!("{}\n", old.len()).as_bytes(), old, new].concat();
    // A full state folder must not hold up an undo.
    if let Err(error) = write_note(location, &note) {
        debug!(
            "cannot store a backup of {}: {error}",
            location.path.display()
        );
        forget_overwrite(location);
    }
    let lasting_note = LastingNote::of(&location.path);
    let state_folder_suffices = ends_with_pod(&location.path)
        && note_path(location).is_some_and(|path| ends_with_pod(&path));
    if !state_folder_suffices {
        lasting_note.write(&note);
    }
    if file.metadata()?.len() != old.len() as u64 {
        lasting_note.remove();
        return Ok(false);
    }
    let result = write(&mut file, old, new);
    if result.is_err() {
        // Only growing the file needs room, so the old content still fits.
        file.write_all_at(old, 0)?;
        file.set_len(old.len() as u64)?;
    }
    lasting_note.remove();
    result.map(|()| true)
}

pub fn forget_overwrite(location: &Location) {
    if let Some(note) = note_path(location) {
        log_leftover(remove_if_present(&note));
    }
}

/// Finishes a write that was cut short. The change that it was part of is then made or undone as any other.
pub fn mend_overwrite(location: &Location) -> io::Result<()> {
    let Some(Ok(note)) = note_path(location).map(fs::read) else {
        return Ok(());
    };
    let found = fs::read(&location.path)?;
    if let Some((old, new)) = parse_note(&note)
        && let Some(whole) = mended(old, new, &found)
    {
        finish_write(&location.path, &found, &whole)?;
    }
    forget_overwrite(location);
    Ok(())
}

/// Makes the file, which holds `found`, hold `whole`.
pub fn finish_write(path: &Path, found: &[u8], whole: &[u8]) -> io::Result<()> {
    let mut file = OpenOptions::new().read(true).write(true).open(path)?;
    write(&mut file, found, whole)?;
    LastingNote::of(path).remove();
    warn!("mended {}, whose edit was cut short", path.display());
    Ok(())
}

fn write(file: &mut File, old: &[u8], new: &[u8]) -> io::Result<()> {
    file.write_all_at(&padded(old, new), 0)?;
    if new.len() >= old.len() {
        return Ok(());
    }
    let mut appended = Vec::new();
    file.seek(SeekFrom::Start(old.len() as u64))?;
    file.read_to_end(&mut appended)?;
    file.write_all_at(&appended, new.len() as u64)?;
    file.set_len((new.len() + appended.len()) as u64)
}

/// With blank lines over the old tail, the file is valid even before it is cut to its length.
pub fn padded(old: &[u8], new: &[u8]) -> Vec<u8> {
    let mut padded = new.to_vec();
    if new.ends_with(b"\n") && new.len() < old.len() {
        padded.resize(old.len(), b'\n');
    }
    padded
}

/// The whole file, if `found` is the start of the new content, the rest of the old, and whatever the app has appended.
pub fn mended(old: &[u8], new: &[u8], found: &[u8]) -> Option<Vec<u8>> {
    let wanted = padded(old, new);
    let written = common_length(found, &wanted);
    let has_not_begun = found.starts_with(old) && written <= common_length(old, &wanted);
    let appended = found[written..].strip_prefix(old.get(written..).unwrap_or_default())?;
    // Beyond the old end, half a line of ours cannot be told from a line of the app's that starts alike.
    let is_ambiguous = (old.len()..new.len()).contains(&written) && !appended.is_empty();
    let whole = [new, appended].concat();
    (!has_not_begun && !is_ambiguous && whole != found).then_some(whole)
}

pub fn common_length(a: &[u8], b: &[u8]) -> usize {
    a.iter().zip(b).take_while(|(a, b)| a == b).count()
}

fn note_path(location: &Location) -> Option<PathBuf> {
    Some(location.stored_backup()?.with_extension("overwrite"))
}

fn write_note(location: &Location, note: &[u8]) -> io::Result<()> {
    let Some(path) = note_path(location) else {
        return Ok(());
    };
    location.create_backup_folder()?;
    write_named(&path, note, 0o600).map(drop)
}

pub fn parse_note(note: &[u8]) -> Option<(&[u8], &[u8])> {
    let (length, rest) = note.split_at(note.iter().position(|&byte| byte == b'\n')?);
    rest[1..].split_at_checked(str::from_utf8(length).ok()?.parse().ok()?)
}

#[cfg(test)]
mod tests {
    use super::*;

    const NOTE: &[u8] = include_bytes!("../../../../../tests/fixtures/journal/v1.overwrite");

    #[test]
    fn a_write_that_was_cut_short_at_any_byte_ends_as_the_old_or_the_new_content() {
        let (long, short) = parse_note(NOTE).unwrap();
        assert_eq!(short, b"size = 5\nmode = a\n");
        let unended = &short[..short.len() - 1];
        for (old, new) in [(long, short), (short, long), (long, unended)] {
            let wanted = padded(old, new);
            for written in 0..=wanted.len() {
                let found = [&wanted[..written], old.get(written..).unwrap_or_default()].concat();
                let result = mended(old, new, &found).unwrap_or(found);
                assert!(result == old || result == new, "{written}: {result:?}");
            }
        }
    }

    #[test]
    fn what_others_wrote_since_is_kept() {
        let (old, new) = parse_note(NOTE).unwrap();
        let torn = [new, &old[new.len()..], b"later = 1\n"].concat();
        assert_eq!(
            mended(old, new, &torn),
            Some([new, b"later = 1\n"].concat())
        );
        assert_eq!(mended(old, new, &[new, b"later = 1\n"].concat()), None);
        assert_eq!(mended(old, new, b"size = 7\n"), None);
    }
}
