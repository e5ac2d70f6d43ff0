//! Works out the steps that take what is applied to a target, and what to record once they pass.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use configurator_config::Scope;
use configurator_util::digest::Digest;

use super::{
    hooks::HookPlanner,
    parameter::ParameterChange,
    steps::{Steps, with_any_process},
    validate::Validator,
};
use crate::{
    applied::{BaseInputs, EditedKey, PendingReload},
    artifact::Edit,
    context::PlanContext,
    diff::Diff,
    failure::Failure,
    inputs::{is_path_source, version_of},
    render::RenderedFiles,
    resolved::{ResolvedState, sources_for_templates},
    work_item::WorkItem,
};

#[derive(Debug)]
pub struct Update {
    pub steps: Steps,
    pub(crate) items: Vec<WorkItem>,
    pub(crate) target: ResolvedState,
    /// Each rendered entry's part in the revision, by its `path`.
    pub(crate) output_digests: BTreeMap<PathBuf, Digest>,
    /// The content of each path source that it brings.
    pub(crate) mounts: BTreeMap<String, Digest>,
    /// The keys that are set in others' files once it has passed.
    pub(crate) edited_keys: Vec<EditedKey>,
    /// The reloads that wait for a process.
    pub(crate) deferred_reloads: Vec<PendingReload>,
    /// The entries whose content differs for more than the revision.
    changed_outputs: BTreeSet<PathBuf>,
}

impl Update {
    /// Fails if anything that it would write or run cannot be rendered.
    pub(super) fn new(
        items: &[WorkItem],
        target: ResolvedState,
        is_undo: bool,
        diff: &Diff,
        context: PlanContext<'_>,
    ) -> Result<Self, Failure> {
        let files = RenderedFiles::of(&target, context);
        let mounts = mounts(items, &target);
        let mut steps = Steps {
            edits: edits(items, &files, diff, context),
            parameters: parameter_changes(items, &target, diff, context),
            scope: files.scope.clone(),
            scope_before: diff.current_files.scope.clone(),

            ..Steps::default()
        };
        steps
            .edits
            .extend(edits_of_dropped_files(&diff.current, &target, context));
        steps.scope.involved = Arc::new(involved_parameters(&target, &diff.current, context));

        let mounts_changed = mounts.iter().any(|(name, content)| {
            context
                .applied
                .files
                .mounts()
                .get(name)
                .is_some_and(|loaded| loaded != content)
        });
        let hooks = HookPlanner {
            items,
            target: &target,
            steps: &steps,
            mounts_changed,
            takes_over_files: takes_over_files(&files, diff, context),
            is_undo,
            context,
        }
        .plan();
        steps.check = hooks.check;
        steps.reloads = hooks.reloads;
        steps.verifies = hooks.verifies;

        let validator = Validator {
            items,
            target: &target,
            steps: &steps,
            applied: context.applied,
        };
        validator.check_files(&files)?;
        // On the way back, a task that cannot be rendered fails alone.
        if !is_undo {
            validator.check_edited_files(&files)?;
            validator.check_tasks()?;
        }
        steps.write_failure = validator.check_edited_files(&files).err();

        let edited_keys = edited_keys(&files, &steps.edits, context);
        for parameter in &mut steps.parameters {
            let applied_keys = context.applied.files.edited_keys();
            parameter.take_original_of_key(edited_keys.iter().chain(applied_keys));
        }

        let mut output_digests = BTreeMap::new();
        let mut changed_outputs = BTreeSet::new();
        for path in files.outputs.keys() {
            if let Some(digest) = files.digest_of(path) {
                output_digests.insert(path.clone(), digest);
                if diff.current_files.digest_of(path) != Some(digest) {
                    changed_outputs.insert(path.clone());
                }
            }
        }
        Ok(Self {
            items: items.to_vec(),
            target,
            output_digests,
            mounts,
            edited_keys,
            deferred_reloads: Vec::new(),
            changed_outputs,
            steps,
        })
    }

