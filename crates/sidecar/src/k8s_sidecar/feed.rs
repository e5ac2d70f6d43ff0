//! Follows one query, and supplies its objects to the core with their files named and their `.url` keys downloaded.

use std::{collections::BTreeMap, sync::Arc};

use anyhow::{Result, bail};
use configurator_api::{Blob, Item, snapshot::SnapshotUpdate};
use configurator_cluster::k8s::list_and_watch;
use configurator_core::SourceCache;
use futures::{
    FutureExt, StreamExt,
    future::BoxFuture,
    stream::{BoxStream, FuturesUnordered},
};
use kube::Client;
use tokio::{
    sync::watch,
    time::{Instant, sleep_until},
};
use tracing::{debug, warn};

use super::{
    http::HttpClient,
    layout::{LaidOut, Layout},
    links::{Download, Links},
    settings::Refresh,
};
use crate::{SourceInput, Spool};

pub struct Feed {
    updates: BoxStream<'static, SnapshotUpdate<LaidOut>>,
    snapshot: watch::Sender<SourceCache>,
    links: Links,
    http: Arc<HttpClient>,
    spool: Spool,
    /// They run beside the watch, so that a slow URL holds up no other file.
    downloads: FuturesUnordered<BoxFuture<'static, (Download, Option<Blob>)>>,
    failed_lists: u32,
}

impl Feed {
    pub fn new(
        input: SourceInput,
        client: Client,
        layout: Arc<Layout>,
        http: Arc<HttpClient>,
        spool: &Spool,
    ) -> Self {
        let kind = input.query.kind.clone();
        let spool = spool.for_kind(&kind.name);
        let spool_of_watch = spool.clone();
        let updates = list_and_watch(client, input.query, move |key, json| {
            let item = Item::from_json(&kind.api_version, &kind.name, json);
            Some(layout.lay_out(&kind.name, key, &spool_of_watch.store_data(item)))
        });
        Self {
            updates,
            snapshot: input.snapshot,
            links: Links::default(),
            http,
            spool,
            downloads: FuturesUnordered::new(),
            failed_lists: 0,
        }
    }

    /// Ends when the objects have been listed, and each download has succeeded or failed.
    pub async fn first_sync(&mut self, max_retries: u32) -> Result<()> {
        while self.snapshot.borrow().objects.is_none() {
            self.take_next().await;
            if self.failed_lists > max_retries
                && let Some(error) = &self.snapshot.borrow().error
            {
                bail!("{error}");
            }
        }
        while !self.downloads.is_empty() {
            self.take_next().await;
        }
        Ok(())
    }

    /// Never ends.
    pub async fn follow(&mut self, refresh: Refresh) {
        let mut refresh_at = Instant::now() + refresh.every;
        loop {
            let has_links = !self.links.is_empty();
            tokio::select! {
                () = self.take_next() => {}
                () = sleep_until(refresh_at), if has_links => {
                    self.links.refresh(refresh.only_failed);
                    self.start_due_downloads();
                    refresh_at = Instant::now() + refresh.every;
                }
            }
        }
    }

    async fn take_next(&mut self) {
        tokio::select! {
            Some(update) = self.updates.next() => self.on_update(update),
            Some((download, content)) = self.downloads.next() => self.on_download(download, content),
        }
    }

    fn on_update(&mut self, update: SnapshotUpdate<LaidOut>) {
        let update = match update {
            SnapshotUpdate::Listed(objects) => {
                self.links.retain(|key| objects.contains_key(key));
                let mut items = BTreeMap::new();
                for (key, object) in objects {
                    let item = self.links.update(&key, object);
                    items.insert(key, item);
                }
                SnapshotUpdate::Listed(items)
            }
            SnapshotUpdate::Changed(key, Some(object)) => {
                let item = self.links.update(&key, object);
                SnapshotUpdate::Changed(key, Some(item))
            }
            SnapshotUpdate::Changed(key, None) => {
                self.links.retain(|other| *other != key);
                SnapshotUpdate::Changed(key, None)
            }
            SnapshotUpdate::Down(error) => {
                self.failed_lists = self.failed_lists.saturating_add(1);
                SnapshotUpdate::Down(error)
            }
        };
        self.publish(update);
        self.start_due_downloads();
    }

    fn on_download(&mut self, download: Download, content: Option<Blob>) {
        let content = content.map(|blob| self.spool.store(blob));
        if let Some(item) = self.links.finish(&download, content) {
            self.publish(SnapshotUpdate::Changed(download.object, Some(item)));
        }
    }

    fn publish(&self, update: SnapshotUpdate<Arc<Item>>) {
        self.snapshot
            .send_modify(|snapshot| snapshot.update(update));
    }

    fn start_due_downloads(&mut self) {
        for download in self.links.take_due() {
            self.downloads
                .push(fetch(download, Arc::clone(&self.http)).boxed());
        }
    }
}

/// The log names the file and not the URL, which may be part of a Secret.
async fn fetch(download: Download, http: Arc<HttpClient>) -> (Download, Option<Blob>) {
    let Download { object, path, url } = &download;
    let content = match http.download(url).await {
        Ok(bytes) => {
            debug!(bytes = bytes.len(), "downloaded {path} of {object}");
            Some(Blob::new(bytes))
        }
        Err(error) => {
            warn!("cannot download {path} of {object}: {error}");
            None
        }
    };
    (download, content)
}
