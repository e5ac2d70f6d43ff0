//! Gives each key of each object its file.

use std::path::{Path, PathBuf};

use configurator_api::{Blob, Item, Key};
use configurator_config::{File, Scope};
use configurator_util::digest::Digest;

use super::name::file_name;
use crate::{
    applied::{has_separate_files, is_plain_folder},
    artifact::{Artifact, Artifacts, Content, Provenance},
    inputs::{SourceVersions, changed_keys},
};

/// All that the files of a folder are made from.
pub struct Folder<'a> {
    /// The entries under `files` that have its path. There is at least one.
    pub entries: &'a [&'a File],
    pub sources: &'a SourceVersions,
    pub scope: &'a Scope,
}

#[derive(Clone, Debug, Default)]
pub struct Layout {
    pub(super) files: Artifacts,
    pub left_out: Vec<LeftOutKey>,
    /// The sum of a hash of each file, which can follow the change of one without reading the others.
    checksum: u128,
}

/// A key that has no file, in a folder whose files do not belong together.
#[derive(Clone, Debug, PartialEq)]
pub struct LeftOutKey {
    pub source: String,
    pub object: Key,
    pub message: String,
}

/// An object, and the entry under `files` that brings it into the folder.
#[derive(Clone, Copy)]
struct Object<'a> {
    entry: &'a File,
    source: &'a String,
    key: &'a Key,
    item: &'a Item,
}

