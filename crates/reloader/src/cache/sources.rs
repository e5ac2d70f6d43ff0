//! Knows which sources exist, and the digests of those that a workload follows.
//!
//! A watch says only that a source has a new version. Its content is then fetched if a workload needs it, so the
//! order in which sources and workloads arrive does not matter.

use std::collections::BTreeMap;

use configurator_api::{
    Key, in_namespace,
    snapshot::{Snapshot, SnapshotUpdate},
};
use configurator_cluster::k8s::NamespaceScope;
use configurator_util::time::Backoff;
use tokio::time::Instant;

use crate::{
    decide::{CurrentSource, CurrentSources},
    kind::{SourceId, SourceType},
    model::{CsiMount, KeySelection, ReloadRule, SourceDigests, SourceMetadata, Workload},
};

#[derive(Default)]
pub struct SourceStore {
    metadata: BTreeMap<SourceType, Snapshots<SourceMetadata>>,
    mounts: Snapshots<CsiMount>,
    fetches: BTreeMap<SourceId, Fetch>,
}

/// The snapshots of the watches on one kind.
type Snapshots<T> = BTreeMap<NamespaceScope, Snapshot<T>>;

#[derive(Default)]
struct Fetch {
    /// The version that prompted the last fetch, which may have found a later one.
    resource_version: String,
    state: FetchState,
    /// From the last fetch that succeeded.
    digests: Option<SourceDigests>,
    failures: u32,
}

#[derive(Default, PartialEq)]
enum FetchState {
    #[default]
    Running,
    Done,
    Failed {
        retry_at: Instant,
    },
}

/// All that a decision about one workload needs to know of its sources.
pub struct ResolvedSources<'a> {
    pub sources: CurrentSources<'a>,
    /// When to try again for a source that is unreadable.
    pub retry_at: Option<Instant>,
}

/// Why a decision has to wait.
pub enum Unresolved {
    NeedsFetch {
        source: SourceId,
        resource_version: String,
    },
    Fetching,
}

impl SourceStore {
    pub fn update_metadata(
        &mut self,
        source_type: SourceType,
        scope: NamespaceScope,
        update: SnapshotUpdate<SourceMetadata>,
    ) {
        let snapshots = self.metadata.entry(source_type).or_default();
        snapshots.entry(scope).or_default().update(update);
    }

    pub fn update_mounts(&mut self, scope: NamespaceScope, update: SnapshotUpdate<CsiMount>) {
        self.mounts.entry(scope).or_default().update(update);
    }

    pub fn contains(&self, source: &SourceId) -> bool {
        let listed = self.listed(source.source_type, &source.key.namespace);
        listed.is_some_and(|sources| sources.contains_key(&source.key))
    }

    pub fn contains_mount(&self, key: &Key) -> bool {
        let listed = current_objects(&self.mounts, &key.namespace);
        listed.is_some_and(|mounts| mounts.contains_key(key))
    }

