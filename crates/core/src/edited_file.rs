//! Works out what a file that is not ours should hold: its present text, with the keys that Generics
//! set, and with those that they no longer set restored.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use configurator_api::{Blob, Scalar};
use configurator_config::{KeyEdit, formats::FormatError};

use crate::{
    applied::{EditedKey, WayBack},
    artifact::{Artifact, Content},
    context::PlanContext,
    failure::{Failure, Stage},
    inputs::{ExistingFile, UnreadableFile},
    resolved::{ResolvedState, Winner},
};

#[derive(Debug)]
pub(super) struct EditedFile {
    pub artifact: Artifact,
    /// What to remember of this file's keys once it is written.
    pub keys: Vec<EditedKey>,
}

/// A key that a Generic sets.
struct DesiredKey<'a> {
    edit: KeyEdit,
    winner: &'a Winner,
    default: Option<&'a Scalar>,
}

impl EditedFile {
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
    let mut files = BTreeMap::new();
    if context.desired.is_paused() || context.inputs.edited_files.is_empty() {
        return files;
    }
    let all_desired = desired_keys(resolved);
    for (path, existing) in &context.inputs.edited_files {
        let desired: Vec<_> = all_desired
            .iter()
            .filter(|key| key.edit.path == *path)
            .collect();
        let applied: Vec<_> = context.applied.files.keys_in(path).collect();
        let Some(first) = desired
            .first()
            .map(|key| &key.edit)
            .or(applied.first().map(|key| &key.edit))
        else {
            continue;
        };
        let edited = match existing {
            Ok(file) => {
                edit(file, first.in_place, &desired, &applied).map_err(|error| failure(path, error))
            }
            Err(UnreadableFile::Missing) if desired.is_empty() => continue,
            Err(error) => Err(failure(path, error)),
        };
        files.insert(path.clone(), edited);
    }
    files
}

fn desired_keys(resolved: &ResolvedState) -> Vec<DesiredKey<'_>> {
    let mut keys = Vec::new();
    for (name, winner) in &resolved.winners {
        if let Ok(parameter) = resolved.base.service.parameter(name)
            && let Some(edit) = parameter.key_edit(name)
        {
            let default = parameter.schema.default.as_ref();
            keys.push(DesiredKey {
                edit,
                winner,
                default,
            });
        }
    }
    keys
}

/// The app or its owner may yet create or fix the file, so this is retried as a failed write is.
fn failure(path: &Path, error: impl ToString) -> Failure {
    Failure::new(Stage::Write, format!("cannot edit {}", path.display())).with_detail(error)
}

fn edit(
    file: &ExistingFile,
    in_place: bool,
    desired: &[&DesiredKey<'_>],
    applied: &[&EditedKey],
) -> Result<EditedFile, FormatError> {
    let mut text = file.content.bytes().to_vec();
    let mut keys = Vec::new();
    for &key in applied.iter().rev() {
        let is_desired = desired
            .iter()
            .any(|wanted| wanted.edit.is_same_key(&key.edit));
        if !is_desired && !restore(&mut text, key)? {
            keys.push(key.clone());
        }
    }
    for key in desired {
        let KeyEdit {
            format, key: parts, ..
        } = &key.edit;
        let way_back = match applied
            .iter()
            .find(|earlier| earlier.edit.is_same_key(&key.edit))
        {
            Some(earlier) => earlier.way_back.clone(),
            None => find_way_back(&text, key)?,
        };
        text = format.set(&text, parts, &key.winner.value)?;
        keys.push(EditedKey {
            edit: key.edit.clone(),
            value: key.winner.value.clone(),
            owner: key.winner.uid.clone(),
            way_back,
        });
    }

    let artifact = Artifact {
        content: Content::File(Blob::new(text)),
        mode: file.mode,
        keeps_mode: false,
        owner: Some(file.owner),
        in_place,
        edited_from: Some(file.content.digest),
        provenance: None,
    };
    Ok(EditedFile { artifact, keys })
}

fn find_way_back(text: &[u8], key: &DesiredKey<'_>) -> Result<WayBack, FormatError> {
    let original = key.edit.format.original(text, &key.edit.key)?;
    let may_be_ours =
        key.winner.predates_journal && original.value() == Some(&key.winner.value.to_string());
    Ok(match key.default {
        _ if !may_be_ours => WayBack::Original(original),
        Some(default) => WayBack::Default(default.clone()),
        None => WayBack::Unknown,
    })
}

/// Tells whether our value is gone from the text afterwards.
fn restore(text: &mut Vec<u8>, key: &EditedKey) -> Result<bool, FormatError> {
    let KeyEdit {
        format, key: parts, ..
    } = &key.edit;
    match &key.way_back {
        WayBack::Original(original) => *text = format.restore(text, parts, original)?,
        WayBack::Default(default) => *text = format.set(text, parts, default)?,
        // Only someone who knows the original can take our value away.
        WayBack::Unknown => return Ok(format.get(text, parts)? != Some(key.value.to_string())),
    }
    Ok(true)
}