impl Folder<'_> {
    /// Unless the files belong together, a key that cannot become one is left out.
    pub(super) fn lay_out(&self) -> Result<Layout, String> {
        let folder = self.entries[0];
        let mut layout = Layout::default();
        // When two objects want one name, the oldest gets it.
        for object in self.oldest_first() {
            for (key, blob) in &object.item.data {
                match self.add_file(&mut layout, object, key, blob) {
                    Ok(()) => {}
                    Err(error) if has_separate_files(folder, &self.scope.service) => {
                        let path = folder.path.display();
                        layout.left_out.push(LeftOutKey {
                            source: object.source.clone(),
                            object: object.key.clone(),
                            message: format!("{path}: left out {key} of {}: {error}", object.key),
                        });
                    }
                    Err(error) => return Err(format!("the key {key}: {error}")),
                }
            }
        }
        Ok(layout)
    }

    /// What [`Self::lay_out`] gives, made from its answer for the `earlier` sources. `None` if a changed object
    /// competes for a name, or may, since that takes the ages of the others to settle.
    pub(super) fn update(&self, mut layout: Layout, earlier: &SourceVersions) -> Option<Layout> {
        for &entry in self.entries {
            let source = entry.source()?;
            let old_items = earlier.get(source)?;
            let new_items = self.sources.get(source)?;
            for key in changed_keys(old_items, new_items) {
                let [old, new] = [old_items, new_items].map(|items| {
                    let item = items.get(key)?;
                    Some(Object {
                        entry,
                        source,
                        key,
                        item,
                    })
                });
                self.replace_object(&mut layout, old, new)?;
            }
        }
        Some(layout)
    }

    fn replace_object(
        &self,
        layout: &mut Layout,
        old: Option<Object<'_>>,
        new: Option<Object<'_>>,
    ) -> Option<()> {
        if !layout.left_out.is_empty() && !self.keeps_its_names(layout, old?, new?) {
            return None;
        }
        if let Some(old) = old {
            for path in self.paths_of(old)? {
                layout.remove(&path);
            }
        }
        if let Some(new) = new {
            for (key, blob) in &new.item.data {
                self.add_file(layout, new, key, blob).ok()?;
            }
        }
        Some(())
    }

    /// Whether the object had all the names that it wanted, and wants the same ones with the same right.
    fn keeps_its_names(&self, layout: &Layout, old: Object<'_>, new: Object<'_>) -> bool {
        let is_its_own = |key: &LeftOutKey| key.source == *old.source && key.object == *old.key;
        !layout.left_out.iter().any(is_its_own)
            && old.item.created == new.item.created
            && self.paths_of(old) == self.paths_of(new)
    }

    /// The files as they are written: one by one, or else as a unit.
    pub fn artifacts(&self, layout: &Layout) -> Artifacts {
        let folder = self.entries[0];
        if is_plain_folder(folder, &self.scope.service) {
            return layout.files.clone();
        }
        let files = layout.files.iter().filter_map(|(path, artifact)| {
            let name = path.strip_prefix(&folder.path).ok()?.to_str()?;
            match &artifact.content {
                Content::File(blob) => Some((name.to_owned(), blob.clone())),
                Content::Folder(_) => None,
            }
        });
        let unit = Artifact::new(Content::Folder(files.collect()), folder);
        Artifacts::from_iter([(folder.path.clone(), unit)])
    }

    /// A digest from the checksum, without reading each file's. `None` where the digest must be the one that earlier
    /// releases made: in a revision, and for a source that the journal stores beside that digest.
    pub fn quick_digest(&self, layout: &Layout) -> Option<Digest> {
        let service = &self.scope.service;
        let mut sources = self.entries.iter().filter_map(|entry| entry.source());
        let will_do = is_plain_folder(self.entries[0], service)
            && !service.dependencies().reads_revision()
            && !sources.any(|source| service.undo_needs(source));
        will_do.then(|| Digest::of(&layout.checksum.to_le_bytes()))
    }

    fn oldest_first(&self) -> Vec<Object<'_>> {
        let mut objects = Vec::new();
        for &entry in self.entries {
            if let Some(source) = entry.source()
                && let Some(items) = self.sources.get(source)
            {
                objects.extend(items.iter().map(|(key, item)| Object {
                    entry,
                    source,
                    key,
                    item,
                }));
            }
        }
        objects.sort_by_key(|object| object.item.created);
        objects
    }

    fn add_file(
        &self,
        layout: &mut Layout,
        object: Object<'_>,
        key: &str,
        blob: &Blob,
    ) -> Result<(), String> {
        let path = self.path_of(object, key)?;
        if let Some(other) = layout.holder_of(&path) {
            return Err(format!("its name clashes with a file of {other}"));
        }
        let is_shared = self.scope.service.is_shared_folder(&object.entry.path);
        let mut artifact = Artifact::new(Content::File(blob.clone()), object.entry);
        artifact.provenance = Some(Provenance {
            object: object.key.clone(),
            shared_source: is_shared.then(|| object.source.clone()),
        });
        layout.insert(path, artifact);
        Ok(())
    }

    fn paths_of(&self, object: Object<'_>) -> Option<Vec<PathBuf>> {
        let keys = object.item.data.keys();
        keys.map(|key| self.path_of(object, key).ok()).collect()
    }

    fn path_of(&self, object: Object<'_>, key: &str) -> Result<PathBuf, String> {
        let name = file_name(object.entry, object.item, key, self.scope)?;
        Ok(object.entry.path.join(name))
    }
}

impl Layout {
    fn insert(&mut self, path: PathBuf, artifact: Artifact) {
        self.checksum = self.checksum.wrapping_add(hash(&path, &artifact));
        self.files.insert(path, artifact);
    }

    fn remove(&mut self, path: &Path) {
        if let Some(artifact) = self.files.remove(path) {
            self.checksum = self.checksum.wrapping_sub(hash(path, &artifact));
        }
    }

    /// The object that has taken a path: by a file of that name, by a file above it or by a file below it.
    fn holder_of(&self, path: &Path) -> Option<&Key> {
        let above = path
            .ancestors()
            .skip(1)
            .find_map(|folder| self.files.get(folder));
        // What is inside a folder sorts right after it.
        let at_or_below = || {
            let (next, artifact) = self.files.first_from(path)?;
            next.starts_with(path).then_some(artifact)
        };
        Some(&above.or_else(at_or_below)?.provenance.as_ref()?.object)
    }
}

fn hash(path: &Path, artifact: &Artifact) -> u128 {
    let digest = Digest::of_named([(path.as_os_str().as_encoded_bytes(), artifact.digest())]);
    u128::from_le_bytes(digest.as_ref().try_into().unwrap_or_default())
}
