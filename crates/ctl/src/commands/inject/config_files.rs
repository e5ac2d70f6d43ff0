//! The service config as the files of a ConfigMap.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use configurator_config::{Config, Role, Service};
use configurator_util::yaml::{self, ConfigError, ConfigFileError};

use super::{manifest, manifest::Node};

const MAX_CONFIG_MAP_BYTES: usize = 1024 * 1024;

pub struct ConfigFiles {
    files: BTreeMap<String, String>,
    config: Config,
}

impl ConfigFiles {
    /// Takes each file's path and text, and refuses what the sidecar would.
    pub fn new(texts: Vec<(PathBuf, String)>) -> Result<Self, ConfigFileError> {
        Self::for_role(texts, Role::Sidecar)
    }

    pub fn for_role(texts: Vec<(PathBuf, String)>, role: Role) -> Result<Self, ConfigFileError> {
        let mut config = Config::default();
        let mut files = BTreeMap::new();
        let mut bytes = 0;
        for (path, text) in texts {
            bytes += text.len();
            if bytes > MAX_CONFIG_MAP_BYTES {
                let message = "the config is over the limit of a ConfigMap, 1 MiB";
                return Err(ConfigError::without_line(message).in_file(&path));
            }
            config
                .add_file(&text, &path, role)
                .map_err(|error| error.in_file(&path))?;
            files.insert(free_key(&path, &files), text.replace("\r\n", "\n"));
        }
        Ok(Self { files, config })
    }

    /// Adds a key of an earlier ConfigMap as it is, whether or not the sidecar reads it.
    pub fn keep(&mut self, key: &str, text: &str) -> Result<(), ConfigFileError> {
        let path = Path::new(key);
        if yaml::is_file_name(key) {
            let added = self.config.add_file(text, path, Role::Sidecar);
            added.map_err(|error| error.in_file(path))?;
        }
        self.files.insert(key.to_owned(), text.to_owned());
        Ok(())
    }

    pub fn warnings(&self) -> &[ConfigFileError] {
        &self.config.warnings
    }

    pub fn files(&self) -> &BTreeMap<String, String> {
        &self.files
    }

    pub fn services(&self) -> &[Arc<Service>] {
        &self.config.services
    }
}

/// The config that `--recipe` stands for.
pub fn recipe_config(name: &str) -> String {
    format!("recipe: {name}\n")
}

/// The services in a config's text. None if it is not YAML, which loading it reports.
pub fn documents_of(text: &str) -> Vec<Node> {
    let documents = manifest::parse(text, Path::new("")).unwrap_or_default();
    let roots = documents.into_iter().map(|document| document.root);
    roots.filter(|root| !root.is_null()).collect()
}

/// The file's name, as far as a ConfigMap can hold it and the sidecar would read it.
fn free_key(path: &Path, taken: &BTreeMap<String, String>) -> String {
    const MAX_STEM_CHARACTERS: usize = 200;

    let is_allowed = |next: &char| next.is_ascii_alphanumeric() || "-_".contains(*next);
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let allowed = stem.chars().filter(is_allowed);
    let mut stem: String = allowed.take(MAX_STEM_CHARACTERS).collect();
    if stem.is_empty() {
        stem = "config".to_owned();
    }
    let mut key = format!("{stem}.yaml");
    let mut number = 1;
    while taken.contains_key(&key) {
        number += 1;
        key = format!("{stem}-{number}.yaml");
    }
    key
}
