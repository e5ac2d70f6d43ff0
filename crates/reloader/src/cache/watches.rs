//! Starts the watches that the options call for.

use std::sync::Arc;

use configurator_api::{Key, snapshot::SnapshotUpdate};
use configurator_cluster::k8s::{ApiKind, NamespaceScope, Query, list_and_watch};
use futures::{StreamExt, stream::BoxStream};
use k8s_openapi::api::core::v1::Namespace;
use kube::Client;

use super::{event::CacheEvent, poll::watch_or_poll};
use crate::{
    kind::SourceType,
    model::{CsiMount, SourceMetadata},
    options::{ReloaderOptions, WatchScope},
};

/// One watch. It never ends.
pub type CacheEvents = BoxStream<'static, CacheEvent>;

pub fn start_watches(client: &Client, options: &Arc<ReloaderOptions>) -> Vec<CacheEvents> {
    let mut watches = Vec::new();
    if !options.scope.namespace_selector.selects_all() {
        watches.push(watch_namespaces(client, &options.scope));
    }
    for scope in namespace_scopes(&options.scope) {
        for &source_type in &options.scope.source_types {
            watches.push(watch_sources(client, options, source_type, scope.clone()));
            if source_type == SourceType::SecretProviderClass {
                watches.push(watch_mounts(client, options, scope.clone()));
            }
        }
        for &kind in &options.scope.workload_kinds {
            watches.push(watch_or_poll(client, options, kind, scope.clone()));
        }
    }
    watches
}

fn namespace_scopes(scope: &WatchScope) -> Vec<NamespaceScope> {
    if scope.namespaces.is_empty() {
        return vec![NamespaceScope::All];
    }
    scope
        .namespaces
        .iter()
        .cloned()
        .map(NamespaceScope::One)
        .collect()
}

fn watch_namespaces(client: &Client, scope: &WatchScope) -> CacheEvents {
    let query = Query::new(ApiKind::of::<Namespace>(), None).selecting(&scope.namespace_selector);
    list_and_watch(client.clone(), query, |_key, _json| Some(()))
        .map(CacheEvent::Namespaces)
        .boxed()
}

fn watch_sources(
    client: &Client,
    options: &Arc<ReloaderOptions>,
    source_type: SourceType,
    scope: NamespaceScope,
) -> CacheEvents {
    let query = Query::new(source_type.api(), scope.namespace()).metadata_only();
    let updates = watch_unless_ignored(client, options, query, |_key, json, options| {
        Some(SourceMetadata::parse(json, options))
    });
    updates
        .map(move |update| CacheEvent::Sources(source_type, scope.clone(), update))
        .boxed()
}

fn watch_mounts(
    client: &Client,
    options: &Arc<ReloaderOptions>,
    scope: NamespaceScope,
) -> CacheEvents {
    let query = Query::new(CsiMount::api(), scope.namespace());
    watch_unless_ignored(client, options, query, |_, json, _| CsiMount::parse(json))
        .map(move |update| CacheEvent::Mounts(scope.clone(), update))
        .boxed()
}

/// Follows `query`, without the objects of `--namespaces-to-ignore`.
pub(super) fn watch_unless_ignored<T: Send + 'static>(
    client: &Client,
    options: &Arc<ReloaderOptions>,
    query: Query,
    parse: impl Fn(&Key, &str, &ReloaderOptions) -> Option<T> + Send + 'static,
) -> BoxStream<'static, SnapshotUpdate<T>> {
    let options = Arc::clone(options);
    list_and_watch(client.clone(), query, move |key, json| {
        if options.scope.ignored_namespaces.contains(&key.namespace) {
            return None;
        }
        parse(key, json, &options)
    })
}
