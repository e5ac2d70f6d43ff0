//! Keeps the large values of sources on disk, so that a thousand dashboards need not stay in memory.
//!
//! All are in one file that has no name, so no app sees it and it vanishes with the process. A value is appended, and
//! becomes a hole when its last user lets go. Whatever fails here, the value simply stays in memory.

use std::{
    collections::BTreeMap,
    fs::File,
    io,
    os::unix::fs::FileExt,
    path::Path,
    sync::{Arc, Weak},
};

use configurator_api::{Blob, Item, Storage};
use configurator_util::digest::Digest;
use parking_lot::Mutex;
use rustix::fs::{FallocateFlags, Mode, OFlags, fallocate, fstatfs, fstatvfs};
use tracing::debug;

/// Only a whole block can be given back, so each value starts on one, and a smaller value is not worth moving.
const BLOCK_BYTES: u64 = 4096;
/// The room on a smaller or fuller volume is left to the files and the journal.
const MIN_FREE_BYTES: u64 = 1024 * 1024 * 1024;
const TMPFS_MAGIC: u32 = 0x0102_1994;

/// The default one leaves everything in memory.
#[derive(Clone, Default)]
pub struct Spool(Option<Arc<SpoolFile>>);

#[derive(Debug)]
struct SpoolFile {
    file: File,
    index: Mutex<Index>,
}

#[derive(Debug, Default)]
struct Index {
    end: u64,
    /// So that a new list of unchanged objects writes nothing.
    extents: BTreeMap<Digest, Weak<Extent>>,
}

/// The place of one value.
#[derive(Debug)]
struct Extent {
    spool: Arc<SpoolFile>,
    digest: Digest,
    offset: u64,
    length: usize,
}

impl Spool {
    /// On the volume of `folder`.
    pub fn open(folder: &Path) -> Self {
        let file = SpoolFile::create(folder).inspect_err(|error| {
            debug!(
                "sources stay in memory, since they cannot be stored in {}: {error}",
                folder.display()
            )
        });
        Self(file.ok().map(Arc::new))
    }

    /// The spool for objects of this kind. A Secret goes to no disk that the config does not name.
    pub fn for_kind(&self, kind: &str) -> Self {
        if kind == "Secret" {
            return Self::default();
        }
        self.clone()
    }

    pub fn store_data(&self, mut item: Item) -> Item {
        for blob in item.data.values_mut() {
            *blob = self.store(blob.clone());
        }
        item
    }

    pub fn store(&self, blob: Blob) -> Blob {
        let Some(file) = &self.0 else {
            return blob;
        };
        if (blob.bytes().len() as u64) < BLOCK_BYTES {
            return blob;
        }
        match file.find_or_append(&blob) {
            Ok(extent) => Blob::stored(extent, blob.digest),
            Err(error) => {
                debug!("a value stays in memory: {error}");
                blob
            }
        }
    }
}

impl SpoolFile {
    fn create(folder: &Path) -> io::Result<Self> {
        let flags = OFlags::TMPFILE | OFlags::RDWR | OFlags::CLOEXEC;
        let spool = Self {
            file: rustix::fs::open(folder, flags, Mode::RUSR | Mode::WUSR)?.into(),
            index: Mutex::default(),
        };
        if u32::try_from(fstatfs(&spool.file)?.f_type) == Ok(TMPFS_MAGIC) {
            return Err(io::Error::other("that volume is a tmpfs"));
        }
        // On a file system without holes it would grow for ever.
        spool.free(0, BLOCK_BYTES)?;
        Ok(spool)
    }

    fn find_or_append(self: &Arc<Self>, blob: &Blob) -> io::Result<Arc<Extent>> {
        let known = self
            .index
            .lock()
            .extents
            .get(&blob.digest)
            .and_then(Weak::upgrade);
        if let Some(extent) = known {
            return Ok(extent);
        }
        let volume = fstatvfs(&self.file)?;
        if volume.f_bavail.saturating_mul(volume.f_frsize) < MIN_FREE_BYTES {
            return Err(io::ErrorKind::StorageFull.into());
        }
        let extent = self.allocate(blob);
        self.file.write_all_at(blob.bytes(), extent.offset)?;
        Ok(extent)
    }

