//! What keeps this program from its work, such as a watch that is down, for the health probes to report.

use std::{
    collections::BTreeMap,
    sync::atomic::{AtomicU64, Ordering},
    time::Duration,
};

use parking_lot::Mutex;
use tokio::time::Instant;

/// Longer than it takes every watch to notice that an outage has begun.
const LASTING_AFTER: Duration = Duration::from_secs(150);

static NEXT_ID: AtomicU64 = AtomicU64::new(0);
static FAULTS: Mutex<BTreeMap<u64, Fault>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct Fault {
    message: String,
    /// Since when the API server is known to have been up, so that no outage explains the fault.
    server_up_since: Option<Instant>,
}

/// The cause of any one fault.
pub fn current_fault() -> Option<String> {
    FAULTS
        .lock()
        .values()
        .next()
        .map(|fault| fault.message.clone())
}

/// The cause of a fault that has lasted for minutes while the API server was up.
pub fn lasting_fault() -> Option<String> {
    for fault in FAULTS.lock().values() {
        if let Some(since) = fault.server_up_since
            && since.elapsed() >= LASTING_AFTER
        {
            return Some(fault.message.clone());
        }
    }
    None
}

/// Holds the fault of one part of the program, if it has one. Dropping it ends the fault.
pub struct FaultSlot(u64);

impl Default for FaultSlot {
    fn default() -> Self {
        Self(NEXT_ID.fetch_add(1, Ordering::Relaxed))
    }
}

impl FaultSlot {
    pub fn set(&self, message: &str) {
        let fault = Fault {
            message: message.to_owned(),
            server_up_since: None,
        };
        FAULTS.lock().insert(self.0, fault);
    }

    /// Like [`Self::set`], for a fault that is known not to come from an outage.
    pub(super) fn set_with_server_up(&self, message: &str) {
        let mut faults = FAULTS.lock();
        let fault = faults.entry(self.0).or_default();
        fault.message = message.to_owned();
        fault.server_up_since.get_or_insert_with(Instant::now);
    }

    pub fn set_or_clear(&self, message: Option<&str>) {
        match message {
            Some(message) => self.set(message),
            None => self.clear(),
        }
    }

    pub(super) fn message(&self) -> Option<String> {
        Some(FAULTS.lock().get(&self.0)?.message.clone())
    }

    pub fn clear(&self) {
        FAULTS.lock().remove(&self.0);
    }
}

impl Drop for FaultSlot {
    fn drop(&mut self) {
        self.clear();
    }
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn only_a_fault_that_no_outage_explains_becomes_a_lasting_one() {
        let slot = FaultSlot::default();
        slot.set_with_server_up("no answer");
        slot.set("unreachable");
        sleep(LASTING_AFTER * 10).await;
        assert_eq!(current_fault().as_deref(), Some("unreachable"));
        assert_eq!(lasting_fault(), None);

        for _ in 0..2 {
            slot.set_with_server_up("forbidden");
            assert_eq!(lasting_fault(), None);
            sleep(LASTING_AFTER / 2).await;
        }
        assert_eq!(lasting_fault().as_deref(), Some("forbidden"));

        drop(slot);
        assert_eq!(current_fault(), None);
    }
}
