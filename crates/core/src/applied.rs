//! What the sidecar has applied: everything that it needs to know to undo it.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
    path::{Path, PathBuf},
    sync::Arc,
    time::Instant,
};

use configurator_api::{Key, Scalar};
use configurator_config::{
    Control, File, KeyEdit, Parameter, Pod, Process, Service, formats::OriginalKey,
};
use configurator_util::digest::Digest;
use jiff::Timestamp;

use crate::{artifact::Provenance, desired::GenericVersion, inputs::SourceVersions};

/// Stands for the content of a path source that the process may or may not have loaded.
pub(super) const UNKNOWN_MOUNT: Digest = Digest::NONE;

#[derive(Clone, Debug, Default)]
pub struct AppliedState {
    pub base: BaseInputs,
    /// The base inputs from before a reload that is still pending. If the app refuses that reload,
    /// they are what to roll back to.
    pub base_before_reload: Option<BaseInputs>,
    /// By uid.
    pub generics: BTreeMap<String, AppliedGeneric>,
    /// By name.
    pub parameters: BTreeMap<String, AppliedParameter>,
    /// The content of each path source that the process was last reloaded for.
    pub mounts: BTreeMap<String, Digest>,
    /// By the `path` of an entry under `files`.
    pub outputs: BTreeMap<PathBuf, AppliedOutput>,
    /// The keys that have been set in files that are not ours.
    pub edited_keys: Vec<EditedKey>,
    /// Files whose edit was cut short.
    pub unknown_files: BTreeSet<PathBuf>,
    /// Those of them that did not exist before that edit, and so have no backup.
    pub unknown_new_files: BTreeSet<PathBuf>,
    /// The uids of Generics that are undone, except in files that could not be written.
    pub left_in_files: BTreeSet<String>,
    pub pending_reloads: Vec<PendingReload>,
    /// The last process seen. It is kept while there is none, to recognise its successor as new.
    pub process: Option<Process>,
    /// Whether files were written that `verify` has not yet seen the process take up.
    pub unverified: bool,
    /// Keeps the revision from giving a Secret away.
    pub salt: Digest,
}

/// One version of each input other than the Generics.
#[derive(Clone, Debug, Default)]
pub struct BaseInputs {
    pub service: Arc<Service>,
    /// The pod as templates see it.
    pub pod: Arc<Pod>,
    pub sources: SourceVersions,
}

#[derive(Clone, Debug, Default)]
pub struct AppliedGeneric {
    /// The version that ran and passed.
    pub confirmed: Option<GenericVersion>,
    /// A version that is in the files and has passed `check`, while the app is not there.
    pub staged: Option<GenericVersion>,
}

/// A parameter that a Generic has set.
#[derive(Clone, Debug)]
pub struct AppliedParameter {
    pub definition: ParameterDefinition,
    pub value: Scalar,
    /// The uid of the Generic that set it.
    pub owner: String,
    pub since: Timestamp,
    pub original: Option<Original>,
    pub sync: SyncState,
    pub last_reapply: Option<LastReapply>,
    /// The value as `get` spelt it right after it was set, if the service checks for drift.
    pub read_back: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct EditedKey {
    pub edit: KeyEdit,
    pub value: Scalar,
    /// The uid of the Generic that set it.
    pub owner: String,
    pub way_back: WayBack,
}

/// What an edited key goes back to.
#[derive(Clone, Debug, PartialEq)]
pub enum WayBack {
    Original(OriginalKey),
    /// The original is unknown, and the parameter has this default.
    Default(Scalar),
    Unknown,
}

/// A parameter's part of the config, kept so that it can be undone after the config has dropped it.
#[derive(Clone, Debug)]
pub struct ParameterDefinition {
    pub parameter: Arc<Parameter>,
    /// `None` while the applied config has the parameter.
    pub retired: Option<RetiredConfig>,
}

/// The last config that had a parameter. Its undo needs that config's `env` and sources.
#[derive(Clone, Debug)]
pub struct RetiredConfig {
    pub service: Arc<Service>,
    pub sources: SourceVersions,
}

/// The value that `get` found before the first `set`.
#[derive(Clone, Debug, PartialEq)]
pub struct Original {
    pub text: String,
    /// Whether it was found in a process that has since been replaced.
    pub from_earlier_process: bool,
    /// Whether it is the value of a Generic that is older than the journal. An earlier pod may then
    /// have set it, and the real original is unknown.
    pub may_be_ours: bool,
}

/// Whether the process has a parameter's applied value.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SyncState {
    InSync,
    /// The process was replaced.
    Restarted,
    /// A reload wiped the value, or the `env` of its command changed.
    Stale,
    /// An action on it was cut short or could not be rolled back. It differs from every value.
    Unknown,
}

