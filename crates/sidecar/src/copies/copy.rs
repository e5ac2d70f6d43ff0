//! One copy: how it is brought up to date, and what the files that are edited in it were made from.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf, absolute},
    str::FromStr,
};

use configurator_api::Blob;
use configurator_config::KeyEdit;
use configurator_core::{SetKey, overlay};
use tokio::sync::watch;
use tracing::warn;

use super::{blocks::with_blocks_of, keys::KeysInEffect, mirror, mirror::BaseFile};
use crate::{
    execute::{FileVersion, write_copy},
    file_error::explain,
    roots::{self, canonicalize},
    volumes::is_mount_point,
};

/// The kubelet may remove the version of a folder that is just being read.
const MAX_TRIES: usize = 3;

/// `BASE=COPY` on a command line.
#[derive(Clone, Debug)]
pub struct CopyPaths {
    pub(super) base: PathBuf,
    pub(super) copy: PathBuf,
}

impl FromStr for CopyPaths {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text.split_once('=') {
            Some((base, copy)) if !base.is_empty() && !copy.is_empty() => Ok(Self {
                base: base.into(),
                copy: copy.into(),
            }),
            _ => Err("write it as BASE=COPY"),
        }
    }
}

/// Copies sort by their path, which is the order in which they are locked.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Definition {
    path: PathBuf,
    pub base: PathBuf,
    pub kind: Kind,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Folder,
    File,
    /// The app holds on to that very file, as a `subPath` mount does.
    FileInPlace,
}

impl Definition {
    pub fn of_mount(paths: &CopyPaths) -> io::Result<Self> {
        let kind = if paths.base.is_dir() || (!paths.base.exists() && paths.copy.is_dir()) {
            Kind::Folder
        } else {
            Kind::FileInPlace
        };
        Ok(Self {
            path: absolute(&paths.copy)?,
            base: absolute(&paths.base)?,
            kind,
        })
    }

    /// `None` for an edit without `from`.
    pub fn of_edit(edit: &KeyEdit) -> Option<Self> {
        let path = absolute(&edit.path).ok()?;
        let is_mounted_alone = roots::reach_entry(&path).is_ok_and(|path| is_mount_point(&path));
        Some(Self {
            path,
            base: edit.from.clone()?,
            kind: if edit.in_place || is_mounted_alone {
                Kind::FileInPlace
            } else {
                Kind::File
            },
        })
    }

    /// The path within the copy, which is empty for the copy itself.
    pub fn name_of(&self, path: &Path) -> Option<PathBuf> {
        Some(
            absolute(path)
                .ok()?
                .strip_prefix(&self.path)
                .ok()?
                .to_owned(),
        )
    }

    fn base_of(&self, name: &Path) -> PathBuf {
        self.base.components().chain(name.components()).collect()
    }
}

pub struct Copy {
    pub definition: Definition,
    /// The names of the files in which a service edits keys.
    edited: BTreeSet<PathBuf>,
    /// What those were last made from. One that the base lacks is left out.
    bases: BTreeMap<PathBuf, BaseFile>,
    /// Why the last update failed.
    problem: Option<String>,
    /// Told when `bases` or `problem` has changed.
    pub changes: watch::Sender<()>,
}

impl Copy {
    pub fn new(definition: Definition) -> Self {
        Self {
            definition,
            edited: BTreeSet::new(),
            bases: BTreeMap::new(),
            problem: None,
            changes: watch::Sender::default(),
        }
    }

    pub fn has_failed(&self) -> bool {
        self.problem.is_some()
    }

    /// What the edited file was made from, as its base is right now. The base is read only if it has changed.
    pub fn base_of(&mut self, path: &Path, keys: &KeysInEffect) -> Result<Blob, String> {
        let name = self.definition.name_of(path).unwrap_or_default();
        let base_path = self.definition.base_of(&name);
        let version = FileVersion::at(&base_path);
        let is_new = self.edited.insert(name.clone());
        let has_changed = self.bases.get(&name).map(|base| &base.version) != version.as_ref();
        let is_missing = version.is_some() && FileVersion::at(path).is_none();
        if is_new || has_changed || is_missing {
            self.update_or_warn(keys);
        }
        match (&self.problem, self.bases.get(&name)) {
            (Some(problem), _) => Err(problem.clone()),
            (None, Some(base)) => Ok(base.content.clone()),
            (None, None) => Err(format!("its base {} is missing", base_path.display())),
        }
    }

