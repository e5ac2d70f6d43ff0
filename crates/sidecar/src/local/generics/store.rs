//! Does for the Generics in files what the API server would: gives them uids, generations and creation times.

use std::{
    collections::{BTreeMap, BTreeSet},
    fs, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use configurator_api::{Generic, Key};
use configurator_core::journal::version_of;
use configurator_util::{
    yaml,
    yaml::{ConfigError, ConfigFileError},
};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{manifest, manifest::name};

const VERSION: u64 = 1;

/// What each file last held when it could be read. This is a stored format.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct GenericStore {
    version: u64,
    files: BTreeMap<PathBuf, Vec<Value>>,
}

impl GenericStore {
    /// A file that is missing or that cannot be read gives an empty store.
    pub fn load(file: &Path) -> Self {
        let json = fs::read(file).unwrap_or_default();
        serde_json::from_slice(&json).unwrap_or_default()
    }

    /// If so, the file must be left alone. Only its version is read, since the rest may have any shape.
    pub fn is_from_newer_version(file: &Path) -> bool {
        let json = fs::read(file).unwrap_or_default();
        version_of(&json).is_some_and(|version| version > VERSION)
    }

    pub fn save(&self, file: &Path) -> io::Result<()> {
        let temporary = file.with_extension("new");
        fs::write(&temporary, serde_json::to_vec(self)?)?;
        fs::rename(&temporary, file)
    }

    /// What `folder` holds now, and what is wrong with single files. A file with an error keeps what it last held.
    pub fn refreshed(
        &self,
        folder: &Path,
    ) -> Result<(Self, Vec<ConfigFileError>), ConfigFileError> {
        let now = Timestamp::now();
        let previous: BTreeMap<&str, &Value> = self.objects().map(|old| (name(old), old)).collect();
        let mut files = BTreeMap::new();
        let mut errors = Vec::new();
        let mut names = BTreeSet::new();
        for file in yaml::files(folder)? {
            let objects = match manifest::read(&file) {
                Ok(objects) => objects
                    .into_iter()
                    .map(|object| with_metadata(object, &previous, now))
                    .collect(),
                Err(error) => {
                    errors.push(error.in_file(&file));
                    self.files.get(&file).cloned().unwrap_or_default()
                }
            };
            let mut unique = Vec::new();
            for object in objects {
                if names.insert(name(&object).to_owned()) {
                    unique.push(object);
                } else {
                    let message = format!("there is already a Generic named {}", name(&object));
                    errors.push(ConfigError::without_line(message).in_file(&file));
                }
            }
            files.insert(file, unique);
        }
        let store = Self {
            version: VERSION,
            files,
        };
        Ok((store, errors))
    }

    pub fn generics(&self) -> BTreeMap<Key, Arc<Generic>> {
        let mut generics = BTreeMap::new();
        for object in self.objects() {
            if let Some(generic) = Generic::from_json(&object.to_string()) {
                let key = Key {
                    name: generic.name.clone(),
                    ..Key::default()
                };
                generics.insert(key, Arc::new(generic));
            }
        }
        generics
    }

    fn objects(&self) -> impl Iterator<Item = &Value> {
        self.files.values().flatten()
    }
}

/// Of the metadata in the file, only the name and a creation time are kept. `previous` has the objects by name.
fn with_metadata(mut object: Value, previous: &BTreeMap<&str, &Value>, now: Timestamp) -> Value {
    let mut metadata = match previous.get(name(&object)) {
        Some(previous) => updated_metadata(previous, &object),
        None => json!({
            "name": name(&object),
            "uid": format!("{:032x}", fastrand::u128(..)),
            "creationTimestamp": now,
            "generation": 1,
        }),
    };
    if let Some(text) = object["metadata"]["creationTimestamp"].as_str()
        && let Ok(created) = text.parse::<Timestamp>()
    {
        metadata["creationTimestamp"] = json!(created);
    }
    object["metadata"] = metadata;
    object
}

fn updated_metadata(previous: &Value, object: &Value) -> Value {
    let mut metadata = previous["metadata"].clone();
    if previous["spec"] != object["spec"] || previous["selector"] != object["selector"] {
        let generation = metadata["generation"].as_i64().unwrap_or(0);
        metadata["generation"] = json!(generation.saturating_add(1));
    }
    metadata
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_store_of_version_1_opens_whole() {
        let first = include_str!("../../../../../tests/fixtures/journal/v1.generics.json");
        let released = include_str!("../../../../../tests/fixtures/96b0652/generics.json");
        for (fixture, generics) in [(first, 4), (released, 1)] {
            let stored: Value = serde_json::from_str(fixture).unwrap();

            let store = GenericStore::deserialize(&stored).unwrap();

            assert_eq!(json!(store), stored);
            assert_eq!(store.generics().len(), generics);
        }
    }
}
