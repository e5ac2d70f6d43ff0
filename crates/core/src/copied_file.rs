//! Works out what the copy of a read-only file should hold: its base, with the keys that Generics set on top.
//!
//! Nothing is ever restored in a copy. A key that is undone is simply not put on top.

use std::{collections::BTreeMap, path::Path};

use configurator_api::{Blob, Scalar};
use configurator_config::{
    KeyEdit, Service,
    formats::{Key, OriginalKey},
};

use crate::{
    applied::{AppliedState, EditedKey, WayBack},
    edited_file::{DesiredKey, EditedFile, failure},
    inputs::ExistingFile,
};

/// What a copy is made from, besides this service's keys.
#[derive(Clone)]
pub struct CopyBase {
    /// Without it, keys are set and restored in the copy as in any other file.
    pub content: Result<Blob, String>,
    /// The keys that other services have set in the copy.
    pub other_keys: Vec<SetKey>,
    /// Whether the copy must stay the same file, whatever the config says.
    pub in_place: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct SetKey {
    pub edit: KeyEdit,
    pub value: Scalar,
}

pub struct Overlay {
    pub text: Vec<u8>,
    /// By the key's parts: what the base has for it, or why the base does not take it.
    keys: BTreeMap<Vec<String>, Result<OriginalKey, String>>,
}

/// `base` with each of the keys that it takes. The order of `keys` does not matter, so all services get the same text.
pub fn overlay(base: &[u8], keys: &[SetKey]) -> Overlay {
    let mut overlay = Overlay {
        text: base.to_vec(),
        keys: BTreeMap::new(),
    };
    let mut keys: Vec<&SetKey> = keys.iter().collect();
    keys.sort_by_key(|key| &key.edit.key);
    keys.dedup_by_key(|key| &key.edit.key);
    for of_one_format in keys.chunk_by(|a, b| a.edit.format == b.edit.format) {
        overlay.set(of_one_format);
    }
    overlay
}

impl Overlay {
    fn set(&mut self, keys: &[&SetKey]) {
        let Some(first) = keys.first() else {
            return;
        };
        let values: Vec<_> = keys.iter().map(|key| (key.in_base(), &key.value)).collect();
        match first.edit.editor().set_all(&self.text, &values) {
            Ok(edited) => {
                self.text = edited.file;
                for (key, original) in keys.iter().zip(edited.originals) {
                    self.keys.insert(key.edit.key.clone(), Ok(original));
                }
            }
            Err(error) if keys.len() == 1 => {
                self.keys
                    .insert(first.edit.key.clone(), Err(error.to_string()));
            }
            Err(_) => {
                let readable = self.leave_out_unreadable(keys);
                let (first_half, second_half) = readable.split_at(readable.len() / 2);
                self.set(first_half);
                self.set(second_half);
            }
        }
    }

    /// Refuses the keys that cannot be read, and gives the others. Halving alone would parse a broken file for each key.
    fn leave_out_unreadable<'a>(&mut self, keys: &[&'a SetKey]) -> Vec<&'a SetKey> {
        let in_base: Vec<_> = keys.iter().map(|key| key.in_base()).collect();
        let values = keys[0].edit.editor().get_all(&self.text, &in_base);
        let mut readable = Vec::new();
        for (&key, value) in keys.iter().zip(values) {
            match value {
                Ok(_) => readable.push(key),
                Err(error) => {
                    self.keys
                        .insert(key.edit.key.clone(), Err(error.to_string()));
                }
            }
        }
        readable
    }
}

impl SetKey {
    fn in_base(&self) -> Key<'_> {
        Key {
            parts: &self.edit.key,
            original: None,
        }
    }
}

/// What `file`, the copy at `path`, should hold.
pub(super) fn edit(
    path: &Path,
    file: &ExistingFile,
    in_place: bool,
    base: &Blob,
    other_keys: &[SetKey],
    desired: &[&DesiredKey<'_>],
) -> EditedFile {
    // Of two values for one key the first counts, so the one that is in effect stays.
    let mut all_keys = other_keys.to_vec();
    all_keys.extend(desired.iter().map(|key| SetKey {
        edit: key.edit.clone(),
        value: key.winner.value.clone(),
    }));
    let Overlay { text, keys } = overlay(base.bytes(), &all_keys);
    let others: BTreeMap<_, _> = other_keys
        .iter()
        .map(|key| (&key.edit.key, &key.value))
        .collect();

    let mut edited = EditedFile::new(file, text, in_place);
    for key in desired {
        let is_taken = others
            .get(&key.edit.key)
            .is_some_and(|other| **other != key.winner.value);
        let original = match keys.get(&key.edit.key) {
            Some(original) if !is_taken => original.clone(),
            _ => Err(format!(
                "another service has set {}",
                key.edit.key.join(".")
            )),
        };
        match original {
            Ok(original) => edited.keys.push(EditedKey {
                edit: key.edit.clone(),
                value: key.winner.value.clone(),
                owner: key.winner.uid.clone(),
                way_back: WayBack::Original(original),
            }),
            Err(error) => {
                edited
                    .left_out
                    .insert(key.parameter.to_owned(), failure(path, error));
            }
        }
    }
    edited
}

impl AppliedState {
    /// The keys that are in effect in edited files.
    pub fn set_keys(&self) -> Vec<SetKey> {
        let keys = self.files.edited_keys().iter();
        keys.map(|key| SetKey {
            edit: key.edit.clone(),
            value: key.value.clone(),
        })
        .collect()
    }

    /// The latest edit of each file in which a key is set or can be, under this config and the `next`.
    pub fn edits_by_path<'a>(&'a self, next: &'a Service) -> BTreeMap<&'a Path, &'a KeyEdit> {
        let of_keys = self.files.edited_keys().iter().map(|key| &key.edit);
        let edits = of_keys.chain(self.base.service.edits()).chain(next.edits());
        edits.map(|edit| (edit.path.as_path(), edit)).collect()
    }
}
