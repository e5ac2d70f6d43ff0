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

use configurator_config::{Process, Reapply, Service};
use configurator_core::Inputs;
use rustix::{
    fs::{Access, access},
    process::geteuid,
};

use super::{
    app_files::as_seen_by,
    mounts::{Mount, Mounts},
    record_store::RecordStore,
};
use crate::agent::parts_of_volume;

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
        for (volume, mount) in volumes_of(own_pid, Mounts::own()) {
            let data_folder = data_folder_in(&volume);
            folders.push((volume, mount));
            folders.extend(data_folder.map(|folder| (folder, mount)));
        }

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
    let mut folders = Vec::new();
    for mount in mounts.persistent() {
        for part in parts_of_volume(&mount.mount_point) {
            folders.push((as_seen_by(pid, &part), mount));
        }
    }
    folders
}

/// For where the app's working folder cannot be seen, and its volume belongs to root: the app's own folder in that.
fn data_folder_in(volume: &Path) -> Option<PathBuf> {
    if is_writable(volume) {
        return None;
    }
    let entries = fs::read_dir(volume).ok()?.flatten();
    let folders = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir()));
    folders
        .map(|entry| entry.path())
        .filter(|path| is_writable(path))
        .min()
}

fn is_writable(path: &Path) -> bool {
    access(path, Access::WRITE_OK).is_ok()
}

/// Fails for a service whose values would stay on a volume to which no undo record can be written.
pub fn check_room_for_record(service: &Service) -> Result<(), String> {
    let mut parameters = service.definitions();
    if !parameters.any(|one| one.reapply == Reapply::Never && one.may_outlive_process()) {
        return Ok(());
    }
    let mut volumes = volumes_of(std::process::id().cast_signed(), Mounts::own());
    volumes.retain(|(path, _)| path.is_dir());
    let has_room = |path: &Path| is_writable(path) || data_folder_in(path).is_some();
    match volumes.first() {
        Some((_, mount)) if !volumes.iter().any(|(path, _)| has_room(path)) => Err(format!(
            "the values of {} outlive the pod, and user {} cannot write their undo record to {}",
            service.name,
            geteuid().as_raw(),
            mount.mount_point.display()
        )),
        _ => Ok(()),
    }
}
