//! An index of the cluster that a command keeps up to date while it waits for the pods.

use std::{collections::BTreeSet, time::Duration};

use anyhow::{Result, bail};
use configurator_api::{
    Key,
    generic::PodSelector,
    status::{PodResult, ReportingPod},
};
use configurator_cluster::index::{Detail, Index, IndexChange, IndexUpdate, watches};
use futures::{
    FutureExt, StreamExt,
    future::join_all,
    stream::{BoxStream, SelectAll, select_all},
};
use kube::Client;
use tokio::time::{Instant, timeout_at};

use crate::{
    catalogs::Catalogs, clock, cluster::NamespaceScope, namespace, output::progress::Progress,
};

/// How often the progress line is drawn again while nothing changes.
const REDRAW_INTERVAL: Duration = Duration::from_millis(250);

pub struct LiveIndex {
    pub index: Index,
    pub catalogs: Catalogs,
    updates: SelectAll<BoxStream<'static, IndexUpdate>>,
}

/// The pods that a command has to look at again. Looking at all for each report would cost the square of the fleet.
pub enum Changed {
    All,
    Only(BTreeSet<Key>),
}

impl Changed {
    pub fn is_empty(&self) -> bool {
        matches!(self, Self::Only(keys) if keys.is_empty())
    }

    /// Those of [`Index::all_pods`] that have changed.
    pub fn pods<'a>(&self, index: &'a Index) -> Vec<ReportingPod<'a>> {
        match self {
            Self::All => index.all_pods(),
            Self::Only(keys) => keys
                .iter()
                .filter_map(|key| index.reporting_pod(key))
                .collect(),
        }
    }

    /// Those of [`Index::pods_that_agents_left`] that have changed.
    pub fn pods_that_agents_left<'a>(&self, index: &'a Index) -> Vec<ReportingPod<'a>> {
        match self {
            Self::All => index.pods_that_agents_left(None).collect(),
            Self::Only(keys) => keys
                .iter()
                .filter_map(|key| index.pod_that_agent_left(key))
                .collect(),
        }
    }
}

impl LiveIndex {
    /// The reporting pods that the selector matches.
    pub fn selected_pods(&self, selector: &PodSelector) -> Vec<ReportingPod<'_>> {
        let mut pods = self.index.all_pods();
        pods.retain(|pod| selector.matches(pod.name, pod.labels));
        pods
    }

    /// Lists everything once and does not retry: a person at a terminal is better told than kept waiting.
    pub async fn start(client: &Client, scope: &NamespaceScope) -> Result<Self> {
        let catalogs = Catalogs::default();
        let watches = watches(client, scope.namespace(), Detail::Commands);
        let mut watches = watches.map(|watch| with_catalogs(watch, catalogs.clone()));
        let first_lists = join_all(watches.iter_mut().map(StreamExt::next));
        let (first_lists, ()) = tokio::join!(first_lists, clock::synchronize(client));

        let mut index = Index::default();
        for list in first_lists.into_iter().flatten() {
            index.apply(list);
        }
        let is_answered = index
            .stale_reason()
            .is_none_or(|reason| reason.contains("forbidden"));
        if let Some(name) = scope.namespace()
            && is_answered
            && index.candidates(None).is_empty()
            && namespace::is_missing(client, name).await
        {
            bail!("there is no namespace {name}; check -n and --context");
        }
        if let Some(reason) = index.stale_reason() {
            // The watch's explanation names the remedy.
            bail!("{reason}");
        }
        Ok(Self {
            index,
            catalogs,
            updates: select_all(watches),
        })
    }

    /// Shows the pods' `results` until none is Waiting or the time is up, and gives the time that it took.
    ///
    /// `done_label` is what to call a pod that is done. `results` gives those of the pods that have changed.
    pub async fn wait_for_pods(
        &mut self,
        done_label: &'static str,
        min_wait: Duration,
        timeout: Duration,
        mut results: impl for<'a> FnMut(&'a Index, &Changed) -> Result<Vec<PodResult<'a>>>,
    ) -> Result<String> {
        let earliest_end = Instant::now() + min_wait;
        let deadline = Instant::now() + timeout.max(min_wait);
        let mut progress = Progress::start(done_label);
        let mut changed = Changed::All;
        loop {
            let results = results(&self.index, &changed)?;
            match &changed {
                Changed::All => progress.forget_all(),
                Changed::Only(keys) => keys.iter().for_each(|key| progress.forget(&key.name)),
            }
            progress.show(&results, self.index.stale_reason())?;
            let end = if progress.is_settled() {
                earliest_end
            } else {
                deadline
            };
            if Instant::now() >= end {
                return Ok(progress.finish());
            }
            changed = self.advance(deadline).await;
        }
    }

    /// Takes in the next update and any that have come with it, but returns by `deadline` or when the progress line is
    /// due.
    pub async fn advance(&mut self, deadline: Instant) -> Changed {
        let wake_at = deadline.min(Instant::now() + REDRAW_INTERVAL);
        let mut pods = BTreeSet::new();
        let mut next = timeout_at(wake_at, self.updates.next()).await.ok();
        while let Some(Some(update)) = next {
            match self.index.apply(update) {
                IndexChange::Nothing => {}
                IndexChange::Pod(change) => {
                    pods.insert(change.key);
                }
                change if change.is_only_of_status(&self.index) => {}
                // At once, since a command must see each version of its Generic.
                _ => return Changed::All,
            }
            if Instant::now() >= wake_at {
                break;
            }
            next = self.updates.next().now_or_never();
        }
        Changed::Only(pods)
    }
}

fn with_catalogs(
    watch: BoxStream<'static, IndexUpdate>,
    catalogs: Catalogs,
) -> BoxStream<'static, IndexUpdate> {
    let connect = move |mut update| {
        if let IndexUpdate::Reports(reports) = &mut update {
            catalogs.connect_update(reports);
        }
        update
    };
    watch.map(connect).boxed()
}
