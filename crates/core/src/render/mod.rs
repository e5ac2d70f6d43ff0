//! Renders the files of a resolved state. `edits` compares them with the disk.

mod edits;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use configurator_api::Blob;
use configurator_config::{Body, File, Scope};
use configurator_util::digest::Digest;

use crate::{
    artifact::{Artifact, Artifacts, Content},
    context::PlanContext,
    edited_file,
    edited_file::EditedFile,
    failure::{Failure, Stage},
    folder::{Folder, LeftOutKey},
    inputs::{ExistingFile, FoundFiles, Inputs, SourceVersions},
    resolved::ResolvedState,
};

pub(super) struct RenderedFiles {
    /// What the templates saw, with the revision.
    pub scope: Scope,
    /// By the `path` of an entry under `files`, unless every entry with that path is skipped.
    pub outputs: BTreeMap<PathBuf, Result<RenderedOutput, Failure>>,
    /// The files that are not ours, and in which a key is to be set or restored.
    pub edited: BTreeMap<PathBuf, Result<EditedFile, Failure>>,
    pub left_out: Vec<LeftOutKey>,
    /// In the order of their paths.
    pub skipped: Vec<SkippedEntry>,
    sources: SourceVersions,
}

pub(super) struct RenderedOutput {
    /// Of the content with a stand-in for the revision, since the revision is made of it.
    pub digest: Digest,
    artifacts: Artifacts,
}

/// An entry under `files` whose files are left as they are on disk.
pub(super) struct SkippedEntry {
    pub path: PathBuf,
    /// The source that it is made `from`.
    pub source: Option<String>,
    /// A source that it reads and of which there is no version, if that is why.
    pub missing_source: Option<String>,
}

impl RenderedFiles {
    pub fn of(resolved: &ResolvedState, context: PlanContext<'_>) -> Self {
        let mut files = Self {
            scope: resolved.scope(context.inputs),
            outputs: BTreeMap::new(),
            edited: edited_file::edit_all(resolved, context),
            left_out: Vec::new(),
            skipped: Vec::new(),
            sources: resolved.base.sources.clone(),
        };

        if let Some(found) = resolved.files_to_give_back(context) {
            files.give_back(found, resolved);
            return files;
        }

        // The revision is a digest of the files, some of which hold it. So all are rendered with a
        // stand-in for it, and those are then rendered again.
        files.scope.revision = Digest::NONE.short().into();
        let service = &resolved.base.service;
        context.inputs.folder_cache.keep_those_of(service);
        let mut missing_sources = BTreeSet::from_iter(service.sources.keys().map(String::as_str));
        missing_sources.retain(|name| !resolved.base.sources.contains_key(*name));
        for group in service.files_by_path() {
            let entries = files.unskipped(&group, &missing_sources, resolved, context);
            if !entries.is_empty() {
                let output = files.render(&entries, context.inputs);
                files.outputs.insert(group[0].path.clone(), output);
            }
        }
        files.skipped.sort_by(|a, b| a.path.cmp(&b.path));
        files.scope.revision = files.revision(context).short().into();
        for file in &resolved.base.service.files {
            if file.dependencies().reads_revision() {
                files.render_with_revision(file, context.inputs);
            }
        }
        files
    }

    /// Makes each file that an agent has written what it was before, and leaves the others alone.
    fn give_back(&mut self, found: &FoundFiles, resolved: &ResolvedState) {
        self.scope.revision = Digest::NONE.short().into();
        for file in &resolved.base.service.files {
            let Some(original) = found.get(&file.path) else {
                continue;
            };
            let artifact = original.as_ref().map(|original| as_found(original, file));
            let output = RenderedOutput {
                digest: artifact.as_ref().map(Artifact::digest).unwrap_or_default(),
                artifacts: Artifacts::from_iter(
                    artifact.map(|artifact| (file.path.clone(), artifact)),
                ),
            };
            self.outputs.insert(file.path.clone(), Ok(output));
        }
    }

