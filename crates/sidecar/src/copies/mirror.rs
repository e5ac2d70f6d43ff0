//! Makes one folder the image of another, links included.
//!
//! Files are written first, then links are turned, and then what has gone is removed. For a ConfigMap's volume those are
//! the kubelet's own steps, so the app sees an update as it would in that volume: all at once, by a new `..data`.

use std::{
    collections::{BTreeMap, BTreeSet, VecDeque},
    fs::{self, File, Metadata, Permissions},
    io::{self, Read},
    os::unix::fs::{PermissionsExt, symlink},
    path::{Path, PathBuf},
};

use configurator_api::Blob;
use configurator_core::{SetKey, overlay};
use rustix::fs::{Access, access};
use tracing::debug;
use walkdir::WalkDir;

use super::blocks::with_blocks_of;
use crate::{
    execute::{FileVersion, write_copy},
    local::{DATA_LINK, is_internal},
    roots::{self, canonicalize},
    volumes::Mounts,
};

const MAX_FILE_BYTES: u64 = 16 * 1024 * 1024;
/// A copy may be in memory. What does not fit into this becomes a link into the base, unless a key is edited in it.
const MAX_COPIED_BYTES: u64 = 8 * 1024 * 1024;
/// The least that a file or a folder takes.
const PAGE_BYTES: u64 = 4096;
const TEMPORARY_LINK: &str = "..data_tmp";

/// A file of a base, as it was read.
pub struct BaseFile {
    pub content: Blob,
    pub metadata: Metadata,
    pub version: FileVersion,
}

enum Entry {
    Folder(Permissions),
    File,
    Link(PathBuf),
}

impl BaseFile {
    pub fn read(path: &Path) -> io::Result<Self> {
        let path = &roots::follow(path)?;
        let metadata = fs::metadata(path)?;
        // Opening a pipe would wait for its writer.
        if !metadata.is_file() {
            return Err(io::Error::other("the base is not a regular file"));
        }
        if metadata.len() > MAX_FILE_BYTES {
            return Err(io::Error::other("the base is over the limit of 16 MiB"));
        }
        let file = File::open(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => error,
            _ => io::Error::other(format!("the base cannot be read: {error}")),
        })?;
        let mut content = Vec::new();
        file.take(MAX_FILE_BYTES).read_to_end(&mut content)?;
        Ok(Self {
            content: Blob::new(content),
            version: FileVersion::of(&metadata),
            metadata,
        })
    }
}

/// `keys` are by the name of the file that they are set in. Gives what those files were made from.
pub fn update(
    base: &Path,
    copy: &Path,
    keys: &BTreeMap<PathBuf, Vec<SetKey>>,
) -> io::Result<BTreeMap<PathBuf, BaseFile>> {
    let base = &canonicalize(base)?;
    fs::create_dir_all(roots::follow(copy)?)?;
    let copy = &canonicalize(copy)?;

    let version = fs::read_link(base.join(DATA_LINK)).ok();
    let edited = behind_links(keys.keys(), base);
    let entries = list(base, version.as_deref(), &edited)?;
    if fs::read_link(base.join(DATA_LINK)).ok() != version {
        return Err(io::Error::new(
            io::ErrorKind::NotFound,
            "the base keeps changing",
        ));
    }

    let mounts = NestedMounts::in_folder(copy);
    let mut bases = BTreeMap::new();
    for (name, entry) in &entries {
        let path = copy.join(name);
        match entry {
            Entry::Folder(permissions) if !mounts.cover(&path) => put_folder(&path, permissions)?,
            Entry::File if !mounts.touch(&path) => {
                let file = BaseFile::read(&base.join(name))?;
                let edited_as = edited.get(name);
                let keys = edited_as.map_or(&[][..], |name| &keys[*name]);
                remove_folder(&path)?;
                let text = overlay(file.content.bytes(), keys).text;
                let in_use = copy.join(in_current_version(name, version.as_deref(), copy));
                write_copy(&path, &with_blocks_of(&in_use, text), &file.metadata, false)?;
                bases.extend(edited_as.map(|&name| (name.clone(), file)));
            }
            _ => {}
        }
    }
    for (name, entry) in &entries {
        let path = copy.join(name);
        if let Entry::Link(target) = entry
            && !mounts.touch(&path)
            && fs::read_link(&path).ok().as_ref() != Some(target)
        {
            remove_folder(&path)?;
            put_link(&path, target)?;
        }
    }
    remove_others(copy, &entries, &mounts)?;
    Ok(bases)
}

/// The name under which the app now reads that file of the base's `version`, while the copy may have an older one.
fn in_current_version(name: &Path, version: Option<&Path>, copy: &Path) -> PathBuf {
    if let Some(version) = version
        && let Ok(within) = name.strip_prefix(version)
        && let Ok(current) = fs::read_link(copy.join(DATA_LINK))
    {
        return current.join(within);
    }
    name.to_owned()
}

/// Each name, by the name of the file that it leads to.
fn behind_links<'a>(
    names: impl Iterator<Item = &'a PathBuf>,
    base: &Path,
) -> BTreeMap<PathBuf, &'a PathBuf> {
    let mut by_target = BTreeMap::new();
    for name in names {
        if let Ok(target) = canonicalize(&base.join(name))
            && let Ok(target) = target.strip_prefix(base)
        {
            by_target.insert(target.to_owned(), name);
        }
    }
    by_target
}

