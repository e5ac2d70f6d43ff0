//! What the journal keeps beside version 1 of `state`.
//!
//! A sidecar that does not know a key here skips it, and loses nothing that it could have used. So
//! a pod's image can be rolled back as well as forward. Keys may be added, and never changed.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
};

use configurator_util::digest::Digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{Encoded, v1};
use crate::{
    applied::{
        BaseInputs, EditedKey, Exposure, Footprint, IfLost, RememberedUndo, RetiredConfig,
        UndoneValues,
    },
    crash::CrashGuard,
    owner_values::Baselines,
};

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Extras {
    /// The parameters whose `original` was found in a process that has since been replaced.
    pub outdated_originals: BTreeSet<String>,
    /// By the name of a parameter that has left the config.
    pub retired_parameters: BTreeMap<String, RetiredConfig>,
    /// The uids of Generics that are undone, except in files that could not be written.
    pub left_in_files: BTreeSet<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub budgets: Vec<Budget>,
    /// This key and the next two are what 0.1.0 stored in place of `budgets`.
    #[serde(skip_serializing)]
    pub known_failures: Vec<KnownFailure>,
    #[serde(skip_serializing)]
    pub failed_on_earlier_process: Vec<v1::Cause>,
    #[serde(skip_serializing)]
    pub restart_retry: RestartRetry,
    /// What to roll back to if the app refuses a pending reload, with only the sources that have changed since.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before_reload: Option<BaseInputs>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub edited_keys: Vec<EditedKey>,
    /// The parameters whose `original` may be a value that an earlier pod set.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unknown_originals: BTreeSet<String>,
    /// By parameter, what the program used where its `original` is that it had no override.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub used_before: BTreeMap<String, String>,
    /// Those of `unknown_files` that did not exist before.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub unknown_new_files: BTreeSet<PathBuf>,
    /// How `get` spells each parameter's value.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub read_backs: BTreeMap<String, String>,
    /// The parameters that are `Held`, and that the program is to be asked for.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub to_confirm: BTreeMap<String, IfLost>,
    /// The parameters that are `Unknown` only because the program has yet to confirm their undo.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub undos_to_confirm: BTreeSet<String>,
    /// By parameter, the values of ours that the program may have saved.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub footprints: BTreeMap<String, Footprint>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub remembered_undos: BTreeMap<String, RememberedUndo>,
    #[serde(skip_serializing_if = "UndoneValues::is_empty")]
    pub undone_values: UndoneValues,
    /// The uids of the Generics that were there at the first list.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub older_generics: BTreeSet<String>,
    /// For each folder that several sources share, the files of each source.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub shared_folders: BTreeMap<PathBuf, Encoded<BTreeMap<String, BTreeSet<PathBuf>>>>,
    /// By uid, the last request to reapply a Generic that was taken up.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub reapplied: BTreeMap<String, String>,
    /// By uid, the time from which a `maxTTL` counts, if that is not the Generic's creation.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub renewed: BTreeMap<String, Timestamp>,
    /// The owner's values that have changed under a Generic's.
    #[serde(skip_serializing_if = "Baselines::is_empty")]
    pub baselines: Baselines,
    /// The changes that the app has yet to stay up with, and those that are kept out since it did not.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub crashes: Option<CrashGuard>,
    /// What was refused, and a process with no reload may have read.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exposure: Option<Exposure>,
}

#[derive(Serialize, Deserialize)]
pub struct Budget {
    pub cause: v1::Cause,
    pub spent: u32,
    pub not_before: Option<Timestamp>,
    pub fingerprints: Vec<Digest>,
}

#[derive(Deserialize)]
pub struct KnownFailure {
    pub fingerprint: Digest,
    pub repeat: Repeat,
}

#[derive(PartialEq, Deserialize)]
pub enum Repeat {
    No,
    AtRecheck,
    Now,
}

#[derive(Default, Deserialize)]
pub enum RestartRetry {
    #[default]
    NotEarned,
    WhenBack,
    At(IgnoredAny),
    Used,
}
