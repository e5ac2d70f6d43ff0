//! Starts the parts, and runs the hooks after each change.

use std::{sync::Arc, time::Duration};

use anyhow::Result;
use futures::future::{join_all, try_join_all};
use kube::Client;
use tokio::{
    sync::{oneshot, watch},
    time::{Instant, sleep_until},
};

use super::{
    feed::Feed,
    health::Health,
    hooks::Hooks,
    http::HttpClient,
    layout::Layout,
    service::service,
    settings::{Mode, Refresh, Settings},
};
use crate::{Backend, Options, Spool, Standalone, SyncTimeouts, process::Spawner, threads};

struct Collector {
    core: Standalone,
    file_changes: watch::Receiver<()>,
    hooks: Hooks,
}

/// Ends only with `METHOD=LIST`.
pub async fn run(settings: Settings, client: Client, spawner: Spawner) -> Result<()> {
    let max_retries = settings.http.retries.total;
    let file_mode = settings.files.mode;
    let layout = Arc::new(Layout::new(settings.files));
    let reload_url = settings.request.as_ref().map(|request| request.url.clone());
    let http = Arc::new(HttpClient::new(settings.http, reload_url));

    let service = service(
        &settings.objects,
        client.default_namespace(),
        &layout.root,
        file_mode,
    );
    let (core, inputs) = Standalone::start(options(&client, &spawner), service)?;
    // The folder's volume may be the only one that can be written, and the folder itself may not exist yet.
    let on_volume = layout.root.ancestors().find(|folder| folder.is_dir());
    let spool = on_volume.map(Spool::open).unwrap_or_default();
    let feeds = inputs
        .into_iter()
        .map(|input| {
            Feed::new(
                input,
                client.clone(),
                Arc::clone(&layout),
                Arc::clone(&http),
                &spool,
            )
        })
        .collect();
    let collector = Collector {
        file_changes: core.file_changes(),
        core,
        hooks: Hooks {
            script: settings.script,
            request: settings.request,
            spawner,
            http,
        },
    };
    match settings.mode {
        Mode::List => collector.list(feeds, max_retries).await?,
        Mode::Watch => {
            let address = settings.health_address;
            let health =
                threads::start_probes(async move { Health::serve(&address).await }).await?;
            collector.watch(feeds, settings.refresh, health).await;
        }
    }
    Ok(())
}

fn options(client: &Client, spawner: &Spawner) -> Options {
    Options {
        config_paths: Vec::new(),
        namespace: client.default_namespace().to_owned(),
        pod_name: String::new(),
        pod_info: None,
        backend: Backend::Cluster(client.clone()),
        wait_for_config: false,
        state_dir: None,
        copies: Vec::new(),
        listen: None,
        sync_timeouts: SyncTimeouts::both(Duration::ZERO),
        spawner: spawner.clone(),
        child: None,
        agent: None,
    }
}

impl Collector {
    async fn list(mut self, mut feeds: Vec<Feed>, max_retries: u32) -> Result<()> {
        try_join_all(feeds.iter_mut().map(|feed| feed.first_sync(max_retries))).await?;
        if self.write_first_files().await {
            self.hooks.run_script().await;
            self.hooks.send_request().await;
        }
        Ok(())
    }

    async fn watch(mut self, feeds: Vec<Feed>, refresh: Refresh, health: Health) {
        join_all(feeds.into_iter().map(|feed| spawn(feed, refresh))).await;
        let has_files = self.write_first_files().await;
        if has_files {
            self.hooks.run_script().await;
        }
        // Before the request, since the app may not start until this container is ready.
        health.set_ready();
        let request = self.hooks.request.as_ref();
        if has_files && request.is_some_and(|request| !request.skips_first_sync) {
            self.hooks.send_request().await;
        }

        let mut resync_at = Instant::now() + refresh.every;
        loop {
            tokio::select! {
                // All changes that come during one round of the hooks are followed by one more.
                Ok(()) = self.file_changes.changed() => {
                    self.hooks.run_script().await;
                    self.hooks.send_request().await;
                }
                () = sleep_until(resync_at), if !refresh.only_failed => {
                    self.core.resync();
                    resync_at = Instant::now() + refresh.every;
                }
            }
        }
    }

    /// Tells whether there were any.
    async fn write_first_files(&mut self) -> bool {
        self.core.flush().await;
        self.file_changes.borrow_and_update().has_changed()
    }
}

/// Runs the feed for ever, and tells when its first sync has ended.
fn spawn(mut feed: Feed, refresh: Refresh) -> oneshot::Receiver<()> {
    let (synced, receiver) = oneshot::channel();
    tokio::spawn(async move {
        if feed.first_sync(u32::MAX).await.is_ok() && synced.send(()).is_ok() {
            feed.follow(refresh).await;
        }
    });
    receiver
}