    pub fn update_or_warn(&mut self, keys: &KeysInEffect) {
        let problem = self.update(keys).err();
        if problem == self.problem {
            return;
        }
        if let Some(problem) = &problem {
            warn!("{problem}");
        }
        self.problem = problem;
        self.changes.send_replace(());
    }

    pub fn update(&mut self, keys: &KeysInEffect) -> Result<(), String> {
        let mut keys_by_name: BTreeMap<PathBuf, Vec<SetKey>> = BTreeMap::new();
        for key in keys.all() {
            if let Some(name) = self.definition.name_of(&key.edit.path) {
                keys_by_name.entry(name).or_default().push(key);
            }
        }
        for name in &self.edited {
            keys_by_name.entry(name.clone()).or_default();
        }

        let Definition { path, base, .. } = &self.definition;
        let bases = self.write(&keys_by_name).map_err(|error| {
            format!(
                "cannot copy {} to {}",
                base.display(),
                explain(path, &error)
            )
        })?;
        let digests = |bases: &BTreeMap<PathBuf, BaseFile>| -> Vec<_> {
            bases.values().map(|base| base.content.digest).collect()
        };
        if digests(&bases) != digests(&self.bases) {
            self.changes.send_replace(());
        }
        self.bases = bases;
        Ok(())
    }

    /// Gives what the edited files were made from.
    fn write(
        &self,
        keys: &BTreeMap<PathBuf, Vec<SetKey>>,
    ) -> io::Result<BTreeMap<PathBuf, BaseFile>> {
        let Definition { path, base, kind } = &self.definition;
        if let (Ok(path), Ok(base)) = (
            resolve_folders(path),
            roots::follow(base).and_then(|base| canonicalize(&base)),
        ) && (path.starts_with(&base) || base.starts_with(&path))
        {
            return Err(io::Error::other(
                "a copy cannot be its base, hold it or be inside it",
            ));
        }
        if *kind != Kind::Folder {
            let keys = keys.get(Path::new("")).map_or(&[][..], Vec::as_slice);
            let base = self.write_file(keys)?;
            return Ok(base
                .map(|base| (PathBuf::new(), base))
                .into_iter()
                .collect());
        }
        retry_if_not_found(|| mirror::update(base, path, keys))
    }

    /// Gives `None` if the base is missing.
    fn write_file(&self, keys: &[SetKey]) -> io::Result<Option<BaseFile>> {
        let Definition { path, base, kind } = &self.definition;
        let path = &roots::reach_entry(path)?;
        let base = match retry_if_not_found(|| BaseFile::read(base)) {
            Ok(base) => base,
            Err(error) if is_not_found(&error) => {
                // A mistyped `from` must not cost the app its file, and a mount would never see a new one.
                if !self.bases.is_empty() && *kind == Kind::File && path.exists() {
                    fs::remove_file(path)?;
                }
                return Ok(None);
            }
            Err(error) => return Err(error),
        };
        let text = with_blocks_of(path, overlay(base.content.bytes(), keys).text);
        write_copy(path, &text, &base.metadata, *kind == Kind::FileInPlace)?;
        Ok(Some(base))
    }
}

fn retry_if_not_found<T>(read: impl Fn() -> io::Result<T>) -> io::Result<T> {
    for _ in 1..MAX_TRIES {
        match read() {
            Err(error) if is_not_found(&error) => {}
            result => return result,
        }
    }
    read()
}

fn is_not_found(error: &io::Error) -> bool {
    error.kind() == io::ErrorKind::NotFound
}

/// A link to a file is not followed, since the copy replaces it.
fn resolve_folders(path: &Path) -> io::Result<PathBuf> {
    let path = &roots::reach_entry(path)?;
    match (path.parent(), path.file_name()) {
        (Some(folder), Some(name)) if !path.is_dir() => Ok(canonicalize(folder)?.join(name)),
        _ => canonicalize(path),
    }
}