    fn allocate(self: &Arc<Self>, blob: &Blob) -> Arc<Extent> {
        let mut index = self.index.lock();
        let extent = Arc::new(Extent {
            spool: Arc::clone(self),
            digest: blob.digest,
            offset: index.end,
            length: blob.bytes().len(),
        });
        index.end += extent.room();
        index.extents.insert(blob.digest, Arc::downgrade(&extent));
        extent
    }

    fn free(&self, offset: u64, length: u64) -> io::Result<()> {
        let flags = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
        Ok(fallocate(&self.file, flags, offset, length)?)
    }
}

impl Extent {
    fn room(&self) -> u64 {
        (self.length as u64).next_multiple_of(BLOCK_BYTES)
    }
}

impl Storage for Extent {
    fn read(&self) -> io::Result<Vec<u8>> {
        let mut bytes = vec![0; self.length];
        self.spool.file.read_exact_at(&mut bytes, self.offset)?;
        // After a write to the disk has failed in the background, a read succeeds and gives zeros.
        if Digest::of(&bytes) != self.digest {
            return Err(io::Error::other(
                "a source's data in the state folder is corrupt; restart the sidecar",
            ));
        }
        Ok(bytes)
    }
}

impl Drop for Extent {
    fn drop(&mut self) {
        self.spool.index.lock().extents.remove(&self.digest);
        if let Err(error) = self.spool.free(self.offset, self.room()) {
            debug!("cannot free the disk space of a source's value: {error}");
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::MetadataExt;

    use serde_json::json;

    use super::*;

    /// Beside the test's program, since the folder for temporary files may be in memory.
    fn spool() -> (Spool, Arc<SpoolFile>) {
        let spool = Spool::open(std::env::current_exe().unwrap().parent().unwrap());
        let file = spool.0.clone().unwrap();
        (spool, file)
    }

    fn blob(letter: u8) -> Blob {
        Blob::new(vec![letter; 10_000])
    }

    #[test]
    fn a_value_is_stored_once_and_its_room_is_freed_with_its_last_user() {
        let (spool, spooled) = spool();
        let bytes_on_disk = || spooled.file.metadata().unwrap().blocks() * 512;
        let [first, same, other] = [b'a', b'a', b'b'].map(|letter| spool.store(blob(letter)));
        assert_eq!(bytes_on_disk(), 6 * BLOCK_BYTES);

        drop(first);
        assert_eq!(same.read().unwrap(), blob(b'a').bytes());
        drop(same);
        assert_eq!(bytes_on_disk(), 3 * BLOCK_BYTES);
        assert_eq!(json!(other), json!(blob(b'b')));
    }

    #[test]
    fn secrets_and_small_values_stay_in_memory() {
        let (spool, spooled) = spool();
        let _kept = [
            spool.for_kind("Secret").store(blob(b'a')),
            spool.store(Blob::new(b"small".into())),
        ];
        assert_eq!(spooled.index.lock().end, 0);
    }

    #[test]
    fn a_value_is_read_only_when_asked_for_and_a_lost_one_is_an_error() {
        let (spool, spooled) = spool();
        let data = [
            ("early".to_owned(), blob(b'a')),
            ("late".to_owned(), blob(b'b')),
        ];
        let item = spool.store_data(Item::from_files(data.into()));
        let data = item.value().get_attr("data").unwrap();
        assert_eq!(data.get_attr("early").unwrap().len(), Some(10_000));

        spooled.free(0, 6 * BLOCK_BYTES).unwrap();
        assert!(item.data["late"].read().is_err());
        let environment = minijinja::Environment::new();
        let rendered = environment.render_str("{{ data.late }}", item.value());
        assert!(rendered.unwrap_err().to_string().contains("is corrupt"));
    }
}
