//! Watches the Generics, the pod and the config, and keeps a reconciler running for each service.

use std::{
    collections::BTreeMap,
    io,
    pin::pin,
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Result;
use configurator_api as api;
use configurator_api::{
    Generic, Key,
    reading::ReadingRequest,
    snapshot::{Snapshot, SnapshotUpdate},
};
use configurator_cluster::k8s::{ApiKind, Query};
use configurator_config as config;
use configurator_config::{Config, Service};
use configurator_core::undo_record::has_lasting_values;
use configurator_util::yaml::ConfigFileError;
use futures::{
    FutureExt, StreamExt,
    future::BoxFuture,
    stream::{self, BoxStream, FuturesUnordered},
};
use k8s_openapi::api::core::v1::Pod;
use tokio::{
    sync::watch,
    time::{sleep, timeout},
};
use tracing::{error, info, info_span, warn};

use crate::{
    agent::Standing,
    inputs::{
        audience::Audience,
        cache::{Cache, OwnPod},
        optional_watch::watch_once_available,
        pod_info,
    },
    local::{Notifier, follow_folder},
    options::Backend,
    process::Part,
    reconciler::{self, SHUTDOWN_GRACE},
    reporting::status_store::StatusStore,
    shared::Shared,
    start_up,
};

/// How long a service has to kill its command once the grace is over.
const KILL_TIME: Duration = Duration::from_secs(1);

/// How long an agent that is stopped gives its first try at the undo.
const FIRST_UNDO_TIME: Duration = Duration::from_secs(20);
/// How long it tries again. The app has usually ended too, and the pod must not be held up.
const UNDO_RETRY_TIME: Duration = Duration::from_secs(2);

type Updates<T> = BoxStream<'static, SnapshotUpdate<T>>;

pub struct Manager {
    shared: Arc<Shared>,
    cache: watch::Sender<Cache>,
    /// Each ends with the name of its service.
    reconcilers: FuturesUnordered<BoxFuture<'static, (String, Result<()>)>>,
    /// The config's services. The cache gets them together with their Generics.
    services: BTreeMap<String, Arc<Service>>,
    generics: Snapshot<Arc<Generic>>,
    pod: Snapshot<OwnPod>,
    /// The pod as it was last seen, which it stays when it is deleted.
    own_pod: Option<OwnPod>,
    /// What `generics` are the Generics of. `None` until their watch has answered.
    listed_for: Option<Audience>,
    /// The config's warnings that have been logged.
    warnings: Vec<ConfigFileError>,
}

impl Manager {
    pub fn start(shared: Arc<Shared>, config: Config) -> io::Result<Self> {
        let mut manager = Self {
            shared,
            cache: watch::Sender::default(),
            reconcilers: FuturesUnordered::new(),
            generics: Snapshot::default(),
            services: BTreeMap::new(),
            pod: Snapshot::default(),
            own_pod: None,
            listed_for: None,
            warnings: Vec::new(),
        };
        manager.set_config(config);
        // A service that has left the config still has its journal, and all that is in it to undo.
        let mut services = manager.configured_services();
        services.extend(manager.shared.state_dir.services());
        for name in services {
            manager.start_reconciler(&name)?;
        }
        Ok(manager)
    }

    /// Fails if a journal cannot be read at the start.
    pub async fn run(mut self, stop: impl Future<Output = ()>) -> Result<()> {
        let mut audience = None;
        let mut generics = stream::pending().boxed();
        let mut pod = self.watch_pod();
        let mut file_edits = self.watch_files();
        let shared = Arc::clone(&self.shared);
        let mut sync_timeout = pin!(sleep(shared.options.sync_timeouts.lists).fuse());
        let mut unreachable = pin!(start_up::server_stays_unreachable(&shared).fuse());
        let mut stop = pin!(stop);
        let result = loop {
            // New Generics must not be judged by the journal's labels while the real ones are on their way.
            if self.pod.has_answered()
                && audience
                    .as_ref()
                    .is_none_or(|old| self.has_audience_changed(old))
            {
                generics = self.watch_generics(audience.insert(self.audience()).clone());
            }
            tokio::select! {
                Some(update) = generics.next() => self.on_generics(update),
                Some(update) = pod.next() => self.on_pod(update),
                Some(()) = file_edits.next() => {
                    self.on_config_edit();
                    self.read_pod_info();
                }
                () = &mut unreachable => self.on_unreachable_server(),
                () = &mut sync_timeout => self.on_sync_timeout(),
                Some((service, result)) = self.reconcilers.next() => {
                    if result.is_err() && !self.shared.status.borrow().is_ready() {
                        break result;
                    }
                    self.on_reconciler_end(&service, result);
                }
                () = &mut stop => break Ok(()),
            }
        };
        if result.is_ok() {
            self.withdraw().await;
        }
        self.shut_down().await;
        result
    }

    /// Nothing restarts an agent, so it undoes everything before it stops.
    async fn withdraw(&self) {
        let Some(agent) = &self.shared.options.agent else {
            return;
        };
        self.cache.send_modify(|cache| cache.is_withdrawing = true);
        // The ledger tells afterwards whether it has worked.
        let _ = timeout(FIRST_UNDO_TIME, agent.ledger.until_withdrawn()).await;
        let _ = timeout(UNDO_RETRY_TIME, agent.ledger.until_clear()).await;
    }

    async fn shut_down(&mut self) {
        self.cache.send_modify(|cache| cache.is_stopping = true);
        let all_ended = async { while self.reconcilers.next().await.is_some() {} };
        if timeout(SHUTDOWN_GRACE + KILL_TIME, all_ended)
            .await
            .is_err()
        {
            warn!(
                "stopping while a service waits for its volume; the next start finishes its change"
            );
        }
    }

    fn audience(&self) -> Audience {
        Audience {
            services: self.services.keys().cloned().collect(),
            lasting_services: self.lasting_services().cloned().collect(),
            pod: self.own_pod.as_ref().map(|own| Arc::clone(&own.pod)),
        }
    }

    fn lasting_services(&self) -> impl Iterator<Item = &String> {
        let services = self.services.iter();
        services.filter_map(|(name, service)| has_lasting_values(service).then_some(name))
    }

    /// Whether the services or the pod's labels are no longer those of `audience`.
    fn has_audience_changed(&self, audience: &Audience) -> bool {
        let pod = self.own_pod.as_ref().map(|own| &own.pod);
        audience.pod.as_ref() != pod
            || !audience.services.iter().eq(self.services.keys())
            || !audience.lasting_services.iter().eq(self.lasting_services())
    }

    fn watch_generics(&self, audience: Audience) -> Updates<Arc<Generic>> {
        let options = &self.shared.options;
        match &options.backend {
            Backend::Cluster(client) => {
                let query = Query::new(ApiKind::from(api::generics()), Some(&options.namespace));
                let reading_requests = self.shared.reading_requests.clone();
                let turns = Arc::clone(&self.shared.turns);
                let decode = move |_: &Key, json: &str| {
                    let Some(generic) = Generic::from_json(json) else {
                        // A request is deleted at once, so it is passed on as it arrives and not kept as a state.
                        let request = ReadingRequest::from_json(json)?;
                        if audience.is_selected_by(&request.pods) {
                            turns.take(request.crowd);
                            // This fails only while there is no service.
                            let _ = reading_requests.send(Arc::new(request));
                        }
                        return None;
                    };
                    audience.keep(generic).map(Arc::new)
                };
                let cache = self.cache.subscribe();
                watch_once_available(client.clone(), query, decode, cache, Cache::needs_generics)
            }
            Backend::Folder(folder, _) => {
                follow_folder(folder.clone(), self.shared.state_dir.file("generics.json"))
                    .map(move |update| {
                        update.retain(|generic| {
                            audience.concerns(generic) || audience.has_lasting_service_of(generic)
                        })
                    })
                    .boxed()
            }
        }
    }

    /// The config and the pod's files share an inotify instance, since a node has few, and its apps need them too.
    fn watch_files(&self) -> BoxStream<'static, ()> {
        let options = &self.shared.options;
        if options.agent.is_some() {
            return stream::pending().boxed();
        }
        let mut paths = options.config_paths.clone();
        paths.extend(options.pod_info.clone());
        Notifier::new(paths).changes().boxed()
    }

    fn read_pod_info(&mut self) {
        let options = &self.shared.options;
        let Some(folder) = &options.pod_info else {
            return;
        };
        match pod_info::read(folder, options) {
            Ok(pod) => self.on_pod(only_pod(pod)),
            Err(error) => {
                let message = error.to_string();
                if self.pod.error.as_ref() != Some(&message) {
                    warn!("{message}");
                }
                self.on_pod(SnapshotUpdate::Down(message));
            }
        }
    }

    fn watch_pod(&self) -> Updates<OwnPod> {
        let options = &self.shared.options;
        if let Some(agent) = &options.agent {
            return unchanging(agent.own_pod());
        }
        match &options.backend {
            Backend::Cluster(_) if options.pod_info.is_some() => stream::pending().boxed(),
            Backend::Cluster(client) => {
                let query = Query::new(ApiKind::of::<Pod>(), Some(&options.namespace));
                let query = query.named(&options.pod_name);
                let cache = self.cache.subscribe();
                watch_once_available(
                    client.clone(),
                    query,
                    OwnPod::from_json,
                    cache,
                    Cache::needs_pod,
                )
            }
            Backend::Folder(_, labels) => {
                let pod = OwnPod {
                    pod: Arc::new(options.pod_with(labels.clone())),
                    ..OwnPod::default()
                };
                unchanging(pod)
            }
        }
    }

    fn on_generics(&mut self, update: SnapshotUpdate<Arc<Generic>>) {
        if let SnapshotUpdate::Changed(key, generic) = &update {
            self.cache
                .send_if_modified(|cache| cache.update_generic(key, generic.as_ref()));
            self.generics.update(update);
        } else {
            self.generics.update(update);
            self.listed_for = Some(self.audience());
            self.publish();
            self.start_missing_reconcilers();
        }
    }

    fn on_pod(&mut self, update: SnapshotUpdate<OwnPod>) {
        let may_have_gone = matches!(
            update,
            SnapshotUpdate::Listed(_) | SnapshotUpdate::Changed(_, None)
        );
        self.pod.update(update);
        if let Some(pod) = self.current_pod() {
            self.own_pod = Some(pod.clone());
        }
        if may_have_gone && let Some(error) = self.missing_pod_error() {
            warn!("{error}");
        }
        self.publish();
    }

    fn current_pod(&self) -> Option<&OwnPod> {
        self.pod.objects.as_ref()?.values().next()
    }

    fn missing_pod_error(&self) -> Option<String> {
        if !self.pod.objects.as_ref()?.is_empty() {
            return None;
        }
        let options = &self.shared.options;
        Some(format!(
            "there is no pod {} in {}; set POD_NAME and POD_NAMESPACE, or --podname and --namespace",
            options.pod_name, options.namespace
        ))
    }

    fn on_sync_timeout(&self) {
        self.cache.send_modify(|cache| cache.sync_timed_out = true);
    }

    fn on_unreachable_server(&self) {
        self.cache.send_modify(|cache| {
            cache.sync_timed_out = true;
            cache.server_was_unreachable = true;
        });
    }

    fn on_config_edit(&mut self) {
        let options = &self.shared.options;
        match config::load(&options.config_paths, options.role()) {
            Ok(config) => {
                self.set_config_error(None);
                self.set_config(config);
                self.start_missing_reconcilers();
            }
            Err(error) if self.services.is_empty() => {
                self.set_config_error(Some(format!("waiting for a config: {error}")));
                self.shared.status.send_modify(StatusStore::become_ready);
            }
            Err(error) => {
                let message = format!("the edited config is broken, so the old one stays: {error}");
                self.set_config_error(Some(message));
            }
        }
    }

    fn set_config_error(&self, message: Option<String>) {
        if self.shared.status.borrow().config_error == message {
            return;
        }
        if let Some(message) = &message {
            error!("{message}");
        }
        self.shared
            .status
            .send_modify(|store| store.config_error = message);
    }

    fn set_config(&mut self, config: Config) {
        for warning in &config.warnings {
            if !self.warnings.contains(warning) {
                warn!("{warning}");
            }
        }
        let hash = config.short_hash();
        self.warnings = config.warnings;
        self.shared.status.send_modify(|store| {
            store.config_warnings = config.warnings_by_service;
            store.config_hash = Some(hash);
        });

        // A child that belongs to no service has no service to wait for.
        if let Some(child) = &self.shared.options.child
            && !config.services.iter().any(|service| service.has_child())
        {
            child.want(Part::Service, Some(Vec::new()));
        }

        let mut services = BTreeMap::new();
        for service in config.services {
            services.insert(service.name.clone(), service);
        }
        if self.services != services {
            let names: Vec<&str> = services.keys().map(String::as_str).collect();
            info!(services = names.join(","), "read the config");
            self.services = services;
            self.publish();
        }
    }

    /// Gives the reconcilers and the status store all that is known.
    fn publish(&self) {
        // New labels without their Generics would undo a value that another Generic is about to set again.
        let awaits_new_list = self
            .listed_for
            .as_ref()
            .is_some_and(|old| self.has_audience_changed(old));
        if awaits_new_list && self.generics.objects.is_some() {
            return;
        }
        self.cache.send_modify(|cache| {
            cache.services = self.services.clone();
            cache.pod = self.own_pod.clone();
            cache.generics = self.generics.objects.clone();
            cache.has_answers = self.generics.has_answered();
        });
        let mut watches = Vec::new();
        let mut errors = Vec::new();
        // A watch that no service needs, and that has never worked, is no fault.
        let cache = self.cache.borrow();
        if cache.needs_generics() || self.generics.objects.is_some() {
            watches.push(("Generic", self.generics.is_up()));
            errors.extend(self.generics.error.clone());
        }
        if cache.needs_pod() || self.pod.objects.is_some() {
            watches.push(("Pod", self.pod.is_up()));
            errors.extend(self.pod.error.clone());
            errors.extend(self.missing_pod_error());
        }
        self.shared.status.send_modify(|store| {
            store.pod = self.current_pod().cloned();
            let all_are_up = watches.iter().all(|(_kind, is_up)| *is_up);
            store.outages.observe(all_are_up, Instant::now());
            store.watches = watches;
            store.watch_errors = errors;
        });
    }

    fn on_reconciler_end(&mut self, service: &str, result: Result<()>) {
        self.shared
            .status
            .send_modify(|store| store.remove(service));
        match result {
            // The service may have come back into the config meanwhile.
            Ok(()) => self.start_missing_reconcilers(),
            Err(error) => error!("{error}"),
        }
    }

    fn configured_services(&self) -> Vec<String> {
        self.cache.borrow().services.keys().cloned().collect()
    }

    fn start_missing_reconcilers(&mut self) {
        for name in self.configured_services() {
            if let Err(error) = self.start_reconciler(&name) {
                error!("cannot start the service {name}: {error}");
            }
        }
    }

    /// Does nothing for a service that has one.
    fn start_reconciler(&mut self, service: &str) -> io::Result<()> {
        if self.shared.status.borrow().services.contains_key(service) {
            return Ok(());
        }
        self.shared
            .options
            .record_standing(service, Some(Standing::Starting));
        let name = service.to_owned();
        let span = info_span!("service", service);
        let shared = Arc::clone(&self.shared);
        let ended = reconciler::spawn(name.clone(), span, shared, self.cache.subscribe())?;
        self.shared.status.send_modify(|store| {
            // The new thread may have given its first status already.
            store.services.entry(name.clone()).or_default();
        });
        let with_name = async { (name, ended.await.expect("a service's thread has panicked")) };
        self.reconcilers.push(with_name.boxed());
        Ok(())
    }
}

fn unchanging(pod: OwnPod) -> Updates<OwnPod> {
    stream::iter([only_pod(pod)])
        .chain(stream::pending())
        .boxed()
}

fn only_pod(pod: OwnPod) -> SnapshotUpdate<OwnPod> {
    SnapshotUpdate::Listed([(Key::default(), pod)].into())
}
