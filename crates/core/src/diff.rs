//! Finds everything that differs between what is desired and what is applied.

use std::{cmp::Reverse, collections::BTreeSet, path::PathBuf};

use configurator_api::Key;
use configurator_config::{Env, EnvError, File, Service};
use configurator_util::digest::Digest;

use crate::{
    applied::UNKNOWN_MOUNT,
    artifact::Edit,
    change::ParameterChange,
    context::PlanContext,
    desired::{Applicability, DesiredGeneric, GenericVersion},
    inputs::{SourceCache, changed_keys, version_of},
    reason::{Explanation, no_process, no_source},
    render::RenderedFiles,
    resolved::{ResolvedState, needs_source},
    work_item::WorkItem,
};

pub struct Diff {
    /// The applied versions of all inputs.
    pub(super) current: ResolvedState,
    /// The files as those versions make them.
    pub(super) current_files: RenderedFiles,
    /// All the work there is, due or not. What comes first is tried first when a batch is split.
    pub(super) items: Vec<WorkItem>,
    /// The files that something else has changed.
    pub(super) drifted_files: Vec<PathBuf>,
}

impl Diff {
    /// Without `repairs_files`, a file that something else has changed is no work.
    pub(super) fn new(context: PlanContext<'_>, repairs_files: bool) -> Self {
        let current = ResolvedState::applied(context);
        let current_files = RenderedFiles::of(&current, context);
        let mut has_work =
            current_files.has_failures() || has_unfinished_undo(&current_files, context);
        let mut drifted = Vec::new();
        for edit in current_files.edits(context) {
            if is_drift(&edit, &current_files, context) {
                drifted.push(edit.path);
            } else {
                has_work = true;
            }
        }
        let files = (has_work || (repairs_files && !drifted.is_empty())).then_some(WorkItem::Files);

        let mut items = Vec::new();
        if context.desired.is_paused() {
            items.extend(files);
            items.extend(sources_never_taken(context));
        } else {
            let config = config_edit(context);
            let generics = changed_generics(config.is_some(), context);
            items.extend(removals(context));
            items.extend(files);
            items.extend(process_drift(&current, context));
            // A file is not rendered without its sources, so an edit of it must not be tried before them.
            items.extend(changed_sources(context));
            items.extend(config);
            items.extend(changed_labels(context));
            items.extend(generics);
        }
        Self {
            current,
            current_files,
            items,
            drifted_files: drifted,
        }
    }

    /// The service's `env`, as the applied versions make it.
    pub fn env(&self) -> Result<Env, EnvError> {
        self.current_files.scope.env()
    }
}

fn removals(context: PlanContext<'_>) -> Vec<WorkItem> {
    let mut items = Vec::new();
    for (uid, generic) in &context.desired.generics {
        let applies = context.desired.applicability(generic) == Applicability::Applies;
        if !applies && context.applied.version_of(uid).is_some() {
            items.push(WorkItem::Removal(uid.clone()));
        }
    }
    items
}

/// Whether the file exists, was as it should be, and has been changed by something else.
fn is_drift(edit: &Edit, files: &RenderedFiles, context: PlanContext<'_>) -> bool {
    let was_written = match context.applied.files.outputs().get(&edit.root) {
        Some(output) => {
            Some(output.digest) == files.digest_of(&edit.root)
                && context.inputs.disk.contains_key(&edit.path)
        }
        None => files.edited.contains_key(&edit.path),
    };
    was_written && !edit.unknown
}

fn has_unfinished_undo(files: &RenderedFiles, context: PlanContext<'_>) -> bool {
    let has_left_behind = !context.applied.files.left_behind().is_empty();
    !context.desired.is_paused() && (has_left_behind || has_unrecorded_keys(files, context))
}

/// Whether the edited keys that are remembered differ from those that the files should have.
fn has_unrecorded_keys(files: &RenderedFiles, context: PlanContext<'_>) -> bool {
    let mut recorded: Vec<_> = context.applied.files.edited_keys().iter().collect();
    let edited = files.edited.values().flatten();
    let mut expected: Vec<_> = edited.flat_map(|file| &file.keys).collect();
    for keys in [&mut recorded, &mut expected] {
        keys.sort_by_key(|key| (&key.edit.path, &key.edit.key));
    }
    recorded != expected
}

/// The parameters that the process may not have, and the reloads that it has yet to get.
fn process_drift(current: &ResolvedState, context: PlanContext<'_>) -> Vec<WorkItem> {
    let mut items = Vec::new();
    if !context.inputs.can_act() {
        return items;
    }
    let applied = context.applied;
    let names: BTreeSet<_> = current
        .winners
        .keys()
        .chain(applied.parameters.all().keys())
        .collect();
    for name in names {
        if !current.is_in_sync(name, context) && !is_too_early_to_confirm(name, current, context) {
            items.push(WorkItem::Parameter(name.clone()));
        }
    }
    if !applied.reloads.is_empty() {
        items.push(WorkItem::Reload);
    }
    items
}

/// Whether the program is only to be asked for the parameter, and has yet to get the write or the reload that carries it.
fn is_too_early_to_confirm(name: &str, current: &ResolvedState, context: PlanContext<'_>) -> bool {
    let applied = context.applied;
    let service = &current.base.service;
    let Some(change) = ParameterChange::new(name, current, current, applied) else {
        return false;
    };
    let lacks_reload = !applied.reloads.is_empty() && change.has_reload(service);
    let lacks_write = !applied.files.left_behind().is_empty() && change.is_in_a_file(service);
    change.only_confirms() && change.parameter().reader().is_some() && (lacks_reload || lacks_write)
}

