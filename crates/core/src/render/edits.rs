//! Finds the edits that bring the disk in line with the rendered files.

use std::{
    collections::BTreeSet,
    path::{Path, PathBuf},
};

use configurator_config::File;

use super::{RenderedFiles, SkippedEntry};
use crate::{
    applied::{AppliedOutput, UnknownFile},
    artifact::{Artifact, Artifacts, Content, Edit},
    context::PlanContext,
    folder::Comparison,
    inputs::Inputs,
};

impl RenderedFiles {
    pub fn edits(&self, context: PlanContext<'_>) -> Vec<Edit> {
        let mut edits = Vec::new();
        for entries in self.scope.service.files_by_path() {
            let root = &entries[0].path;
            if let Some(output) = self.output(root)
                && !context.inputs.foreign_paths.contains(root)
            {
                edits.extend(self.edits_of_output(&entries, &output.artifacts, context));
            }
        }
        edits.extend(self.removals_of_unchecked(&edits, context));
        edits.extend(self.edits_of_keys(context));
        if context.desired.is_paused() {
            // An app cannot start without its files, so a pause does not hold the first write.
            let disk = &context.inputs.disk;
            edits.retain(|edit| edit.artifact.is_some() && !disk.contains_key(&edit.path));
        }
        edits
    }

    /// Whether these files call for the same edit.
    pub fn would_make(&self, edit: &Edit) -> bool {
        // A file that these lack may be one of the source that they skip.
        if edit.artifact.is_none() && self.skipped_at(&edit.root).next().is_some() {
            return false;
        }
        let artifact = match (self.output(&edit.root), self.edited.get(&edit.root)) {
            (Some(output), _) => output.artifacts.get(&edit.path),
            (None, Some(Ok(edited))) => Some(&edited.artifact),
            (None, _) => return false,
        };
        artifact.map(Artifact::digest) == edit.digest()
            && artifact.and_then(|artifact| artifact.owner) == edit.owner()
    }

    /// The removals and then the writes for the entries under `files` that have one path.
    fn edits_of_output(
        &self,
        entries: &[&File],
        artifacts: &Artifacts,
        context: PlanContext<'_>,
    ) -> Vec<Edit> {
        let PlanContext {
            inputs, applied, ..
        } = context;
        let root = &entries[0].path;
        let mismatches = mismatches(root, artifacts, context);
        let mut edits = Vec::new();
        if let Some(output) = applied.files.outputs().get(root) {
            for path in &mismatches {
                if !artifacts.contains_key(path)
                    && !self.is_yet_to_take(path, output, entries, inputs)
                {
                    edits.push(self.edit(entries, path, None, context));
                }
            }
        }
        // A template gives no file only where an agent has found none.
        let was_absent = artifacts.is_empty() && entries[0].source().is_none();
        let may_exist =
            inputs.disk.contains_key(root) || applied.files.unknown().contains_key(root);
        if was_absent && may_exist {
            edits.push(self.edit(entries, root, None, context));
        }
        for path in &mismatches {
            if let Some(artifact) = artifacts.get(path) {
                edits.push(self.edit(entries, path, Some(artifact), context));
            }
        }
        edits
    }

    fn edit(
        &self,
        entries: &[&File],
        path: &Path,
        artifact: Option<&Artifact>,
        context: PlanContext<'_>,
    ) -> Edit {
        let unknown = context.applied.files.unknown().get(path);
        let is_first_version = !context.inputs.disk.contains_key(path)
            || (unknown == Some(&UnknownFile::Created) && self.any_reads_source(entries));
        let is_file = artifact.is_some_and(|artifact| matches!(artifact.content, Content::File(_)));
        Edit {
            root: entries[0].path.clone(),
            path: path.to_owned(),
            artifact: artifact.cloned(),
            unknown: unknown.is_some(),
            creates_file: is_first_version && is_file,
            keeps_folders: entries[0].keeps_folders,
        }
    }

    fn any_reads_source(&self, entries: &[&File]) -> bool {
        entries.iter().any(|entry| {
            let reads = entry.dependencies();
            self.sources.keys().any(|name| reads.reads_source(name))
        })
    }

