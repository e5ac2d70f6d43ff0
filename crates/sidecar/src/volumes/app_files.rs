//! Finds out how the app's container sees the service's files: through their folder, one by one, or not at all.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs,
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use configurator_config::{Process, Service};
use configurator_core::{Inputs, State, Status};

use super::mounts::{Mounts, Source, resolve};
use crate::{process::proc, roots};

/// Processes that match are nearly always in one or two containers.
const MAX_PROCESSES: usize = 16;

#[derive(Default)]
pub struct AppFiles {
    mounted: Arc<MountedFiles>,
    /// By the path in the config: why the app does not see it.
    unseen: BTreeMap<PathBuf, String>,
    looked_at: Option<Process>,
    /// The inode that each mounted file had at that look.
    inodes: Vec<Option<u64>>,
    /// The mount namespaces that the last survey met. `None` until one has been made for a running app.
    surveyed: Option<BTreeSet<PathBuf>>,
}

/// The files that a container mounts by themselves, as `subPath` does. It would never see one that replaced them.
#[derive(Clone, Default)]
pub struct MountedFiles {
    /// A file stays in here, since a container that restarts mounts it again.
    pub in_place: BTreeSet<PathBuf>,
    /// Those that were replaced all the same, each with the way to the file that the app still has.
    pub replaced: BTreeMap<PathBuf, PathBuf>,
}

/// A file or folder of the service that exists.
struct OwnFile<'a> {
    /// As the config has it.
    path: &'a Path,
    resolved: PathBuf,
    source: Source,
}

impl AppFiles {
    pub fn mounted(&self) -> Arc<MountedFiles> {
        Arc::clone(&self.mounted)
    }

    /// Looks only at what is new since the last look, so that a change does not wait for it.
    pub fn look_before_write(&mut self, inputs: &Inputs, is_ready: bool) {
        let service = &inputs.service;
        if inputs.process.is_some() {
            if inputs.process != self.looked_at || self.inodes != self.read_inodes() {
                self.look(inputs);
            }
        } else if service.process.is_some() {
            // The app's container may be there before its process is, and no action waits for this write.
            self.survey(service, &BTreeSet::new());
        } else if self.surveyed.is_none() || Mounts::own().is_of_pod() {
            let present = self.survey(service, &self.surveyed.clone().unwrap_or_default());
            self.surveyed = is_ready.then_some(present);
        }
    }

    /// Notes the files that any container mounts by themselves, except in the namespaces `known`. Gives all namespaces.
    pub fn survey(&mut self, service: &Service, known: &BTreeSet<PathBuf>) -> BTreeSet<PathBuf> {
        let files = own_files(service);
        let mut present = BTreeSet::new();
        if files.is_empty() {
            return present;
        }
        for pid in proc::pids() {
            let namespace = namespace_of(pid);
            if present.insert(namespace.clone())
                && !known.contains(&namespace)
                && let Some(mounts) = Mounts::read(pid)
            {
                self.note_mounted(&files, pid, &mounts);
            }
        }
        present
    }

    /// Judges each file by the mounts of the service's processes.
    pub fn look(&mut self, inputs: &Inputs) {
        self.unseen.clear();
        self.looked_at.clone_from(&inputs.process);
        let Some(process) = &inputs.process else {
            return;
        };
        let files = own_files(&inputs.service);
        if files.is_empty() {
            return;
        }
        Arc::make_mut(&mut self.mounted).replaced.clear();
        self.note_mounted(&files, std::process::id().cast_signed(), Mounts::own());

        let pids = process.pids.iter().take(MAX_PROCESSES);
        let mut containers: BTreeMap<_, _> = pids.map(|&pid| (namespace_of(pid), pid)).collect();
        let is_beside_us = containers.remove(&namespace_of("self")).is_some();
        let containers = containers.into_values();
        let containers: Vec<_> = containers
            .filter_map(|pid| Some((pid, Mounts::read(pid)?)))
            .collect();
        for (pid, mounts) in &containers {
            self.note_mounted(&files, *pid, mounts);
        }
        self.inodes = self.read_inodes();

        for file in &files {
            let is_lacking = |(pid, mounts): &(i32, Mounts)| file.is_lacking_in(*pid, mounts);
            let is_unmounted =
                !is_beside_us && !containers.is_empty() && containers.iter().all(is_lacking);
            let why = match self.outdated_part(file) {
                Some(part) => outdated_message(file.path, part),
                None if is_unmounted && !is_passed_on(file, &inputs.service, process) => format!(
                    "the app does not see {}: its container does not mount that volume, or has another file on top; \
                     mount one volume at that folder in both containers",
                    file.path.display()
                ),
                None => continue,
            };
            self.unseen.insert(file.path.to_owned(), why);
        }
    }