    /// Keeps only the steps that need no process.
    pub(super) fn without_process(mut self) -> Self {
        let steps = &mut self.steps;
        // A parameter is an item now only if its value keeps the app down.
        steps.parameters.retain(|change| {
            self.items
                .contains(&WorkItem::Parameter(change.name.clone()))
        });
        steps.verifies.clear();
        steps.check.take_if(|check| check.action.needs_process());
        let reloads = steps.reloads.drain(..);
        self.deferred_reloads = reloads.map(|reload| reload.pending).collect();
        self
    }

    /// The reloads that it makes, or that would have to follow it.
    pub(crate) fn reloads(&self) -> impl Iterator<Item = &PendingReload> {
        let made = self.steps.reloads.iter().map(|reload| &reload.pending);
        made.chain(&self.deferred_reloads)
    }

    /// What the tasks of a rollback to `before` see. That includes each source of which this update
    /// brings the first version, since an undo may need its password.
    pub(crate) fn rollback_scope(&self, before: &BaseInputs) -> Scope {
        let base = before.with_first_versions_from(&self.target.base);
        Scope {
            sources: sources_for_templates(&base.service, &base.sources),
            ..self.steps.scope_before.clone()
        }
    }

    /// A digest of what it renders and runs. Two updates with the same one ask the same of the app.
    pub(crate) fn fingerprint(&self) -> Digest {
        let mut parts: Vec<(Vec<u8>, Digest)> = Vec::new();
        for edit in &self.steps.edits {
            if !self.changed_outputs.contains(&edit.root) {
                continue;
            }
            // A template may hold the revision, which follows every other file of the service.
            let content = if edit.path == edit.root {
                self.output_digests.get(&edit.root).copied()
            } else {
                edit.digest()
            };
            let path = edit.path.as_os_str().as_encoded_bytes();
            parts.push((path.to_vec(), content.unwrap_or_default()));
        }
        for (source, content) in &self.mounts {
            parts.push((source.clone().into_bytes(), *content));
        }
        for change in &self.steps.parameters {
            let value = change.value().map(ToString::to_string).unwrap_or_default();
            parts.push((
                change.name.clone().into_bytes(),
                Digest::of(value.as_bytes()),
            ));
        }

        let mut scope = with_any_process(&self.steps.scope);
        scope.revision = Digest::NONE.short().into();
        scope.involved = Arc::default();
        // What `get` finds is known only once the update has run, so nothing that depends on it counts.
        let sets = self
            .steps
            .parameters
            .iter()
            .filter(|change| !change.is_undo());
        for task in sets
            .filter_map(ParameterChange::apply)
            .chain(self.steps.hooks().cloned())
        {
            let task = task.without_previous_value();
            let rendered = serde_json::to_vec(&task.render(&scope).ok()).unwrap_or_default();
            parts.push((task.label().into_bytes(), Digest::of(&rendered)));
        }
        Digest::of_named(parts)
    }
}

/// The edits of this batch. Drift that was there before is left out: it is an item of its own, and must not fail this one.
fn edits(
    items: &[WorkItem],
    files: &RenderedFiles,
    diff: &Diff,
    context: PlanContext<'_>,
) -> Vec<Edit> {
    let mut edits = files.edits(context);
    if !items.contains(&WorkItem::Files) {
        edits.retain(|edit| edit.unknown || !diff.current_files.would_make(edit));
    }
    edits
}

/// Whether the batch has a part in a file, or a key, that this pod has never written.
fn takes_over_files(files: &RenderedFiles, diff: &Diff, context: PlanContext<'_>) -> bool {
    let applied = &context.applied.files;
    let has_new_output = files.outputs.keys().any(|path| {
        !applied.outputs().contains_key(path)
            && files.digest_of(path) != diff.current_files.digest_of(path)
    });
    let has_new_key = files.edited.iter().any(|(path, edited)| {
        let known: BTreeSet<_> = applied.keys_in(path).map(|key| &key.edit.key).collect();
        let mut keys = edited.iter().flat_map(|file| &file.keys);
        keys.any(|key| !known.contains(&key.edit.key))
    });
    has_new_output || has_new_key
}

