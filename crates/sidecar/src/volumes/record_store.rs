//! Keeps one undo record, or the note of one write in place, on a volume, where the app does not trip over it.
//!
//! An extended attribute of the folder is in no listing, so no `include` matches it and an empty folder stays empty. Where
//! that cannot be had, the record is a file whose name starts with two dots, as the kubelet's own do.

use std::{
    ffi::OsStr,
    fs::{self, File, Metadata},
    io::{self, ErrorKind, Read},
    os::unix::fs::{MetadataExt, lchown},
    path::{Path, PathBuf},
};

use configurator_core::undo_record::Record;
use configurator_util::digest::Digest;
use rustix::fs::{Mode, OFlags, XattrFlags, getxattr, getxattr_query, removexattr, setxattr};

use super::mounts::{is_mount_point, mount_of};
use crate::{execute::write_beside, file_error::explain};

/// Keys are limited to 512 bytes, and a file to 4 MiB.
const MAX_RECORD_BYTES: u64 = 16 * 1024 * 1024;
const READ_BITS: u32 = 0o444;

pub struct RecordStore {
    id: String,
    /// Where the record may be, the best first.
    slots: Vec<Slot>,
    /// The edited file. Nobody who cannot read that may read a secret in the record.
    guarded_like: Option<PathBuf>,
}

enum Slot {
    FolderAttribute(PathBuf),
    /// For a network file system, a record too large for an attribute (about ten keys on ext4), or one that may hold a
    /// secret in a folder that too many can read.
    HiddenFile(PathBuf),
    /// For a file whose folder cannot be written. It is then edited in place, and so keeps its attributes.
    FileAttribute(PathBuf),
}

impl RecordStore {
    /// `file` is a path without links.
    pub fn beside(file: &Path) -> Self {
        Self::beside_as(file, file.file_name().unwrap_or_default())
    }

    /// For the note of a write into `file`, which is a path without links.
    pub fn for_write_into(file: &Path) -> Self {
        // No file has this name.
        let name = Path::new(file.file_name().unwrap_or_default()).join("overwrite");
        Self::beside_as(file, name.as_os_str())
    }

    fn beside_as(file: &Path, name: &OsStr) -> Self {
        let mount = mount_of(file);
        let mut store = Self::new(name);
        // The folder of a file that is mounted by itself is on another volume.
        if let Some(folder) = file.parent()
            && !is_mount_point(file)
        {
            store.add_folder(folder, mount.is_some_and(|mount| mount.is_on_network()));
        }
        store.slots.push(Slot::FileAttribute(file.to_owned()));
        store.guarded_like = Some(file.to_owned());
        store
    }

    /// It has no place until it is given a folder.
    pub fn of_service(service: &str) -> Self {
        // No file has this name.
        Self::new(format!("/{service}").as_ref())
    }

    fn new(name: &OsStr) -> Self {
        Self {
            id: Digest::of(name.as_encoded_bytes()).short(),
            slots: Vec::new(),
            guarded_like: None,
        }
    }

    pub fn add_folder(&mut self, folder: &Path, is_on_network: bool) {
        if !is_on_network {
            self.slots.push(Slot::FolderAttribute(folder.to_owned()));
        }
        let name = format!("..configurator-{}", self.id);
        self.slots.push(Slot::HiddenFile(folder.join(name)));
    }

    /// Fails for a record that is damaged, or of a later version.
    pub fn read(&self) -> Result<Record, String> {
        let Some((path, json)) = self.read_bytes() else {
            return Ok(Record::default());
        };
        serde_json::from_slice(&json).map_err(|error| {
            // serde would quote what it found.
            let (path, column) = (path.display(), error.column());
            format!("the undo record in {path} is damaged near byte {column}, or is from a later version")
        })
    }

    /// Also gives the path at which they were found.
    pub fn read_bytes(&self) -> Option<(&Path, Vec<u8>)> {
        self.slots.iter().find_map(|slot| {
            let bytes = match slot {
                Slot::FolderAttribute(path) | Slot::FileAttribute(path) => {
                    read_attribute(path, &self.attribute())
                }
                Slot::HiddenFile(path) => read_file(path),
            };
            Some((slot.path(), bytes.ok()?))
        })
    }

