//! Makes or takes back the edit of a file that someone else has written to in the meantime.

use std::{collections::BTreeMap, path::PathBuf};

use configurator_api::Blob;
use configurator_config::formats::{FormatError, Key};

use super::{held::edited_files, keys::originals_in};
use crate::{Change, Inputs, State, applied::EditedKey};

/// What one change does to one edited file.
#[derive(Clone)]
pub struct KeyChanges {
    /// The content that the change was planned from.
    pub planned_from: Blob,
    /// Why the file must not be written.
    pub obstacle: Option<String>,
    /// The keys that are set before or after it.
    keys: Vec<EditedKey>,
}

impl KeyChanges {
    pub fn of(change: &Change, state: &State, inputs: &Inputs) -> BTreeMap<PathBuf, Self> {
        let mut changes = BTreeMap::new();
        let Some(update) = change.update() else {
            return changes;
        };
        for (path, file) in edited_files(inputs) {
            if update.steps.edits.iter().all(|edit| edit.path != *path) {
                continue;
            }
            let after = update
                .edited_keys
                .iter()
                .filter(|key| key.edit.path == *path);
            let all = state.applied.files.keys_in(path).chain(after.clone());
            let by_parts: BTreeMap<_, _> = all.map(|key| (&key.edit.key, key)).collect();
            let of_file = Self {
                planned_from: file.content.clone(),
                obstacle: after.clone().find_map(|key| rival(key, state, inputs)),
                keys: by_parts.into_values().cloned().collect(),
            };
            changes.insert(path.clone(), of_file);
        }
        changes
    }

    /// Whether `found` is what the change was planned from, with at most an addition that sets none of its keys.
    /// Anything else may be a file that was only half written then, or is now.
    pub fn plan_holds_for(&self, found: &[u8]) -> bool {
        let planned_from = self.planned_from.bytes();
        if found == planned_from {
            return true;
        }
        found.starts_with(planned_from) && self.values(found).ok() == self.values(planned_from).ok()
    }

    /// `onto`, with each key that differs between `from` and `to` as it is in `to`. A key that someone has changed since
    /// `from` stays as it is.
    pub fn carry(&self, from: &[u8], to: &[u8], onto: &[u8]) -> Result<Vec<u8>, FormatError> {
        let Some(first) = self.keys.first().filter(|_| onto != from) else {
            return Ok(to.to_vec());
        };
        let (old, new, found) = (self.values(from)?, self.values(to)?, self.values(onto)?);

        let mut moved = Vec::new();
        for (index, key) in self.keys.iter().enumerate() {
            if old[index] != new[index] && found[index] == old[index] {
                moved.push(key);
            }
        }
        let texts = originals_in(to, &moved)?;
        let mut keys = Vec::new();
        for (key, text) in moved.iter().zip(&texts) {
            keys.push(Key {
                parts: &key.edit.key,
                original: Some(text),
            });
        }
        first.edit.editor().restore_all(onto, &keys)
    }

    fn values(&self, text: &[u8]) -> Result<Vec<Option<String>>, FormatError> {
        let Some(first) = self.keys.first() else {
            return Ok(Vec::new());
        };
        let in_file: Vec<_> = self.keys.iter().map(EditedKey::in_file).collect();
        let values = first.edit.editor().get_all(text, &in_file);
        values.into_iter().collect()
    }
}

/// Two pods that want different values in one file would undo each other's work, and both say Applied.
fn rival(key: &EditedKey, state: &State, inputs: &Inputs) -> Option<String> {
    let entry = state
        .applied
        .files
        .notes
        .inherited(&key.edit.path, &key.edit.key)?;
    let mut of_others = inputs.generics_of_other_pods.iter().flatten();
    let generic = of_others.find(|generic| generic.uid == entry.generic.uid)?;
    let is_rival = entry.value != key.value
        && entry.pod != state.desired.pod.name
        && !generic.has_expired(inputs.now.wall);
    is_rival.then(|| {
        format!(
            "the pod {} shares it, and has another value for {} from the Generic {}; set the same value on both, or unset that",
            entry.pod,
            key.edit.key.join("."),
            entry.generic.name
        )
    })
}
