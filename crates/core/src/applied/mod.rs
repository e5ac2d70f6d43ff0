//! What the sidecar has applied: everything that it needs to know to undo it.

mod base;
mod exposure;
mod files;
mod original;
mod parameters;
mod reloads;
mod settings;
mod undone;

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

pub(crate) use base::BaseInputs;
use configurator_api::{Key, lifetime::Limit};
use configurator_config::{Control, File, Process, Service};
use configurator_util::digest::Digest;
pub(crate) use exposure::Exposure;
pub(crate) use files::{
    AppliedFiles, AppliedOutput, EditedKey, UNKNOWN_MOUNT, UnknownFile, WayBack,
    has_separate_files, is_plain_folder, is_selected_folder,
};
pub(crate) use original::{Footprint, Original, RememberedUndo};
pub(crate) use parameters::{
    AppliedParameter, AppliedParameters, IfLost, ParameterDefinition, RetiredConfig, SyncState,
};
pub(crate) use reloads::{PendingReload, PendingReloads};
pub use settings::Setting;
pub(crate) use undone::UndoneValues;

use crate::{SharedMap, desired::GenericVersion};

#[derive(Clone, Debug, Default)]
pub struct AppliedState {
    pub base: BaseInputs,
    /// The base inputs from before a reload that is still pending. If the app refuses that reload,
    /// they are what to roll back to.
    pub(crate) base_before_reload: Option<BaseInputs>,
    /// By uid.
    pub(crate) generics: BTreeMap<String, AppliedGeneric>,
    pub(crate) files: AppliedFiles,
    pub(crate) parameters: AppliedParameters,
    pub(crate) reloads: PendingReloads,
    pub(crate) exposure: Option<Exposure>,
    /// The last process seen. It is kept while there is none, to recognise its successor as new.
    pub process: Option<Process>,
    /// Whether files were written that `verify` has not yet seen the process take up.
    pub(crate) unverified: bool,
    /// Keeps the revision from giving a Secret away.
    pub(crate) salt: Digest,
}

#[derive(Clone, Debug, Default)]
pub struct AppliedGeneric {
    /// The version that ran and passed.
    pub confirmed: Option<GenericVersion>,
    /// A version that is in the files and has passed `check`, while the app is not there.
    pub staged: Option<GenericVersion>,
}

impl AppliedState {
    /// The version of a Generic that the files hold.
    pub(super) fn version_of(&self, uid: &str) -> Option<&GenericVersion> {
        self.generics.get(uid)?.current()
    }

    /// The uid and version of each Generic that ran and passed.
    pub fn confirmed_generics(&self) -> impl Iterator<Item = (&String, &GenericVersion)> {
        self.generics
            .iter()
            .filter_map(|(uid, generic)| Some((uid, generic.confirmed.as_ref()?)))
    }

