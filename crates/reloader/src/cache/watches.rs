//! Starts the watches that the options call for.

use std::sync::Arc;

use configurator_api::{Key, WorkloadKind};
use configurator_cluster::k8s::{ApiKind, Query, list_and_watch};
use futures::{StreamExt, stream::BoxStream};
use k8s_openapi::api::core::v1::Namespace;
use kube::Client;
use tracing::warn;

use super::{
    event::{CacheEvent, NamespaceScope},
    poll::watch_or_poll,
};
use crate::{
    kind::{SourceType, WorkloadId},
    model::{CsiMount, SourceMetadata, Workload},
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
            watches.push(watch_workloads(client, options, kind, scope.clone()));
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
    let query = Query::new(source_type.api(), scope.name()).metadata_only();
    let parse = unless_ignored(options, |_key, json, options| {
        Some(SourceMetadata::parse(json, options))
    });
    list_and_watch(client.clone(), query, parse)
        .map(move |update| CacheEvent::Sources(source_type, scope.clone(), update))
        .boxed()
}

fn watch_mounts(
    client: &Client,
    options: &Arc<ReloaderOptions>,
    scope: NamespaceScope,
) -> CacheEvents {
    let query = Query::new(CsiMount::api(), scope.name());
    let parse = unless_ignored(options, |_key, json, _options| CsiMount::parse(json));
    list_and_watch(client.clone(), query, parse)
        .map(move |update| CacheEvent::Mounts(scope.clone(), update))
        .boxed()
}

fn watch_workloads(
    client: &Client,
    options: &Arc<ReloaderOptions>,
    kind: WorkloadKind,
    scope: NamespaceScope,
) -> CacheEvents {
    let parse = unless_ignored(options, move |key, json, options| {
        parse_workload(kind, key, json, options)
    });
    watch_or_poll(client.clone(), kind, scope, parse)
}

/// Wraps `parse` so that it drops the objects of `--namespaces-to-ignore`.
fn unless_ignored<T, F>(
    options: &Arc<ReloaderOptions>,
    parse: F,
) -> impl Fn(&Key, &str) -> Option<T> + Clone + use<T, F>
where
    F: Fn(&Key, &str, &ReloaderOptions) -> Option<T> + Clone,
{
    let options = Arc::clone(options);
    move |key, json| {
        if options.scope.ignored_namespaces.contains(&key.namespace) {
            return None;
        }
        parse(key, json, &options)
    }
}

fn parse_workload(
    kind: WorkloadKind,
    key: &Key,
    json: &str,
    options: &ReloaderOptions,
) -> Option<Arc<Workload>> {
    let id = WorkloadId {
        key: key.clone(),
        kind,
    };
    match Workload::parse(id.clone(), json, options) {
        Ok(workload) => workload.map(Arc::new),
        Err(error) => {
            warn!("{id} is left alone, since it cannot be read: {error}");
            None
        }
    }
}
