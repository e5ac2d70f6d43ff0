//! Updates a copy whenever its base changes.

use std::{sync::Arc, time::Duration};

use futures::StreamExt;
use tokio::{
    sync::{Mutex, oneshot, watch},
    time::sleep,
};
use tracing::warn;

use super::{
    copy::{Copy, Definition},
    keys::KeysInEffect,
};
use crate::{local::Notifier, threads};

const RETRY_DELAY: Duration = Duration::from_secs(2);

/// Dropping it ends the updates.
pub struct FollowedCopy {
    pub definition: Definition,
    pub copy: Arc<Mutex<Copy>>,
    _stop: oneshot::Sender<()>,
}

impl FollowedCopy {
    /// `updates` is told after each update.
    pub fn start(copy: Copy, keys: Arc<KeysInEffect>, updates: watch::Sender<()>) -> Arc<Self> {
        let (stop, stopped) = oneshot::channel();
        let followed = Arc::new(Self {
            definition: copy.definition.clone(),
            copy: Arc::new(Mutex::new(copy)),
            _stop: stop,
        });
        let copy = Arc::clone(&followed.copy);
        let run = async move || {
            tokio::select! {
                biased;
                _ = stopped => {}
                () = follow(&copy, &keys, &updates) => {}
            }
        };
        if let Err(error) = threads::spawn_service(run) {
            warn!(
                "cannot follow {}: {error}",
                followed.definition.base.display()
            );
        }
        followed
    }
}

async fn follow(copy: &Mutex<Copy>, keys: &KeysInEffect, updates: &watch::Sender<()>) {
    let base = copy.lock().await.definition.base.clone();
    let mut changes = Notifier::for_copy_of(base).changes().boxed_local();
    let mut has_failed = false;
    loop {
        tokio::select! {
            _ = changes.next() => {}
            () = sleep(RETRY_DELAY), if has_failed => {}
        }
        let mut copy = copy.lock().await;
        copy.update_or_warn(keys);
        has_failed = copy.has_failed();
        updates.send_replace(());
    }
}