/// What the copy is to hold, by name. Of the kubelet's versions that is only the current one.
fn list(
    base: &Path,
    version: Option<&Path>,
    edited: &BTreeMap<PathBuf, &PathBuf>,
) -> io::Result<BTreeMap<PathBuf, Entry>> {
    let is_other_version = |name: &Path| {
        let is_current = name == Path::new(DATA_LINK) || Some(name) == version;
        let is_at_top = name.components().count() == 1;
        version.is_some()
            && is_at_top
            && is_internal(name.as_os_str().as_encoded_bytes())
            && !is_current
    };
    let mut entries = BTreeMap::new();
    let mut room = MAX_COPIED_BYTES;
    let mut folders = VecDeque::from([PathBuf::new()]);
    while let Some(folder) = folders.pop_front() {
        let mut names = BTreeSet::new();
        for found in fs::read_dir(base.join(&folder))? {
            names.insert(folder.join(found?.file_name()));
        }
        for name in names.into_iter().filter(|name| !is_other_version(name)) {
            let is_needed = edited.keys().any(|edited| edited.starts_with(&name));
            let entry = entry_for(&base.join(&name), is_needed, &mut room)?;
            if let Entry::Folder(_) = entry {
                folders.push_back(name.clone());
            }
            entries.insert(name, entry);
        }
    }
    Ok(entries)
}

fn entry_for(path: &Path, is_needed: bool, room: &mut u64) -> io::Result<Entry> {
    let metadata = path.symlink_metadata()?;
    if metadata.is_symlink() {
        return Ok(Entry::Link(fs::read_link(path)?));
    }
    let size = metadata.len().max(PAGE_BYTES);
    let can_copy =
        (metadata.is_file() || metadata.is_dir()) && access(path, Access::READ_OK).is_ok();
    if !can_copy || (size > *room && !is_needed) {
        return Ok(Entry::Link(path.to_owned()));
    }
    *room = room.saturating_sub(size);
    if metadata.is_dir() {
        Ok(Entry::Folder(metadata.permissions()))
    } else {
        Ok(Entry::File)
    }
}

fn put_folder(path: &Path, permissions: &Permissions) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(existing) if existing.is_dir() => return Ok(()),
        Ok(_) => fs::remove_file(path)?,
        Err(_) => {}
    }
    fs::create_dir(path)?;
    // The sidecar must be able to write to it.
    fs::set_permissions(path, Permissions::from_mode(permissions.mode() | 0o700))
}

fn put_link(path: &Path, target: &Path) -> io::Result<()> {
    let temporary = path.with_file_name(TEMPORARY_LINK);
    if temporary.is_symlink() {
        fs::remove_file(&temporary)?;
    }
    symlink(target, &temporary)?;
    fs::rename(temporary, path)
}

/// A rename replaces anything but a folder.
fn remove_folder(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(existing) if existing.is_dir() => fs::remove_dir_all(path),
        _ => Ok(()),
    }
}

fn remove_others(
    copy: &Path,
    entries: &BTreeMap<PathBuf, Entry>,
    mounts: &NestedMounts,
) -> io::Result<()> {
    let walk = WalkDir::new(copy).min_depth(1).into_iter();
    let found: Vec<_> = walk
        .filter_entry(|entry| !mounts.cover(entry.path()))
        .flatten()
        .collect();
    // A folder's content comes before the folder.
    for entry in found.iter().rev() {
        if entries.contains_key(entry.relative_path()) || mounts.touch(entry.path()) {
            continue;
        }
        if entry.file_type().is_dir() {
            fs::remove_dir(entry.path())?;
        } else {
            fs::remove_file(entry.path())?;
        }
    }
    Ok(())
}

/// Other volumes that are mounted within the copy. They are not ours to change.
struct NestedMounts(Vec<PathBuf>);

impl NestedMounts {
    fn in_folder(folder: &Path) -> Self {
        let mut nested = Vec::new();
        for mount in Mounts::own().iter() {
            let path = &mount.mount_point;
            if path.starts_with(folder) && path != folder {
                nested.push(path.clone());
            }
        }
        Self(nested)
    }

    fn cover(&self, path: &Path) -> bool {
        self.0.iter().any(|mount| path.starts_with(mount))
    }

    /// Whether a mount covers the path, or lies below it.
    fn touch(&self, path: &Path) -> bool {
        self.cover(path) || self.0.iter().any(|mount| mount.starts_with(path))
    }
}

/// An edit in a folder with the kubelet's layout happens behind its links, where an app that watches the folder does not
/// look. Putting those links in place again tells it.
pub fn announce_edit(path: &Path) {
    let mut ancestors = path.ancestors().flat_map(roots::reach_entry);
    let Some(top) =
        ancestors.find(|top| fs::read_link(top).is_ok_and(|target| target.starts_with(DATA_LINK)))
    else {
        return;
    };
    for link in [&top.with_file_name(DATA_LINK), &top] {
        if let Err(error) = fs::read_link(link).and_then(|target| put_link(link, &target)) {
            debug!("cannot renew the link {}: {error}", link.display());
        }
    }
}
