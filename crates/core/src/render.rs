//! Renders the files of a resolved state, and compares them with the disk.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use configurator_api::Blob;
use configurator_config::{Body, File, Scope};
use configurator_util::digest::Digest;

use crate::{
    applied::{AppliedOutput, UnknownFile},
    artifact::{Artifact, Artifacts, Content, Edit},
    context::PlanContext,
    edited_file,
    edited_file::EditedFile,
    failure::{Failure, Stage},
    folder,
    folder::LeftOutKey,
    inputs::{Inputs, SourceVersions},
    resolved::ResolvedState,
};

pub(super) struct RenderedFiles {
    /// What the templates saw, with the revision.
    pub scope: Scope,
    /// By the `path` of an entry under `files`.
    pub outputs: BTreeMap<PathBuf, RenderedOutput>,
    /// The files that are not ours, and in which a key is to be set or restored.
    pub edited: BTreeMap<PathBuf, Result<EditedFile, Failure>>,
    pub left_out: Vec<LeftOutKey>,
    pub skipped_shares: Vec<SkippedShare>,
    sources: SourceVersions,
}

/// One source of a shared folder, whose files are left as they are on disk.
pub(super) struct SkippedShare {
    pub folder: PathBuf,
    pub source: String,
    pub reason: SkipReason,
}

pub(super) enum RenderedOutput {
    Ready {
        /// Of the content with a stand-in for the revision, since the revision is made of it.
        digest: Digest,
        artifacts: Artifacts,
    },
    /// Left as it is on disk.
    Skipped(SkipReason),
    Failed(Failure),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum SkipReason {
    MissingSource(String),
    NotSynced,
    NoProcess,
    Paused,
}

impl RenderedFiles {
    pub fn of(resolved: &ResolvedState, context: PlanContext<'_>) -> Self {
        let mut files = Self {
            scope: resolved.scope(context.inputs),
            outputs: BTreeMap::new(),
            edited: edited_file::edit_all(resolved, context),
            left_out: Vec::new(),
            skipped_shares: Vec::new(),
            sources: resolved.base.sources.clone(),
        };

        // The revision is a digest of the files, some of which hold it. So all are rendered with a
        // stand-in for it, and those are then rendered again.
        files.scope.revision = Digest::NONE.short().into();
        for group in resolved.base.service.files_by_path() {
            let output = match files.unskipped(&group, resolved, context) {
                Ok(entries) => files.render(&entries),
                Err(reason) => RenderedOutput::Skipped(reason),
            };
            files.outputs.insert(group[0].path.clone(), output);
        }
        files.scope.revision = files.revision(context).short().into();
        for file in &resolved.base.service.files {
            if file.dependencies().reads_revision() {
                files.render_with_revision(file);
            }
        }
        files
    }

    /// Those entries of one path that can be rendered, or why none can. One source of a shared
    /// folder does not hold back the others.
    fn unskipped<'a>(
        &mut self,
        group: &[&'a File],
        resolved: &ResolvedState,
        context: PlanContext<'_>,
    ) -> Result<Vec<&'a File>, SkipReason> {
        let mut entries = Vec::new();
        let mut last_reason = None;
        for &file in group {
            let Some(reason) = skip_reason(file, resolved, context) else {
                entries.push(file);
                continue;
            };
            if group.len() > 1
                && let Some(source) = file.source()
            {
                self.skipped_shares.push(SkippedShare {
                    folder: file.path.clone(),
                    source: source.clone(),
                    reason: reason.clone(),
                });
            }
            last_reason = Some(reason);
        }
        match last_reason {
            Some(reason) if entries.is_empty() => Err(reason),
            _ => Ok(entries),
        }
    }

    fn render(&mut self, entries: &[&File]) -> RenderedOutput {
        let artifacts = match self.render_artifacts(entries) {
            Ok(artifacts) => artifacts,
            Err(failure) => return RenderedOutput::Failed(failure),
        };
        let parts = artifacts
            .iter()
            .map(|(path, artifact)| (path.as_os_str().as_encoded_bytes(), artifact.digest()));
        let digest = Digest::of_named(parts);
        RenderedOutput::Ready { digest, artifacts }
    }

