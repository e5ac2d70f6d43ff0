//! Follows a path name by name, as a process in each root on the way would.
//!
//! `RESOLVE_IN_ROOT` does that too, but only for a file that exists, and gives no path by which to replace it.

use std::{
    ffi::{OsStr, OsString},
    fs::{self, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf, absolute},
};

use rustix::{
    fs::{StatVfsMountFlags, statvfs},
    io::Errno,
};

use super::below;

/// The kernel's own limit.
const MAX_LINKS: usize = 40;

#[derive(Clone, Copy, PartialEq)]
pub enum LastLink {
    Follow,
    Keep,
}

pub struct Resolved {
    /// `/`, or the `/proc/PID/root` that the path has entered.
    root: PathBuf,
    /// The absolute path within that root.
    inner: PathBuf,
}

/// What is missing or cannot be looked at is taken as it is written. Whoever opens the result gets the error.
pub fn walk(path: &Path, last_link: LastLink) -> io::Result<Resolved> {
    let mut resolved = Resolved {
        root: PathBuf::from("/"),
        inner: PathBuf::from("/"),
    };
    let mut pending = Vec::new();
    push_names(&mut pending, &absolute(path)?);
    let mut links = 0;
    while let Some(name) = pending.pop() {
        if name == ".." {
            resolved.inner.pop();
            continue;
        }
        let is_kept = pending.is_empty() && last_link == LastLink::Keep;
        let target = if is_kept {
            None
        } else {
            resolved.follow_link(&name)
        };
        let Some(target) = target else {
            resolved.inner.push(name);
            continue;
        };
        links += 1;
        if links > MAX_LINKS {
            return Err(Errno::LOOP.into());
        }
        if target.has_root() {
            resolved.inner = PathBuf::from("/");
        }
        push_names(&mut pending, &target);
    }
    Ok(resolved)
}

/// The first name goes on top.
fn push_names(pending: &mut Vec<OsString>, path: &Path) {
    let names = path.iter().filter(|name| *name != "/" && *name != ".");
    pending.extend(names.rev().map(OsStr::to_owned));
}

impl Resolved {
    pub fn path(&self) -> PathBuf {
        below(&self.root, &self.inner)
    }

    /// Prefers our own mount of the same file, which stays when the process goes, and may be writable where its is not.
    pub fn by_own_mount(self) -> PathBuf {
        if self.root != Path::new("/") && self.is_on_own_mount() {
            return self.inner;
        }
        self.path()
    }

    /// A folder does not count, since either container may have other mounts below it.
    fn is_on_own_mount(&self) -> bool {
        let theirs = self.path();
        if theirs.is_dir() {
            return false;
        }
        // Two containers of one image may show the same inode for a file that each would change alone, but not for a folder.
        for ours in self.inner.ancestors() {
            let found = below(&self.root, ours).symlink_metadata().ok();
            if found.as_ref().map(inode) != ours.symlink_metadata().ok().as_ref().map(inode) {
                return false;
            }
            if found.is_some_and(|found| found.is_dir()) {
                return statvfs(ours)
                    .is_ok_and(|it| !it.f_flag.contains(StatVfsMountFlags::RDONLY));
            }
        }
        false
    }

    /// Gives where the link with that name leads. One in `/proc/PID` also leads into that process's root.
    fn follow_link(&mut self, name: &OsStr) -> Option<PathBuf> {
        let link = self.path().join(name);
        let target = fs::read_link(&link).ok()?;
        let Some(process) = process_folder(&self.inner) else {
            return Some(target);
        };
        let root = below(&self.root, &process).join("root");
        // After a `chroot`, each of a process's links starts with the path of its root.
        let within_root = target.strip_prefix(fs::read_link(&root).ok()?).ok()?;
        // Only the link itself leads to a file that has been deleted.
        if inode(&fs::metadata(root.join(within_root)).ok()?) != inode(&fs::metadata(link).ok()?) {
            return None;
        }
        self.root = root;
        Some(Path::new("/").join(within_root))
    }
}

/// The `/proc/PID` that this is, or is in.
fn process_folder(path: &Path) -> Option<PathBuf> {
    let pid = path.strip_prefix("/proc").ok()?.iter().next()?;
    let is_pid = pid.as_encoded_bytes().iter().all(u8::is_ascii_digit);
    is_pid.then(|| Path::new("/proc").join(pid))
}

fn inode(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}
