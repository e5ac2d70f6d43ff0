//! Loads the catalogs of offered settings that the pods' reports name by their digests.
//!
//! A catalog is read from one pod, however many have it, and then kept in kubectl's cache folder. So it costs a change
//! nothing, and Tab does not wait for it twice.

use std::{
    collections::BTreeMap,
    env, fs,
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError},
};

use configurator_api::{
    ConfigReport, Key,
    offer::{Catalog, catalog_object_name},
    snapshot::SnapshotUpdate,
};
use configurator_cluster::{
    index::OwnedReport,
    k8s::{ApiKind, Query},
};
use configurator_util::{console::complain, digest::Digest};
use futures::{StreamExt, stream};
use kube::Client;

use crate::{cluster::Cluster, output::escape::escape_for_terminal, rights::MAX_CONCURRENT_CALLS};

/// How many pods are tried for one catalog. One that is being deleted may no longer have it.
const MAX_HOLDERS: usize = 3;

/// By the name of the service and the digest.
#[derive(Clone, Default)]
pub struct Catalogs(Arc<Mutex<BTreeMap<(String, String), Slot>>>);

#[derive(Clone, Default)]
struct Slot {
    /// Each report with this digest shares it.
    catalog: Arc<OnceLock<Catalog>>,
    /// Some of the objects that hold it.
    holders: Vec<Key>,
}

impl Catalogs {
    /// Connects each report of an update to its catalogs, so that it has those as soon as they are loaded.
    pub fn connect_update(&self, update: &mut SnapshotUpdate<OwnedReport>) {
        match update {
            SnapshotUpdate::Listed(reports) => {
                for (key, report) in reports {
                    self.connect(key, report);
                }
            }
            SnapshotUpdate::Changed(key, Some(report)) => self.connect(key, report),
            _ => {}
        }
    }

    pub fn connect(&self, key: &Key, owned: &mut OwnedReport) {
        for service in owned.report.iter_mut().flat_map(|it| &mut it.services) {
            let Some(offer) = &mut service.offer else {
                continue;
            };
            let Some(digest) = offer.digest.clone() else {
                continue;
            };
            let holder = Key {
                namespace: key.namespace.clone(),
                name: catalog_object_name(&owned.pod_uid),
            };
            let mut slots = self.slots();
            let slot = slots.entry((service.name.clone(), digest)).or_default();
            offer.catalog = Arc::clone(&slot.catalog);
            if slot.holders.len() < MAX_HOLDERS && !slot.holders.contains(&holder) {
                slot.holders.push(holder);
            }
        }
    }

    /// Loads those of one service or of all. Gives the names of the services for which that has failed.
    pub async fn load(&self, client: &Client, only_service: Option<&str>) -> Vec<String> {
        let mut wanted = self.slots().clone();
        wanted.retain(|(service, _), slot| {
            slot.catalog.get().is_none() && only_service.is_none_or(|only| only == service)
        });
        let load = async |((service, digest), slot): ((String, String), Slot)| {
            let is_loaded = slot.load(client, &digest).await.is_some();
            (!is_loaded).then_some(service)
        };
        let loads = stream::iter(wanted).map(load);
        let failures: Vec<_> = loads.buffered(MAX_CONCURRENT_CALLS).collect().await;
        let mut failed = Vec::from_iter(failures.into_iter().flatten());
        failed.dedup();
        failed
    }

    pub async fn load_or_warn(&self, client: &Client, only_service: Option<&str>) {
        for service in self.load(client, only_service).await {
            complain(&escape_for_terminal(&format!(
                "warning: cannot read which settings {service} offers; upgrade the CRDs and the chart, and see the sidecar's log"
            )));
        }
    }

    fn slots(&self) -> MutexGuard<'_, BTreeMap<(String, String), Slot>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Slot {
    async fn load(&self, client: &Client, digest: &str) -> Option<()> {
        let path = cache_path(digest);
        let cached = path.as_ref().and_then(|path| fs::read_to_string(path).ok());
        let json = match cached.filter(|json| Catalog::digest_of(json) == digest) {
            Some(json) => json,
            None => {
                let json = self.download(client, digest).await?;
                if let Some(path) = &path {
                    // Without a cache it is only downloaded again. So is a file that is half written.
                    let _ =
                        fs::create_dir_all(path.parent()?).and_then(|()| fs::write(path, &json));
                }
                json
            }
        };
        let catalog = serde_json::from_str(&json).ok()?;
        self.catalog.get_or_init(|| catalog);
        Some(())
    }

    /// The digest keeps one pod from speaking for others.
    async fn download(&self, client: &Client, digest: &str) -> Option<String> {
        for holder in &self.holders {
            let cluster = Cluster {
                client: client.clone(),
                namespace: holder.namespace.clone(),
            };
            // A list, since that is the right which every reader of reports has.
            let query = Query::new(ApiKind::of::<ConfigReport>(), Some(&holder.namespace));
            let decode = |json: &str| OwnedReport::from_json(json)?.report;
            let reports = cluster.list(query.named(&holder.name), decode).await;
            let reports = reports.unwrap_or_default().into_values();
            let mut catalogs = reports.flat_map(|report| report.catalogs);
            if let Some(json) = catalogs.find(|json| Catalog::digest_of(json) == digest) {
                return Some(json);
            }
        }
        None
    }
}

fn cache_path(digest: &str) -> Option<PathBuf> {
    // A pod can write any text into its report, and only hex digits may go into a path.
    let digest = String::from(Digest::try_from(digest.to_owned()).ok()?);
    let folder = match env::var_os("KUBECACHEDIR").filter(|folder| !folder.is_empty()) {
        Some(folder) => PathBuf::from(folder),
        None => env::home_dir()?.join(".kube").join("cache"),
    };
    Some(folder.join("configurator").join(format!("{digest}.json")))
}
