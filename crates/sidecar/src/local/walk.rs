//! Lists what is at a path. Reading and watching both go by this list, so whatever is read is also followed.

use std::{
    fs::{self, Metadata},
    io,
    path::{Path, PathBuf},
};

use walkdir::{DirEntry, WalkDir};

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

#[derive(Debug, thiserror::Error)]
pub enum WalkError {
    #[error("{} is a symlink to one of its own parent folders; remove the link", .0.display())]
    LinkLoop(PathBuf),
    #[error("{} is over the limit of {MAX_DEPTH} folders deep", .0.display())]
    TooDeep(PathBuf),
    #[error("it is over the limit of {MAX_ENTRIES} files and folders")]
    TooManyEntries,
    #[error("{}: {error}", path.display())]
    Unreadable { path: PathBuf, error: io::Error },
}

/// Whether this is one of the names under which the kubelet, and we, keep a folder's versions.
pub fn is_internal(name: &[u8]) -> bool {
    name.starts_with(b"..")
}

/// For a kubelet's volume its current version, so that all is read from one. For any other path, that path.
pub fn content_root(path: &Path) -> PathBuf {
    fs::canonicalize(path.join(DATA_LINK)).unwrap_or_else(|_| path.to_owned())
}

/// Gives `root` first. It goes on after an error, but not past [`WalkError::TooManyEntries`].
pub fn walk(root: &Path, depth: Depth) -> impl Iterator<Item = Result<WalkEntry, WalkError>> {
    let max_depth = match depth {
        Depth::TopLevel => 1,
        Depth::Recursive => MAX_DEPTH,
    };
    WalkDir::new(root)
        .follow_links(true)
        .max_depth(max_depth)
        .into_iter()
        .filter_entry(|entry| {
            entry.depth() == 0 || !is_internal(entry.file_name().as_encoded_bytes())
        })
        // One more than the limit, after the root.
        .take(MAX_ENTRIES + 2)
        .enumerate()
        .filter_map(move |(count, found)| match found {
            _ if count > MAX_ENTRIES => Some(Err(WalkError::TooManyEntries)),
            Ok(entry) => inspect(entry).transpose(),
            Err(error) => explain(error, root).map(Err),
        })
}

/// Gives `None` for what has just gone.
fn inspect(entry: DirEntry) -> Result<Option<WalkEntry>, WalkError> {
    let Ok(metadata) = fs::metadata(entry.path()) else {
        return Ok(None);
    };
    let name = entry.relative_path().to_owned();
    if metadata.is_dir() && entry.depth() >= MAX_DEPTH {
        return Err(WalkError::TooDeep(name));
    }
    Ok(Some(WalkEntry {
        name,
        is_link: entry.path_is_symlink(),
        path: entry.into_path(),
        metadata,
    }))
}

/// Gives `None` for a link that leads nowhere, and for what has just gone.
fn explain(error: walkdir::Error, root: &Path) -> Option<WalkError> {
    let path = error.path().unwrap_or(root).to_owned();
    let Some(error) = error.into_io_error() else {
        let name = path.strip_prefix(root).unwrap_or(&path);
        if is_internal(name.file_name()?.as_encoded_bytes()) {
            return None;
        }
        return Some(WalkError::LinkLoop(name.to_owned()));
    };
    if path.is_dir() {
        Some(WalkError::Unreadable { path, error })
    } else {
        None
    }
}