/// When a value was last set again after a restart.
#[derive(Clone, Copy, Debug)]
pub struct LastReapply {
    pub at: Instant,
    /// How many times in a row the process has exited soon after.
    pub crashes: u32,
}

#[derive(Clone, Debug, Default)]
pub struct AppliedOutput {
    /// Its part in the revision, for while it cannot be rendered.
    pub digest: Digest,
    /// In a folder of plain files: our files, and the object that each came from.
    pub files: BTreeMap<PathBuf, Key>,
    /// In a shared folder: each source that has been written, and which of those files are its.
    pub shares: BTreeMap<String, BTreeSet<PathBuf>>,
}

/// A reload that has yet to reach the app.
#[derive(Clone, Debug)]
pub struct PendingReload {
    /// The parameter whose own reload it is, or `None` for the service's.
    pub parameter: Option<(String, ParameterDefinition)>,
    /// The uids of the Generics that are not in effect, or not undone, until then.
    pub generics: BTreeSet<String>,
    /// Only a process that started within these clock ticks since boot needs it.
    pub start_ticks: RangeInclusive<u64>,
}

impl AppliedState {
    /// The version of a Generic that the files hold.
    pub(super) fn version_of(&self, uid: &str) -> Option<&GenericVersion> {
        self.generics.get(uid)?.current()
    }

    /// The uid and generation of each Generic that ran and passed.
    pub fn confirmed_generics(&self) -> impl Iterator<Item = (&String, i64)> {
        self.generics
            .iter()
            .filter_map(|(uid, generic)| Some((uid, generic.confirmed.as_ref()?.generation)))
    }

    /// Whether anything of this Generic is still in effect, or may be.
    pub(super) fn has_effect_of(&self, uid: &str) -> bool {
        self.version_of(uid).is_some()
            || self.parameters_set_by(uid).next().is_some()
            || self.edited_keys.iter().any(|key| key.owner == uid)
            || self.left_in_files.contains(uid)
            || self.awaits_reload_for(uid)
    }

    pub(super) fn parameters_set_by(&self, uid: &str) -> impl Iterator<Item = &String> {
        self.parameters
            .iter()
            .filter(move |(_, parameter)| parameter.owner == uid)
            .map(|(name, _)| name)
    }

    pub(super) fn awaits_reload_for(&self, uid: &str) -> bool {
        self.pending_reloads
            .iter()
            .any(|reload| reload.generics.contains(uid))
    }

    /// Adds a pending reload, merging it with an earlier one of the same action.
    pub(super) fn add_pending_reload(&mut self, mut reload: PendingReload) {
        let same = self
            .pending_reloads
            .iter()
            .position(|earlier| earlier.is_same_action(&reload));
        if let Some(index) = same {
            let earlier = self.pending_reloads.remove(index);
            let first_tick = *reload.start_ticks.start().min(earlier.start_ticks.start());
            let last_tick = *reload.start_ticks.end().max(earlier.start_ticks.end());
            reload.start_ticks = first_tick..=last_tick;
            reload.generics.extend(earlier.generics);
        }
        self.pending_reloads.push(reload);
    }

    /// Our files that existed before an edit that was cut short, each with its entry under `files`.
    pub fn files_with_backups(&self) -> Vec<(&File, &Path)> {
        let entries = &self.base.service.files;
        let mut files = Vec::new();
        for path in self.unknown_files.difference(&self.unknown_new_files) {
            if let Some(entry) = entries.iter().find(|entry| path.starts_with(&entry.path)) {
                files.push((entry, path.as_path()));
            }
        }
        files
    }

    /// The paths that [`Inputs::disk`](super::Inputs) must cover, under this config and the `next`.
    pub fn paths<'a>(&'a self, next: &'a Service) -> impl Iterator<Item = &'a Path> {
        let mut whole_outputs = BTreeSet::new();
        for service in [&*self.base.service, next] {
            for file in &service.files {
                if !is_plain_folder(file, service) {
                    whole_outputs.insert(&file.path);
                }
            }
        }
        let in_folders = self.outputs.values().flat_map(|output| output.files.keys());
        whole_outputs
            .into_iter()
            .chain(in_folders)
            .map(PathBuf::as_path)
    }

    /// The paths that `Inputs::edited_files` must cover, under this config and the `next`.
    pub fn edited_paths<'a>(&'a self, next: &'a Service) -> BTreeSet<&'a Path> {
        let of_keys = self.edited_keys.iter().map(|key| key.edit.path.as_path());
        of_keys
            .chain(self.base.service.edited_paths())
            .chain(next.edited_paths())
            .collect()
    }
}

/// Whether the entry is a folder of plain files, and not one that switches as a unit.
pub(super) fn is_plain_folder(file: &File, service: &Service) -> bool {
    has_separate_files(file, service) || (file.in_place && file.source().is_some())
}

