//! Reads and replaces one service's journal.
//!
//! The file in the state folder is not synced to the disk. A write survives `kill -9` without that,
//! and what a power cut loses, the processes lose too.

use std::{
    collections::BTreeSet,
    fs, io,
    path::{Path, PathBuf},
};

use anyhow::{Error, Result, anyhow, bail};
use configurator_core::{
    State,
    journal::{Document, VERSION, version_of},
};
use configurator_util::time::Now;
use jiff::Timestamp;
use tracing::{info, warn};

use super::{
    lasting::wanted_copy,
    state_dir::{StateDir, journal_file_name},
    write::{overwrite, replace, replace_durably, spare_file},
};
use crate::{file_error::explain, process, process::Trace, volumes::ends_with_pod};

const ROOM_TO_GROW: usize = 1024;

pub struct Journal {
    /// Keeps the folder's lock.
    _state_dir: StateDir,
    /// `None` if the state is kept only in memory.
    path: Option<PathBuf>,
    /// The copy on the app's volume, once there is one.
    lasting_path: Option<PathBuf>,
    init: String,
    /// Times are converted by this one reading, so that a state which has not changed is not written again.
    opened: Now,
    /// What the files hold.
    written: Vec<u8>,
    /// What they held before that, which is now in the spare file.
    in_spare: Vec<u8>,
    /// The parameters that the lasting copy says are set.
    lasting_parameters: BTreeSet<String>,
}

impl Journal {
    /// The service's journal, and the state that it holds. A pod that has none of its own takes
    /// over the one that an earlier pod left at `lasting_path`.
    pub fn open(
        state_dir: &StateDir,
        service: &str,
        lasting_path: Option<PathBuf>,
    ) -> Result<(Self, Option<State>)> {
        let file_name = journal_file_name(service);
        let mut journal = Self {
            _state_dir: state_dir.clone(),
            path: state_dir.file(&file_name),
            lasting_path,
            init: process::init_identity(),
            opened: Now::read(),
            written: Vec::new(),
            in_spare: Vec::new(),
            lasting_parameters: BTreeSet::new(),
        };
        let state = journal.read()?;
        if let Some(state) = &state {
            journal.lasting_parameters = state.applied.settings().into_keys().collect();
        }
        journal.trace().end_leftover();
        Ok((journal, state))
    }

    fn read(&self) -> Result<Option<State>> {
        let mut is_new_pod = false;
        let (document, change) = if let Some(document) = read_document(self.path.as_deref())? {
            if document.init == self.init {
                return Ok(Some(document.into_state(self.opened)));
            }
            (
                document,
                "PID 1 or the node has restarted since the journal was written",
            )
        } else if let Some(document) = read_document(self.lasting_path.as_deref())? {
            is_new_pod = true;
            (document, "the journal was written by an earlier pod")
        } else {
            return Ok(None);
        };
        info!("{change}, so every value in it is applied again");
        let mut state = document.into_state(self.opened);
        state.forget_processes();
        if is_new_pod {
            state.move_to_new_pod(ends_with_pod);
        }
        Ok(Some(state))
    }

    /// Replaces the journal, unless it already says the same.
    pub fn save(&mut self, state: &State) -> Result<()> {
        self.move_lasting_copy(state);
        if self.path.is_none() && self.lasting_path.is_none() {
            return Ok(());
        }
        let json = self.encode(state)?;
        if json == self.written {
            return Ok(());
        }
        // If one of the two writes fails, the files differ from what they held and from each other.
        let replaced = std::mem::take(&mut self.written);
        let in_spare = std::mem::take(&mut self.in_spare);
        if let Some(path) = &self.path {
            replace(path, &json, &in_spare).map_err(|error| failed("write", path, &error))?;
        }
        if let Some(path) = &self.lasting_path {
            replace_durably(path, &json).map_err(|error| failed("write", path, &error))?;
            self.lasting_parameters = state.applied.settings().into_keys().collect();
        }
        self.written = json;
        self.in_spare = replaced;
        Ok(())
    }

    /// For when [`Self::save`] has failed, and `state` holds all the same. The next sidecar would otherwise start from
    /// a journal that still has what is undone, and undo it again over a newer value.
    pub fn save_by_any_means(&mut self, state: &State) -> Result<()> {
        let json = self.encode(state)?;
        self.written.clear();
        self.in_spare.clear();
        let in_state_folder = match &self.path {
            Some(path) => overwrite_if_present(path, &json),
            None => Ok(()),
        };
        if let Some(path) = &self.lasting_path {
            let parameters = state.applied.settings().into_keys().collect();
            match replace_durably(path, &json).or_else(|_| overwrite(path, &json)) {
                Ok(()) => self.lasting_parameters = parameters,
                Err(_) if self.lasting_parameters.is_subset(&parameters) => {}
                // A file system that copies on write has no room even for that. No copy is better than a wrong one.
                Err(error) => {
                    remove_unneeded(path);
                    if path.exists() {
                        return Err(failed("write", path, &error));
                    }
                }
            }
        }
        in_state_folder
    }

    fn encode(&self, state: &State) -> Result<Vec<u8>> {
        let mut json = Vec::with_capacity(self.written.len() + ROOM_TO_GROW);
        serde_json::to_writer(&mut json, &Document::new(state, &self.init, self.opened))
            .map_err(|error| anyhow!("cannot encode the journal: {error}"))?;
        Ok(json)
    }

    /// Follows the config's `journal`. A copy that is no longer kept up would mislead a later pod.
    fn move_lasting_copy(&mut self, state: &State) {
        let new_path = wanted_copy(state, self.lasting_path.as_deref());
        if new_path == self.lasting_path {
            return;
        }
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

fn overwrite_if_present(path: &Path, json: &[u8]) -> Result<()> {
    match replace(path, json, &[]).or_else(|_| overwrite(path, json)) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(failed("write", path, &error)),
        _ => Ok(()),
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
