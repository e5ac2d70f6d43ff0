//! The folder of the journals.

use std::{
    fs::{self, DirBuilder, File, OpenOptions, TryLockError},
    io,
    os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Result, anyhow, bail};
use configurator_util::digest::Digest;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};
use rustix::process::geteuid;
use tracing::warn;

use crate::{file_error::explain, options::Options};

const DEFAULT_PATH: &str = "/var/lib/configurator";
/// It belongs to the pod, and so outlives a container.
const SHARED_MEMORY: &str = "/dev/shm";
const JOURNAL_SUFFIX: &str = ".journal";
const ESCAPED_IN_FILE_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_');

#[derive(Clone)]
pub enum StateDir {
    /// Locked against other sidecars for as long as any clone lives.
    Folder {
        path: PathBuf,
        _lock: Arc<File>,
    },
    Memory,
}

impl StateDir {
    /// A folder that was asked for must work. In place of the default one, memory will do.
    pub fn open(options: &Options) -> Result<Self> {
        if let Some(path) = &options.state_dir {
            return Self::lock(path);
        }
        let error = match Self::lock(Path::new(DEFAULT_PATH)) {
            Ok(folder) => return Ok(folder),
            Err(error) => error,
        };
        let path = path_in_shared_memory(options);
        if is_ours_alone(&path)
            && let Ok(folder) = Self::lock(&path)
        {
            let path = path.display();
            warn!(
                "{error}. The journal is kept in memory, in {path}, which lasts as long as the pod"
            );
            return Ok(folder);
        }
        warn!(
            "{error}. The journal is kept in memory, so after a restart the sidecar knows only what its ConfigReport says"
        );
        Ok(Self::Memory)
    }

    pub fn lock(path: &Path) -> Result<Self> {
        let unusable = |error| anyhow!("cannot use the state folder: {}", explain(path, &error));
        create_private_folder(path).map_err(unusable)?;
        let lock = OpenOptions::new()
            .create(true)
            .append(true)
            .mode(0o600)
            .open(path.join("lock"))
            .map_err(unusable)?;
        match lock.try_lock() {
            Err(TryLockError::WouldBlock) => bail!(
                "another configurator is using {}; give each its own --state-dir",
                path.display()
            ),
            // A file system without locks can still hold a journal.
            Ok(()) | Err(TryLockError::Error(_)) => Ok(Self::Folder {
                path: path.to_owned(),
                _lock: Arc::new(lock),
            }),
        }
    }

    pub fn file(&self, name: &str) -> Option<PathBuf> {
        Some(self.path()?.join(name))
    }

    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Folder { path, .. } => Some(path),
            Self::Memory => None,
        }
    }

    /// The names of the services that have a journal.
    pub fn services(&self) -> Vec<String> {
        let Some(path) = self.path() else {
            return Vec::new();
        };
        let mut services = Vec::new();
        for entry in fs::read_dir(path).into_iter().flatten().flatten() {
            if let Some(name) = entry.file_name().to_str()
                && let Some(stem) = name.strip_suffix(JOURNAL_SUFFIX)
                && let Ok(service) = percent_decode_str(stem).decode_utf8()
            {
                services.push(service.into_owned());
            }
        }
        services
    }
}

/// The containers of a pod share `/dev/shm`, and with `hostIPC` so do pods.
fn path_in_shared_memory(options: &Options) -> PathBuf {
    let mut identity = vec![
        PathBuf::from(&options.namespace),
        PathBuf::from(&options.pod_name),
    ];
    identity.extend(options.config_paths.iter().flat_map(std::path::absolute));
    let id = Digest::of_all(
        identity
            .iter()
            .map(|part| part.as_os_str().as_encoded_bytes()),
    );
    Path::new(SHARED_MEMORY).join(format!("configurator-{}", id.short()))
}

/// Makes the folder if it is missing. Anyone may have made it first, and a journal holds commands that the sidecar runs.
pub fn is_ours_alone(folder: &Path) -> bool {
    let made = DirBuilder::new().mode(0o700).create(folder);
    let is_private = |found: fs::Metadata| {
        found.is_dir() && found.uid() == geteuid().as_raw() && found.mode() & 0o077 == 0
    };
    made.is_ok() || folder.symlink_metadata().is_ok_and(is_private)
}

/// Only its owner can enter it, since a journal or a backup may hold a Secret.
pub fn create_private_folder(path: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(path)
}

pub(super) fn journal_file_name(service: &str) -> String {
    let stem = utf8_percent_encode(service, ESCAPED_IN_FILE_NAME);
    format!("{stem}{JOURNAL_SUFFIX}")
}