    /// The strictest `maxTTL` of the values that a Generic has in effect.
    pub(super) fn limit_on(&self, uid: &str) -> Option<Limit<'_>> {
        let version = self.version_of(uid).into_iter();
        let in_version = version.flat_map(|version| version.values.keys());
        let names = in_version.chain(self.parameters.set_by(uid));
        self.base.service.limit_of(names.map(String::as_str))
    }

    /// Whether anything of this Generic is still in effect, or may be.
    pub(super) fn has_effect_of(&self, uid: &str) -> bool {
        self.version_of(uid).is_some()
            || self.parameters.set_by(uid).next().is_some()
            || self.files.edited_keys().iter().any(|key| key.owner == uid)
            || self.files.left_behind().contains(uid)
            || self.reloads.has_one_for(uid)
            || self.is_exposed_to(uid)
    }

    /// Whether the running process may have read a refused value of this Generic.
    pub(crate) fn is_exposed_to(&self, uid: &str) -> bool {
        let mut items = self.exposure.iter().flat_map(Exposure::live_items);
        items.any(|item| item.generic_uid() == Some(uid))
    }

    /// Makes it work to give a parameter to the process again, on behalf of these Generics. The
    /// parameter keeps its first original, since `get` is not asked again.
    pub(crate) fn set_again(&mut self, name: &str, generics: BTreeSet<String>) {
        // With no action of its own, only a reload can give it to the process.
        if let Some(applied) = self.parameters.mark_unknown(name)
            && applied.definition.parameter.control == Control::Templates
        {
            let parameter = Some((name.to_owned(), applied.definition.clone()));
            self.reloads.add(PendingReload {
                generics,
                ..PendingReload::for_any_process(parameter)
            });
        }
    }

    /// For a config that has taken the place of `old_base`'s without a change. What it does not take is to be undone.
    pub(crate) fn retire_parameters_of(&mut self, old_base: &BaseInputs) {
        let service = &self.base.service;
        self.parameters.adopt_definitions(service, old_base);
        self.reloads.retire_definitions(service, old_base);
        for generic in self.generics.values_mut() {
            for version in generic.confirmed.iter_mut().chain(&mut generic.staged) {
                version.keep_values_accepted_by(service);
            }
        }
    }

    pub(crate) fn withdraw_value(&mut self, uid: &str, parameter: &str) {
        let Some(generic) = self.generics.get_mut(uid) else {
            return;
        };
        for version in generic.confirmed.iter_mut().chain(&mut generic.staged) {
            version.values.remove(parameter);
        }
    }

    /// Makes the staged Generics work again: they have yet to run and pass `verify`.
    /// Tells whether there were any.
    pub(crate) fn unstage_generics(&mut self) -> bool {
        let mut had_staged = false;
        for generic in self.generics.values_mut() {
            had_staged |= generic.staged.take().is_some();
        }
        self.unverified |= had_staged;
        had_staged
    }

    /// For when the app has refused a pending reload. What was staged for it becomes work again, so
    /// that the search finds the bad input and puts the files before it back. Tells whether there is any.
    pub(crate) fn roll_back_staged(&mut self) -> bool {
        let mut has_staged = self
            .generics
            .values()
            .any(|generic| generic.staged.is_some());
        if let Some(before) = self.base_before_reload.take() {
            // The earlier config may be unable to read a source's first version, so each becomes work again.
            let is_same_config = before.service.revision() == self.base.service.revision();
            self.base = if is_same_config {
                before.with_first_versions_from(&self.base)
            } else {
                before
            };
            has_staged = true;
        }
        self.unverified |= has_staged;
        has_staged
    }

    /// Our files that existed before an edit that was cut short, each with its entry under `files`.
    pub fn files_with_backups(&self) -> Vec<(&File, &Path)> {
        let mut files = Vec::new();
        for path in self.files.unknown_of(UnknownFile::Replaced) {
            if let Some(entry) = self.base.service.entry_holding(path) {
                files.push((entry, path.as_path()));
            }
        }
        files
    }

    /// The paths that [`Inputs::disk`](crate::Inputs) must cover, under this config and the `next`.
    pub fn paths<'a>(&'a self, next: &'a Service) -> impl Iterator<Item = &'a Path> {
        let in_folders = self.folders().flat_map(|(_, files)| files.keys());
        self.whole_paths(next)
            .chain(in_folders.map(PathBuf::as_path))
    }

    /// Those of [`Self::paths`] that are an entry under `files` themselves.
    pub fn whole_paths<'a>(&'a self, next: &'a Service) -> impl Iterator<Item = &'a Path> {
        let mut whole_outputs = BTreeSet::new();
        for service in [&*self.base.service, next] {
            for file in &service.files {
                if !is_plain_folder(file, service) {
                    whole_outputs.insert(&file.path);
                }
            }
        }
        whole_outputs.into_iter().map(PathBuf::as_path)
    }

    /// The rest of [`Self::paths`]: each folder that has plain files of ours, and those files.
    pub fn folders(&self) -> impl Iterator<Item = (&Path, &SharedMap<PathBuf, Key>)> {
        let outputs = self.files.outputs().iter();
        let folders = outputs.map(|(path, output)| (path.as_path(), &*output.files));
        folders.filter(|(_, files)| !files.is_empty())
    }

    /// The paths that `Inputs::edited_files` must cover, under this config and the `next`.
    pub fn edited_paths<'a>(&'a self, next: &'a Service) -> BTreeSet<&'a Path> {
        self.edits_by_path(next).into_keys().collect()
    }
}

impl AppliedGeneric {
    /// The version that the files hold.
    pub(super) fn current(&self) -> Option<&GenericVersion> {
        self.staged.as_ref().or(self.confirmed.as_ref())
    }
}
