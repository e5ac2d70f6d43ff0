//! What the sidecar has written, and what a change that was cut short may have.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
    path::{Path, PathBuf},
};

use configurator_api::{Blob, Key, Scalar};
use configurator_config::{
    File, KeyEdit, Service,
    formats::{Key as FileKey, OriginalKey},
};
use configurator_util::digest::Digest;
use serde::{Deserialize, Serialize};

use super::base::BaseInputs;
use crate::{
    SharedMap,
    artifact::{Edit, Provenance},
    journal::Encoded,
    undo_record::{KeyNotes, Record},
};

/// Stands for the content of a path source that the process may or may not have loaded.
pub(crate) const UNKNOWN_MOUNT: Digest = Digest::NONE;

#[derive(Clone, Debug, Default)]
pub(crate) struct AppliedFiles {
    /// By the `path` of an entry under `files`.
    outputs: BTreeMap<PathBuf, AppliedOutput>,
    /// The keys that have been set in files that are not ours.
    edited_keys: Vec<EditedKey>,
    /// The keys as a change that is under way sets them. It is not stored.
    pending_keys: Vec<EditedKey>,
    pub notes: KeyNotes,
    /// The content of each path source that the process was last reloaded for.
    mounts: BTreeMap<String, Digest>,
    /// The files whose edit was cut short.
    unknown: BTreeMap<PathBuf, UnknownFile>,
    /// The uids of Generics that are undone or set again, except in files that have yet to be written.
    left_behind: BTreeSet<String>,
}

/// What the edit that was cut short did to a file.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum UnknownFile {
    Replaced,
    /// It did not exist before, and so has no backup.
    Created,
}

#[derive(Clone, Debug, Default)]
pub struct AppliedOutput {
    /// Its part in the revision, for while it cannot be rendered.
    pub digest: Digest,
    /// In a folder of plain files: our files, and the object that each came from.
    pub files: Encoded<SharedMap<PathBuf, Key>>,
    /// In a shared folder: each source that has been written, and which of those files are its.
    pub shares: Encoded<BTreeMap<String, BTreeSet<PathBuf>>>,
}

/// The journal stores it as it serializes.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct EditedKey {
    pub edit: KeyEdit,
    pub value: Scalar,
    /// The uid of the Generic that set it.
    pub owner: String,
    pub way_back: WayBack,
}

/// What an edited key goes back to.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum WayBack {
    Original(OriginalKey),
    /// The original is unknown, and the parameter has this default.
    Default(Scalar),
    Unknown,
}

impl EditedKey {
    fn id(&self) -> (&Path, &[String]) {
        (&self.edit.path, &self.edit.key)
    }

    /// The key as an [`Editor`](configurator_config::formats::Editor) takes it.
    pub fn in_file(&self) -> FileKey<'_> {
        FileKey {
            parts: &self.edit.key,
            original: match &self.way_back {
                WayBack::Original(original) => Some(original),
                WayBack::Default(_) | WayBack::Unknown => None,
            },
        }
    }
}

impl AppliedFiles {
    pub fn new(
        outputs: BTreeMap<PathBuf, AppliedOutput>,
        edited_keys: Vec<EditedKey>,
        mounts: BTreeMap<String, Digest>,
        unknown: BTreeMap<PathBuf, UnknownFile>,
        left_behind: BTreeSet<String>,
    ) -> Self {
        Self {
            outputs,
            edited_keys,
            mounts,
            unknown,
            left_behind,
            ..Self::default()
        }
    }

    pub fn outputs(&self) -> &BTreeMap<PathBuf, AppliedOutput> {
        &self.outputs
    }

    pub fn edited_keys(&self) -> &[EditedKey] {
        &self.edited_keys
    }

    pub fn keys_in(&self, path: &Path) -> impl Iterator<Item = &EditedKey> {
        let keys = self.edited_keys.iter();
        keys.filter(move |key| key.edit.path == path)
    }

