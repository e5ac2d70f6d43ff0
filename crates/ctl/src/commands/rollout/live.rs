//! The rollouts beside the Generics, for `status` and `unset`.
//!
//! Those must go on working where the CRD is not installed, or a role is older than it. They then see no rollouts.

use configurator_api::{
    ConfigRollout, Keeper,
    rollout::StoredRollout,
    snapshot::{Snapshot, SnapshotUpdate},
};
use configurator_cluster::{
    index::Index,
    k8s::{ApiKind, Query, list_and_watch},
};
use configurator_util::console::complain;
use futures::{FutureExt, StreamExt, stream::BoxStream};
use kube::Client;

use crate::{cluster::NamespaceScope, output::escape::escape_for_terminal};

pub struct LiveRollouts {
    snapshot: Snapshot<StoredRollout>,
    updates: BoxStream<'static, SnapshotUpdate<StoredRollout>>,
}

impl LiveRollouts {
    /// Follows the rollouts in `scope`, and returns once the first list has succeeded or failed.
    pub async fn start(client: &Client, scope: &NamespaceScope) -> Self {
        let query = Query::new(ApiKind::of::<ConfigRollout>(), scope.namespace());
        let mut updates = list_and_watch(client.clone(), query, |_key, json| {
            StoredRollout::from_json(json).filter(|rollout| !rollout.is_probe())
        });
        let mut snapshot = Snapshot::default();
        if let Some(first_list) = updates.next().await {
            snapshot.update(first_list);
        }
        Self { snapshot, updates }
    }

    /// Takes in the updates that have arrived, and waits for none. Tells whether there were any.
    pub fn catch_up(&mut self) -> bool {
        let mut has_changed = false;
        while let Some(Some(update)) = self.updates.next().now_or_never() {
            self.snapshot.update(update);
            has_changed = true;
        }
        has_changed
    }

    /// Waits for one update, and takes it in.
    pub(super) async fn advance(&mut self) {
        if let Some(update) = self.updates.next().await {
            self.snapshot.update(update);
        }
    }

    pub fn all(&self) -> impl Iterator<Item = &StoredRollout> {
        self.snapshot
            .objects
            .iter()
            .flat_map(|listed| listed.values())
    }

    /// Why they may be out of date.
    pub(super) fn stale_reason(&self) -> Option<&str> {
        self.snapshot.error.as_deref()
    }

    /// Why they have never been listed.
    pub(super) fn list_error(&self) -> Option<&str> {
        match self.snapshot.objects {
            Some(_) => None,
            None => self.stale_reason(),
        }
    }

    /// Warns if the Generics show that there are rollouts, and these cannot be listed.
    pub fn warn_if_unlisted(&self, index: &Index) {
        let mut generics = index.all_generics().into_iter();
        if let Some(error) = self.list_error()
            && generics.any(|generic| generic.author.keeper == Some(Keeper::Rollout))
        {
            let line = format!(
                "warning: ConfigRollouts cannot be listed, so this command sees only their Generics: {error}"
            );
            complain(&escape_for_terminal(&line));
        }
    }
}