    pub fn correct(&self, status: &mut Status, state: &State) {
        for (path, message) in &self.unseen {
            status.mark_unseen(path, message, state);
        }
    }

    fn read_inodes(&self) -> Vec<Option<u64>> {
        let paths = self.mounted.in_place.iter();
        paths
            .map(|path| Some(fs::metadata(resolve(path)).ok()?.ino()))
            .collect()
    }

    fn note_mounted(&mut self, files: &[OwnFile], pid: i32, mounts: &Mounts) {
        for file in files {
            if mounts.covers(&file.source) {
                Arc::make_mut(&mut self.mounted)
                    .in_place
                    .insert(file.path.to_owned());
            }
            for (part, mount) in mounts.of_parts(&file.source) {
                let mounted = Arc::make_mut(&mut self.mounted);
                let path = roots::below(file.path, part);
                if mount.is_replaced {
                    mounted
                        .replaced
                        .insert(path, as_seen_by(pid, &mount.mount_point));
                } else {
                    mounted.in_place.insert(path);
                }
            }
        }
    }

    /// A replaced file at or below `file`, of which the app has other content.
    fn outdated_part(&self, file: &OwnFile) -> Option<&Path> {
        let mut replaced = self.mounted.replaced.iter();
        let (ours, _) = replaced
            .find(|(ours, apps)| ours.starts_with(file.path) && !has_same_content(ours, apps))?;
        Some(ours)
    }
}

impl OwnFile<'_> {
    fn is_lacking_in(&self, pid: i32, mounts: &Mounts) -> bool {
        // A sandbox such as gVisor gives one volume another device in each container, so the content has the last word.
        let has_same_file = || has_same_content(&self.resolved, &as_seen_by(pid, &self.resolved));
        mounts.is_whole()
            && !mounts.shows(&self.source)
            && mounts.of_parts(&self.source).next().is_none()
            && !has_same_file()
    }
}

fn own_files(service: &Service) -> Vec<OwnFile<'_>> {
    let written = service.files.iter().map(|file| file.path.as_path());
    let paths: BTreeSet<&Path> = written.chain(service.edited_paths()).collect();
    let mut files = Vec::new();
    for path in paths {
        let resolved = resolve(path);
        // A file that is reached through the app's root is the one that the app has.
        if resolved.exists()
            && roots::split(&resolved).is_none()
            && let Some(source) = Mounts::own().source_of(&resolved)
        {
            files.push(OwnFile {
                path,
                resolved,
                source,
            });
        }
    }
    files
}

/// Whether one of the sidecar's own commands may hand the file to an app that has nothing at its path, as `curl -d @FILE`
/// does.
fn is_passed_on(file: &OwnFile, service: &Service, process: &Process) -> bool {
    let name = file.path.file_name().unwrap_or_default().to_string_lossy();
    let mut actions = service
        .actions()
        .filter(|action| Some(*action) != service.check.as_ref());
    let is_named = actions.any(|action| action.mentions(&name))
        || service
            .env
            .values()
            .any(|value| value.source().contains(&*name));
    is_named && !as_seen_by(process.pid, &file.resolved).exists()
}

fn outdated_message(entry: &Path, part: &Path) -> String {
    let remedy = if entry == part {
        "restart that container, or mount the file's folder"
    } else {
        "mount the whole folder, or set `inPlace: true`"
    };
    format!(
        "the app does not see {}: its container mounts by subPath a file that has been replaced since; {remedy}",
        entry.display()
    )
}

/// Another user's process does not tell, and so counts as having its own.
fn namespace_of(pid: impl std::fmt::Display) -> PathBuf {
    let link = PathBuf::from(format!("/proc/{pid}/ns/mnt"));
    fs::read_link(&link).unwrap_or(link)
}

pub(super) fn as_seen_by(pid: i32, path: &Path) -> PathBuf {
    let path = roots::below(&roots::root_of(pid), path);
    roots::canonicalize(&path).unwrap_or(path)
}

fn has_same_content(ours: &Path, apps: &Path) -> bool {
    let size = |path: &Path| {
        fs::metadata(path)
            .ok()
            .filter(|found| found.is_file())
            .map(|file| file.len())
    };
    size(ours).is_some() && size(ours) == size(apps) && fs::read(ours).ok() == fs::read(apps).ok()
}
