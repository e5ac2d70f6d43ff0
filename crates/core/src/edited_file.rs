//! Works out what a file that is not ours should hold: its present text, with the keys that Generics
//! set, and with those that they no longer set restored.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use configurator_api::{Blob, Scalar};
use configurator_config::{
    KeyEdit,
    formats::{FormatError, Key, OriginalKey},
};

use crate::{
    applied::{EditedKey, WayBack},
    artifact::{Artifact, Content},
    context::PlanContext,
    copied_file,
    copied_file::CopyBase,
    edit_cache::Question,
    failure::{Failure, Stage},
    inputs::{ExistingFile, UnreadableFile},
    resolved::{ResolvedState, Winner},
};

#[derive(Clone, Debug)]
pub(super) struct EditedFile {
    pub artifact: Artifact,
    /// What to remember of this file's keys once it is written.
    pub keys: Vec<EditedKey>,
    /// For a copy: the parameters whose key its base does not take, and why.
    pub left_out: BTreeMap<String, Failure>,
}

/// A key that a Generic sets.
pub(super) struct DesiredKey<'a> {
    pub parameter: &'a str,
    pub edit: KeyEdit,
    pub winner: &'a Winner,
    pub default: Option<&'a Scalar>,
}

impl EditedFile {
    /// `file` with a new text, and no keys to remember yet.
    pub fn new(file: &ExistingFile, text: Vec<u8>, in_place: bool) -> Self {
        let artifact = Artifact {
            mode: file.mode,
            owner: Some(file.owner),
            in_place,
            edited_from: Some(file.content.digest),
            ..Artifact::plain(Content::File(Blob::new(text)))
        };
        Self {
            artifact,
            keys: Vec::new(),
            left_out: BTreeMap::new(),
        }
    }

    /// Whether the file on disk holds anything else.
    pub fn differs(&self) -> bool {
        match &self.artifact.content {
            Content::File(blob) => Some(blob.digest) != self.artifact.edited_from,
            Content::Folder(_) => false,
        }
    }
}

/// Each file in which a key is set, or has been and may need restoring. A file that has been deleted
/// has nothing to restore, and is left out.
pub(super) fn edit_all(
    resolved: &ResolvedState,
    context: PlanContext<'_>,
) -> BTreeMap<PathBuf, Result<EditedFile, Failure>> {
    if context.desired.is_paused() {
        return BTreeMap::new();
    }
    edit_all_even_if_paused(resolved, context)
}

pub(super) fn edit_all_even_if_paused(
    resolved: &ResolvedState,
    context: PlanContext<'_>,
) -> BTreeMap<PathBuf, Result<EditedFile, Failure>> {
    let mut files = BTreeMap::new();
    if context.inputs.edited_files.is_empty() {
        return files;
    }
    let all_desired = desired_keys(resolved);
    for (path, existing) in &context.inputs.edited_files {
        let desired: Vec<_> = all_desired
            .iter()
            .filter(|key| key.edit.path == *path)
            .collect();
        let applied: Vec<_> = context.applied.files.keys_in(path).collect();
        let base = context.inputs.bases.get(path);
        let has_keys = !desired.is_empty() || !applied.is_empty();
        let edited = match existing {
            Ok(file) if has_keys || base.is_some() => {
                let question = Question::new(file, base, &desired, &applied);
                let edit = || edit_file_or_copy(path, file, base, &desired, &applied);
                let edited = context
                    .inputs
                    .edit_cache
                    .get_or_edit(path, file, question, edit);
                edited.and_then(|edited| refuse_new_keys_left_out(edited, &desired, context))
            }
            Err(error) if !desired.is_empty() => match base.map(|base| &base.content) {
                Some(Err(problem)) => Err(failure(path, problem)),
                _ => Err(failure(path, error)),
            },
            Err(error) if has_keys && !matches!(error, UnreadableFile::Missing) => {
                Err(failure(path, error))
            }
            _ => {
                context.inputs.edit_cache.forget(path);
                continue;
            }
        };
        files.insert(path.clone(), edited);
    }
    files
}

