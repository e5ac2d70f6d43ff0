//! Works out the config that a sidecar finds in its container, from the ConfigMaps that it mounts.

use std::{collections::BTreeMap, path::PathBuf};

use configurator_config::Config;
use configurator_util::{
    yaml,
    yaml::{ConfigError, ConfigFileError},
};
use k8s_openapi::api::core::v1::KeyToPath;

use super::{pod::Pod, sidecar::Sidecar};
use crate::{
    commands::inject::paths::{relative_to, segments},
    container::mount_of,
};

/// The `data` of a ConfigMap.
pub type Data = BTreeMap<String, String>;

/// Why there is no config to judge the pod by.
#[derive(Debug, PartialEq)]
pub enum ConfigFault {
    /// It may well be sound, but cannot be seen from here.
    OutOfSight(String),
    NoConfigMap {
        config_map: String,
        key: String,
    },
    NoFile {
        config_map: String,
        key: String,
    },
    Invalid {
        config_map: String,
        error: ConfigFileError,
    },
}

/// One `--config`, and the place in a ConfigMap's volume that it names.
pub struct ConfigPath {
    path: String,
    config_map: String,
    /// If there are any, only these keys become files.
    items: Vec<KeyToPath>,
    within_volume: Vec<String>,
    /// The kubelet never updates such a mount.
    pub is_sub_path: bool,
}

impl ConfigPath {
    pub fn all_of(sidecar: &Sidecar, pod: &Pod) -> Result<Vec<Self>, ConfigFault> {
        let mut paths = Vec::new();
        for path in sidecar.values_of("config") {
            let Some(located) = Self::locate(path, sidecar, pod) else {
                let reason = format!("{path} is not on a ConfigMap's volume");
                return Err(ConfigFault::OutOfSight(reason));
            };
            paths.push(located);
        }
        Ok(paths)
    }

    fn locate(path: &str, sidecar: &Sidecar, pod: &Pod) -> Option<Self> {
        let mount = mount_of(&sidecar.container, path)?;
        let volume = pod.volume_of(mount)?.config_map.clone()?;
        let mut within_volume = segments(mount.sub_path.as_deref().unwrap_or_default());
        within_volume.extend(relative_to(path, &mount.mount_path)?);
        Some(Self {
            path: path.to_owned(),
            config_map: volume.name,
            items: volume.items.unwrap_or_default(),
            within_volume: within_volume.into_iter().map(str::to_owned).collect(),
            is_sub_path: mount.sub_path.as_ref().is_some_and(|path| !path.is_empty()),
        })
    }

    pub fn config_map(&self) -> &str {
        &self.config_map
    }

    /// The path in the container and the text of each file that the sidecar would read.
    fn files<'a>(&self, data: &'a Data) -> Vec<(PathBuf, &'a str)> {
        let mut files = Vec::new();
        for (key, text) in data {
            files.extend(self.path_of(key).map(|path| (path.into(), text.as_str())));
        }
        files.sort();
        files
    }

    /// `None` for a key that does not become one of the config's files.
    fn path_of(&self, key: &str) -> Option<String> {
        let items = &self.items;
        let within_volume = if items.is_empty() {
            key
        } else {
            &items.iter().find(|item| item.key == key)?.path
        };
        match relative_to(within_volume, &self.within_volume.join("/"))?[..] {
            [] => Some(self.path.clone()),
            [name] if yaml::is_file_name(name) => {
                Some(format!("{}/{name}", self.path.trim_end_matches('/')))
            }
            _ => None,
        }
    }

    /// A key under which the sidecar would find a config.
    fn wanted_key(&self) -> String {
        let listed = self.items.iter().map(|item| item.key.as_str());
        let mut keys = listed.chain(self.within_volume.last().map(String::as_str));
        let key = keys.find(|key| self.path_of(key).is_some());
        key.unwrap_or("config.yaml").to_owned()
    }
}

/// The config of a pod whose label names a recipe. The policy writes it into an annotation, and there is no ConfigMap.
pub fn from_annotation(sidecar: &Sidecar, pod: &Pod) -> Option<Result<Config, ConfigFault>> {
    let text = pod.annotation("rtcfg.dvext.io/config")?;
    let path = sidecar.values_of("config").pop()?;
    let volume = pod.volume_of(mount_of(&sidecar.container, path)?)?;
    volume.downward_api.as_ref()?;

    let mut config = Config::default();
    let loaded = config.add_file(text, path.as_ref(), sidecar.role);
    let fault = |error: ConfigError| ConfigFault::OutOfSight(error.message);
    Some(loaded.map(|()| config).map_err(fault))
}

/// Loads the config from the data of each path's ConfigMap, which is `None` if that does not exist.
pub fn load(
    sidecar: &Sidecar,
    paths: &[(ConfigPath, Option<Data>)],
) -> Result<Config, ConfigFault> {
    let mut config = Config::default();
    for (path, data) in paths {
        let config_map = path.config_map().to_owned();
        let key = path.wanted_key();
        let Some(data) = data else {
            return Err(ConfigFault::NoConfigMap { config_map, key });
        };
        let files = path.files(data);
        if files.is_empty() {
            return Err(ConfigFault::NoFile { config_map, key });
        }
        for (file, text) in files {
            if let Err(error) = config.add_file(text, &file, sidecar.role) {
                let error = error.in_file(&file);
                return Err(ConfigFault::Invalid { config_map, error });
            }
        }
    }
    Ok(config)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn keys_become_files_as_the_kubelet_makes_them() {
        let keys = ["a.yaml", "b.YML", "notes", ".hidden.yaml"];
        let data = Data::from(keys.map(|key| (key.to_owned(), key.to_owned())));
        let renamed = json!([{"key": "notes", "path": "sub/app.yaml"}]);
        let table = [
            ("/c", "", json!([]), "a.yaml b.YML", "config.yaml"),
            ("/c/notes", "", json!([]), "notes", "notes"),
            ("/c/gone.yaml", "", json!([]), "", "gone.yaml"),
            ("/c", "b.YML", json!([]), "b.YML", "b.YML"),
            ("/c//sub/", "", renamed.clone(), "notes", "notes"),
            ("/c", "", renamed, "", "config.yaml"),
        ];
        for (path, sub_path, items, expected, wanted_key) in table {
            let mount = json!({"name": "v", "mountPath": "/c/", "subPath": sub_path});
            let spec = json!({
                "containers": [{"name": "configurator", "args": ["--config", path], "volumeMounts": [mount]}],
                "volumes": [{"name": "v", "configMap": {"name": "m", "items": items}}],
            });
            let pod = serde_json::from_value(json!({"spec": spec})).unwrap();
            let located = ConfigPath::locate(path, &Sidecar::find(&pod).unwrap(), &pod).unwrap();
            let texts: Vec<_> = located.files(&data).iter().map(|file| file.1).collect();
            assert_eq!(texts.join(" "), expected, "{path}");
            assert_eq!(located.wanted_key(), wanted_key, "{path}");
        }
    }
}
