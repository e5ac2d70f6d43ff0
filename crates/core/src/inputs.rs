//! Everything that a plan may know of the world.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use configurator_api::{Blob, Generic, Item, Key, snapshot::SnapshotUpdate};
use configurator_config::{Absence, Env, FileOwner, Origin, Pod, Process, Service};
use configurator_util::{digest::Digest, text::quoted, time::Now};

use crate::{
    ChildCrash, FolderCache, SharedMap, copied_file::CopyBase, edit_cache::EditCache,
    undo_record::Records,
};

/// The objects of one source.
pub type SourceObjects = SharedMap<Key, Arc<Item>>;

/// One version of each source, by the source's name.
pub type SourceVersions = BTreeMap<String, Arc<SourceObjects>>;

/// What was at each path under `files` before an agent first wrote to it. `None` if nothing was.
pub type FoundFiles = BTreeMap<PathBuf, Option<ExistingFile>>;

#[derive(Clone)]
pub struct Inputs {
    /// The config as it now stands in its files.
    pub service: Arc<Service>,
    /// `None` until the pod has been read.
    pub pod: Option<(Arc<Pod>, Mode)>,
    /// At least the Generics that select the pod. `None` until the first complete list.
    pub generics: Option<Arc<[Arc<Generic>]>>,
    /// The service's other Generics, without their parameters. `None` if they are not known.
    pub generics_of_other_pods: Option<Vec<Arc<Generic>>>,
    /// The undo records on the service's volumes.
    pub records: Records,
    /// The sources of this config, and of the one that is applied.
    pub sources: BTreeMap<Origin, Arc<SourceCache>>,
    pub process: Option<Process>,
    /// Under `exec`, the child's last crash.
    pub child_crash: Option<ChildCrash>,
    /// The clock tick at which something last opened the service's files while the app was down.
    pub files_read_at: Option<u64>,
    /// Under `exec`, what the child was given of the service's `env`.
    pub child_env: Option<Env>,
    /// The service's files that exist, each with the digest of its content and mode.
    pub disk: SharedMap<PathBuf, Digest>,
    /// The owners of those files, if the config names any owner.
    pub owners: SharedMap<PathBuf, FileOwner>,
    /// The files in which a key is edited, or was.
    pub edited_files: BTreeMap<PathBuf, Result<ExistingFile, UnreadableFile>>,
    /// Only an attached agent has it. While no value is set, its `files` are as it found them.
    pub found_files: Option<FoundFiles>,
    /// What those of them that are copies are made from.
    pub bases: BTreeMap<PathBuf, CopyBase>,
    /// The same one in each round.
    pub edit_cache: EditCache,
    /// The same one in each round.
    pub folder_cache: FolderCache,
    /// The paths that other services write. A file of this service may have moved to one of them.
    pub foreign_paths: BTreeSet<PathBuf>,
    pub now: Now,
    /// The time in clock ticks since boot, as the start of a process is given.
    pub ticks: u64,
    /// Whether `--sync-timeout` has passed.
    pub sync_timed_out: bool,
    /// Whether the wait at the start was given up because the API server could not be reached.
    pub server_was_unreachable: bool,
}

/// A file that is not ours, as it is on disk.
#[derive(Clone)]
pub struct ExistingFile {
    pub content: Blob,
    pub mode: u32,
    pub owner: FileOwner,
}

#[derive(Clone, Debug, thiserror::Error)]
pub enum UnreadableFile {
    #[error("there is no such file")]
    Missing,
    #[error("it is over the limit of 4 MiB")]
    TooLarge,
    #[error(
        "it is half written, since a sidecar was killed while it edited the file in place; repair or restore it"
    )]
    HalfWritten,
    #[error("{0}")]
    Other(String),
}

/// What the watch of one source has seen.
#[derive(Clone, Default)]
pub struct SourceCache {
    /// `None` until the first complete list.
    pub objects: Option<SourceObjects>,
    /// Why the watch is down.
    pub error: Option<String>,
}

