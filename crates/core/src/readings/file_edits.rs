//! Answers `export`: which lines of the owner's files some values would change.
//!
//! Everyone who may view a report sees the answer. So a line is given only if it has nothing but the key, a value that a
//! reading would show, and the value that was asked about.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use configurator_api::{
    Scalar,
    reading::{FileEdit, Hunk, ParameterKey, ReadingRequest},
};
use configurator_config::{
    KeyEdit, Parameter,
    formats::{Key, OriginalKey},
};
use configurator_util::text::redact_urls;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::{
    ReadingTracker, Redact, Snapshot,
    secrecy::{holds_secret, why_withheld},
};
use crate::{ExistingFile, UnreadableFile, applied::EditedKey};

/// In the whole report.
const MAX_FILES: usize = 8;
/// As many as a Generic can have.
const MAX_VALUES: usize = 256;
/// Of one file.
const MAX_HUNK_BYTES: usize = 2048;

#[derive(Debug, thiserror::Error)]
enum NoHunks {
    #[error("it cannot be read: {0}")]
    Unreadable(#[from] UnreadableFile),
    /// The editor's own error may quote the file.
    #[error("it does not take these values")]
    NotEditable,
    #[error("what the owner had in it is unknown")]
    OriginalUnknown,
    #[error("its lines are withheld, since they hold more than these keys or may hold a secret")]
    Withheld,
    #[error("the change is over the limit of 2 KiB for a report")]
    TooLarge,
}

/// A value that was asked about, and the key that it goes to.
struct AskedKey<'a> {
    name: &'a str,
    parameter: &'a Parameter,
    edit: KeyEdit,
    value: Scalar,
}

impl ReadingTracker {
    /// For a request that [`Self::add_request`] has taken.
    pub fn add_file_edits(
        &mut self,
        request: &ReadingRequest,
        read: impl Fn(&Path) -> Result<ExistingFile, UnreadableFile>,
        redact: Redact,
    ) {
        let snapshot = &self.snapshot;
        let files = snapshot.keys_by_file(request);
        if files.is_empty() && !request.values.is_empty() {
            self.edits.push(FileEdit {
                request: request.id.clone(),
                ..FileEdit::default()
            });
        }
        for (path, asked) in files.iter().take(MAX_FILES) {
            let edit = &asked[0].edit;
            let file = read(path).map_err(NoHunks::from);
            let hunks = file.and_then(|file| snapshot.hunks(file.content.bytes(), asked, redact));
            let keys = asked.iter().map(|key| ParameterKey {
                parameter: key.name.to_owned(),
                key: key.edit.key.clone(),
            });
            self.edits.push(FileEdit {
                request: request.id.clone(),
                path: edit.from.as_ref().unwrap_or(path).display().to_string(),
                format: edit.format.to_string(),
                keys: keys.collect(),
                message: hunks.as_ref().err().map(ToString::to_string),
                hunks: hunks.unwrap_or_default(),
            });
        }
        let excess = self.edits.len().saturating_sub(MAX_FILES);
        self.edits.drain(..excess);
    }
}

