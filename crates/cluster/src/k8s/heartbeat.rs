//! Notices a watch that has died behind a proxy, which answers HTTP/2 pings itself.
//!
//! Only a word from the API server shows that a watch is alive. A watch has a heartbeat if such a word is due: it has
//! had a bookmark, and so gets one each minute, or it is so short that its end is due. The server sends no bookmark
//! until something of that kind has changed, and none for a kind that it does not cache.
//!
//! Making every watch short would cost too many requests. So one watch is made short when none has a heartbeat, and
//! the watches that have none fail together with any that misses its own.

use std::{ops::Range, sync::LazyLock, time::Duration};

use tokio::{sync::watch, time::sleep};

/// Allows for one lost bookmark.
const HEARTBEAT_INTERVAL: Duration = Duration::from_secs(130);
/// How much later than due a word may come.
pub(super) const MAX_WATCH_OVERRUN: Duration = Duration::from_secs(5);
/// The API server's own default.
const LONG_WATCH_SECONDS: Range<u64> = 1800..3600;
/// Over HTTP/1 each watch has a connection of its own, and there are no pings.
const HTTP1_WATCH: Duration = Duration::from_secs(45);

/// Of all watches in this process.
static HEARTBEATS: LazyLock<watch::Sender<Heartbeats>> = LazyLock::new(watch::Sender::default);

#[derive(Default)]
struct Heartbeats {
    /// How many open watches have one.
    watches: usize,
    missed: u64,
    renewals: u64,
}

/// How often a watch has been renewed only to have a heartbeat. Each renewal is a request.
pub fn heartbeat_renewals() -> u64 {
    HEARTBEATS.borrow().renewals
}

/// Whether some watch would have failed by now, had the API server been down for long.
pub(super) fn any_heartbeat() -> bool {
    HEARTBEATS.borrow().watches > 0
}

/// Why a watch must not be read any further.
#[derive(Debug, PartialEq)]
pub(super) enum Silence {
    /// This watch, or one that it relied on, has missed its heartbeat.
    Dead,
    /// The last watch with a heartbeat has ended, so this one must be opened again.
    Unmonitored,
}

/// Monitors one watch, from before it is opened.
pub(super) struct Monitor {
    /// After how long the server is asked to end the watch.
    pub duration: Duration,
    has_heartbeat: bool,
    missed_before: u64,
}

impl Monitor {
    pub fn new(is_http2: bool) -> Self {
        let duration = if !is_http2 {
            HTTP1_WATCH
        } else if any_heartbeat() {
            Duration::from_secs(fastrand::u64(LONG_WATCH_SECONDS))
        } else {
            HEARTBEAT_INTERVAL
        };
        let mut monitor = Self {
            duration,
            has_heartbeat: false,
            missed_before: HEARTBEATS.borrow().missed,
        };
        if duration <= HEARTBEAT_INTERVAL {
            monitor.expect_heartbeat();
        }
        monitor
    }

    pub fn expect_heartbeat(&mut self) {
        if self.has_heartbeat {
            return;
        }
        self.has_heartbeat = true;
        HEARTBEATS.send_if_modified(|all| {
            all.watches += 1;
            // Nobody waits for this, and waking every watch for each would cost the square of their number.
            false
        });
    }

    pub fn record_end_on_time(&self) {
        if self.duration == HEARTBEAT_INTERVAL {
            HEARTBEATS.send_modify(|all| all.renewals += 1);
        }
    }

    /// Ends when the watch, which has said nothing since this was called, is not to be trusted any longer.
    pub async fn silence(&self) -> Silence {
        let due = if self.has_heartbeat {
            self.duration.min(HEARTBEAT_INTERVAL)
        } else {
            self.duration
        };
        let missed_so_far = HEARTBEATS.borrow().missed;
        tokio::select! {
            () = sleep(due + MAX_WATCH_OVERRUN) => {
                // The watches of one dead link get here one by one. Only the first counts, or each would fail those
                // that have been opened anew since.
                if HEARTBEATS.borrow().missed == missed_so_far {
                    HEARTBEATS.send_modify(|all| all.missed += 1);
                }
                Silence::Dead
            }
            silence = self.silence_of_others(), if !self.has_heartbeat => silence,
        }
    }

    async fn silence_of_others(&self) -> Silence {
        let has_missed = |all: &Heartbeats| all.missed > self.missed_before;
        let mut heartbeats = HEARTBEATS.subscribe();
        let loss = heartbeats.wait_for(|all| has_missed(all) || all.watches == 0);
        match loss.await {
            Ok(all) if has_missed(&all) => Silence::Dead,
            _ => Silence::Unmonitored,
        }
    }
}

impl Drop for Monitor {
    fn drop(&mut self) {
        if self.has_heartbeat {
            HEARTBEATS.send_if_modified(|all| {
                all.watches -= 1;
                all.watches == 0
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::{Instant, timeout};

    use super::*;

    /// One test, since the watches of a process rely on each other.
    #[tokio::test(start_paused = true)]
    async fn one_watch_is_short_until_another_has_bookmarks_and_the_rest_fail_with_it() {
        let first = Monitor::new(true);
        let mut bookmarked = Monitor::new(true);
        let quiet = Monitor::new(true);
        assert_eq!(first.duration, HEARTBEAT_INTERVAL);
        assert!(LONG_WATCH_SECONDS.contains(&quiet.duration.as_secs()));
        assert!(timeout(quiet.duration, quiet.silence()).await.is_err());

        bookmarked.expect_heartbeat();
        drop(first);
        let renewed = Monitor::new(true);
        assert!(LONG_WATCH_SECONDS.contains(&renewed.duration.as_secs()));

        let last_bookmark = Instant::now();
        let silences = tokio::join!(bookmarked.silence(), quiet.silence());
        assert_eq!(silences, (Silence::Dead, Silence::Dead));
        assert_eq!(last_bookmark.elapsed().as_secs(), 135);

        let mut also_bookmarked = renewed;
        also_bookmarked.expect_heartbeat();
        let missed_before = HEARTBEATS.borrow().missed;
        tokio::join!(bookmarked.silence(), also_bookmarked.silence());
        assert_eq!(HEARTBEATS.borrow().missed, missed_before + 1);

        let later = Monitor::new(true);
        drop((bookmarked, also_bookmarked));
        assert_eq!(later.silence().await, Silence::Unmonitored);
    }
}
