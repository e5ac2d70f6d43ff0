//! What the services tell the copies: the keys that each has set.

use std::collections::BTreeMap;

use configurator_core::SetKey;
use parking_lot::Mutex;

/// By service. A service changes its entry only while it holds the locks of its copies.
#[derive(Default)]
pub struct KeysInEffect(Mutex<BTreeMap<String, Vec<SetKey>>>);

impl KeysInEffect {
    pub fn set(&self, service: &str, keys: Vec<SetKey>) {
        self.0.lock().insert(service.to_owned(), keys);
    }

    pub fn all(&self) -> Vec<SetKey> {
        self.0.lock().values().flatten().cloned().collect()
    }

    pub fn of_others(&self, service: &str) -> Vec<SetKey> {
        let services = self.0.lock();
        let others = services.iter().filter(|(name, _)| *name != service);
        others.flat_map(|(_, keys)| keys).cloned().collect()
    }
}