/// An edit is tried together with the sources that it adds, so their versions are part of its own.
fn config_edit(context: PlanContext<'_>) -> Option<WorkItem> {
    let old = &context.applied.base.service;
    let new = &context.inputs.service;
    if old.revision() == new.revision() || config_awaits_source(context) {
        return None;
    }
    let added_versions = new
        .sources_added_to(old)
        .filter_map(|name| context.inputs.latest(new, name))
        .flat_map(|objects| objects.values().map(|object| object.version));
    Some(WorkItem::Config(Digest::of_all(
        added_versions.chain([new.revision()]),
    )))
}

/// Whether an edit of the config adds a source that has not answered yet, or that is missing though
/// an action or an undo would need it.
pub(super) fn config_awaits_source(context: PlanContext<'_>) -> bool {
    let inputs = context.inputs;
    let new = &inputs.service;
    new.sources_added_to(&context.applied.base.service)
        .any(|name| {
            let cache = inputs.cache(new, name);
            let has_answered = cache.is_some_and(SourceCache::has_answered);
            let is_needed = new.action_dependencies().reads_source(name) || new.undo_needs(name);
            !has_answered || (is_needed && inputs.latest(new, name).is_none())
        })
}

fn changed_labels(context: PlanContext<'_>) -> Option<WorkItem> {
    let pod = &context.desired.pod;
    if *pod == context.applied.base.pod {
        return None;
    }
    let words = pod.labels.iter().flat_map(|(key, value)| [key, value]);
    Some(WorkItem::Labels(Digest::of_all(words)))
}

fn changed_sources(context: PlanContext<'_>) -> Vec<WorkItem> {
    let base = &context.applied.base;
    let mut held_back = Vec::new();
    if !context.inputs.can_act() {
        held_back.extend(base.service.files.iter().map(File::dependencies));
        held_back.retain(|reads| reads.reads_process());
    }
    let mut items = Vec::new();
    for name in base.service.sources.keys() {
        // A new version that no file can be made of yet would come into effect unchecked.
        let awaits_process = held_back.iter().any(|reads| reads.reads_source(name));
        if awaits_process && base.sources.contains_key(name) {
            continue;
        }
        items.extend(changed_objects(name, context));
    }
    items
}

/// While the pod is paused only missing files are written, and they may need their first source.
fn sources_never_taken(context: PlanContext<'_>) -> Vec<WorkItem> {
    let applied = context.applied;
    let mut items = Vec::new();
    for name in applied.base.service.sources.keys() {
        if !applied.base.sources.contains_key(name) && !applied.files.mounts().contains_key(name) {
            items.extend(changed_objects(name, context));
        }
    }
    items
}

fn changed_objects(source: &str, context: PlanContext<'_>) -> Vec<WorkItem> {
    let applied = context.applied;
    let item = |object: Option<&Key>, version| WorkItem::Source {
        name: source.to_owned(),
        object: object.cloned(),
        version,
    };
    let Some(latest) = context.inputs.latest(&applied.base.service, source) else {
        return Vec::new();
    };
    let Some(taken) = applied.base.sources.get(source) else {
        return vec![item(None, Some(version_of(latest)))];
    };

    let mut keys = changed_keys(taken, latest);
    let mut items = Vec::new();
    for &key in &keys {
        if !latest.contains_key(key) {
            items.push(item(Some(key), None));
        }
    }
    if applied.files.mounts().get(source) == Some(&UNKNOWN_MOUNT) {
        keys = latest.keys().collect();
    }
    for key in keys {
        if let Some(object) = latest.get(key)
            && object.is_readable()
        {
            items.push(item(Some(key), Some(object.version)));
        }
    }
    items
}

/// The Generics whose latest generation is not applied, the strongest first.
fn changed_generics(config_is_edited: bool, context: PlanContext<'_>) -> Vec<WorkItem> {
    let mut changed = Vec::new();
    for (uid, generic) in &context.desired.generics {
        if context.desired.applicability(generic) != Applicability::Applies {
            continue;
        }
        let Some((version, service)) = validate(generic, config_is_edited, context) else {
            continue;
        };
        let is_applied = context.applied.version_of(uid) == Some(&version);
        if !is_applied && blocker(&version, service, context).is_none() {
            let item = WorkItem::Generic {
                uid: uid.clone(),
                generation: version.generation,
            };
            changed.push((Reverse(generic.rank(&version)), item));
        }
    }
    changed.sort();
    changed.into_iter().map(|(_, item)| item).collect()
}

/// The Generic's latest version, and the config that takes it. One that only the edited config takes is work too,
/// since the two may pass only together.
fn validate<'a>(
    generic: &DesiredGeneric,
    config_is_edited: bool,
    context: PlanContext<'a>,
) -> Option<(GenericVersion, &'a Service)> {
    let applied = &context.applied.base.service;
    let edited = &context.inputs.service;
    match generic.validate(applied) {
        Ok(version) => Some((version, applied)),
        Err(_) if config_is_edited => Some((generic.validate(edited).ok()?, edited)),
        Err(_) => None,
    }
}

/// What keeps a Generic from being tried at all.
pub(super) fn blocker(
    version: &GenericVersion,
    service: &Service,
    context: PlanContext<'_>,
) -> Option<Explanation> {
    if !context.inputs.can_act() && needs_process(version, service) {
        return Some(no_process());
    }
    let missing = service.sources.keys().find(|source| {
        !context.applied.base.sources.contains_key(*source)
            && context.inputs.latest(service, source).is_none()
            && needs_source(version, service, source)
    });
    missing.map(|source| no_source(source))
}

/// Whether the Generic's files cannot be written and checked without a process.
fn needs_process(version: &GenericVersion, service: &Service) -> bool {
    let check = service.check.as_ref();
    version
        .files_of(service)
        .any(|file| file.dependencies().reads_process())
        || check.is_some_and(|check| check.needs_process())
}
