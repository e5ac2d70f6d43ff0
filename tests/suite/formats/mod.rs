//! Each format of `edit` against its program's own reader, or an independent library: only the keys that were set change.

mod generated;
mod readers;
mod released;
mod shipped;

use std::collections::BTreeMap;

use configurator_api::Scalar;
use configurator_config::{
    KeyEdit,
    formats::{Editor, FormatError, Key},
};
use serde_json::json;

use self::readers::Reader;
use crate::support::Folder;

/// Each key with dots between its parts, and its value.
type Settings = BTreeMap<String, String>;

/// A file, and the values to set in it at once.
#[derive(Debug)]
struct Trial {
    format: &'static str,
    before: String,
    values: Settings,
}

/// For a file whose name tells nothing of its program.
fn editor(format: &str) -> Editor {
    let edit = json!({"path": "file", "format": format, "key": [], "in_place": false});
    serde_json::from_value::<KeyEdit>(edit).unwrap().editor()
}

impl Trial {
    /// The edited file, whose undo has been checked.
    fn edit(&self) -> Result<String, FormatError> {
        let split = |key: &String| key.split('.').map(str::to_owned).collect();
        let parts: Vec<Vec<String>> = self.values.keys().map(split).collect();
        let scalars: Vec<Scalar> = self.values.values().cloned().map(Scalar::Text).collect();
        let mut keys: Vec<Key> = parts
            .iter()
            .map(|parts| Key {
                parts,
                original: None,
            })
            .collect();
        let values: Vec<_> = keys.iter().copied().zip(&scalars).collect();

        let editor = editor(self.format);
        let edited = editor.set_all(self.before.as_bytes(), &values)?;
        for (key, original) in keys.iter_mut().zip(&edited.originals) {
            key.original = Some(original);
        }
        let restored = editor.restore_all(&edited.file, &keys).unwrap();
        assert_eq!(String::from_utf8(restored).unwrap(), self.before);
        Ok(String::from_utf8(edited.file).unwrap())
    }
}

fn read(reader: Reader, files: &[&str]) -> Vec<Settings> {
    let folder = Folder::new();
    let mut names = Vec::new();
    for (index, file) in files.iter().enumerate() {
        let name = format!("{index}.conf");
        folder.write(&name, file);
        names.push(name);
    }
    let settings = reader(&folder, &names);
    assert_eq!(settings.len(), files.len());
    settings
}

/// Has `reader` read each trial's file before and after the edit.
fn assert_only_these_values_change(reader: Reader, edits: &[(Trial, String)]) {
    let files: Vec<&str> = edits
        .iter()
        .flat_map(|(trial, after)| [&*trial.before, after])
        .collect();
    for ((trial, after), settings) in edits.iter().zip(read(reader, &files).chunks(2)) {
        let mut expected = settings[0].clone();
        expected.extend(trial.values.clone());
        let names = expected.keys().chain(settings[1].keys());
        let wrong: BTreeMap<_, _> = names
            .map(|name| (name, (settings[1].get(name), expected.get(name))))
            .filter(|(_, (read, expected))| read != expected)
            .collect();
        assert!(
            wrong.is_empty(),
            "as {}, (read, expected) differ: {wrong:?} in\n{after:.2000}",
            trial.format
        );
    }
}