impl SourceCache {
    pub fn update(&mut self, update: SnapshotUpdate<Arc<Item>>) {
        self.error = None;
        match (update, &mut self.objects) {
            (SnapshotUpdate::Listed(listed), objects) => {
                *objects = Some(listed.into_iter().collect())
            }
            (SnapshotUpdate::Changed(key, object), Some(objects)) => objects.set(&key, object),
            (SnapshotUpdate::Changed(..), None) => {}
            (SnapshotUpdate::Down(message), _) => self.error = Some(message),
        }
    }

    /// Whether the first list has either succeeded or failed.
    pub fn has_answered(&self) -> bool {
        self.objects.is_some() || self.error.is_some()
    }

    /// Whether the objects are current.
    pub fn is_up(&self) -> bool {
        self.objects.is_some() && self.error.is_none()
    }
}

/// The pod's `rtcfg.dvext.io/mode` annotation.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Mode {
    #[default]
    Normal,
    Paused,
    Defaults,
    /// Whoever wrote an unknown mode wanted something to stop, so it pauses.
    Misspelt(String),
}

impl Mode {
    pub const ANNOTATION: &str = "rtcfg.dvext.io/mode";

    pub fn from_annotation(text: &str) -> Self {
        match text.trim().to_lowercase().as_str() {
            "" => Self::Normal,
            "paused" => Self::Paused,
            "defaults" => Self::Defaults,
            _ => Self::Misspelt(quoted(text)),
        }
    }
}

impl Inputs {
    /// The inputs while nothing but the time is known.
    pub fn new(now: Now) -> Self {
        Self {
            service: Arc::default(),
            pod: None,
            generics: None,
            generics_of_other_pods: None,
            records: Records::new(),
            sources: BTreeMap::new(),
            process: None,
            child_crash: None,
            files_read_at: None,
            child_env: None,
            disk: SharedMap::new(),
            owners: SharedMap::new(),
            edited_files: BTreeMap::new(),
            found_files: None,
            bases: BTreeMap::new(),
            edit_cache: EditCache::default(),
            folder_cache: FolderCache::default(),
            foreign_paths: BTreeSet::new(),
            now,
            ticks: 0,
            sync_timed_out: false,
            server_was_unreachable: false,
        }
    }

    /// Whether actions can run now.
    pub fn can_act(&self) -> bool {
        self.process.is_some() || self.service.absence == Absence::Proceed
    }

    pub(super) fn cache(&self, service: &Service, source: &str) -> Option<&SourceCache> {
        let wanted = &service.sources.get(source)?.origin;
        Some(self.sources.get(wanted)?)
    }

    /// Whether the app's start still waits for a source that is missing.
    pub(super) fn holds_app_for(&self, service: &Service, source: &str) -> bool {
        let Some(definition) = service.sources.get(source) else {
            return true;
        };
        let cache = self.cache(service, source);
        let is_listed = cache.is_some_and(|cache| cache.objects.is_some());
        if is_listed || is_path_source(service, source) {
            return true;
        }
        // The way to the server may be a mesh's proxy, which starts only with the app.
        if self.server_was_unreachable {
            return false;
        }
        // An app must be able to start without these, since there may be none.
        let may_be_empty = definition.is_selected() || definition.optional;
        !(may_be_empty && self.sync_timed_out)
    }

    /// The latest objects of one of the service's sources, or `None` while the source is missing.
    pub(super) fn latest(&self, service: &Service, source: &str) -> Option<&SourceObjects> {
        let definition = service.sources.get(source)?;
        let objects = self.cache(service, source)?.objects.as_ref()?;
        let is_usable = match objects.values().next() {
            _ if definition.is_selected() => true,
            Some(object) => object.is_readable(),
            None => definition.optional,
        };
        is_usable.then_some(objects)
    }
}

/// In order, the objects that only one of the two has, and those of which they have different versions.
pub(super) fn changed_keys<'a>(old: &'a SourceObjects, new: &'a SourceObjects) -> Vec<&'a Key> {
    old.differing_keys(new, |old, new| old.version == new.version)
}

/// One digest for the versions of all these objects.
pub(super) fn version_of(objects: &SourceObjects) -> Digest {
    Digest::of_all(objects.values().map(|object| object.version))
}

/// Whether the service reads this source from a local path.
pub(super) fn is_path_source(service: &Service, source: &str) -> bool {
    let origin = service.sources.get(source).map(|source| &source.origin);
    matches!(origin, Some(Origin::Path(_)))
}