    /// Those entries of one path that can be rendered. One source of a shared folder does not hold
    /// back the others.
    fn unskipped<'a>(
        &mut self,
        group: &[&'a File],
        missing_sources: &BTreeSet<&str>,
        resolved: &ResolvedState,
        context: PlanContext<'_>,
    ) -> Vec<&'a File> {
        let mut entries = Vec::new();
        for &file in group {
            let missing_source = file.dependencies().first_source_of(missing_sources);
            if missing_source.is_none() && !must_wait(file, resolved, context) {
                entries.push(file);
                continue;
            }
            self.skipped.push(SkippedEntry {
                path: file.path.clone(),
                source: file.source().cloned(),
                missing_source: missing_source.map(str::to_owned),
            });
        }
        entries
    }

    fn render(&mut self, entries: &[&File], inputs: &Inputs) -> Result<RenderedOutput, Failure> {
        let file = entries[0];
        let failure = || {
            let summary = format!("{} cannot be rendered", file.path.display());
            Failure::new(Stage::Render, summary)
        };
        match &file.body {
            Body::Template(template) => {
                let text = template.render(&self.scope).map_err(|error| Failure {
                    is_template_limit: error.is_over_limit(),
                    ..failure().with_detail(error)
                })?;
                let artifact = Artifact::new(Content::File(Blob::new(text.into())), file);
                let artifacts = Artifacts::from_iter([(file.path.clone(), artifact)]);
                let digest = digest_of_all(&artifacts);
                Ok(RenderedOutput { digest, artifacts })
            }
            Body::From { .. } => {
                let folder = Folder {
                    entries,
                    sources: &self.sources,
                    scope: &self.scope,
                };
                let layout = inputs.folder_cache.layout(&folder);
                let layout = layout.map_err(|error| failure().with_detail(error))?;
                let artifacts = folder.artifacts(&layout);
                let digest = folder
                    .quick_digest(&layout)
                    .unwrap_or_else(|| digest_of_all(&artifacts));
                self.left_out.extend(layout.left_out);
                Ok(RenderedOutput { digest, artifacts })
            }
        }
    }

    fn render_with_revision(&mut self, file: &File, inputs: &Inputs) {
        let Some(digest) = self.digest_of(&file.path) else {
            return;
        };
        let output = self.render(&[file], inputs);
        let output = output.map(|output| RenderedOutput { digest, ..output });
        self.outputs.insert(file.path.clone(), output);
    }

    fn revision(&self, context: PlanContext<'_>) -> Digest {
        let mut digests = Vec::new();
        if self.scope.service.may_render_secret() {
            digests.push(context.applied.salt);
        }
        let files = self.scope.service.files.iter();
        let paths: BTreeSet<_> = files.map(|file| &file.path).collect();
        for path in paths {
            let as_applied = || Some(context.applied.files.outputs().get(path)?.digest);
            digests.push(self.digest_of(path).or_else(as_applied).unwrap_or_default());
        }
        Digest::of_all(digests)
    }

    /// The digest of an entry under `files`, if it was rendered.
    pub fn digest_of(&self, path: &Path) -> Option<Digest> {
        Some(self.output(path)?.digest)
    }

    fn output(&self, path: &Path) -> Option<&RenderedOutput> {
        self.outputs.get(path)?.as_ref().ok()
    }

    pub fn has_failures(&self) -> bool {
        self.edited.values().any(Result::is_err) || self.outputs.values().any(Result::is_err)
    }
}

/// The mode and the owner that the entry names have replaced the file's own.
fn as_found(original: &ExistingFile, file: &File) -> Artifact {
    let mut artifact = Artifact::new(Content::File(original.content.clone()), file);
    if !file.keeps_mode {
        artifact.mode = original.mode & 0o777;
    }
    if file.owner.is_some() {
        artifact.owner = Some(original.owner);
    }
    artifact
}

fn digest_of_all(artifacts: &Artifacts) -> Digest {
    let parts = artifacts
        .iter()
        .map(|(path, artifact)| (path.as_os_str().as_encoded_bytes(), artifact.digest()));
    Digest::of_named(parts)
}

/// Whether the entry waits for the first sync, for a process, or for the end of a pause.
fn must_wait(file: &File, resolved: &ResolvedState, context: PlanContext<'_>) -> bool {
    let PlanContext {
        inputs, desired, ..
    } = context;
    let is_synced = desired.is_synced_for(&resolved.base.service);
    let reads = file.dependencies();
    let exists = inputs.disk.contains_key(&file.path);
    let needs_cluster = reads.reads_any_parameter() || reads.reads_pod() || reads.reads_revision();
    let awaits_sync = needs_cluster && !is_synced && (exists || !inputs.sync_timed_out);
    let awaits_process = reads.reads_process() && !inputs.can_act();
    awaits_sync || awaits_process || (exists && desired.is_paused())
}
