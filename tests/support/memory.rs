//! What a pod's commands remember in /dev/shm, which goes with a real pod and so must go with a test's.

use std::fs;

pub struct Memory(String);

impl Memory {
    pub fn of(namespace: &str, pod: &str) -> Self {
        Self(format!("/dev/shm/configurator_{namespace}_{pod}_"))
    }

    /// How the path of each of its folders starts.
    pub fn prefix(&self) -> &str {
        &self.0
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        for entry in fs::read_dir("/dev/shm").into_iter().flatten().flatten() {
            if entry.path().to_string_lossy().starts_with(&self.0) {
                let _ = fs::remove_dir_all(entry.path());
            }
        }
    }
}