fn edit_file_or_copy(
    path: &Path,
    file: &ExistingFile,
    base: Option<&CopyBase>,
    desired: &[&DesiredKey<'_>],
    applied: &[&EditedKey],
) -> Result<EditedFile, Failure> {
    let first_desired = desired.first().map(|key| &key.edit);
    let first = first_desired.or(applied.first().map(|key| &key.edit));
    let in_place =
        base.is_some_and(|base| base.in_place) || first.is_some_and(|edit| edit.in_place);
    if let Some(base) = base
        && let Ok(content) = &base.content
    {
        return Ok(copied_file::edit(
            path,
            file,
            in_place,
            content,
            &base.other_keys,
            desired,
        ));
    }
    edit(file, in_place, desired, applied).map_err(|error| failure(path, error))
}

/// A key that was set before its base changed must hold up neither the other keys nor their undo. A new one is refused.
fn refuse_new_keys_left_out(
    edited: EditedFile,
    desired: &[&DesiredKey<'_>],
    context: PlanContext<'_>,
) -> Result<EditedFile, Failure> {
    for key in desired {
        let version = context.applied.version_of(&key.winner.uid);
        let applied_value = version.and_then(|version| version.values.get(key.parameter));
        if let Some(failure) = edited.left_out.get(key.parameter)
            && applied_value != Some(&key.winner.value)
        {
            return Err(failure.clone());
        }
    }
    Ok(edited)
}

fn desired_keys(resolved: &ResolvedState) -> Vec<DesiredKey<'_>> {
    let mut keys = Vec::new();
    for (name, winner) in &resolved.winners {
        if let Ok(parameter) = resolved.base.service.parameter(name)
            && let Some(edit) = parameter.key_edit(name)
        {
            let default = parameter.schema.default.as_ref();
            keys.push(DesiredKey {
                parameter: name,
                edit,
                winner,
                default,
            });
        }
    }
    keys
}

/// It counts as a failed write, and so is retried: the app or its owner may yet create or fix the file.
pub(super) fn failure(path: &Path, error: impl ToString) -> Failure {
    Failure::new(Stage::Write, format!("cannot edit {}", path.display())).with_detail(error)
}

fn edit(
    file: &ExistingFile,
    in_place: bool,
    desired: &[&DesiredKey<'_>],
    applied: &[&EditedKey],
) -> Result<EditedFile, FormatError> {
    let mut text = file.content.bytes().to_vec();
    let desired_parts: BTreeSet<_> = desired.iter().map(|key| &key.edit.key).collect();
    let (still_set, undone): (Vec<_>, Vec<_>) = applied
        .iter()
        .partition(|key| desired_parts.contains(&key.edit.key));
    let mut keys = restore(&mut text, &undone)?;
    keys.extend(set(&mut text, desired, &still_set)?);

    Ok(EditedFile {
        keys,
        ..EditedFile::new(file, text, in_place)
    })
}

/// Sets the `desired` keys, of which `applied` are set already, and gives what to remember of them.
fn set(
    text: &mut Vec<u8>,
    desired: &[&DesiredKey<'_>],
    applied: &[&EditedKey],
) -> Result<Vec<EditedKey>, FormatError> {
    let Some(first) = desired.first() else {
        return Ok(Vec::new());
    };
    let applied: BTreeMap<_, _> = applied.iter().map(|&key| (&key.edit.key, key)).collect();
    let mut values = Vec::new();
    for key in desired {
        let earlier = applied.get(&key.edit.key);
        let in_file = Key {
            parts: &key.edit.key,
            original: earlier.and_then(|earlier| earlier.in_file().original),
        };
        values.push((in_file, &key.winner.value));
    }
    let edited = first.edit.editor().set_all(text, &values)?;
    *text = edited.file;

    let mut keys = Vec::new();
    for (key, original) in desired.iter().zip(edited.originals) {
        let way_back = match applied.get(&key.edit.key).map(|earlier| &earlier.way_back) {
            Some(WayBack::Original(_)) => WayBack::Original(original),
            Some(other) => other.clone(),
            None => find_way_back(original, key),
        };
        keys.push(EditedKey {
            edit: key.edit.clone(),
            value: key.winner.value.clone(),
            owner: key.winner.uid.clone(),
            way_back,
        });
    }
    Ok(keys)
}

fn find_way_back(original: OriginalKey, key: &DesiredKey<'_>) -> WayBack {
    let may_be_ours =
        key.winner.predates_journal && original.value() == Some(&key.winner.value.to_string());
    match key.default {
        _ if !may_be_ours => WayBack::Original(original),
        Some(default) => WayBack::Default(default.clone()),
        None => WayBack::Unknown,
    }
}

/// Restores `keys`, and gives those whose value is still in the text afterwards.
fn restore(text: &mut Vec<u8>, keys: &[&EditedKey]) -> Result<Vec<EditedKey>, FormatError> {
    let Some(first) = keys.first() else {
        return Ok(Vec::new());
    };
    let mut with_original = Vec::new();
    let mut defaults = Vec::new();
    let mut unknown = Vec::new();
    for &key in keys {
        match &key.way_back {
            WayBack::Original(_) => with_original.push(key.in_file()),
            WayBack::Default(default) => defaults.push((key.in_file(), default)),
            WayBack::Unknown => unknown.push(key),
        }
    }
    let editor = first.edit.editor();
    *text = editor.restore_all(text, &with_original)?;
    *text = editor.set_all(text, &defaults)?.file;

    // Only someone who knows the original can take our value away.
    let in_file: Vec<_> = unknown.iter().map(|key| key.in_file()).collect();
    let mut left = Vec::new();
    for (key, value) in unknown.into_iter().zip(editor.get_all(text, &in_file)) {
        if value? == Some(key.value.to_string()) {
            left.push(key.clone());
        }
    }
    Ok(left)
}
