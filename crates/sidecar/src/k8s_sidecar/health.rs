//! `/healthz` and `/readyz`, which are 503 until the first sync has ended.
//!
//! Charts use `/healthz` for liveness and for the readiness of the app's pod, so an outage of the API server must not
//! fail it. `/readyz` fails whenever a watch is down.

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use configurator_cluster::{
    k8s::{current_fault, lasting_fault},
    runtime::{admin, admin::Page},
};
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
        let fault = match path {
            "/healthz" => lasting_fault(),
            "/readyz" => current_fault(),
            _ => return None,
        };
        let (status, body) = match &fault {
            _ if !self.is_ready.load(Ordering::Relaxed) => {
                (StatusCode::SERVICE_UNAVAILABLE, "NOT READY")
            }
            Some(fault) => (StatusCode::SERVICE_UNAVAILABLE, fault.as_str()),
            None => (StatusCode::OK, "OK"),
        };
        Some(admin::page(status, admin::PLAIN_TEXT, body.to_owned()))
    }
}
