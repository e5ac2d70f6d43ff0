//! Makes a file or a link, and puts it at a path in one step.
//!
//! To an app that watches its file, this looks like an editor's save: the file is deleted as a new one takes its name.
//! The old file is never moved, linked or held open, which would end such a watch or keep the news from it.

use std::{
    fs::{self, File, Metadata, OpenOptions, Permissions},
    io::{self, Read},
    os::{
        fd::AsRawFd,
        unix::fs::{MetadataExt, OpenOptionsExt, PermissionsExt, fchown, symlink},
    },
    path::{Path, PathBuf},
};

use configurator_config::FileOwner;
use configurator_core::Artifact;
use rustix::fs::{AtFlags, CWD, Mode, OFlags, linkat};
use tracing::warn;

use super::{
    copy::attainable_owner,
    paths::{Location, log_leftover, remove_if_present, temporary_beside},
};

/// A file has this mode until it is whole.
const PRIVATE: u32 = 0o600;
/// The sidecar must be able to read a file back, to see that it is still what was written.
const OWNER_READS: u32 = 0o400;
const GROUP_READS: u32 = 0o040;
const OTHERS_READ: u32 = 0o004;

#[derive(Clone, Copy)]
pub struct Attributes {
    pub mode: u32,
    /// `None` leaves the file to this process's user.
    pub owner: Option<Owner>,
}

impl Attributes {
    pub fn of(metadata: &Metadata) -> Self {
        Self {
            mode: metadata.mode() & 0o7777,
            owner: Some(Owner::of(metadata)),
        }
    }

    /// What a new version of `path` gets: what `artifact` names, and else what the old version has.
    pub fn for_new_version(path: &Path, artifact: &Artifact) -> Self {
        let old = fs::metadata(path).ok();
        let mode = match &old {
            Some(old) if artifact.keeps_mode && old.is_file() => (old.mode() & 0o777) | OWNER_READS,
            _ => artifact.mode,
        };
        let owner = Owner::for_new_version(old.as_ref().map(Owner::of), artifact.owner);
        Self { mode, owner }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub struct Owner {
    uid: u32,
    gid: u32,
}

impl Owner {
    pub fn for_new_version(old: Option<Self>, configured: Option<FileOwner>) -> Option<Self> {
        let Some(configured) = configured else {
            return old;
        };
        let fallback = old.unwrap_or_else(|| Self {
            uid: rustix::process::geteuid().as_raw(),
            gid: rustix::process::getegid().as_raw(),
        });
        Some(Self {
            uid: configured.uid.unwrap_or(fallback.uid),
            gid: configured.gid.unwrap_or(fallback.gid),
        })
    }

    pub fn of(metadata: &Metadata) -> Self {
        Self {
            uid: metadata.uid(),
            gid: metadata.gid(),
        }
    }

    /// Only root may give a file away. Anyone may give it to a group that they are in, so that is done in any case.
    pub fn apply(self, file: &File) -> io::Result<()> {
        if Self::of(&file.metadata()?) == self {
            return Ok(());
        }
        let group = fchown(file, None, Some(self.gid));
        let user = fchown(file, Some(self.uid), None);
        group.and(user)
    }

    /// A file with the wrong owner is still of more use than an old one, so a failure only warns, unless that owner
    /// could then no longer read it.
    fn keep(self, file: &File, path: &Path) -> io::Result<()> {
        let Err(error) = self.apply(file) else {
            return Ok(());
        };
        let Self { uid, gid } = self;
        let remedy = "run the sidecar as that user, or as root with CHOWN";
        let new = file.metadata()?;
        let group_reads = new.gid() == gid && new.mode() & GROUP_READS != 0;
        if new.uid() != uid && !group_reads && new.mode() & OTHERS_READ == 0 {
            let message = format!(
                "its owner {uid}:{gid} cannot be kept, and could no longer read it; {remedy}"
            );
            return Err(io::Error::other(message));
        }
        warn!(
            "cannot keep the owner {uid}:{gid} of {}: {error}; {remedy}",
            path.display()
        );
        Ok(())
    }
}

/// A file that takes room on a volume, but is in no folder. It vanishes with its descriptor.
pub struct UnnamedFile {
    file: File,
    owner: Option<Owner>,
}

impl UnnamedFile {
    /// Gives `None` where there is no such thing, as on NFS.
    pub fn write(
        folder: &Path,
        content: impl Read,
        attributes: Attributes,
    ) -> io::Result<Option<Self>> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        // If the cause is another, writing a named file fails as well, and says why.
        let Ok(fd) = rustix::fs::open(folder, flags, Mode::from(PRIVATE)) else {
            return Ok(None);
        };
        let mut file = File::from(fd);
        fill(&mut file, content, attributes.mode)?;
        Ok(Some(Self {
            file,
            owner: attributes.owner,
        }))
    }

    /// Linux cannot put a file over another without naming it first. Gives that name.
    fn link_temporarily(self, location: &Location) -> io::Result<PathBuf> {
        let temporary = match location.temporary_in_state_folder() {
            Some(hidden)
                if location.create_backup_folder().is_ok() && self.link(&hidden).is_ok() =>
            {
                hidden
            }
            _ => {
                let beside = temporary_beside(&location.path);
                self.link(&beside)?;
                beside
            }
        };
        // This comes last, since it takes more rights to link another user's file.
        finish(self.file, self.owner, &location.path)?;
        Ok(temporary)
    }

    fn link(&self, path: &Path) -> io::Result<()> {
        remove_if_present(path)?;
        let source = path_of(&self.file);
        Ok(linkat(CWD, source, CWD, path, AtFlags::SYMLINK_FOLLOW)?)
    }
}

/// What is about to be put at a path.
pub enum NewEntry<'a> {
    Written(UnnamedFile),
    /// For a file system without unnamed files. It is written at the last moment, under its temporary name.
    Unwritten(&'a [u8], Attributes),
    Link(PathBuf),
}

impl<'a> NewEntry<'a> {
    pub fn file(
        location: &Location,
        content: &'a [u8],
        attributes: Attributes,
    ) -> io::Result<Self> {
        match UnnamedFile::write(location.create_folder()?, content, attributes)? {
            Some(file) => Ok(Self::Written(file)),
            None => Ok(Self::Unwritten(content, attributes)),
        }
    }