    pub fn key(&self, edit: &KeyEdit) -> Option<&EditedKey> {
        let mut keys = self.edited_keys.iter();
        keys.find(|key| key.edit.is_same_key(edit))
    }

    pub fn value_of(&self, edit: &KeyEdit) -> Option<&Scalar> {
        Some(&self.key(edit)?.value)
    }

    /// Each key as it is once a change that is under way has passed, and the value that it has until then.
    pub fn keys_with_pending(&self) -> impl Iterator<Item = (&EditedKey, Option<&Scalar>)> {
        let pending: BTreeMap<_, _> = self
            .pending_keys
            .iter()
            .map(|key| (key.id(), key))
            .collect();
        self.edited_keys
            .iter()
            .map(move |key| match pending.get(&key.id()) {
                Some(&pending) => (pending, Some(&key.value)),
                None => (key, None),
            })
    }

    /// Corrects the keys' ways back by what the file and its record hold now.
    pub fn observe_content(
        &mut self,
        path: &Path,
        content: &Blob,
        record: Option<&Record>,
        checks_drift: bool,
    ) {
        let keys = self.edited_keys.iter_mut();
        let keys = keys.filter(|key| key.edit.path == path).collect();
        let was_cut_short = self.unknown.contains_key(path);
        self.notes
            .observe(path, content, record, keys, was_cut_short, checks_drift);
    }

    /// Takes a key that another sidecar has set.
    pub fn adopt(&mut self, key: EditedKey) {
        self.notes.compare_again(&key.edit.path);
        self.edited_keys.retain(|known| known.id() != key.id());
        self.edited_keys.push(key);
    }

    pub fn forget_keys(&mut self, is_new_file: impl Fn(&Path) -> bool) {
        self.edited_keys.retain(|key| !is_new_file(&key.edit.path));
    }

    fn corrected(&self, keys: &[EditedKey]) -> Vec<EditedKey> {
        let mut keys = keys.to_vec();
        for key in &mut keys {
            self.notes.correct(key);
        }
        keys
    }

    pub fn mounts(&self) -> &BTreeMap<String, Digest> {
        &self.mounts
    }

    pub fn unknown(&self) -> &BTreeMap<PathBuf, UnknownFile> {
        &self.unknown
    }

    pub fn unknown_of(&self, kind: UnknownFile) -> impl Iterator<Item = &PathBuf> {
        let of_kind = self.unknown.iter().filter(move |(_, its)| **its == kind);
        of_kind.map(|(path, _)| path)
    }

    pub fn unknown_within(&self, root: &Path) -> impl Iterator<Item = &PathBuf> {
        let from_root = self
            .unknown
            .range::<Path, _>((Bound::Included(root), Bound::Unbounded));
        from_root
            .map(|(path, _)| path)
            .take_while(move |path| path.starts_with(root))
    }

    pub fn left_behind(&self) -> &BTreeSet<String> {
        &self.left_behind
    }

    /// Notes edits that have passed, the digest of each entry that was rendered, and the keys now set.
    pub fn commit(
        &mut self,
        edits: &[Edit],
        digests: &BTreeMap<PathBuf, Digest>,
        keys: &[EditedKey],
        base: &BaseInputs,
    ) {
        self.edited_keys = self.corrected(keys);
        self.pending_keys.clear();
        for (path, digest) in digests {
            self.outputs.entry(path.clone()).or_default().digest = *digest;
        }
        for edit in edits {
            self.unknown.remove(&edit.path);
            self.notes.record_edit(edit);
            let output = self.outputs.entry(edit.root.clone()).or_default();
            match edit.provenance() {
                Some(provenance) => output.add_file(&edit.path, provenance),
                None => output.remove_file(&edit.path),
            }
        }
        self.add_empty_shares(base);
        let service = &base.service;
        self.outputs.retain(|path, _| service.writes(path));
        self.unknown
            .retain(|path, _| service.entry_holding(path).is_some());
    }

