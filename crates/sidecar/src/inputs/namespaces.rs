//! Gives the child of `exec` the names of the Namespaces that match a selector, as pfnet/ns-reloader does.

use configurator_api::{Selector, snapshot::Snapshot};
use configurator_cluster::k8s::{ApiKind, Query, list_and_watch};
use futures::StreamExt;
use k8s_openapi::api::core::v1::Namespace;
use kube::Client;
use tracing::{info, warn};

use crate::process::{Child, Part};

/// The environment variable that holds the names, sorted and joined by commas.
pub struct NamespaceVariable {
    pub name: String,
    pub selector: Selector,
    /// Whether the child runs when no Namespace matches. To most operators an empty list means all namespaces.
    pub allow_empty: bool,
}

impl NamespaceVariable {
    /// Never returns.
    pub async fn keep_up_to_date(self, client: Client, child: Child) {
        let query = Query::new(ApiKind::of::<Namespace>(), None).selecting(&self.selector);
        let mut updates = list_and_watch(client, query, |_key, _json| Some(()));
        let mut snapshot = Snapshot::default();
        let mut last_value = None;
        while let Some(update) = updates.next().await {
            snapshot.update(update);
            let Some(namespaces) = &snapshot.objects else {
                continue;
            };
            let names: Vec<_> = namespaces.keys().map(|key| key.name.as_str()).collect();
            let value = names.join(",");
            if last_value.as_ref() != Some(&value) {
                self.set(&child, &value);
                last_value = Some(value);
            }
        }
    }

    fn set(&self, child: &Child, value: &str) {
        if value.is_empty() && !self.allow_empty {
            warn!("no Namespace matches, so the child does not run; --allow-empty runs it anyway");
            child.want(Part::Namespaces, None);
            return;
        }
        info!("{}={value}", self.name);
        let env = vec![(self.name.clone(), value.to_owned())];
        child.want(Part::Namespaces, Some(env));
    }
}
