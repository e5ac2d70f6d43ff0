//! A folder whose files switch as a unit, laid out as the kubelet's volumes are.
//!
//! ```text
//! ..version-1f/tls.crt
//! ..data  -> ..version-1f
//! tls.crt -> ..data/tls.crt
//! ```

use std::{
    collections::BTreeMap,
    fs, io,
    os::unix::fs::symlink,
    path::{Path, PathBuf},
};

use configurator_api::Blob;
use configurator_core::Artifact;

use super::{
    entry::{Attributes, check_owner, finish, write_named},
    paths::log_leftover,
};
use crate::local::DATA_LINK;

const VERSION_PREFIX: &str = "..version-";

#[derive(Clone)]
pub struct VersionedFolder(PathBuf);

impl VersionedFolder {
    pub fn new(path: &Path) -> Self {
        Self(path.to_owned())
    }

    /// The link to the current version.
    pub fn data_link(&self) -> PathBuf {
        self.0.join(DATA_LINK)
    }

    /// Whether `name`, at the top of the folder, is our link into the current version.
    pub fn is_linked(&self, name: &Path) -> bool {
        fs::read_link(self.0.join(name)).is_ok_and(|target| target == link_target(name))
    }

    /// The path of the version with this name, if the name is one of ours.
    pub(super) fn version(&self, name: &Path) -> Option<PathBuf> {
        let text = name.to_str()?;
        if text.starts_with(VERSION_PREFIX) && !text.contains('/') {
            Some(self.0.join(name))
        } else {
            None
        }
    }

    /// Writes a version that is not current yet, and gives its name. Each file keeps the attributes of the one it replaces.
    pub(super) fn write_version(
        &self,
        files: &BTreeMap<String, Blob>,
        artifact: &Artifact,
    ) -> io::Result<PathBuf> {
        let version = PathBuf::from(format!("{VERSION_PREFIX}{:016x}", fastrand::u64(..)));
        let folder = self.0.join(&version);
        fs::create_dir_all(&folder)?;
        for (name, blob) in files {
            let path = folder.join(name);
            if let Some(parent) = path.parent() {
                fs::create_dir_all(parent)?;
            }
            let visible_path = self.0.join(name);
            let attributes = Attributes::for_new_version(&visible_path, artifact);
            let file = write_named(&path, &*blob.read()?, attributes.mode)?;
            finish(file, attributes.owner, &visible_path)?;
            check_owner(&path, artifact.owner)?;
        }
        Ok(version)
    }

    /// The path and the target of each link that the current version still lacks.
    pub(super) fn missing_links(&self) -> io::Result<Vec<(PathBuf, PathBuf)>> {
        let mut missing = Vec::new();
        for name in entry_names(&self.data_link())? {
            if !self.is_linked(&name) {
                missing.push((self.0.join(&name), link_target(&name)));
            }
        }
        Ok(missing)
    }

    /// Leaves only the current version, and a link for each of its entries. Others' files stay.
    pub(super) fn tidy(&self) {
        self.remove_old_versions();
        log_leftover(self.restore_links());
    }

    /// Also removes the links that led into them.
    pub(super) fn remove_old_versions(&self) {
        let current = self.current_version();
        for name in entry_names(&self.0).unwrap_or_default() {
            let path = self.0.join(&name);
            if self.version(&name).is_some() && Some(&path) != current.as_ref() {
                log_leftover(fs::remove_dir_all(path));
            } else if self.is_linked(&name) && !path.exists() {
                log_leftover(fs::remove_file(path));
            }
        }
    }

    fn current_version(&self) -> Option<PathBuf> {
        self.version(&fs::read_link(self.data_link()).ok()?)
    }

    /// An undo brings back a version's files, from which its links follow.
    fn restore_links(&self) -> io::Result<()> {
        let Some(current) = self.current_version() else {
            return Ok(());
        };
        // A version without files has had nothing brought back.
        fs::create_dir_all(current)?;
        for (link, target) in self.missing_links()? {
            if link.symlink_metadata().is_err() {
                symlink(target, link)?;
            }
        }
        Ok(())
    }
}

fn link_target(name: &Path) -> PathBuf {
    Path::new(DATA_LINK).join(name)
}

fn entry_names(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut names = Vec::new();
    for entry in fs::read_dir(folder)? {
        names.push(entry?.file_name().into());
    }
    Ok(names)
}
