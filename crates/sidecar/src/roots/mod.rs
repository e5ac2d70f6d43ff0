//! Resolves each path in the root that it belongs to.
//!
//! Another container's files are under `/proc/PID/root`. The kernel enters that root, but looks for the target of an
//! absolute link, and for `..` at the top, in ours. `fs::canonicalize` even drops the prefix. So a path that crosses into
//! another root is resolved here, to one that has no link after `/proc/PID/root`.

#[cfg(test)]
mod tests;
mod walk;

use std::{
    fs, io,
    path::{Path, PathBuf},
};

use rustix::{
    fs::{CWD, Mode, OFlags, ResolveFlags, openat2},
    io::Errno,
};

use self::walk::{LastLink, walk};
use crate::attached;

/// Where to open a path of a config's. For an agent with a target, that is in the app's container.
pub fn reach(path: &Path) -> io::Result<PathBuf> {
    follow(&attached::in_app(path)?)
}

/// Like [`reach`], for replacing or removing what has that name, which may be a link.
pub fn reach_entry(path: &Path) -> io::Result<PathBuf> {
    let path = attached::in_app(path)?;
    if stays_in_own_root(&path) {
        return Ok(path.into_owned());
    }
    Ok(walk(&path, LastLink::Keep)?.by_own_mount())
}

/// Where to open a path that starts in our own root. It need not exist.
pub fn follow(path: &Path) -> io::Result<PathBuf> {
    if stays_in_own_root(path) {
        return Ok(path.to_owned());
    }
    Ok(walk(path, LastLink::Follow)?.by_own_mount())
}

/// `fs::canonicalize`, but a file in another root keeps its `/proc/PID/root`.
pub fn canonicalize(path: &Path) -> io::Result<PathBuf> {
    if stays_in_own_root(path) {
        return fs::canonicalize(path);
    }
    let resolved = walk(path, LastLink::Follow)?.path();
    fs::metadata(&resolved)?;
    Ok(resolved)
}

/// For a resolved path in another root: the process whose root that is, and the path that this process has for it.
pub fn split(path: &Path) -> Option<(i32, PathBuf)> {
    let mut names = path.strip_prefix("/proc").ok()?.iter();
    let pid = names.next()?.to_str()?.parse().ok()?;
    (names.next()? == "root").then(|| (pid, Path::new("/").join(names.as_path())))
}

pub fn root_of(pid: i32) -> PathBuf {
    PathBuf::from(format!("/proc/{pid}/root"))
}

/// `path` below `root`. Unlike `Path::join`, it takes an absolute path too, and adds no slash for an empty one.
pub fn below(root: &Path, path: &Path) -> PathBuf {
    let relative = path.strip_prefix("/").unwrap_or(path);
    root.components().chain(relative.components()).collect()
}

/// One call settles nearly every path. A kernel before 5.6 lacks it, and there each path is walked.
fn stays_in_own_root(path: &Path) -> bool {
    if path.starts_with("/proc") {
        return false;
    }
    let flags = OFlags::PATH | OFlags::CLOEXEC;
    let opened = openat2(CWD, path, flags, Mode::empty(), ResolveFlags::NO_MAGICLINKS);
    matches!(opened, Ok(_) | Err(Errno::NOENT | Errno::NOTDIR))
}