/// A file that leaves the config stays on disk, and must not keep a Generic's value for ever.
fn edits_of_dropped_files(
    current: &ResolvedState,
    target: &ResolvedState,
    context: PlanContext<'_>,
) -> Vec<Edit> {
    let mut dropped = BTreeSet::new();
    for file in &current.base.service.files {
        let is_kept = target.base.service.writes(&file.path);
        if !is_kept && file.dependencies().reads_any_parameter() {
            dropped.insert(&file.path);
        }
    }
    if dropped.is_empty() {
        return Vec::new();
    }
    let mut edits = RenderedFiles::of(&current.with_defaults(), context).edits(context);
    edits.retain(|edit| dropped.contains(&edit.root));
    edits
}

/// The keys that are set once the change has passed. A file that differs, and that the change does not write, keeps
/// the keys that were applied.
fn edited_keys(files: &RenderedFiles, edits: &[Edit], context: PlanContext<'_>) -> Vec<EditedKey> {
    let mut keys = context.applied.files.edited_keys().to_vec();
    keys.retain(|key| context.desired.is_paused() || files.edited.contains_key(&key.edit.path));
    for (path, edited) in &files.edited {
        if let Ok(edited) = edited
            && (!edited.differs() || edits.iter().any(|edit| edit.path == *path))
        {
            keys.retain(|key| key.edit.path != *path);
            keys.extend(edited.keys.iter().cloned());
        }
    }
    keys
}

fn parameter_changes(
    items: &[WorkItem],
    target: &ResolvedState,
    diff: &Diff,
    context: PlanContext<'_>,
) -> Vec<ParameterChange> {
    let current = &diff.current;
    let generics: BTreeSet<&str> = items.iter().filter_map(WorkItem::generic_uid).collect();
    let mut names = BTreeSet::new();
    names.extend(target.winners.keys());
    names.extend(current.winners.keys());
    names.extend(context.applied.parameters.all().keys());

    let mut changes = Vec::new();
    for name in names {
        let winner = target.winners.get(name);
        let is_in_batch = || {
            winner.is_some_and(|winner| generics.contains(winner.uid.as_str()))
                || items.contains(&WorkItem::Parameter(name.clone()))
        };
        let has_new_winner = winner != current.winners.get(name);
        if has_new_winner || (!target.is_in_sync(name, context) && is_in_batch()) {
            changes.extend(ParameterChange::new(name, current, target, context.applied));
        }
    }
    changes
}

/// The parameters in which the app may differ from its files through our own doing.
fn involved_parameters(
    target: &ResolvedState,
    current: &ResolvedState,
    context: PlanContext<'_>,
) -> BTreeSet<String> {
    let mut names = BTreeSet::new();
    names.extend(target.winners.keys().cloned());
    names.extend(current.winners.keys().cloned());
    names.extend(context.applied.parameters.all().keys().cloned());
    // A pending reload does not tell which undos it carries.
    if !context.applied.reloads.is_empty() {
        let parameters = target.base.service.parameters.iter();
        names.extend(parameters.map(|parameter| parameter.schema.name.clone()));
    }
    names
}

fn mounts(items: &[WorkItem], target: &ResolvedState) -> BTreeMap<String, Digest> {
    let edits_config = items.iter().any(WorkItem::is_config);
    let in_batch: BTreeSet<&str> = items.iter().filter_map(WorkItem::source_name).collect();
    let mut mounts = BTreeMap::new();
    for (name, objects) in &target.base.sources {
        let brings_it = edits_config || in_batch.contains(name.as_str());
        if is_path_source(&target.base.service, name) && brings_it {
            mounts.insert(name.clone(), version_of(objects));
        }
    }
    mounts
}