    /// Replaces whatever is at `location`.
    pub fn put(self, location: &Location) -> io::Result<()> {
        location.create_folder()?;
        let temporary = match self.name_temporarily(location) {
            Ok(temporary) => temporary,
            Err(error) => {
                log_leftover(remove_if_present(&temporary_beside(&location.path)));
                return Err(error);
            }
        };
        let result = fs::rename(&temporary, &location.path);
        if result.is_err() {
            log_leftover(remove_if_present(&temporary));
        }
        result
    }

    fn name_temporarily(self, location: &Location) -> io::Result<PathBuf> {
        let temporary = temporary_beside(&location.path);
        match self {
            Self::Written(file) => return file.link_temporarily(location),
            Self::Unwritten(content, attributes) => {
                let file = write_named(&temporary, content, attributes.mode)?;
                finish(file, attributes.owner, &location.path)?;
            }
            Self::Link(target) => {
                remove_if_present(&temporary)?;
                symlink(target, &temporary)?;
            }
        }
        Ok(temporary)
    }
}

/// Gives a file that was written for `path` its owner, closes it, and if it is executable waits until it can be run.
///
/// A program that another thread is starting holds a copy of each of our descriptors until its `exec`, and a file that is
/// open for writing cannot be run. A lock lasts until the last copy is closed.
pub fn finish(file: File, owner: Option<Owner>, path: &Path) -> io::Result<()> {
    if let Some(owner) = owner {
        owner.keep(&file, path)?;
    }
    let is_executable = file.metadata()?.mode() & 0o111 != 0;
    if is_executable
        && let Ok(reader) = File::open(path_of(&file))
        && file.try_lock().is_ok()
    {
        drop(file);
        reader.lock_shared()?;
    }
    Ok(())
}

fn path_of(file: &File) -> String {
    format!("/proc/self/fd/{}", file.as_raw_fd())
}

/// Writes a new file at `path`. A reader of that path could see half of it.
pub fn write_named(path: &Path, content: impl Read, mode: u32) -> io::Result<File> {
    remove_if_present(path)?;
    let mut file = OpenOptions::new()
        .write(true)
        .create_new(true)
        .mode(PRIVATE)
        .open(path)?;
    fill(&mut file, content, mode)?;
    Ok(file)
}

/// Puts a file of the sidecar's own into the app's folder. Those who may read the file `like` may read it, or else only
/// the sidecar's user.
pub fn write_beside(path: &Path, content: &[u8], like: Option<&Metadata>) -> io::Result<()> {
    let mut attributes = Attributes {
        mode: PRIVATE,
        owner: None,
    };
    if let Some(like) = like {
        let owner = attainable_owner(like)?;
        // The rights of that file's group must not go to another.
        let kept_bits = if owner.gid.is_some() { 0o666 } else { 0o606 };
        attributes.mode |= like.mode() & kept_bits;
        attributes.owner = Owner::for_new_version(None, Some(owner));
    }
    let location = Location::new(path, path.parent().unwrap_or(path), None);
    NewEntry::file(&location, content, attributes)?.put(&location)
}

fn fill(file: &mut File, mut content: impl Read, mode: u32) -> io::Result<()> {
    io::copy(&mut content, file)?;
    // Unlike the mode that a file is made with, this one is not subject to the umask.
    file.set_permissions(Permissions::from_mode(mode))
}

/// An owner that was asked for is a must, unlike one that is only kept.
pub fn check_owner(path: &Path, wanted: Option<FileOwner>) -> io::Result<()> {
    match wanted {
        Some(wanted) if !wanted.is_met_by(FileOwner::of(&fs::metadata(path)?)) => {
            Err(io::Error::other(
                "cannot set the file's `owner`; run the sidecar as that user, or as root with CHOWN",
            ))
        }
        _ => Ok(()),
    }
}