    /// An empty record is removed.
    pub fn write(&self, record: &Record) -> Result<(), String> {
        if record.is_empty() {
            self.remove();
            return Ok(());
        }
        let json = serde_json::to_vec(record).map_err(|error| error.to_string())?;
        self.write_bytes(&json, record.may_hold_secret())
    }

    pub fn write_bytes(&self, bytes: &[u8], may_hold_secret: bool) -> Result<(), String> {
        let kept_in = self.put(bytes, may_hold_secret)?;
        self.clear_slots_except(kept_in);
        Ok(())
    }

    /// It needs no free space.
    pub fn remove(&self) {
        self.clear_slots_except(None);
    }

    fn clear_slots_except(&self, kept_in: Option<usize>) {
        for (index, slot) in self.slots.iter().enumerate() {
            // Most slots never held it. An entry that stays is not acted on, since its value is gone.
            let _ = match slot {
                _ if kept_in == Some(index) => Ok(()),
                Slot::FolderAttribute(path) | Slot::FileAttribute(path) => {
                    removexattr(path, self.attribute()).map_err(io::Error::from)
                }
                Slot::HiddenFile(path) => fs::remove_file(path),
            };
        }
    }

    /// Gives the index of the slot that took it, or `None` if there is no slot.
    fn put(&self, bytes: &[u8], may_hold_secret: bool) -> Result<Option<usize>, String> {
        let guard = self
            .guarded_like
            .as_ref()
            .and_then(|file| fs::metadata(file).ok());
        let mut failure = None;
        for (index, slot) in self.slots.iter().enumerate() {
            let result = match slot {
                Slot::FolderAttribute(folder)
                    if may_hold_secret && !guards_as_well(folder, guard.as_ref()) =>
                {
                    continue;
                }
                Slot::FolderAttribute(path) | Slot::FileAttribute(path) => {
                    setxattr(path, self.attribute(), bytes, XattrFlags::empty())
                        .map_err(io::Error::from)
                }
                Slot::HiddenFile(path) => write_file(path, bytes, guard.as_ref()),
            };
            match result {
                Ok(()) => return Ok(Some(index)),
                // An attribute fails for causes that say less, such as its size.
                Err(error) if failure.is_none() || matches!(slot, Slot::HiddenFile(_)) => {
                    failure = Some(explain(slot.path(), &error));
                }
                Err(_) => {}
            }
        }
        failure.map_or(Ok(None), Err)
    }

    fn attribute(&self) -> String {
        format!("user.configurator.undo.{}", self.id)
    }
}

impl Slot {
    fn path(&self) -> &Path {
        let (Self::FolderAttribute(path) | Self::HiddenFile(path) | Self::FileAttribute(path)) =
            self;
        path
    }
}

/// Whoever may list a folder may read its attributes. Without a `file`, only the folder's owner may.
fn guards_as_well(folder: &Path, file: Option<&Metadata>) -> bool {
    let Ok(folder) = fs::metadata(folder) else {
        return false;
    };
    let allowed = match file {
        Some(file) if file.mode() & 0o004 != 0 => READ_BITS,
        Some(file) if file.gid() == folder.gid() => file.mode() | 0o400,
        _ => 0o400,
    };
    folder.mode() & READ_BITS & !allowed == 0
}

/// Without a `guard` the file goes to the folder's owner, whose backup would fail on a file that only root can read.
fn write_file(path: &Path, bytes: &[u8], guard: Option<&Metadata>) -> io::Result<()> {
    write_beside(path, bytes, guard)?;
    if guard.is_none()
        && let Some(Ok(folder)) = path.parent().map(fs::metadata)
    {
        // Only root can give a file away.
        let _ = lchown(path, Some(folder.uid()), None);
    }
    Ok(())
}

fn read_attribute(path: &Path, name: &str) -> io::Result<Vec<u8>> {
    let mut json = vec![0; getxattr_query(path, name)?];
    let length = getxattr(path, name, &mut json[..])?;
    json.truncate(length);
    Ok(json)
}

/// The app can write to the folder, so the name may be that of a link or a pipe.
fn read_file(path: &Path) -> io::Result<Vec<u8>> {
    let flags = OFlags::RDONLY | OFlags::NOFOLLOW | OFlags::NONBLOCK | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    if !file.metadata()?.is_file() {
        return Err(ErrorKind::InvalidData.into());
    }
    let mut json = Vec::new();
    file.take(MAX_RECORD_BYTES).read_to_end(&mut json)?;
    Ok(json)
}
