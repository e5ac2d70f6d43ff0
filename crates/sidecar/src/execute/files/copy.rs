//! Writes the copy of a file. It takes no backup, since an update of a base is never rolled back.

use std::{
    fs::{self, Metadata},
    io,
    os::unix::fs::MetadataExt,
    path::Path,
};

use configurator_config::FileOwner;
use rustix::process::{getegid, geteuid, getgroups};

use super::{
    entry::{Attributes, NewEntry, Owner},
    in_place,
    paths::Location,
};

/// The copy gets the mode of its `base`, and as much of its owner as this user may give. One that has all that already
/// is not touched.
pub fn write_copy(path: &Path, content: &[u8], base: &Metadata, in_place: bool) -> io::Result<()> {
    let location = Location::new(path, path.parent().unwrap_or(path), None);
    let attributes = Attributes {
        mode: Attributes::of(base).mode,
        owner: Owner::for_new_version(None, Some(attainable_owner(base)?)),
    };
    if location.is_plain_file() {
        let has_mode = Attributes::of(&fs::metadata(path)?).mode == attributes.mode;
        if has_mode && fs::read(path).is_ok_and(|held| held == content) {
            return Ok(());
        }
        if in_place {
            return in_place::overwrite(path, content, attributes);
        }
    }
    NewEntry::file(&location, content, attributes)?.put(&location)
}

/// As much of the owner of `base` as this user may give a file.
pub fn attainable_owner(base: &Metadata) -> io::Result<FileOwner> {
    if geteuid().is_root() {
        return Ok(FileOwner::of(base));
    }
    let mut groups = getgroups()?.into_iter().chain([getegid()]);
    let is_member = groups.any(|group| group.as_raw() == base.gid());
    Ok(FileOwner {
        uid: Some(geteuid().as_raw()),
        gid: is_member.then_some(base.gid()),
    })
}
