//! Whether an agent can write a file of the app's, and how, so that it ends up exactly as it was.

use std::{
    fs, io,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
};

use rustix::{
    fs::{Access, access, listxattr},
    io::Errno,
    process::{getegid, geteuid},
};

use super::is_agent;
use crate::volumes::{is_mount_point, mount_of, resolve};

/// Why the agent cannot write or create the file that it has `reached`.
pub fn obstacle(reached: io::Result<PathBuf>) -> Option<String> {
    let path = match reached {
        Ok(path) => path,
        Err(error) => return Some(error.to_string()),
    };
    let existing = path.ancestors().find(|path| path.exists())?;
    if mount_of(&resolve(existing)).is_some_and(|mount| !mount.is_writable) {
        return Some("it is on a read-only mount".to_owned());
    }
    let is_own_file = fs::metadata(&path).is_ok_and(|file| file.uid() == geteuid().as_raw());
    match access(existing, Access::WRITE_OK) {
        Ok(()) => None,
        // Its owner can allow itself to.
        Err(Errno::ACCESS) if is_own_file => None,
        Err(Errno::ACCESS) => Some(format!("UID {} may not", geteuid().as_raw())),
        Err(error) => Some(error.to_string()),
    }
}

/// Whether a new file could not take this one's place, or would lack something that it has. `path` has no links.
pub fn must_write_in_place(path: &Path) -> bool {
    if !is_agent() {
        return false;
    }
    let (Ok(file), Some(folder)) = (fs::metadata(path), path.parent()) else {
        return false;
    };
    let has_our_owner = (file.uid(), file.gid()) == (geteuid().as_raw(), getegid().as_raw());
    !has_our_owner
        || file.nlink() > 1
        || has_attributes(path)
        || is_mount_point(path)
        || access(folder, Access::WRITE_OK).is_err()
}

/// Such as an ACL. A new file gets its SELinux label by itself.
fn has_attributes(path: &Path) -> bool {
    let mut names = [0; 64];
    match listxattr(path, &mut names[..]) {
        Ok(length) => !matches!(&names[..length], b"" | b"security.selinux\0"),
        Err(error) => error == Errno::RANGE,
    }
}
