//! Reads and replaces one service's journal.
//!
//! The file in the state folder is not synced to the disk. A write survives `kill -9` without that,
//! and what a power cut loses, the processes lose too.

use std::{
    fs::{self, File, OpenOptions},
    io::{self, Seek, SeekFrom, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
};

use anyhow::{Error, Result, anyhow, bail};
use configurator_config::Service;
use configurator_core::{
    State,
    journal::{Document, VERSION, version_of},
};
use configurator_util::time::Now;
use jiff::Timestamp;
use rustix::fs::{CWD, RenameFlags, renameat_with};
use tracing::{info, warn};

use super::{
    create_private_folder,
    state_dir::{StateDir, journal_file_name},
};
use crate::{file_error::explain, process, process::Trace};

pub struct Journal {
    /// Keeps the folder's lock.
    _state_dir: StateDir,
    /// `None` if the state is kept only in memory.
    path: Option<PathBuf>,
    /// The copy on the app's volume, if the config asks for one.
    lasting_path: Option<PathBuf>,
    init: String,
    /// Times are converted by this one reading, so that a state which has not changed is not written again.
    opened: Now,
    /// What the files hold.
    written: Vec<u8>,
}

impl Journal {
    /// The service's journal, and the state that it holds. A pod that has none of its own takes
    /// over the one that an earlier pod left in `lasting_folder`.
    pub fn open(
        state_dir: &StateDir,
        service: &str,
        lasting_folder: Option<&Path>,
    ) -> Result<(Self, Option<State>)> {
        let file_name = journal_file_name(service);
        let journal = Self {
            _state_dir: state_dir.clone(),
            path: state_dir.file(&file_name),
            lasting_path: lasting_folder.map(|folder| folder.join(&file_name)),
            init: process::init_identity(),
            opened: Now::read(),
            written: Vec::new(),
        };
        let state = journal.read()?;
        journal.trace().end_leftover();
        Ok((journal, state))
    }

    fn read(&self) -> Result<Option<State>> {
        let (document, change) = if let Some(document) = read_document(self.path.as_deref())? {
            if document.init == self.init {
                return Ok(Some(document.into_state(self.opened)));
            }
            (
                document,
                "PID 1 or the node has restarted since the journal was written",
            )
        } else if let Some(document) = read_document(self.lasting_path.as_deref())? {
            (document, "the journal was written by an earlier pod")
        } else {
            return Ok(None);
        };
        info!("{change}, so every value in it is applied again");
        let mut state = document.into_state(self.opened);
        state.forget_processes();
        Ok(Some(state))
    }

    /// Replaces the journal, unless it already says the same.
    pub fn save(&mut self, state: &State) -> Result<()> {
        self.move_lasting_copy(state.service());
        if self.path.is_none() && self.lasting_path.is_none() {
            return Ok(());
        }
        let mut json = Vec::with_capacity(self.written.len() * 2);
        serde_json::to_writer(&mut json, &Document::new(state, &self.init, self.opened))
            .map_err(|error| anyhow!("cannot encode the journal: {error}"))?;
        if json == self.written {
            return Ok(());
        }
        // If one of the two writes fails, the files differ from what they held and from each other.
        self.written.clear();
        if let Some(path) = &self.path {
            replace(path, &json).map_err(|error| failed("write", path, &error))?;
        }
        if let Some(path) = &self.lasting_path {
            replace_durably(path, &json).map_err(|error| failed("write", path, &error))?;
        }
        self.written = json;
        Ok(())
    }

    /// Follows the config's `journal`. A copy that is no longer kept up would mislead a later pod.
    fn move_lasting_copy(&mut self, service: &Service) {
        let folder = service.journal.as_deref();
        if folder == self.lasting_path.as_deref().and_then(Path::parent) {
            return;
        }
        let new_path = folder.map(|folder| folder.join(journal_file_name(&service.name)));
        if let Some(old_path) = std::mem::replace(&mut self.lasting_path, new_path) {
            remove_unneeded(&old_path);
        }
        self.written.clear();
    }

    pub fn remove(&self) {
        for path in self.path.iter().chain(&self.lasting_path) {
            remove_unneeded(&spare_file(path));
            remove_unneeded(path);
        }
    }

    /// Where the running command is noted.
    pub fn trace(&self) -> Trace {
        Trace(
            self.path
                .as_ref()
                .map(|path| path.with_extension("command")),
        )
    }
}

/// `None` if there is no journal, or one that is damaged.
fn read_document(path: Option<&Path>) -> Result<Option<Document>> {
    let Some(path) = path else {
        return Ok(None);
    };
    let json = match fs::read(path) {
        Ok(json) => json,
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        Err(error) => return Err(failed("read", path, &error)),
    };
    if let Some(version) = version_of(&json)
        && version > VERSION
    {
        bail!(
            "{} is a journal of version {version}, and this configurator reads only up to version {VERSION}; \
             run a newer configurator. The file is left unchanged",
            path.display()
        );
    }
    match serde_json::from_slice(&json) {
        Ok(document) => Ok(Some(document)),
        Err(damage) => {
            set_aside(path, &damage)?;
            Ok(None)
        }
    }
}

fn failed(verb: &str, path: &Path, error: &io::Error) -> Error {
    anyhow!("cannot {verb} the journal: {}", explain(path, error))
}

fn remove_unneeded(path: &Path) {
    if let Err(error) = fs::remove_file(path)
        && error.kind() != io::ErrorKind::NotFound
    {
        warn!(
            "cannot remove {}, which is no longer needed: {error}",
            path.display()
        );
    }
}

fn set_aside(path: &Path, damage: &serde_json::Error) -> Result<()> {
    let aside = path.with_extension(format!("damaged-{}", Timestamp::now().as_second()));
    fs::rename(path, &aside).map_err(|error| failed("read", path, &error))?;
    let aside = aside.display();
    warn!(
        "the journal is damaged ({damage}) and was set aside as {aside}; the changes that it recorded cannot be undone"
    );
    Ok(())
}

fn spare_file(path: &Path) -> PathBuf {
    path.with_extension("new")
}

/// Opens a file for writing, and keeps what it holds. A journal may hold a Secret, so only its owner can read it.
fn open_private(path: &Path) -> io::Result<File> {
    OpenOptions::new()
        .write(true)
        .create(true)
        .truncate(false)
        .mode(0o600)
        .open(path)
}

/// Two files trade places. Making a new one each time would be the larger part of a change's
/// latency, and on ext4 a plain rename over a file writes to the disk.
fn replace(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let spare = spare_file(path);
    let mut file = open_private(&spare)?;
    file.write_all(bytes)?;
    let length = bytes.len() as u64;
    if file.seek(SeekFrom::End(0))? > length {
        file.set_len(length)?;
    }
    // The first time there is nothing to trade with.
    renameat_with(CWD, &spare, CWD, path, RenameFlags::EXCHANGE)
        .or_else(|_| fs::rename(&spare, path))
}

/// What this copy describes survives a power cut, so the copy must too.
fn replace_durably(path: &Path, bytes: &[u8]) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    create_private_folder(folder)?;
    let spare = spare_file(path);
    let mut file = open_private(&spare)?;
    file.set_len(0)?;
    file.write_all(bytes)?;
    file.sync_all()?;
    fs::rename(&spare, path)?;
    File::open(folder)?.sync_all()
}
