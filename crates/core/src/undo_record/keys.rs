//! Keeps each edited key's way back true while others write to its file.
//!
//! An undo restores what our value replaced. If another pod set the value, its record tells what that was. If someone has
//! put a value of their own there since, that one is the way back, so an undo never overwrites it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use configurator_api::{Blob, Scalar, spelling::is_same};
use configurator_config::formats::{FormatError, Key, OriginalKey};
use configurator_util::digest::Digest;

use super::entry::{Entry, Record, Undo};
use crate::{
    Content, Edit,
    applied::{EditedKey, WayBack},
};

/// What is known of the edited files beside their keys. It is not stored.
#[derive(Clone, Debug, Default)]
pub(crate) struct KeyNotes(BTreeMap<PathBuf, FileNotes>);

/// The maps are by the key's parts.
#[derive(Clone, Debug, Default)]
struct FileNotes {
    /// The content that the keys were last compared with, which need not be parsed again.
    compared: Option<Digest>,
    /// The entries that others wrote, and whose value the file has.
    inherited: BTreeMap<Vec<String>, Entry>,
    /// A key as it was before its value was found gone. A file that was caught half written has that value again later.
    displaced: BTreeMap<Vec<String>, EditedKey>,
}

impl KeyNotes {
    /// `keys` are those in the file. After an edit that `was_cut_short`, a value that is not theirs may still be ours.
    ///
    /// If the service `checks_drift`, a value that is replaced while the sidecar runs is drift, and no way back.
    pub fn observe(
        &mut self,
        path: &Path,
        content: &Blob,
        record: Option<&Record>,
        mut keys: Vec<&mut EditedKey>,
        was_cut_short: bool,
        checks_drift: bool,
    ) {
        let notes = self.0.entry(path.to_owned()).or_default();
        notes.displaced.retain(|parts, earlier| {
            keys.iter()
                .any(|key| key.edit.key == *parts && key.value == earlier.value)
        });
        let is_drift = checks_drift && notes.compared.is_some();
        let is_new_content = notes.compared.replace(content.digest) != Some(content.digest);
        if is_new_content && !was_cut_short && !is_drift {
            notes.compare(content.bytes(), &mut keys);
        }
        let entries = record.into_iter().flat_map(Record::entries);
        notes.inherited = in_effect(content, written_by_others(entries, &keys));
        for key in keys {
            self.correct(key);
        }
    }

    /// A key that another pod has set was found with that pod's value, which is not its original.
    pub fn correct(&self, key: &mut EditedKey) {
        if let Some(entry) = self.inherited(&key.edit.path, &key.edit.key)
            && let Undo::Key { original, .. } = &entry.undo
        {
            key.way_back = WayBack::Original(original.clone());
        }
    }

    pub(super) fn inherited(&self, path: &Path, key: &[String]) -> Option<&Entry> {
        self.0.get(path)?.inherited.get(key)
    }

    pub fn compare_again(&mut self, path: &Path) {
        if let Some(notes) = self.0.get_mut(path) {
            notes.compared = None;
        }
    }

    /// For an edit that has passed.
    pub fn record_edit(&mut self, edit: &Edit) {
        if let Some(notes) = self.0.get_mut(&edit.path)
            && let Some(Content::File(content)) = edit.content()
        {
            notes.compared = Some(content.digest);
            notes.displaced.clear();
        }
    }
}

impl FileNotes {
    fn compare(&mut self, content: &[u8], keys: &mut [&mut EditedKey]) {
        let Some(editor) = keys.first().map(|key| key.edit.editor()) else {
            return;
        };
        let in_file: Vec<_> = keys.iter().map(|key| key.in_file()).collect();
        let values = editor.get_all(content, &in_file);
        let mut lost = Vec::new();
        for (key, found) in keys.iter_mut().zip(values) {
            let Ok(found) = found else {
                continue;
            };
            if !is_value(found.as_deref(), &key.value) {
                lost.push(key);
            } else if let Some(earlier) = self.displaced.remove(&key.edit.key) {
                key.way_back = earlier.way_back;
            }
        }

        let lost_keys: Vec<&EditedKey> = lost.iter().map(|key| &***key).collect();
        let Ok(originals) = originals_in(content, &lost_keys) else {
            return;
        };
        for (key, original) in lost.into_iter().zip(originals) {
            self.displaced
                .entry(key.edit.key.clone())
                .or_insert_with(|| key.clone());
            key.way_back = WayBack::Original(original);
        }
    }
}

/// Leaves out the entries that say no more than `keys` do.
fn written_by_others<'a>(
    entries: impl Iterator<Item = &'a Entry>,
    keys: &[&mut EditedKey],
) -> Vec<&'a Entry> {
    let by_parts: BTreeMap<_, _> = keys.iter().map(|key| (&key.edit.key, key)).collect();
    let is_own = |entry: &Entry| match &entry.undo {
        Undo::Key { edit, original } => by_parts.get(&edit.key).is_some_and(|key| {
            key.value == entry.value && key.in_file().original == Some(original)
        }),
        Undo::Set { .. } => false,
    };
    entries.filter(|entry| !is_own(entry)).collect()
}

/// The entries whose value the file has.
fn in_effect(content: &Blob, entries: Vec<&Entry>) -> BTreeMap<Vec<String>, Entry> {
    let mut editor = None;
    let mut key_entries = Vec::new();
    let mut keys = Vec::new();
    for entry in entries {
        if let Undo::Key { edit, original } = &entry.undo {
            editor = Some(edit.editor());
            key_entries.push(entry);
            keys.push(Key {
                parts: &edit.key,
                original: Some(original),
            });
        }
    }
    let mut in_effect = BTreeMap::new();
    let Some(editor) = editor else {
        return in_effect;
    };
    for (entry, found) in key_entries
        .into_iter()
        .zip(editor.get_all(content.bytes(), &keys))
    {
        let found = found.unwrap_or_default();
        let mut values = entry.earlier_value.iter().chain([&entry.value]);
        if values.any(|value| is_value(found.as_deref(), value)) {
            in_effect.insert(entry.target(), entry.clone());
        }
    }
    in_effect
}

/// An app that saves its config may spell the value its own way.
fn is_value(found: Option<&str>, value: &Scalar) -> bool {
    found.is_some_and(|found| is_same(&value.to_string(), found))
}

/// What gives each key the text that it has in `content`.
pub(super) fn originals_in(
    content: &[u8],
    keys: &[&EditedKey],
) -> Result<Vec<OriginalKey>, FormatError> {
    let Some(first) = keys.first() else {
        return Ok(Vec::new());
    };
    let in_file: Vec<_> = keys.iter().map(|key| key.in_file()).collect();
    first.edit.editor().originals(content, &in_file)
}
