//! Remembers the last layout and the last comparison of each large folder.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use configurator_config::Service;
use configurator_util::digest::Digest;

use super::{Comparison, Folder, layout::Layout};
use crate::inputs::SourceVersions;

/// For fewer files, starting from scratch is about as quick, and takes no memory meanwhile.
const MIN_FILES: usize = 16;

/// It changes no decision. Its clones share their content.
#[derive(Clone, Default)]
pub struct FolderCache(Arc<Mutex<Folders>>);

/// By the folder's path.
#[derive(Default)]
struct Folders {
    layouts: BTreeMap<PathBuf, KnownLayout>,
    comparisons: BTreeMap<PathBuf, (Comparison, BTreeSet<PathBuf>)>,
    #[cfg(test)]
    misses: usize,
}

struct KnownLayout {
    config: Digest,
    /// Those of the entries that were not skipped.
    sources: SourceVersions,
    layout: Layout,
}

impl FolderCache {
    pub(crate) fn layout(&self, folder: &Folder<'_>) -> Result<Layout, String> {
        if !names_follow_only_objects(folder) {
            return folder.lay_out();
        }
        let path = &folder.entries[0].path;
        let config = folder.scope.service.revision();
        let sources = own_sources(folder);

        let mut known = self.lock().layouts.remove(path);
        known.take_if(|known| known.config != config || !known.sources.keys().eq(sources.keys()));
        let layout = match known.and_then(|known| folder.update(known.layout, &known.sources)) {
            Some(layout) => layout,
            None => {
                self.count_miss();
                folder.lay_out()?
            }
        };
        if layout.files.len() >= MIN_FILES {
            let known = KnownLayout {
                config,
                sources,
                layout: layout.clone(),
            };
            self.lock().layouts.insert(path.clone(), known);
        }
        Ok(layout)
    }

    /// The paths of the entry at `root` that are to be written or removed.
    pub(crate) fn mismatches(&self, root: &Path, comparison: Comparison) -> BTreeSet<PathBuf> {
        let known = self.lock().comparisons.remove(root);
        let mismatches = match known {
            Some((earlier, its_mismatches)) => {
                comparison.mismatches_since(&earlier, &its_mismatches)
            }
            None => {
                self.count_miss();
                comparison.mismatches()
            }
        };
        if comparison.wanted.len() >= MIN_FILES {
            let known = (comparison, mismatches.clone());
            self.lock().comparisons.insert(root.to_owned(), known);
        }
        mismatches
    }

    /// Frees what is known of the folders that this config lacks.
    pub(crate) fn keep_those_of(&self, service: &Service) {
        let mut folders = self.lock();
        folders.layouts.retain(|path, _| service.writes(path));
        folders.comparisons.retain(|path, _| service.writes(path));
    }

    fn count_miss(&self) {
        #[cfg(test)]
        {
            self.lock().misses += 1;
        }
    }

    /// How often it has started from scratch.
    #[cfg(test)]
    pub(crate) fn misses(&self) -> usize {
        self.lock().misses
    }

    fn lock(&self) -> MutexGuard<'_, Folders> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn own_sources(folder: &Folder<'_>) -> SourceVersions {
    let names = folder.entries.iter().filter_map(|entry| entry.source());
    names
        .filter_map(|name| Some((name.clone(), Arc::clone(folder.sources.get(name)?))))
        .collect()
}

/// Otherwise a name can change while no object does, and so no earlier layout is of use.
fn names_follow_only_objects(folder: &Folder<'_>) -> bool {
    let mut templates = folder.entries.iter().filter_map(|entry| entry.template());
    templates.all(|template| template.dependencies().is_constant())
}
