//! Finds what may be a secret: in the variables and mounts of the sidecar and the app, and in the files that a config reads.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    env,
    ffi::OsString,
    fs,
    path::{Path, PathBuf},
    sync::OnceLock,
};

use configurator_api::Blob;
use configurator_config::{Origin, Service};
use configurator_core::{Inputs, SourceObjects, State};
use configurator_util::secret::is_secret_name;
use procfs::process::Process;
use walkdir::WalkDir;

use super::{Secrets, memory, remembered};
use crate::{
    local::{DATA_LINK, is_internal},
    roots,
    volumes::{Mounts, mount_of, resolve},
};

/// The most that a Secret can hold.
const MAX_FILE_BYTES: u64 = 1024 * 1024;

/// Gathering reads files, so it waits for the first message to check, and then serves all the others.
#[derive(Default)]
pub struct LazySecrets(OnceLock<Secrets>);

impl LazySecrets {
    pub fn get(&self, inputs: &Inputs, state: &State) -> &Secrets {
        self.0.get_or_init(|| Secrets::gather(inputs, state))
    }
}

impl Secrets {
    /// For the config that is applied, and for the latest.
    pub fn gather(inputs: &Inputs, state: &State) -> Self {
        let services = [&*inputs.service, &**state.service()];
        let texts: Vec<&str> = services
            .into_iter()
            .flat_map(Service::template_texts)
            .collect();
        let words = words_in(&texts);
        let mut secrets = Self::default();

        let own_variables = env::vars_os().collect();
        let own_root = Path::new("/");
        secrets.add_container(own_root, own_variables, Mounts::own(), &words);
        for path in paths_of_secrets_in(&texts) {
            if !is_in_config_map(&path) {
                secrets.add_files_at(&path);
            }
        }
        // A command can read whatever the app can, if both have the same UID.
        let process = inputs.process.as_ref().or(state.applied.process.as_ref());
        if let Some(process) = process {
            secrets.add_app(process.pid, &words);
        }
        for path in services.into_iter().flat_map(password_files_in_env) {
            secrets.add_password_file(Path::new(path));
            if let Some(process) = process {
                let app_root = roots::root_of(process.pid);
                secrets.add_password_file(&roots::below(&app_root, Path::new(path)));
            }
        }
        for path in remembered::password_files() {
            secrets.add_password_file(&path);
        }

        for (path, objects) in path_sources(inputs, state) {
            if !is_in_config_map(path) {
                secrets.add_objects(objects);
            }
        }
        for source in memory::secret_sources() {
            if let Some(objects) = &source.objects {
                secrets.add_objects(objects);
            }
        }
        for file in inputs.edited_files.values().flatten() {
            secrets.add_settings(file.content.bytes());
        }
        secrets.add_earlier_values();
        secrets
    }

    fn add_app(&mut self, pid: i32, config_words: &HashSet<&str>) {
        let variables = Process::new(pid).and_then(|process| process.environ());
        let root = roots::root_of(pid);
        let mounts = Mounts::read(pid).unwrap_or_default();
        self.add_container(&root, variables.unwrap_or_default(), &mounts, config_words);
    }

    /// `root` is where the sidecar sees the container's files.
    fn add_container(
        &mut self,
        root: &Path,
        variables: HashMap<OsString, OsString>,
        mounts: &Mounts,
        config_words: &HashSet<&str>,
    ) {
        let within_root =
            |path: &Path| roots::follow(&root.join(path.strip_prefix("/").ok()?)).ok();
        for (name, value) in variables {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            match within_root(Path::new(&*value)).filter(|path| path.exists()) {
                // Such as `POSTGRES_PASSWORD_FILE`.
                Some(path) if path.is_file() && is_secret_name(name.trim_end_matches("_FILE")) => {
                    self.add_files_at(&path);
                }
                Some(_) => {}
                None => {
                    let is_used = config_words.contains(&*name);
                    self.add_variable(&name, &value, is_used);
                }
            }
        }

        // The kubelet, the CSI driver and Vault's agent all keep secrets in memory, and ConfigMaps are on disk.
        for mount in mounts.iter().filter(|mount| mount.is_in_memory()) {
            if let Some(path) = within_root(&mount.mount_point)
                && !is_copy_of_config_map(&mount.mount_point)
                && (mount.is_part_of_projection()
                    || has_secret_name(&path)
                    || path.join(DATA_LINK).exists())
            {
                self.add_files_at(&path);
            }
        }
    }

    /// Whatever its name is, and however everyday a word it holds.
    fn add_password_file(&mut self, path: &Path) {
        let is_small_file =
            |metadata: fs::Metadata| metadata.is_file() && metadata.len() <= MAX_FILE_BYTES;
        if let Ok(path) = roots::follow(path)
            && fs::metadata(&path).is_ok_and(is_small_file)
            && let Ok(content) = fs::read(path)
        {
            self.add_file("password", Blob::new(content));
        }
    }

    fn add_objects(&mut self, objects: &SourceObjects) {
        for (name, content) in objects.values().flat_map(|item| &item.data) {
            self.add_file(name, content.clone());
        }
    }

    fn add_files_at(&mut self, path: &Path) {
        // The kubelet's own entries hold the same files again.
        let is_visible =
            |entry: &walkdir::DirEntry| !is_internal(entry.file_name().as_encoded_bytes());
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

/// The paths in those of a config's variables that are named like `WITH_PASSWORD_FILE`, which `password_file` sets.
fn password_files_in_env(service: &Service) -> impl Iterator<Item = &str> {
    let names_password_file = |name: &str| name.strip_suffix("_FILE").is_some_and(is_secret_name);
    let variables = service
        .env
        .iter()
        .filter(move |(name, _)| names_password_file(name));
    variables.map(|(_, path)| path.source())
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

/// Among them is each variable that a command or a template reads.
fn words_in<'a>(texts: &[&'a str]) -> HashSet<&'a str> {
    let is_gap = |character: char| !character.is_alphanumeric() && character != '_';
    texts.iter().flat_map(|text| text.split(is_gap)).collect()
}

fn is_copy_of_config_map(mount_point: &Path) -> bool {
    memory::base_of_copy(mount_point).is_some_and(|base| is_in_config_map(&base))
}

fn is_in_config_map(path: &Path) -> bool {
    mount_of(&resolve(path)).is_some_and(|mount| mount.is_config_map())
}
