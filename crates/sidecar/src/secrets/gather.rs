//! Finds what may be a secret: in the sidecar's variables, in its mounts, and in the files that a config reads.

use std::{
    collections::BTreeSet,
    env, fs,
    path::{Path, PathBuf},
};

use configurator_api::Blob;
use configurator_config::{Origin, Service};
use configurator_core::{Inputs, SourceObjects, State};
use configurator_util::secret::is_secret_name;
use walkdir::WalkDir;

use super::Secrets;
use crate::{
    local::DATA_LINK,
    volumes::{Mount, Mounts, resolve},
};

/// The most that a Secret can hold.
const MAX_FILE_BYTES: u64 = 1024 * 1024;

impl Secrets {
    /// For the config that is applied, and for the latest.
    pub fn gather(inputs: &Inputs, state: &State) -> Self {
        let services = [&*inputs.service, &**state.service()];
        let texts: Vec<&str> = services
            .into_iter()
            .flat_map(Service::template_texts)
            .collect();
        let mut secrets = Self::default();

        let mut paths = secret_volumes();
        paths.extend(secrets.add_variables(&texts));
        paths.extend(paths_of_secrets_in(&texts));
        for path in paths {
            if !is_in_config_map(&path) {
                secrets.add_files_at(&path);
            }
        }

        for (path, objects) in path_sources(inputs, state) {
            if !is_in_config_map(path) {
                for (name, content) in objects.values().flat_map(|item| &item.data) {
                    secrets.add_file(name, content.clone());
                }
            }
        }
        secrets
    }

    /// Gives the files that variables such as `POSTGRES_PASSWORD_FILE` name.
    fn add_variables(&mut self, config_texts: &[&str]) -> Vec<PathBuf> {
        let mut files = Vec::new();
        for (name, value) in env::vars_os() {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            let path = Path::new(&*value);
            if !(path.is_absolute() && path.exists()) {
                let is_used = config_texts.iter().any(|text| text.contains(&*name));
                self.add_variable(&name, &value, is_used);
            } else if is_secret_name(name.trim_end_matches("_FILE")) && path.is_file() {
                files.push(path.to_owned());
            }
        }
        files
    }

    fn add_files_at(&mut self, path: &Path) {
        // The kubelet's own entries hold the same files again.
        let is_visible =
            |entry: &walkdir::DirEntry| !entry.file_name().to_string_lossy().starts_with("..");
        let entries = WalkDir::new(path).follow_links(true).into_iter();
        for entry in entries.filter_entry(is_visible).flatten() {
            if let Ok(metadata) = entry.metadata()
                && metadata.is_file()
                && metadata.len() <= MAX_FILE_BYTES
                && let Ok(content) = fs::read(entry.path())
            {
                self.add_file(&entry.file_name().to_string_lossy(), Blob::new(content));
            }
        }
    }
}

/// Each local path that is a source, in the version that is applied and in the latest.
fn path_sources<'a>(inputs: &'a Inputs, state: &'a State) -> Vec<(&'a Path, &'a SourceObjects)> {
    let mut found = Vec::new();
    for (origin, cache) in &inputs.sources {
        if let (Origin::Path(path), Some(objects)) = (origin, &cache.objects) {
            found.push((path.as_path(), objects));
        }
    }
    let applied = &state.applied.base;
    for (name, source) in &applied.service.sources {
        if let (Origin::Path(path), Some(objects)) = (&source.origin, applied.sources.get(name)) {
            found.push((path.as_path(), &**objects));
        }
    }
    found
}

/// The files that commands name, and that are called a secret or lie in a volume of the kubelet's.
fn paths_of_secrets_in(config_texts: &[&str]) -> BTreeSet<PathBuf> {
    let ends_path =
        |character: char| character.is_whitespace() || "\"'`<>()=;|&".contains(character);
    let words = config_texts.iter().flat_map(|text| text.split(ends_path));
    let mut paths = BTreeSet::new();
    for path in words.filter(|word| word.contains('/')).map(Path::new) {
        let folder = path.parent().unwrap_or(path);
        let is_suspect =
            has_secret_name(path) || has_secret_name(folder) || folder.join(DATA_LINK).exists();
        if is_suspect && path.is_file() {
            paths.insert(path.to_owned());
        }
    }
    paths
}

fn has_secret_name(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    is_secret_name(name.trim_end_matches('s')) || is_secret_name(&name)
}

/// The kubelet, the CSI driver and Vault's agent all keep secrets in memory, and ConfigMaps are on disk.
fn secret_volumes() -> BTreeSet<PathBuf> {
    let mut volumes = BTreeSet::new();
    for mount in Mounts::own().iter().filter(|mount| mount.is_in_memory()) {
        let path = &mount.mount_point;
        if mount.is_part_of_projection() || has_secret_name(path) || path.join(DATA_LINK).exists() {
            volumes.insert(path.clone());
        }
    }
    volumes
}

fn is_in_config_map(path: &Path) -> bool {
    let mount = Mounts::own().holding(&resolve(path));
    mount.is_some_and(Mount::is_config_map)
}
