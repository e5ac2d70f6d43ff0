//! Lists what is at a path. Reading and watching both go by this list, so whatever is read is also followed.

use std::{
    fs::{self, Metadata},
    path::{Path, PathBuf},
};

use anyhow::{Error, Result, anyhow, bail};
use walkdir::{DirEntry, WalkDir};

use crate::roots;

/// The kubelet updates a volume by turning this link.
pub const DATA_LINK: &str = "..data";
const MAX_DEPTH: usize = 8;
/// Links can make a small folder endless without making a loop.
const MAX_ENTRIES: usize = 50_000;

#[derive(Clone, Copy, PartialEq)]
pub enum Depth {
    /// The files directly in a folder.
    TopLevel,
    Recursive,
}

/// A file or a folder. Links are followed.
pub struct WalkEntry {
    pub path: PathBuf,
    /// The path below the root, which is empty for the root itself.
    pub name: PathBuf,
    pub is_link: bool,
    pub metadata: Metadata,
}

/// Whether this is one of the names under which the kubelet, and we, keep a folder's versions.
pub fn is_internal(name: &[u8]) -> bool {
    name.starts_with(b"..")
}

/// For a kubelet's volume its current version, so that all is read from one. For any other path, that path.
pub fn content_root(path: &Path) -> PathBuf {
    roots::canonicalize(&path.join(DATA_LINK)).unwrap_or_else(|_| path.to_owned())
}

/// Gives `root` first. It goes on after an error, but not past [`MAX_ENTRIES`].
pub fn walk(root: &Path, depth: Depth) -> impl Iterator<Item = Result<WalkEntry>> {
    let max_depth = match depth {
        Depth::TopLevel => 1,
        Depth::Recursive => MAX_DEPTH,
    };
    // A root that cannot be resolved has no entries.
    let resolved = roots::follow(root).unwrap_or_default();
    // The kernel would look in our own root for the target of a link in another.
    let is_in_own_root = roots::split(&resolved).is_none();
    WalkDir::new(resolved)
        .follow_links(is_in_own_root)
        .max_depth(max_depth)
        .into_iter()
        .filter_entry(|entry| {
            entry.depth() == 0 || !is_internal(entry.file_name().as_encoded_bytes())
        })
        // One more than the limit, after the root.
        .take(MAX_ENTRIES + 2)
        .enumerate()
        .filter_map(move |(count, found)| match found {
            _ if count > MAX_ENTRIES => Some(Err(anyhow!(
                "it is over the limit of {MAX_ENTRIES} files and folders"
            ))),
            Ok(entry) => inspect(entry).transpose(),
            Err(error) => explain(error, root).map(Err),
        })
}

/// Gives `None` for what has just gone.
fn inspect(entry: DirEntry) -> Result<Option<WalkEntry>> {
    let mut path = entry.path().to_owned();
    if entry.path_is_symlink() {
        path = roots::follow(&path).unwrap_or_default();
    }
    let Ok(metadata) = fs::metadata(&path) else {
        return Ok(None);
    };
    let name = entry.relative_path().to_owned();
    if metadata.is_dir() && entry.file_type().is_symlink() && entry.depth() > 0 {
        bail!(
            "{} is a link to a folder in another container; make that folder a source of its own",
            name.display()
        );
    }
    if metadata.is_dir() && entry.depth() >= MAX_DEPTH {
        bail!(
            "{} is over the limit of {MAX_DEPTH} folders deep",
            name.display()
        );
    }
    Ok(Some(WalkEntry {
        name,
        is_link: entry.path_is_symlink(),
        path,
        metadata,
    }))
}

/// Gives `None` for a link that leads nowhere, and for what has just gone.
fn explain(error: walkdir::Error, root: &Path) -> Option<Error> {
    let path = error.path().unwrap_or(root).to_owned();
    let Some(error) = error.into_io_error() else {
        let name = path.strip_prefix(root).unwrap_or(&path);
        if is_internal(name.file_name()?.as_encoded_bytes()) {
            return None;
        }
        return Some(anyhow!(
            "{} is a symlink to one of its own parent folders; remove the link",
            name.display()
        ));
    };
    if path.is_dir() {
        Some(anyhow!("{}: {error}", path.display()))
    } else {
        None
    }
}
