//! Version 1 of the journal's `state`. Released sidecars read and write this, so it is frozen: no
//! name, field or variant here may change. What they do not know goes into `extras`.
//!
//! A config, a Generic and a source's objects are stored as they serialize. The fixture holds
//! those to this version as well.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::RangeInclusive,
    path::PathBuf,
    sync::Arc,
};

use configurator_api::{Generic, Item, Key, Scalar, generic::PodSelector};
use configurator_config::{Parameter, Pod, Process, Service};
use configurator_util::digest::Digest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Encoded;
use crate::SharedMap;

pub type Sources = BTreeMap<String, Arc<SharedMap<Key, Arc<Item>>>>;

#[derive(Serialize, Deserialize)]
pub struct State {
    pub service: Arc<Service>,
    pub pod: Arc<Pod>,
    pub rendered_pod: Arc<Pod>,
    pub mode: Option<Mode>,
    pub listed: bool,
    pub generics: BTreeMap<String, Record>,
    pub settings: BTreeMap<String, Setting>,
    pub sources: Sources,
    pub mounts: BTreeMap<String, Digest>,
    pub outputs: BTreeMap<PathBuf, Output>,
    pub unknown_files: BTreeSet<PathBuf>,
    pub owed: Vec<Owed>,
    pub process: Option<Process>,
    pub setbacks: Vec<Setback>,
    pub unverified: bool,
    pub doubt: Option<Failure>,
    pub salt: Digest,
}

#[derive(Serialize, Deserialize)]
pub enum Mode {
    Normal,
    Paused,
    Defaults,
    Misspelt(String),
}

#[derive(Serialize, Deserialize)]
pub struct Record {
    pub generic: Arc<Generic>,
    pub reach: Option<PodSelector>,
    pub expiry: Option<Timestamp>,
    pub expired: Option<Timestamp>,
    pub gone: bool,
    pub applied: Option<Version>,
    pub staged: Option<Version>,
}

#[derive(Serialize, Deserialize)]
pub struct Version {
    pub generation: i64,
    pub priority: i64,
    pub values: BTreeMap<String, Scalar>,
}

#[derive(Serialize, Deserialize)]
pub struct Setting {
    pub parameter: Arc<Parameter>,
    pub home: Option<Arc<Service>>,
    pub value: Scalar,
    pub owner: String,
    pub since: Timestamp,
    pub original: Option<String>,
    pub standing: Standing,
    pub reapplied: Option<Reapplied>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Standing {
    Held,
    Restarted,
    Reloaded,
    Unknown,
}

#[derive(Serialize, Deserialize)]
pub struct Reapplied {
    pub at: Timestamp,
    pub relapses: u32,
}

#[derive(Serialize, Deserialize)]
pub struct Output {
    pub digest: Digest,
    pub files: Encoded<SharedMap<PathBuf, Key>>,
}

#[derive(Serialize, Deserialize)]
pub struct Owed {
    pub parameter: Option<(String, Arc<Parameter>)>,
    pub generics: BTreeSet<String>,
    pub starts: RangeInclusive<u64>,
}

#[derive(Serialize, Deserialize)]
pub struct Setback {
    pub cause: Cause,
    pub failure: Failure,
    pub tries: u32,
    pub strikes: u32,
    pub retry: Retry,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub enum Cause {
    Removal(String),
    Files,
    Parameter(String),
    Reload,
    Config(Digest),
    Labels(Digest),
    Source {
        name: String,
        object: Option<Key>,
        version: Option<Digest>,
    },
    Generic {
        uid: String,
        generation: i64,
    },
}

#[derive(Serialize, Deserialize)]
pub enum Retry {
    At(Timestamp),
    Probe(Timestamp),
    Never,
}

#[derive(Serialize, Deserialize)]
pub struct Failure {
    pub stage: Stage,
    pub summary: String,
    pub detail: String,
}

#[derive(Serialize, Deserialize)]
pub enum Stage {
    Render,
    Write,
    Action,
    Check,
    Reload,
    Verify,
}