    /// Looks up each source that `workload` covers.
    pub fn resolve<'a>(
        &'a self,
        workload: &'a Workload,
        now: Instant,
    ) -> Result<ResolvedSources<'a>, Unresolved> {
        let namespace = &workload.id.key.namespace;
        let mut sources = CurrentSources::new();
        let mut retry_times = Vec::new();
        for (&source_type, rule) in &workload.rules {
            let Some(listed) = self.listed(source_type, namespace) else {
                continue;
            };
            let by_name = sources.entry(source_type).or_default();
            for (key, metadata) in covered_sources(rule, listed, namespace) {
                let current = match rule.triggering_keys(&key.name, metadata) {
                    None => CurrentSource::Skipped,
                    Some(_) if source_type == SourceType::SecretProviderClass => {
                        self.mounts_of(key)
                    }
                    Some(keys) => {
                        let source = SourceId {
                            source_type,
                            key: key.clone(),
                        };
                        match self.retry_time(&source) {
                            Some(retry_at) if now < retry_at => {
                                retry_times.push(retry_at);
                                CurrentSource::Unreadable
                            }
                            _ => self.content_of(source, metadata, keys)?,
                        }
                    }
                };
                by_name.insert(&key.name, current);
            }
        }
        let retry_at = retry_times.into_iter().min();
        Ok(ResolvedSources { sources, retry_at })
    }

    fn listed(
        &self,
        source_type: SourceType,
        namespace: &str,
    ) -> Option<&BTreeMap<Key, SourceMetadata>> {
        current_objects(self.metadata.get(&source_type)?, namespace)
    }

    fn retry_time(&self, source: &SourceId) -> Option<Instant> {
        match self.fetches.get(source)?.state {
            FetchState::Failed { retry_at } => Some(retry_at),
            FetchState::Running | FetchState::Done => None,
        }
    }

    fn content_of<'a>(
        &'a self,
        source: SourceId,
        metadata: &SourceMetadata,
        keys: &'a KeySelection,
    ) -> Result<CurrentSource<'a>, Unresolved> {
        if let Some(fetch) = self.fetches.get(&source) {
            if fetch.state == FetchState::Running {
                return Err(Unresolved::Fetching);
            }
            if fetch.state == FetchState::Done
                && fetch.resource_version == metadata.resource_version
                && let Some(digests) = &fetch.digests
            {
                return Ok(CurrentSource::Content(digests, keys));
            }
        }
        Err(Unresolved::NeedsFetch {
            source,
            resource_version: metadata.resource_version.clone(),
        })
    }

    fn mounts_of<'a>(&'a self, class: &'a Key) -> CurrentSource<'a> {
        let Some(listed) = current_objects(&self.mounts, &class.namespace) else {
            return CurrentSource::Unreadable;
        };
        let mounts = in_namespace(listed, Some(&class.namespace))
            .map(|(_key, mount)| mount)
            .filter(|mount| mount.class == class.name);
        CurrentSource::Mounts(mounts.collect())
    }

    pub fn fetch_started(&mut self, source: SourceId, resource_version: String) {
        let fetch = self.fetches.entry(source).or_default();
        fetch.resource_version = resource_version;
        fetch.state = FetchState::Running;
    }

    /// Returns whether the content is the same as at the fetch before.
    pub fn fetch_succeeded(&mut self, source: &SourceId, mut digests: SourceDigests) -> bool {
        let Some(fetch) = self.fetches.get_mut(source) else {
            return false;
        };
        let mut is_unchanged = false;
        if let Some(previous) = fetch.digests.take() {
            is_unchanged = previous.hash == digests.hash;
            digests.remember_salt_of(previous);
        }
        fetch.digests = Some(digests);
        fetch.state = FetchState::Done;
        fetch.failures = 0;
        is_unchanged
    }

    /// Returns how many fetches of this source have now failed in a row.
    pub fn fetch_failed(&mut self, source: &SourceId) -> u32 {
        let Some(fetch) = self.fetches.get_mut(source) else {
            return 1;
        };
        fetch.failures = fetch.failures.saturating_add(1);
        let retry_at = Instant::now() + Backoff::API.jittered(fetch.failures);
        fetch.state = FetchState::Failed { retry_at };
        fetch.failures
    }

    /// Forgets the digests of the sources that are not needed.
    pub fn retain_digests(&mut self, is_needed: impl Fn(&SourceId) -> bool) {
        self.fetches
            .retain(|source, fetch| fetch.state == FetchState::Running || is_needed(source));
    }
}

/// The objects of the watch that covers `namespace`. Returns `None` while that watch is down, since an object that it
/// lacks may then well exist.
fn current_objects<'a, T>(
    snapshots: &'a Snapshots<T>,
    namespace: &str,
) -> Option<&'a BTreeMap<Key, T>> {
    let snapshot = match snapshots.get(&NamespaceScope::All) {
        Some(snapshot) => snapshot,
        None => snapshots.get(&NamespaceScope::One(namespace.to_owned()))?,
    };
    if !snapshot.is_up() {
        return None;
    }
    snapshot.objects.as_ref()
}

fn covered_sources<'a>(
    rule: &ReloadRule,
    listed: &'a BTreeMap<Key, SourceMetadata>,
    namespace: &str,
) -> Vec<(&'a Key, &'a SourceMetadata)> {
    if rule.patterns.has_regexes() {
        return in_namespace(listed, Some(namespace))
            .filter(|(key, _)| rule.covers(&key.name))
            .collect();
    }
    // Without a regex there is no need to go through the whole namespace.
    let mut covered = Vec::new();
    for name in rule.known_names() {
        let key = Key {
            namespace: namespace.to_owned(),
            name: name.to_owned(),
        };
        covered.extend(listed.get_key_value(&key));
    }
    covered
}
