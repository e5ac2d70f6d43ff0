//! What a path should hold, and the edit that makes it so.

use std::{collections::BTreeMap, path::PathBuf};

use configurator_api::{Blob, Key};
use configurator_config::{File, FileOwner};
use configurator_util::digest::Digest;

use crate::SharedMap;

#[derive(Clone, Debug)]
pub struct Artifact {
    pub content: Content,
    pub mode: u32,
    /// Whether it takes the mode of the file that it replaces. Its digest has `mode` all the same.
    pub keeps_mode: bool,
    /// `None` keeps the owner of the file that it replaces.
    pub owner: Option<FileOwner>,
    /// Whether it is written into the file that is there, and does not replace it.
    pub in_place: bool,
    /// For a file that is not ours, the content that this was made from. If the file holds anything
    /// else by the time of the write, someone's change would be lost.
    pub edited_from: Option<Digest>,
    /// In a folder of plain files, where the file came from.
    pub(super) provenance: Option<Provenance>,
}

#[derive(Clone, Debug)]
pub(super) struct Provenance {
    pub object: Key,
    /// The object's source, if the folder has several.
    pub shared_source: Option<String>,
}

#[derive(Clone, Debug)]
pub enum Content {
    File(Blob),
    /// Files that switch as a unit, by relative path.
    Folder(BTreeMap<String, Blob>),
}

pub(super) type Artifacts = SharedMap<PathBuf, Artifact>;

#[derive(Clone, Debug)]
pub struct Edit {
    /// The `path` in the config, which the edit may not leave.
    pub root: PathBuf,
    pub path: PathBuf,
    /// `None` removes the file.
    pub artifact: Option<Artifact>,
    /// Whether an earlier edit of this path was cut short.
    pub unknown: bool,
    /// Whether there was no file before it, or before the edit that was cut short. A rollback then
    /// leaves none.
    pub creates_file: bool,
    /// Whether a folder below `root` stays when its last file goes.
    pub keeps_folders: bool,
}

impl Artifact {
    pub(super) fn new(content: Content, file: &File) -> Self {
        Self {
            content,
            mode: file.mode,
            keeps_mode: file.keeps_mode,
            owner: file.owner,
            in_place: file.in_place,
            edited_from: None,
            provenance: None,
        }
    }

    /// A file that all may read, with no owner of its own.
    pub fn plain(content: Content) -> Self {
        Self {
            content,
            mode: 0o644,
            keeps_mode: false,
            owner: None,
            in_place: false,
            edited_from: None,
            provenance: None,
        }
    }

    pub fn digest(&self) -> Digest {
        let with_mode = |blob: &Blob| blob.digest.with_mode(self.mode);
        match &self.content {
            Content::File(blob) => with_mode(blob),
            Content::Folder(files) => {
                Digest::of_named(files.iter().map(|(name, blob)| (name, with_mode(blob))))
            }
        }
    }
}

impl Edit {
    /// `None` for a removal.
    pub fn content(&self) -> Option<&Content> {
        Some(&self.artifact.as_ref()?.content)
    }

    /// Whether it sets or restores keys in a file that is not ours.
    pub fn is_key_edit(&self) -> bool {
        let artifact = self.artifact.as_ref();
        artifact.is_some_and(|artifact| artifact.edited_from.is_some())
    }

    pub(super) fn digest(&self) -> Option<Digest> {
        self.artifact.as_ref().map(Artifact::digest)
    }

    pub fn owner(&self) -> Option<FileOwner> {
        self.artifact.as_ref()?.owner
    }

    pub(super) fn provenance(&self) -> Option<&Provenance> {
        self.artifact.as_ref()?.provenance.as_ref()
    }
}
