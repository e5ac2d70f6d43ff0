//! Follows a local file or folder as a source.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, anyhow, bail};
use configurator_api::{Blob, Item, Key, snapshot::SnapshotUpdate};
use futures::{StreamExt, stream::BoxStream};
use tokio::task::spawn_blocking;

use super::{
    notifier::Notifier,
    walk::{Depth, content_root, walk},
};
use crate::{attached, roots};

const MIB: u64 = 1024 * 1024;
const MAX_FILE_BYTES: u64 = 16 * MIB;
const MAX_TOTAL_BYTES: u64 = 64 * MIB;
/// How often a volume is read that switches to a new version each time.
const MAX_READS: usize = 5;

pub fn follow_path(path: PathBuf) -> BoxStream<'static, SnapshotUpdate<Arc<Item>>> {
    Notifier::with_depth(vec![path.clone()], Depth::Recursive)
        .changes()
        .then(move |()| read_in_background(path.clone()))
        .boxed()
}

/// A large folder, or one on a slow volume, must not hold up other services.
async fn read_in_background(path: PathBuf) -> SnapshotUpdate<Arc<Item>> {
    match spawn_blocking(move || read_path(&path)).await {
        Ok(Ok(objects)) => SnapshotUpdate::Listed(objects),
        Ok(Err(error)) => SnapshotUpdate::Down(error.to_string()),
        Err(cancelled) => SnapshotUpdate::Down(cancelled.to_string()),
    }
}

/// One object whose keys are the files, or none if the path does not exist.
pub fn read_path(path: &Path) -> Result<BTreeMap<Key, Arc<Item>>> {
    let files = read_if_present(path)
        .map_err(|error| anyhow!("cannot read {}: {error}", path.display()))?;
    let mut objects = BTreeMap::new();
    if let Some(files) = files {
        objects.insert(Key::default(), Arc::new(Item::from_files(files)));
    }
    Ok(objects)
}

fn read_if_present(path: &Path) -> Result<Option<BTreeMap<String, Blob>>> {
    let path = &attached::in_app(path)?;
    match fs::metadata(roots::follow(path)?) {
        Ok(metadata) if metadata.is_file() || metadata.is_dir() => {}
        Ok(_) => bail!("it is neither a file nor a folder"),
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(error.into()),
    }
    for _ in 0..MAX_READS {
        let root = content_root(path);
        let files = list_files(&root).and_then(read_files);
        // A version that was being removed meanwhile may have seemed to lack files.
        if content_root(path) == root {
            return files.map(Some);
        }
    }
    bail!("it changes faster than it can be read")
}

/// Each file's path by its key. The limits are checked here, so that a source which is too large costs no memory.
fn list_files(root: &Path) -> Result<BTreeMap<String, PathBuf>> {
    let mut files = BTreeMap::new();
    let mut total = TotalSize::default();
    for entry in walk(root, Depth::Recursive) {
        let entry = entry?;
        if !entry.metadata.is_file() {
            continue;
        }
        let is_root = entry.name.as_os_str().is_empty();
        let name = if is_root {
            root.file_name().unwrap_or_default()
        } else {
            entry.name.as_os_str()
        };
        let name = name.to_string_lossy().into_owned();
        total.add(&name, entry.metadata.len())?;
        files.insert(name, entry.path);
    }
    Ok(files)
}

fn read_files(paths: BTreeMap<String, PathBuf>) -> Result<BTreeMap<String, Blob>> {
    let mut files = BTreeMap::new();
    let mut total = TotalSize::default();
    for (name, path) in paths {
        let bytes =
            read_up_to(&path, MAX_FILE_BYTES + 1).map_err(|error| anyhow!("{name}: {error}"))?;
        // The file may have grown since it was listed.
        total.add(&name, bytes.len() as u64)?;
        files.insert(name, Blob::new(bytes));
    }
    Ok(files)
}

fn read_up_to(path: &Path, limit: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    File::open(path)?.take(limit).read_to_end(&mut bytes)?;
    Ok(bytes)
}

#[derive(Default)]
struct TotalSize(u64);

impl TotalSize {
    fn add(&mut self, name: &str, bytes: u64) -> Result<()> {
        if bytes > MAX_FILE_BYTES {
            bail!("{name} is over the limit of {} MiB", MAX_FILE_BYTES / MIB);
        }
        self.0 += bytes;
        if self.0 > MAX_TOTAL_BYTES {
            bail!(
                "its files together are over the limit of {} MiB",
                MAX_TOTAL_BYTES / MIB
            );
        }
        Ok(())
    }
}