/// Whether the entry is a folder whose files do not belong together, so that one can be left out.
pub(super) fn has_separate_files(file: &File, service: &Service) -> bool {
    is_selected_folder(file, service) || service.is_shared_folder(&file.path) || file.keeps_folders
}

/// Whether the entry is a folder that is made from a selected source.
pub(super) fn is_selected_folder(file: &File, service: &Service) -> bool {
    let Some(source) = file.source() else {
        return false;
    };
    service
        .sources
        .get(source)
        .is_some_and(|source| source.is_selected())
}

impl BaseInputs {
    /// What a rollback from `later` returns to. A source's first version stays, since there is no
    /// earlier one.
    pub(crate) fn with_first_versions_from(&self, later: &Self) -> Self {
        let mut base = self.clone();
        for (name, objects) in &later.sources {
            let is_same_source = self.service.sources.get(name) == later.service.sources.get(name);
            if is_same_source && !base.sources.contains_key(name) {
                base.sources.insert(name.clone(), Arc::clone(objects));
            }
        }
        base
    }
}

impl AppliedOutput {
    pub(super) fn add_file(&mut self, path: &Path, provenance: &Provenance) {
        self.remove_file(path);
        self.files
            .insert(path.to_owned(), provenance.object.clone());
        if let Some(source) = &provenance.shared_source {
            let share = self.shares.entry(source.clone()).or_default();
            share.insert(path.to_owned());
        }
    }

    pub(super) fn remove_file(&mut self, path: &Path) {
        self.files.remove(path);
        for share in self.shares.values_mut() {
            share.remove(path);
        }
    }

    /// The source of a file in a shared folder.
    pub(super) fn source_of(&self, path: &Path) -> Option<&String> {
        let (source, _) = self.shares.iter().find(|(_, share)| share.contains(path))?;
        Some(source)
    }
}

impl AppliedGeneric {
    /// The version that the files hold.
    pub(super) fn current(&self) -> Option<&GenericVersion> {
        self.staged.as_ref().or(self.confirmed.as_ref())
    }
}

impl AppliedParameter {
    /// The parameter of `service` that can take this one over, and knows a way back from its value.
    pub(super) fn successor<'a>(
        &self,
        service: &'a Service,
        name: &str,
    ) -> Option<&'a Arc<Parameter>> {
        let new = service.parameter(name).ok()?;
        let can_take_over = match (&self.definition.parameter.control, &new.control) {
            (Control::Setter { .. }, Control::Setter { .. }) => {
                new.has_fixed_way_back() || self.original.is_some()
            }
            (old, new) => std::mem::discriminant(old) == std::mem::discriminant(new),
        };
        can_take_over.then_some(new)
    }

    /// Whether the action that sets it is a command, and so sees the service's `env`.
    pub(super) fn is_set_by_command(&self) -> bool {
        match &self.definition.parameter.control {
            Control::Templates => false,
            Control::Switch { enable, disable } => enable
                .iter()
                .chain(disable)
                .any(|action| action.is_command()),
            Control::Setter { set, .. } => set.is_command(),
        }
    }

    /// Whether this output of `get` is the applied value.
    pub(super) fn is_spelt(&self, found: &str) -> bool {
        self.value.to_string() == found || self.read_back.as_deref() == Some(found)
    }

    /// Notes that the process was replaced, so that `get` asks the new one.
    pub(super) fn outdate_original(&mut self) {
        if let Some(original) = &mut self.original {
            original.from_earlier_process = true;
        }
    }
}

impl ParameterDefinition {
    pub(super) fn current(parameter: &Arc<Parameter>) -> Self {
        Self {
            parameter: Arc::clone(parameter),
            retired: None,
        }
    }

    /// This definition, as it is kept once `base` is replaced by a config without it.
    pub(super) fn retired_from(&self, base: &BaseInputs) -> Self {
        let retired = self.retired.clone().unwrap_or_else(|| {
            let needed = base.service.action_dependencies();
            let mut sources = base.sources.clone();
            sources.retain(|name, _| needed.reads_source(name));
            RetiredConfig {
                service: Arc::clone(&base.service),
                sources,
            }
        });
        Self {
            parameter: Arc::clone(&self.parameter),
            retired: Some(retired),
        }
    }
}

impl PendingReload {
    pub(super) fn for_any_process(parameter: Option<(String, ParameterDefinition)>) -> Self {
        Self {
            parameter,
            generics: BTreeSet::new(),
            start_ticks: 0..=u64::MAX,
        }
    }

    pub(super) fn is_same_action(&self, other: &Self) -> bool {
        self.parameter_name() == other.parameter_name()
    }

    pub fn parameter_name(&self) -> Option<&String> {
        self.parameter.as_ref().map(|(name, _)| name)
    }
}
