//! Warns of what the pod's volumes would do to a service: a `subPath` mount that never sees our
//! file, and values that outlive the journal.

use std::path::{Path, PathBuf};

use configurator_config::{Body, Service};
use k8s_openapi::api::core::v1::{PodSpec, Volume};

/// The mounts of all the pod's containers. Which container is the sidecar's is not known, so a
/// path is looked up in each.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Volumes(Vec<Mount>);

#[derive(Clone, Debug, PartialEq)]
struct Mount {
    container: String,
    volume: String,
    mount_path: PathBuf,
    sub_path: PathBuf,
    outlives_pod: bool,
}

impl From<PodSpec> for Volumes {
    fn from(spec: PodSpec) -> Self {
        let volumes = spec.volumes.unwrap_or_default();
        let init_containers = spec.init_containers.unwrap_or_default();
        let mut mounts = Vec::new();
        for container in init_containers.into_iter().chain(spec.containers) {
            for mount in container.volume_mounts.unwrap_or_default() {
                let volume = volumes.iter().find(|volume| volume.name == mount.name);
                mounts.push(Mount {
                    container: container.name.clone(),
                    outlives_pod: volume.is_some_and(is_persistent),
                    volume: mount.name,
                    mount_path: mount.mount_path.into(),
                    sub_path: mount.sub_path.unwrap_or_default().into(),
                });
            }
        }
        Self(mounts)
    }
}

fn is_persistent(volume: &Volume) -> bool {
    volume.persistent_volume_claim.is_some()
        || volume.host_path.is_some()
        || volume.nfs.is_some()
        || volume.iscsi.is_some()
}

impl Volumes {
    /// `state_dir` is `None` if the journal is kept in memory.
    pub fn warnings(&self, service: &Service, state_dir: Option<&Path>) -> Vec<String> {
        let mut warnings = Vec::new();
        let files = service
            .files
            .iter()
            .filter(|file| !file.in_place)
            .map(|file| &file.path);
        let edits = service
            .parameters
            .iter()
            .filter_map(|parameter| parameter.edit.as_ref());
        for path in files.chain(edits.filter(|edit| !edit.in_place).map(|edit| &edit.path)) {
            warnings.extend(self.sub_path_warning(path, service));
        }
        warnings.dedup();

        let journals = service.journal.as_deref().into_iter().chain(state_dir);
        if !journals.into_iter().any(|folder| self.outlives_pod(folder)) {
            warnings.extend(self.journal_warning(service));
        }
        warnings
    }

    fn sub_path_warning(&self, path: &Path, service: &Service) -> Option<String> {
        let is_folder = service
            .files
            .iter()
            .any(|file| file.path == path && matches!(file.body, Body::From { .. }));
        let (own, within_volume) = self.locate(path)?;
        let hides_updates = |mount: &&Mount| {
            // A mount of the folder itself sees what changes in it.
            let is_file_of_ours = match mount.sub_path.strip_prefix(&within_volume) {
                Ok(rest) => is_folder != rest.as_os_str().is_empty(),
                Err(_) => false,
            };
            mount.volume == own.volume && is_file_of_ours
        };
        let mount = self.0.iter().find(hides_updates)?;
        Some(format!(
            "the container {} mounts {} by subPath, and so never sees a new version of {}; \
             mount its folder, or set `inPlace: true`",
            mount.container,
            mount.sub_path.display(),
            path.display(),
        ))
    }

    fn journal_warning(&self, service: &Service) -> Option<String> {
        let folders = service.files.iter().filter(|file| match &file.body {
            Body::From { source, .. } => service
                .sources
                .get(source)
                .is_some_and(|source| source.is_selected()),
            Body::Template(_) => false,
        });
        let mut paths = service
            .edited_paths()
            .chain(folders.map(|file| file.path.as_path()));
        let lasting = match paths.find(|path| self.outlives_pod(path)) {
            Some(path) => format!("{} outlives the pod", path.display()),
            None if self.0.iter().any(|mount| mount.outlives_pod) => {
                let parameter = service
                    .parameters
                    .iter()
                    .find(|parameter| parameter.may_outlive_process())?;
                format!("{} may outlive the pod", parameter.schema.name)
            }
            None => return None,
        };
        Some(format!(
            "{lasting}, but the journal does not, so the next pod could not undo what is set; \
             give the service a `journal` folder on that volume"
        ))
    }

    fn outlives_pod(&self, path: &Path) -> bool {
        self.locate(path)
            .is_some_and(|(mount, _)| mount.outlives_pod)
    }

    /// The innermost mount that holds the path, and the path within its volume.
    fn locate(&self, path: &Path) -> Option<(&Mount, PathBuf)> {
        let path = std::path::absolute(path).ok()?;
        let holders = self
            .0
            .iter()
            .filter(|mount| path.starts_with(&mount.mount_path));
        let mount = holders.max_by_key(|mount| mount.mount_path.components().count())?;
        let rest = path.strip_prefix(&mount.mount_path).ok()?;
        Some((mount, mount.sub_path.join(rest).components().collect()))
    }
}
