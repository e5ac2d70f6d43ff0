//! `/healthz`, which is 503 until the first sync has ended and 200 from then on.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use configurator_cluster::runtime::{admin, admin::Page};
use http::StatusCode;
use tracing::{info, warn};

#[derive(Clone, Default)]
pub struct Health {
    is_ready: Arc<AtomicBool>,
}

impl Health {
    /// A port that is taken is no error: charts put several of these sidecars in one pod, all with the default port.
    pub async fn serve(address: &str) -> Self {
        let health = Self::default();
        let served = health.clone();
        if let Err(error) = admin::serve(address, move |path| served.page(path)).await {
            warn!("{error}; continuing without /healthz. Set HEALTH_PORT to a free port");
        }
        health
    }

    pub fn set_ready(&self) {
        self.is_ready.store(true, Ordering::Relaxed);
        info!("ready");
    }

    fn page(&self, path: &str) -> Option<Page> {
        if path != "/healthz" {
            return None;
        }
        let (status, body) = if self.is_ready.load(Ordering::Relaxed) {
            (StatusCode::OK, "OK")
        } else {
            (StatusCode::SERVICE_UNAVAILABLE, "NOT READY")
        };
        Some(admin::page(status, admin::PLAIN_TEXT, body.to_owned()))
    }
}