    /// The writes of the files that are not ours.
    fn edits_of_keys(&self, context: PlanContext<'_>) -> Vec<Edit> {
        let mut edits = Vec::new();
        for (path, edited) in &self.edited {
            let unknown = context.applied.files.unknown().contains_key(path);
            if let Ok(edited) = edited
                && (edited.differs() || unknown)
            {
                edits.push(Edit {
                    root: path.clone(),
                    path: path.clone(),
                    artifact: Some(edited.artifact.clone()),
                    unknown,
                    creates_file: false,
                    keeps_folders: false,
                });
            }
        }
        edits
    }

    /// For the new files of a change that was cut short, unless one of `edits` covers them.
    fn removals_of_unchecked(&self, edits: &[Edit], context: PlanContext<'_>) -> Vec<Edit> {
        let files = &context.applied.files;
        let mut unchecked: BTreeSet<_> = files.unknown_of(UnknownFile::Created).collect();
        for edit in edits {
            unchecked.remove(&edit.path);
        }
        let paths = unchecked.into_iter();
        paths
            .filter_map(|path| self.removal_of_unchecked(path))
            .collect()
    }

    /// A first version of a source that was cut short may be bad. If it stayed while that source is
    /// refused, it would fail the `check` of every other change.
    fn removal_of_unchecked(&self, path: &Path) -> Option<Edit> {
        let entry = self.scope.service.entry_holding(path);
        let root = entry.map(|entry| &entry.path);
        let lacks_source = match root {
            Some(root) => match self.outputs.get(root) {
                Some(output) => output.is_ok(),
                None => self.skipped_at(root).last()?.missing_source.is_some(),
            },
            // It came with an edit of the config that is not in effect.
            None => true,
        };
        lacks_source.then(|| Edit {
            root: root.map_or(path, PathBuf::as_path).to_owned(),
            path: path.to_owned(),
            artifact: None,
            unknown: true,
            creates_file: true,
            keeps_folders: false,
        })
    }

    /// Whether the object that gave this file exists, or may, and no version of it has passed since
    /// the sidecar started. The files that it gave before the restart then stay.
    fn is_yet_to_take(
        &self,
        path: &Path,
        output: &AppliedOutput,
        entries: &[&File],
        inputs: &Inputs,
    ) -> bool {
        let Some(object) = output.files.get(path) else {
            return false;
        };
        let has_untaken_object = |source: &String| {
            let latest = inputs.latest(&self.scope.service, source);
            let taken = self.sources.get(source);
            latest.is_some_and(|objects| objects.contains_key(object))
                && !taken.is_some_and(|objects| objects.contains_key(object))
        };
        let mut sources = entries.iter().filter_map(|entry| entry.source());
        match output.source_of(path) {
            Some(own) if sources.clone().any(|source| source == own) => {
                let mut skipped = self.skipped_at(&entries[0].path);
                skipped.any(|entry| entry.source.as_ref() == Some(own)) || has_untaken_object(own)
            }
            _ => sources.any(has_untaken_object),
        }
    }

    fn skipped_at(&self, path: &Path) -> impl Iterator<Item = &SkippedEntry> {
        let first = self
            .skipped
            .partition_point(|entry| entry.path.as_path() < path);
        self.skipped[first..]
            .iter()
            .take_while(move |entry| entry.path == path)
    }
}

/// The paths of the entry at `root` that are to be written or removed.
fn mismatches(root: &Path, artifacts: &Artifacts, context: PlanContext<'_>) -> BTreeSet<PathBuf> {
    let PlanContext {
        inputs, applied, ..
    } = context;
    let output = applied.files.outputs().get(root);
    let comparison = Comparison {
        wanted: artifacts.clone(),
        written: output
            .map(|output| (*output.files).clone())
            .unwrap_or_default(),
        disk: inputs.disk.clone(),
        owners: inputs.owners.clone(),
    };
    let mut paths = inputs.folder_cache.mismatches(root, comparison);
    let unknown = applied.files.unknown_within(root);
    paths.extend(
        unknown
            .filter(|path| artifacts.contains_key(*path))
            .cloned(),
    );
    paths
}
