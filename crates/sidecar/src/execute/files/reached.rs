//! Turns the paths of an edit, which are the config's, into those by which the files are written.

use std::{
    io,
    path::{Path, PathBuf},
};

use configurator_core::{Content, Edit};

use crate::{
    attached,
    roots::{self, reach, reach_entry},
    volumes::is_mount_point,
};

pub fn as_reached(edit: &Edit) -> io::Result<Edit> {
    let is_folder = matches!(edit.content(), Some(Content::Folder(_)));
    // An edit changes the target of a link, and keeps the link.
    let (root, path) = if edit.is_key_edit() || is_folder {
        let behind_links = reach(&edit.path)?;
        (behind_links.clone(), behind_links)
    } else {
        reach_in_entry(&edit.root, &edit.path)?
    };
    Ok(Edit {
        root,
        path,
        ..edit.clone()
    })
}

/// Gives `root`, which is the `path` in the config, and `path`, which is that or a file in it. A link at a file's name is
/// replaced, and one on the way from `root` is refused later, so neither is followed.
pub fn reach_in_entry(root: &Path, path: &Path) -> io::Result<(PathBuf, PathBuf)> {
    if path == root {
        let file = reach_entry(path)?;
        return Ok((file.clone(), file));
    }
    let name = path.strip_prefix(root).map_err(io::Error::other)?;
    let folder = reach(root)?;
    Ok((folder.clone(), folder.join(name)))
}

/// An agent must be able to give back each file that it writes whole.
pub fn note_what_is_there(edit: &Edit) -> io::Result<()> {
    match attached::found_notes() {
        Some(notes) if edit.artifact.is_some() && !edit.is_key_edit() => notes.note(&edit.path),
        _ => Ok(()),
    }
}

/// Such a file cannot be replaced, as one that is mounted by `subPath`.
pub fn is_mounted_in_other_root(path: &Path) -> bool {
    roots::split(path).is_some() && is_mount_point(path)
}
