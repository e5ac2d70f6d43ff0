//! How a connection that has died without a word is noticed within a minute.
//!
//! Over HTTP/2 all requests share one connection, which is pinged, and a ping is no request to the API server. So a
//! watch can stay open for long. HTTP/1 has no pings, and only the end of a short watch shows that it was alive.

use std::{
    ops::Range,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use http::Version;

/// The API server's own default.
const LONG_WATCH_SECONDS: Range<u64> = 1800..3600;
const SHORT_WATCH: Duration = Duration::from_secs(45);

/// Put into a request's extensions, it learns the answer's protocol, which kube's client does not pass on.
#[derive(Clone, Default)]
pub(super) struct ProtocolProbe {
    has_pings: Arc<AtomicBool>,
}

impl ProtocolProbe {
    pub fn record(&self, version: Version) {
        self.has_pings
            .store(version == Version::HTTP_2, Ordering::Relaxed);
    }

    /// How long the next watch is to last, by the last answer's protocol.
    pub fn watch_duration(&self) -> Duration {
        if self.has_pings.load(Ordering::Relaxed) {
            return Duration::from_secs(fastrand::u64(LONG_WATCH_SECONDS));
        }
        SHORT_WATCH
    }
}
