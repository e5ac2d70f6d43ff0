//! Writes into a file that exists, for an app that holds on to that very file, as a `subPath` mount does.

use std::{
    fs::{OpenOptions, Permissions},
    io::{self, Write},
    os::unix::fs::PermissionsExt,
    path::Path,
};

use super::entry::{Attributes, finish};

/// A reader can meet a mix of the old and the new content, though never an empty file.
pub fn overwrite(path: &Path, content: &[u8], attributes: Attributes) -> io::Result<()> {
    let mut file = OpenOptions::new().write(true).open(path)?;
    file.write_all(content)?;
    file.set_len(content.len() as u64)?;
    // Anyone who may write the file gets this far. Only its owner may change its mode.
    if Attributes::of(&file.metadata()?).mode != attributes.mode {
        file.set_permissions(Permissions::from_mode(attributes.mode))?;
    }
    finish(file, attributes.owner, path)
}
