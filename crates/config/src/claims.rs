//! What the services of a config have taken for themselves, so that each further one can be checked against it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Bound,
    path::{Path, PathBuf},
};

use crate::{key_edit::KeyEdit, service::Service};

#[derive(Debug, Default)]
pub struct Claims {
    names: BTreeSet<String>,
    /// The service whose process is the child of `exec`.
    child: Option<String>,
    /// None of them is inside another.
    written: BTreeSet<PathBuf>,
    /// The last edit of each file.
    edited: BTreeMap<PathBuf, KeyEdit>,
}

/// Why a service does not fit with those before it.
#[derive(Debug, thiserror::Error)]
pub enum Conflict {
    #[error("the service `{0}` is defined twice")]
    SameName(String),
    #[error(
        "only one service can use the child of `exec`, and `{0}` already does; give one of the two a `process`"
    )]
    SameChild(String),
    #[error("{0} is written twice; give each entry under `files` its own path")]
    SamePath(PathBuf),
    #[error("{0} and {1} overlap: one is inside the other; give each its own path")]
    NestedPaths(PathBuf, PathBuf),
    #[error(
        "{0} is a copy, so the edits of all services need the same `from` and `inPlace` for it"
    )]
    OtherBase(PathBuf),
}

impl Claims {
    pub fn add(&mut self, service: &Service) -> Result<(), Conflict> {
        if !self.names.insert(service.name.clone()) {
            return Err(Conflict::SameName(service.name.clone()));
        }
        if service.has_child()
            && let Some(other) = self.child.replace(service.name.clone())
        {
            return Err(Conflict::SameChild(other));
        }
        self.add_edits(service)?;
        for group in service.files_by_path() {
            let path = &group[0].path;
            // Only sources can share a folder, and only those of one service.
            if group.len() > 1 && group.iter().any(|entry| entry.source().is_none()) {
                return Err(Conflict::SamePath(path.clone()));
            }
            self.add_written(path)?;
        }
        Ok(())
    }

    fn add_edits(&mut self, service: &Service) -> Result<(), Conflict> {
        for edit in service.edits() {
            if let Some(other) = self.edited.get(&edit.path)
                && (edit.from.is_some() || other.from.is_some())
                && (edit.from != other.from || edit.in_place != other.in_place)
            {
                return Err(Conflict::OtherBase(edit.path.clone()));
            }
        }
        let edits = service.edits();
        self.edited
            .extend(edits.map(|edit| (edit.path.clone(), edit.clone())));
        Ok(())
    }

    fn add_written(&mut self, path: &Path) -> Result<(), Conflict> {
        if self.written.contains(path) {
            return Err(Conflict::SamePath(path.to_owned()));
        }
        let above = path.ancestors().find_map(|folder| self.written.get(folder));
        // What is inside a folder sorts right after it.
        let after = (Bound::Excluded(path), Bound::Unbounded);
        let next = self.written.range::<Path, _>(after).next();
        let below = next.filter(|next| next.starts_with(path));
        // A key of a folder's source could take the place of the other.
        if let Some(other) = above.or(below) {
            return Err(Conflict::NestedPaths(other.clone(), path.to_owned()));
        }
        self.written.insert(path.to_owned());
        Ok(())
    }
}