    fn render_artifacts(&mut self, entries: &[&File]) -> Result<Artifacts, Failure> {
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
                Ok([(file.path.clone(), artifact)].into())
            }
            Body::From { .. } => {
                folder::render(entries, &self.sources, &self.scope, &mut self.left_out)
                    .map_err(|error| failure().with_detail(error))
            }
        }
    }

    fn render_with_revision(&mut self, file: &File) {
        let Some(digest) = self.digest_of(&file.path) else {
            return;
        };
        let output = match self.render_artifacts(&[file]) {
            Ok(artifacts) => RenderedOutput::Ready { digest, artifacts },
            Err(failure) => RenderedOutput::Failed(failure),
        };
        self.outputs.insert(file.path.clone(), output);
    }

    fn revision(&self, context: PlanContext<'_>) -> Digest {
        let mut digests = Vec::new();
        if self.scope.service.has_secret_source() {
            digests.push(context.applied.salt);
        }
        for path in self.outputs.keys() {
            let as_applied = || {
                context
                    .applied
                    .files
                    .outputs()
                    .get(path)
                    .map(|output| output.digest)
            };
            digests.push(self.digest_of(path).or_else(as_applied).unwrap_or_default());
        }
        Digest::of_all(digests)
    }

    /// The digest of an entry under `files`, if it was rendered.
    pub fn digest_of(&self, path: &Path) -> Option<Digest> {
        match self.outputs.get(path)? {
            RenderedOutput::Ready { digest, .. } => Some(*digest),
            _ => None,
        }
    }

    pub fn failure_of(&self, path: &Path) -> Option<&Failure> {
        match self.outputs.get(path)? {
            RenderedOutput::Failed(failure) => Some(failure),
            _ => None,
        }
    }

    fn artifacts_of(&self, path: &Path) -> Option<&Artifacts> {
        match self.outputs.get(path)? {
            RenderedOutput::Ready { artifacts, .. } => Some(artifacts),
            _ => None,
        }
    }

    pub fn has_failures(&self) -> bool {
        self.edited.values().any(Result::is_err)
            || self
                .outputs
                .keys()
                .any(|path| self.failure_of(path).is_some())
    }

    /// Whether these files call for the same edit.
    pub fn would_make(&self, edit: &Edit) -> bool {
        // A file that these lack may be one of the source that they skip.
        if edit.artifact.is_none() && self.skipped_sources(&edit.root).next().is_some() {
            return false;
        }
        let artifact = match (self.artifacts_of(&edit.root), self.edited.get(&edit.root)) {
            (Some(artifacts), _) => artifacts.get(&edit.path),
            (None, Some(Ok(edited))) => Some(&edited.artifact),
            (None, _) => return false,
        };
        artifact.map(Artifact::digest) == edit.digest()
            && artifact.and_then(|artifact| artifact.owner) == edit.owner()
    }

    /// The edits that bring the disk in line: for each entry the removals, then the writes.
    pub fn edits(&self, context: PlanContext<'_>) -> Vec<Edit> {
        let PlanContext {
            inputs,
            desired,
            applied,
        } = context;
        let mut edits = Vec::new();
        for group in self.scope.service.files_by_path() {
            let file = group[0];
            let Some(artifacts) = self.artifacts_of(&file.path) else {
                continue;
            };
            if inputs.foreign_paths.contains(&file.path) {
                continue;
            }
            let reads_source = || {
                let mut names = self.sources.keys();
                names.any(|name| {
                    group
                        .iter()
                        .any(|entry| entry.dependencies().reads_source(name))
                })
            };
            let is_first_version = |path: &Path| {
                !inputs.disk.contains_key(path)
                    || (applied.files.unknown().get(path) == Some(&UnknownFile::Created)
                        && reads_source())
            };
            let edit = |path: &Path, artifact: Option<&Artifact>| Edit {
                root: file.path.clone(),
                path: path.to_owned(),
                artifact: artifact.cloned(),
                unknown: applied.files.unknown().contains_key(path),
                creates_file: is_first_version(path)
                    && artifact
                        .is_some_and(|artifact| matches!(artifact.content, Content::File(_))),
                keeps_folders: file.keeps_folders,
            };
            if let Some(output) = applied.files.outputs().get(&file.path) {
                for path in output.files.keys() {
                    if !artifacts.contains_key(path)
                        && !self.is_yet_to_take(path, output, &group, inputs)
                    {
                        edits.push(edit(path, None));
                    }
                }
            }
            for (path, artifact) in artifacts {
                let differs = inputs.disk.get(path) != Some(&artifact.digest());
                if differs
                    || has_wrong_owner(path, artifact, inputs)
                    || applied.files.unknown().contains_key(path)
                {
                    edits.push(edit(path, Some(artifact)));
                }
            }
        }
        for path in applied.files.unknown_of(UnknownFile::Created) {
            if !edits.iter().any(|edit| edit.path == *path) {
                edits.extend(self.removal_of_unchecked(path));
            }
        }
        for (path, edited) in &self.edited {
            let unknown = applied.files.unknown().contains_key(path);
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
        if desired.is_paused() {
            // An app cannot start without its files, so a pause does not hold the first write.
            edits.retain(|edit| edit.artifact.is_some() && !inputs.disk.contains_key(&edit.path));
        }
        edits
    }

    /// A first version of a source that was cut short may be bad. If it stayed while that source is
    /// refused, it would fail the `check` of every other change.
    fn removal_of_unchecked(&self, path: &Path) -> Option<Edit> {
        let (root, output) = self
            .outputs
            .iter()
            .find(|(root, _)| path.starts_with(root))?;
        let lacks_source = matches!(
            output,
            RenderedOutput::Skipped(SkipReason::MissingSource(_)) | RenderedOutput::Ready { .. }
        );
        lacks_source.then(|| Edit {
            root: root.clone(),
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
                let mut skipped = self.skipped_sources(&entries[0].path);
                skipped.any(|source| source == own) || has_untaken_object(own)
            }
            _ => sources.any(has_untaken_object),
        }
    }

    fn skipped_sources(&self, folder: &Path) -> impl Iterator<Item = &String> {
        self.skipped_shares
            .iter()
            .filter(move |share| share.folder == folder)
            .map(|share| &share.source)
    }
}

