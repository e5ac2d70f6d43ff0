//! Which of the pod's volumes an agent mounts, and where.

use std::path::Path;

use k8s_openapi::api::core::v1::{Container, Pod, Volume, VolumeMount};

use super::{AttachError, app_in, containers_of};
use crate::TOKEN_PATH;

/// The agent never mounts the app's volume at this path, so that its journal takes none of the app's room.
const SHARED_MEMORY: &str = "/dev/shm";
/// An ephemeral container may have no `subPath`, so it gets such a volume whole, in this folder.
const WHOLE_VOLUMES: &str = "/.configurator/volumes";

#[derive(Default)]
pub(super) struct AgentMounts {
    pub mounts: Vec<VolumeMount>,
    /// The lines of [`super::MOUNTS_VARIABLE`].
    pub moved: Vec<String>,
}

impl AgentMounts {
    pub fn new(pod: &Pod, app: &Container, extra: &[VolumeMount]) -> Self {
        let mut all = Self::default();
        for mount in app.volume_mounts.iter().flatten().chain(extra) {
            let path = Path::new(&mount.mount_path);
            if path == Path::new(TOKEN_PATH) || path == Path::new(SHARED_MEMORY) {
                continue;
            }
            match sub_path(mount) {
                None => all.mounts.push(plain(mount, &mount.mount_path)),
                Some(part) => {
                    let whole = all.add_whole(&mount.name, is_writable(mount));
                    let app_path = mount.mount_path.trim_end_matches('/');
                    all.moved.push(format!("{app_path}\t{whole}/{part}"));
                }
            }
        }
        all.mounts
            .extend(token_mount(pod).map(|mount| plain(mount, TOKEN_PATH)));
        all
    }

    /// Gives the folder at which the volume is mounted.
    pub fn add_whole(&mut self, volume: &str, is_writable: bool) -> String {
        let path = format!("{WHOLE_VOLUMES}/{volume}");
        let read_only = (!is_writable).then_some(true);
        let mut mounts = self.mounts.iter_mut();
        match mounts.find(|mount| mount.mount_path == path) {
            Some(mount) => mount.read_only = mount.read_only.and(read_only),
            None => self.mounts.push(VolumeMount {
                name: volume.to_owned(),
                mount_path: path.clone(),
                read_only,
                ..VolumeMount::default()
            }),
        }
        path
    }
}

/// Whether the agent can use the pod's own token.
pub fn mounts_token(pod: &Pod) -> bool {
    token_mount(pod).is_some()
}

/// For a service whose values only its `journal` folder tells the next pod of.
pub fn check_journal(pod: &Pod, app: &str, folder: Option<&Path>) -> Result<(), AttachError> {
    let folder = folder.ok_or(AttachError::NoJournal)?;
    let mounts = app_in(pod, app)?.volume_mounts.iter().flatten();
    let holder = mounts
        .filter(|mount| folder.starts_with(&mount.mount_path))
        .max_by_key(|mount| mount.mount_path.len());
    let keeps_journal = |mount: &VolumeMount| {
        let volume = volumes_of(pod).find(|volume| volume.name == mount.name);
        is_writable(mount) && sub_path(mount).is_none() && volume.is_some_and(outlives_pod)
    };
    if holder.is_some_and(keeps_journal) {
        Ok(())
    } else {
        Err(AttachError::JournalOffVolume(folder.display().to_string()))
    }
}

/// An emptyDir that takes a program without costing the app memory, or getting the pod evicted for its size.
pub(super) fn roomy_empty_dir(pod: &Pod) -> Option<&str> {
    let is_roomy = |volume: &&Volume| {
        volume.empty_dir.as_ref().is_some_and(|empty_dir| {
            empty_dir.medium.as_deref().is_none_or(str::is_empty) && empty_dir.size_limit.is_none()
        })
    };
    Some(&volumes_of(pod).find(is_roomy)?.name)
}

fn volumes_of(pod: &Pod) -> impl Iterator<Item = &Volume> {
    let specs = pod.spec.iter();
    specs.flat_map(|spec| spec.volumes.iter().flatten())
}

fn outlives_pod(volume: &Volume) -> bool {
    volume.empty_dir.is_none()
        && volume.ephemeral.is_none()
        && volume.config_map.is_none()
        && volume.secret.is_none()
        && volume.projected.is_none()
        && volume.downward_api.is_none()
}

/// A Secret at that path may hold another account's token, or be there to hide the pod's.
fn token_mount(pod: &Pod) -> Option<&VolumeMount> {
    let has_token = |volume: &Volume| {
        let projections = volume.projected.iter();
        let mut sources = projections.flat_map(|projected| projected.sources.iter().flatten());
        sources.any(|source| source.service_account_token.is_some())
    };
    containers_of(pod)
        .flat_map(|container| container.volume_mounts.iter().flatten())
        .filter(|mount| Path::new(&mount.mount_path) == Path::new(TOKEN_PATH))
        .find(|mount| volumes_of(pod).any(|volume| volume.name == mount.name && has_token(volume)))
}

/// The kubelet expands a `subPathExpr` in a variable as it does in the mount.
fn sub_path(mount: &VolumeMount) -> Option<&str> {
    let mut parts = mount.sub_path.iter().chain(&mount.sub_path_expr);
    parts.find(|part| !part.is_empty()).map(String::as_str)
}

fn is_writable(mount: &VolumeMount) -> bool {
    mount.read_only != Some(true)
}

fn plain(mount: &VolumeMount, path: &str) -> VolumeMount {
    VolumeMount {
        name: mount.name.clone(),
        mount_path: path.to_owned(),
        read_only: mount.read_only,
        ..VolumeMount::default()
    }
}
