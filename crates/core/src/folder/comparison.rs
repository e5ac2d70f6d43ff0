//! Finds the paths at which the disk does not hold what an entry under `files` should.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use configurator_api::Key;
use configurator_config::FileOwner;
use configurator_util::digest::Digest;

use crate::{
    SharedMap,
    artifact::{Artifact, Artifacts},
};

/// It is cheap to make and to keep, since the maps share their memory.
#[derive(Clone)]
pub struct Comparison {
    pub wanted: Artifacts,
    /// The files that the sidecar has written into the folder.
    pub written: SharedMap<PathBuf, Key>,
    pub disk: SharedMap<PathBuf, Digest>,
    pub owners: SharedMap<PathBuf, FileOwner>,
}

impl Comparison {
    /// The paths to write or to remove.
    pub(super) fn mismatches(&self) -> BTreeSet<PathBuf> {
        self.mismatches_among(self.wanted.keys().chain(self.written.keys()))
    }

    /// The same, given the mismatches of an earlier comparison.
    pub(super) fn mismatches_since(
        &self,
        earlier: &Self,
        its_mismatches: &BTreeSet<PathBuf>,
    ) -> BTreeSet<PathBuf> {
        let is_same_artifact = |one: &Artifact, other: &Artifact| {
            one.digest() == other.digest() && one.owner == other.owner
        };
        let mut suspects = Vec::from_iter(its_mismatches);
        suspects.extend(
            self.wanted
                .differing_keys(&earlier.wanted, is_same_artifact),
        );
        suspects.extend(self.written.differing_keys(&earlier.written, Key::eq));
        suspects.extend(self.disk.differing_keys(&earlier.disk, Digest::eq));
        suspects.extend(self.owners.differing_keys(&earlier.owners, FileOwner::eq));
        self.mismatches_among(suspects.into_iter())
    }

    fn mismatches_among<'a>(&self, paths: impl Iterator<Item = &'a PathBuf>) -> BTreeSet<PathBuf> {
        paths
            .filter(|path| self.is_mismatch(path))
            .cloned()
            .collect()
    }

    fn is_mismatch(&self, path: &Path) -> bool {
        let Some(artifact) = self.wanted.get(path) else {
            return self.written.contains_key(path);
        };
        let has_wrong_owner = match (artifact.owner, self.owners.get(path)) {
            (Some(wanted), Some(actual)) => !wanted.is_met_by(*actual),
            _ => false,
        };
        has_wrong_owner || self.disk.get(path) != Some(&artifact.digest())
    }
}