impl Snapshot {
    fn keys_by_file<'a>(
        &'a self,
        request: &'a ReadingRequest,
    ) -> BTreeMap<PathBuf, Vec<AskedKey<'a>>> {
        let mut files = BTreeMap::<_, Vec<_>>::new();
        for (name, value) in request.values.iter().take(MAX_VALUES) {
            if let Ok(parameter) = self.scope.service.parameter(name)
                && let Some(edit) = parameter.key_edit(name)
                && let Ok(value) = parameter.schema.domain.accept(value)
            {
                files.entry(edit.path.clone()).or_default().push(AskedKey {
                    name,
                    parameter,
                    edit,
                    value,
                });
            }
        }
        files
    }

    /// `file` is as it is on disk, with the keys that Generics have set. All the `asked` keys are in it.
    fn hunks(&self, file: &[u8], asked: &[AskedKey], redact: Redact) -> Result<Vec<Hunk>, NoHunks> {
        let edit = &asked[0].edit;
        let in_this_file = self.edited_keys.iter();
        let set_keys: Vec<Key> = in_this_file
            .filter(|key| key.edit.path == edit.path)
            .map(EditedKey::in_file)
            .collect();
        if set_keys.iter().any(|key| key.original.is_none()) {
            return Err(NoHunks::OriginalUnknown);
        }
        let editor = edit.editor();
        let owners = editor
            .restore_all(file, &set_keys)
            .map_err(|_| NoHunks::NotEditable)?;
        let values: Vec<_> = asked.iter().map(AskedKey::in_file).collect();
        let edited = editor
            .set_all(&owners, &values)
            .map_err(|_| NoHunks::NotEditable)?;

        let hunks = changed_lines(&owners, &edited.file)?;
        let lines: String = hunks
            .iter()
            .flat_map(|hunk| [hunk.removed.as_str(), hunk.added.as_str()])
            .collect();
        if lines.len() > MAX_HUNK_BYTES {
            return Err(NoHunks::TooLarge);
        }
        let mut old_values = asked.iter().zip(&edited.originals);
        let may_show = old_values.all(|(key, original)| self.may_show(key, original, redact))
            && has_only_known_words(&lines, asked, &edited.originals);
        if !may_show && !hunks.is_empty() {
            return Err(NoHunks::Withheld);
        }
        Ok(hunks)
    }

    fn may_show(&self, key: &AskedKey, original: &OriginalKey, redact: Redact) -> bool {
        let Some(value) = original.value() else {
            return true;
        };
        why_withheld(value, key.name, key.parameter, &self.scope.service).is_none()
            && !holds_secret(value, key.parameter, redact)
            && redact_urls(value) == value
    }
}

impl AskedKey<'_> {
    fn in_file(&self) -> (Key<'_>, &Scalar) {
        let key = Key {
            parts: &self.edit.key,
            original: None,
        };
        (key, &self.value)
    }
}

fn changed_lines(old: &[u8], new: &[u8]) -> Result<Vec<Hunk>, NoHunks> {
    let is_line_break = |byte: &u8| *byte == b'\n';
    let old: Vec<&[u8]> = old.split_inclusive(is_line_break).collect();
    let new: Vec<&[u8]> = new.split_inclusive(is_line_break).collect();
    let text = |lines: &[&[u8]]| String::from_utf8(lines.concat()).map_err(|_| NoHunks::Withheld);

    let mut hunks = Vec::new();
    for operation in capture_diff_slices(Algorithm::Myers, &old, &new) {
        let (tag, old_range, new_range) = operation.as_tag_tuple();
        if tag != DiffTag::Equal {
            hunks.push(Hunk {
                after: u32::try_from(old_range.start).map_err(|_| NoHunks::TooLarge)?,
                removed: text(&old[old_range])?,
                added: text(&new[new_range])?,
            });
        }
    }
    Ok(hunks)
}

/// A line can hold other keys, as in JSON, or a comment.
fn has_only_known_words(lines: &str, asked: &[AskedKey], originals: &[OriginalKey]) -> bool {
    let mut known = BTreeSet::from(["export".to_owned()]);
    let mut key_names = Vec::new();
    for (key, original) in asked.iter().zip(originals) {
        known.extend(words(&key.value.to_string()));
        known.extend(words(original.value().unwrap_or_default()));
        // The file may spell `max-size` as `maxSize`.
        key_names.push(words(&key.edit.key.concat()).collect::<String>());
    }
    words(lines)
        .all(|word| known.contains(&word) || key_names.iter().any(|name| name.contains(&word)))
}

fn words(text: &str) -> impl Iterator<Item = String> {
    let parts = text.split(|letter: char| !letter.is_alphanumeric());
    parts.filter(|word| !word.is_empty()).map(str::to_lowercase)
}