    /// A source that has no files counts as written too, so that a restart does not wait for it.
    fn add_empty_shares(&mut self, base: &BaseInputs) {
        for file in &base.service.files {
            if base.service.is_shared_folder(&file.path)
                && let Some(source) = file.source()
                && base.sources.contains_key(source)
                && let Some(output) = self.outputs.get_mut(&file.path)
                && !output.shares.contains_key(source)
            {
                output
                    .shares
                    .to_mut()
                    .insert(source.clone(), BTreeSet::new());
            }
        }
    }

    /// Notes edits and keys that may or may not be on disk.
    pub fn mark_unknown(&mut self, edits: &[Edit], keys: &[EditedKey]) {
        self.pending_keys = self.corrected(keys);
        let known: BTreeSet<_> = self.edited_keys.iter().map(EditedKey::id).collect();
        let new = self
            .pending_keys
            .iter()
            .filter(|key| !known.contains(&key.id()));
        let new: Vec<_> = new.cloned().collect();
        self.edited_keys.extend(new);
        for edit in edits {
            let unknown = self.unknown.entry(edit.path.clone());
            let unknown = unknown.or_insert(UnknownFile::Replaced);
            if edit.creates_file {
                *unknown = UnknownFile::Created;
            }
            if let Some(provenance) = edit.provenance() {
                let output = self.outputs.entry(edit.root.clone()).or_default();
                if !output.files.contains_key(&edit.path) {
                    output.add_file(&edit.path, provenance);
                }
            }
        }
    }

    /// Notes files that only a config which was rolled back had, so that a repair removes them.
    pub fn mark_unwanted(&mut self, paths: BTreeSet<PathBuf>) {
        for path in paths {
            self.unknown.insert(path, UnknownFile::Created);
        }
    }

    pub fn commit_mounts(&mut self, mounts: &BTreeMap<String, Digest>, service: &Service) {
        self.mounts
            .retain(|name, _| service.sources.contains_key(name));
        self.mounts.extend(mounts.clone());
    }

    pub fn mark_mount_unknown(&mut self, source: &str) {
        self.mounts.insert(source.to_owned(), UNKNOWN_MOUNT);
    }

    pub fn leave_behind<'a>(&mut self, uids: impl Iterator<Item = &'a String>) {
        self.left_behind.extend(uids.cloned());
    }

    pub fn clear_left_behind(&mut self) {
        self.left_behind.clear();
    }
}

impl AppliedOutput {
    fn add_file(&mut self, path: &Path, provenance: &Provenance) {
        let Provenance {
            object,
            shared_source,
        } = provenance;
        if self.files.get(path) == Some(object) && self.source_of(path) == shared_source.as_ref() {
            return;
        }
        self.remove_file(path);
        self.files.to_mut().insert(path.to_owned(), object.clone());
        if let Some(source) = shared_source {
            let share = self.shares.to_mut().entry(source.clone()).or_default();
            share.insert(path.to_owned());
        }
    }

    fn remove_file(&mut self, path: &Path) {
        self.files.to_mut().remove(path);
        for share in self.shares.to_mut().values_mut() {
            share.remove(path);
        }
    }

    /// The source of a file in a shared folder.
    pub(crate) fn source_of(&self, path: &Path) -> Option<&String> {
        let (source, _) = self.shares.iter().find(|(_, share)| share.contains(path))?;
        Some(source)
    }
}

/// Whether the entry is a folder of plain files, and not one that switches as a unit.
pub(crate) fn is_plain_folder(file: &File, service: &Service) -> bool {
    has_separate_files(file, service) || (file.in_place && file.source().is_some())
}

/// Whether the entry is a folder whose files do not belong together, so that one can be left out.
pub(crate) fn has_separate_files(file: &File, service: &Service) -> bool {
    is_selected_folder(file, service) || service.is_shared_folder(&file.path) || file.keeps_folders
}

/// Whether the entry is a folder that is made from a selected source.
pub(crate) fn is_selected_folder(file: &File, service: &Service) -> bool {
    let Some(source) = file.source() else {
        return false;
    };
    service
        .sources
        .get(source)
        .is_some_and(|source| source.is_selected())
}
