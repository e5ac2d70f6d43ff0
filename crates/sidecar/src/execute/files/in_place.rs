//! Writes into a file that exists, for an app that holds on to that very file, as a `subPath` mount does.

use std::{
    fs::{self, File, OpenOptions, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use super::entry::{Attributes, finish};

/// A reader can meet a mix of the old and the new content, though never an empty file.
pub fn overwrite(path: &Path, content: &[u8], attributes: Attributes) -> io::Result<()> {
    let mut file = open_for_writing(path)?;
    file.write_all(content)?;
    file.set_len(content.len() as u64)?;
    // Anyone who may write the file gets this far. Only its owner may change its mode.
    if Attributes::of(&file.metadata()?).mode != attributes.mode {
        file.set_permissions(Permissions::from_mode(attributes.mode))?;
    }
    finish(file, attributes.owner, path)
}

/// The owner of a file with a mode such as 0400, which the copy of a Secret may have, must first allow itself to write.
fn open_for_writing(path: &Path) -> io::Result<File> {
    let open = || OpenOptions::new().write(true).open(path);
    let denied = match open() {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => error,
        result => return result,
    };
    let permissions = fs::metadata(path)?.permissions();
    if fs::set_permissions(path, Permissions::from_mode(permissions.mode() | 0o200)).is_err() {
        return Err(denied);
    }
    let file = open();
    fs::set_permissions(path, permissions)?;
    file
}
