//! An index of the cluster that a command keeps up to date while it waits for the pods.

use std::time::Duration;

use anyhow::{Result, bail};
use configurator_api::status::PodResult;
use configurator_cluster::index::{Detail, Index, IndexUpdate, rest_after, watches};
use futures::{
    StreamExt,
    future::join_all,
    stream::{BoxStream, SelectAll, select_all},
};
use kube::Client;
use tokio::time::{Instant, timeout_at};

use crate::{clock, cluster::NamespaceScope, namespace, output::progress::Progress};

/// How often the progress line is drawn again while nothing changes.
const REDRAW_INTERVAL: Duration = Duration::from_millis(250);

pub struct LiveIndex {
    pub index: Index,
    updates: SelectAll<BoxStream<'static, IndexUpdate>>,
    /// When the command was last given the index to look at.
    looked_at: Instant,
}

impl LiveIndex {
    /// Lists everything once and does not retry: a person at a terminal is better told than kept waiting.
    pub async fn start(client: &Client, scope: &NamespaceScope) -> Result<Self> {
        let mut watches = watches(client, scope.namespace(), Detail::Commands);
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
            updates: select_all(watches),
            looked_at: Instant::now(),
        })
    }

    /// Shows the pods' `results` until none is Waiting or the time is up, and gives the time that it took.
    ///
    /// `done_label` is what to call a pod that is done.
    pub async fn wait_for_pods(
        &mut self,
        done_label: &'static str,
        min_wait: Duration,
        timeout: Duration,
        mut results: impl FnMut(&Index) -> Result<Vec<PodResult<'_>>>,
    ) -> Result<String> {
        let earliest_end = Instant::now() + min_wait;
        let deadline = Instant::now() + timeout.max(min_wait);
        let mut progress = Progress::start(done_label);
        self.begin_look();
        loop {
            let results = results(&self.index)?;
            progress.show(&results, self.index.stale_reason())?;
            let is_settled = !results.iter().any(PodResult::is_waiting);
            let end = if is_settled { earliest_end } else { deadline };
            if Instant::now() >= end {
                return Ok(progress.finish());
            }
            self.advance(deadline).await;
        }
    }

    /// Begins a wait that follows other calls. Their time is no work on the index, and must not be followed by a rest.
    pub fn begin_look(&mut self) {
        self.looked_at = Instant::now();
    }

    /// Takes in the next update and those that closely follow it, but returns by `deadline` or when the progress line
    /// is due.
    pub async fn advance(&mut self, deadline: Instant) {
        let now = Instant::now();
        let rested_at = now + rest_after(now - self.looked_at);
        let mut wake_at = deadline.min(now + REDRAW_INTERVAL);
        while let Ok(Some(update)) = timeout_at(wake_at, self.updates.next()).await {
            // A command must see each version of its Generic.
            let is_generic = matches!(update, IndexUpdate::Generics(_));
            self.index.apply(update);
            wake_at = wake_at.min(rested_at);
            if is_generic || Instant::now() >= wake_at {
                break;
            }
        }
        self.looked_at = Instant::now();
    }
}

#[cfg(test)]
mod tests {
    use configurator_api::snapshot::SnapshotUpdate;
    use futures::stream;
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn calls_before_a_wait_do_not_delay_its_first_report() {
        let report = IndexUpdate::Reports(SnapshotUpdate::Listed([].into()));
        let watch = stream::iter([report]).chain(stream::pending());
        let mut live = LiveIndex {
            index: Index::default(),
            updates: select_all([watch.boxed()]),
            looked_at: Instant::now(),
        };
        sleep(Duration::from_secs(1)).await;

        let start = Instant::now();
        live.begin_look();
        live.advance(start + Duration::from_secs(60)).await;

        assert_eq!(start.elapsed(), Duration::ZERO);
    }
}
