//! The entries for what this pod has set.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use configurator_api::Scalar;
use configurator_config::Service;

use super::entry::{Entry, GenericId, Place, Records, Undo};
use crate::{
    ExistingFile, Inputs, State,
    applied::{AppliedParameter, EditedKey, WayBack},
};

/// Whether anything that the service sets may outlive the pod.
pub fn has_lasting_values(service: &Service) -> bool {
    service.edits().next().is_some() || has_values_stored_by_app(service)
}

/// An earlier pod may have set a setting that is no longer offered, so those count as well.
pub fn has_values_stored_by_app(service: &Service) -> bool {
    let settings = service.settings.as_ref();
    let each = settings.and_then(|settings| settings.each.as_ref());
    let mut parameters = service.declared().iter().chain(each);
    parameters.any(|parameter| parameter.may_outlive_process())
}

/// The edited files that exist, and that others may write to. A copy is made anew from its base, and needs no record.
pub fn edited_files(inputs: &Inputs) -> impl Iterator<Item = (&PathBuf, &ExistingFile)> {
    let files = inputs.edited_files.iter();
    let files = files.filter(|(path, _)| !inputs.bases.contains_key(*path));
    files.filter_map(|(path, file)| Some((path, file.as_ref().ok()?)))
}

impl State {
    /// In an intent, that includes what is about to be set.
    pub fn held_records(&self) -> Records {
        let mut records = Records::new();
        let names = self.parameters_by_key();
        for (key, earlier) in self.applied.files.keys_with_pending() {
            let name = names.get(&(key.edit.path.clone(), key.edit.key.clone()));
            if let Some(entry) = self.entry_of_key(key, name.map_or("", |name| name)) {
                let earlier_value = earlier.filter(|value| **value != key.value).cloned();
                let record = records.entry(place_of(&key.edit.path)).or_default();
                record.insert(Entry {
                    earlier_value,
                    ..entry
                });
            }
        }
        for (name, applied) in self.applied.parameters.all() {
            if let Some(entry) = self.entry_of_value(name, applied) {
                records.entry(Place::App).or_default().insert(entry);
            }
        }
        records
    }

    fn parameters_by_key(&self) -> BTreeMap<(PathBuf, Vec<String>), &str> {
        let mut names = BTreeMap::new();
        if self.applied.files.edited_keys().is_empty() {
            return names;
        }
        for desired in self.desired.generics.values() {
            for name in desired.generic.parameter_names() {
                if let Ok(parameter) = self.service().parameter(name)
                    && let Some(edit) = parameter.key_edit(name)
                {
                    names.insert((edit.path, edit.key), name);
                }
            }
        }
        names
    }

    fn entry_of_key(&self, key: &EditedKey, parameter: &str) -> Option<Entry> {
        let WayBack::Original(original) = &key.way_back else {
            return None;
        };
        let undo = Undo::Key {
            edit: key.edit.clone(),
            original: original.clone(),
        };
        self.entry(&key.owner, parameter, &key.value, undo)
    }

    fn entry_of_value(&self, name: &str, applied: &AppliedParameter) -> Option<Entry> {
        let original = applied.original.as_ref()?;
        if original.may_be_ours || !applied.definition.parameter.may_outlive_process() {
            return None;
        }
        let undo = Undo::Set {
            original: original.text.clone(),
            read_back: applied.read_back.clone(),
        };
        Some(Entry {
            is_offered: applied.definition.parameter.is_offered,
            ..self.entry(&applied.owner, name, &applied.value, undo)?
        })
    }

    fn entry(&self, uid: &str, parameter: &str, value: &Scalar, undo: Undo) -> Option<Entry> {
        let generic = &self.desired.generics.get(uid)?.generic;
        Some(Entry {
            service: self.service().name.clone(),
            pod: self.desired.pod.name.clone(),
            generic: GenericId {
                name: generic.name.clone(),
                uid: generic.uid.clone(),
                generation: generic.generation,
            },
            parameter: parameter.to_owned(),
            value: value.clone(),
            earlier_value: None,
            is_offered: false,
            undo,
        })
    }
}

pub(super) fn place_of(path: &Path) -> Place {
    Place::File(path.to_owned())
}
