//! Keeps copies of read-only files and folders equal to their bases, with the keys in effect on top.
//!
//! An update of a base is not a change of ours: it reaches the copy with no `check` and no `reload`, whatever the state
//! of the config and the API server. So each copy is followed by a thread of its own, and the services only set and undo
//! their keys in it. A lock on the copy makes them take turns.

mod blocks;
mod copy;
mod follow;
mod keys;
mod mirror;
mod of_service;

use std::{
    collections::BTreeMap,
    path::Path,
    sync::{Arc, Weak},
};

use anyhow::{Result, anyhow};
use configurator_config::{Config, KeyEdit};
use parking_lot::Mutex;
use tokio::sync::watch;

pub use self::{
    copy::CopyPaths,
    mirror::announce_edit,
    of_service::{CopyLock, ServiceCopies},
};
use self::{
    copy::{Copy, Definition},
    follow::FollowedCopy,
    keys::KeysInEffect,
};
use crate::{
    attached,
    journal::{Journal, StateDir},
    secrets,
};

/// All the copies of one sidecar.
#[derive(Default)]
pub struct Copies {
    /// Those of `--copy`.
    mounts: Mutex<Vec<Arc<FollowedCopy>>>,
    /// Those of an `edit` with `from`. Each is followed for as long as a service holds it.
    files: Mutex<BTreeMap<Definition, Weak<FollowedCopy>>>,
    keys: Arc<KeysInEffect>,
    /// Told after each update of any copy.
    updates: watch::Sender<()>,
}

impl Copies {
    /// Comes before any service starts, and makes the copies of `mounts` before it returns.
    pub fn start(&self, mounts: &[CopyPaths], config: &Config, state_dir: &StateDir) -> Result<()> {
        let mut edits = config.services.iter().flat_map(|service| service.edits());
        if !mounts.is_empty() || edits.any(|edit| edit.from.is_some()) {
            self.recall_keys(state_dir)?;
        }
        for paths in mounts {
            secrets::note_copy(&paths.copy, &paths.base);
            let mut copy = Copy::new(Definition::of_mount(paths)?);
            copy.update_or_warn(&self.keys);
            let followed = self.follow(copy);
            self.mounts.lock().push(followed);
        }
        Ok(())
    }

    fn follow(&self, copy: Copy) -> Arc<FollowedCopy> {
        FollowedCopy::start(copy, Arc::clone(&self.keys), self.updates.clone())
    }

    /// A base may have changed while the sidecar was down, and the first update of its copy must drop no service's keys.
    fn recall_keys(&self, state_dir: &StateDir) -> Result<()> {
        for service in state_dir.services() {
            if let (_, Some(state)) = Journal::open(state_dir, &service, None)? {
                self.keys.set(&service, state.applied.set_keys());
            }
        }
        Ok(())
    }

    /// The copy that the edited file is, or is in.
    fn of_edit(&self, edit: &KeyEdit) -> Option<Arc<FollowedCopy>> {
        // An agent makes no copies.
        if attached::is_agent() {
            return None;
        }
        let Some(definition) = Definition::of_edit(edit) else {
            return self.mount_that_holds(&edit.path);
        };
        let mut files = self.files.lock();
        if let Some(followed) = files.get(&definition).and_then(Weak::upgrade) {
            return Some(followed);
        }
        let followed = self.follow(Copy::new(definition.clone()));
        files.retain(|_, other| other.strong_count() > 0);
        files.insert(definition, Arc::downgrade(&followed));
        Some(followed)
    }

    fn mount_that_holds(&self, path: &Path) -> Option<Arc<FollowedCopy>> {
        let mounts = self.mounts.lock();
        let holders = mounts
            .iter()
            .filter(|mount| mount.definition.name_of(path).is_some());
        holders.max_by_key(|mount| &mount.definition).cloned()
    }
}

/// Makes a copy once, with no keys in it.
pub fn make_copy(paths: &CopyPaths) -> Result<()> {
    let mut copy = Copy::new(Definition::of_mount(paths)?);
    copy.update(&KeysInEffect::default())
        .map_err(|problem| anyhow!(problem))
}
