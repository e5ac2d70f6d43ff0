//! Finds a place for the undo record of the values that an app stores by itself.
//!
//! Nothing tells where the app stores them. Any of its persistent volumes will do, since the next pod has them all.

use std::{
    collections::BTreeSet,
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

use configurator_config::Process;
use configurator_core::Inputs;

use super::{
    app_files::as_seen_by,
    mounts::{Mount, Mounts},
    record_store::RecordStore,
};

const FIRST_LOOK: Duration = Duration::from_secs(1);
const LAST_LOOK: Duration = Duration::from_secs(60);

#[derive(Default)]
pub struct AppVolumes(Option<App>);

struct App {
    process: Process,
    mounts: Mounts,
    found_at: Instant,
}

impl AppVolumes {
    pub fn store(&mut self, inputs: &Inputs) -> RecordStore {
        if self.0.as_ref().map(|app| &app.process) != inputs.process.as_ref() {
            self.0 = inputs.process.as_ref().map(|process| App {
                process: process.clone(),
                mounts: Mounts::read(process.pid).unwrap_or_default(),
                found_at: inputs.now.instant,
            });
        }
        let own_pid = std::process::id().cast_signed();
        let mut folders = match &self.0 {
            Some(app) => folders_of(app.process.pid, &app.mounts),
            // The commands that set the values are then all that there is to go by.
            None if inputs.service.process.is_none() => folders_of(own_pid, Mounts::own()),
            None => Vec::new(),
        };
        // The sidecar cannot enter the container of another user.
        folders.extend(volumes_of(own_pid, Mounts::own()));

        let mut store = RecordStore::of_service(&inputs.service.name);
        let mut distinct = BTreeSet::new();
        for (folder, mount) in folders {
            if let Ok(found) = fs::metadata(&folder)
                && found.is_dir()
                && distinct.insert((found.dev(), found.ino()))
            {
                store.add_folder(&folder, mount.is_on_network());
            }
        }
        store
    }

    /// An app moves into its data's folder some time after it has started, and no watch tells of that.
    pub fn next_look(&self, now: Instant) -> Option<Instant> {
        let age = now.saturating_duration_since(self.0.as_ref()?.found_at);
        (age < LAST_LOOK).then(|| now + age.max(FIRST_LOOK))
    }
}

/// PostgreSQL, MySQL and Redis work in their data's folder, so the volume with the working folder comes first. That folder
/// itself is for where no volume is known, or none can be written at its top.
fn folders_of(pid: i32, mounts: &Mounts) -> Vec<(PathBuf, &Mount)> {
    let working_folder = PathBuf::from(format!("/proc/{pid}/cwd"));
    let working_path = fs::read_link(&working_folder).ok();
    let working_path = working_path.filter(|path| path != Path::new("/"));
    let working_mount = working_path.and_then(|path| mounts.holding(&path));

    let mut folders = volumes_of(pid, mounts);
    folders.sort_by_key(|(_, mount)| Some(*mount) != working_mount);
    if let Some(mount) = working_mount.filter(|mount| !mount.ends_with_pod()) {
        folders.push((working_folder, mount));
    }
    folders
}

fn volumes_of(pid: i32, mounts: &Mounts) -> Vec<(PathBuf, &Mount)> {
    let volumes = mounts.persistent();
    volumes
        .map(|mount| (as_seen_by(pid, &mount.mount_point), mount))
        .collect()
}