fn has_wrong_owner(path: &Path, artifact: &Artifact, inputs: &Inputs) -> bool {
    match (artifact.owner, inputs.owners.get(path)) {
        (Some(wanted), Some(actual)) => !wanted.is_met_by(*actual),
        _ => false,
    }
}

fn skip_reason(
    file: &File,
    resolved: &ResolvedState,
    context: PlanContext<'_>,
) -> Option<SkipReason> {
    let PlanContext {
        inputs, desired, ..
    } = context;
    let is_synced = desired.is_synced_for(&resolved.base.service);
    let reads = file.dependencies();
    for source in resolved.base.service.sources.keys() {
        if reads.reads_source(source) && !resolved.base.sources.contains_key(source) {
            return Some(SkipReason::MissingSource(source.clone()));
        }
    }

    let exists = inputs.disk.contains_key(&file.path);
    let needs_cluster = reads.reads_any_parameter() || reads.reads_pod() || reads.reads_revision();
    if needs_cluster && !is_synced && (exists || !inputs.sync_timed_out) {
        Some(SkipReason::NotSynced)
    } else if reads.reads_process() && !inputs.can_act() {
        Some(SkipReason::NoProcess)
    } else if exists && desired.is_paused() {
        Some(SkipReason::Paused)
    } else {
        None
    }
}
