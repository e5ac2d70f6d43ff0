//! The secrets that one service's inputs do not show: those of other services, and those from before a rotation.
//! Also which mounts only look like a Secret's.

use std::{
    collections::VecDeque,
    path::{Path, PathBuf},
    sync::{Arc, Weak},
};

use configurator_core::{Inputs, SourceCache};
use parking_lot::Mutex;

const MAX_EARLIER_VALUES: usize = 64;
/// Longer ones are tokens, which are rotated every hour and would crowd out the passwords.
const MAX_EARLIER_VALUE_BYTES: usize = 256;

static SECRET_SOURCES: Mutex<Vec<Weak<SourceCache>>> = Mutex::new(Vec::new());
/// The oldest first.
static EARLIER_VALUES: Mutex<VecDeque<String>> = Mutex::new(VecDeque::new());
/// The path of each copy of a mount, and that of its base.
static COPIES: Mutex<Vec<(PathBuf, PathBuf)>> = Mutex::new(Vec::new());

/// A copy is kept in memory whatever it holds, so only its base tells whether it holds secrets.
pub fn note_copy(copy: &Path, base: &Path) {
    COPIES.lock().push((copy.to_owned(), base.to_owned()));
}

pub(super) fn base_of_copy(path: &Path) -> Option<PathBuf> {
    let copies = COPIES.lock();
    let (_, base) = copies.iter().find(|(copy, _)| copy == path)?;
    Some(base.clone())
}

/// Makes a service's Secret sources known to the others, whose commands may read the files that it writes.
pub fn share_sources(inputs: &Inputs) {
    for (origin, cache) in &inputs.sources {
        if origin.is_secret() {
            let cache = Arc::downgrade(cache);
            let mut sources = SECRET_SOURCES.lock();
            sources.retain(|known| known.strong_count() > 0 && !known.ptr_eq(&cache));
            sources.push(cache);
        }
    }
}

pub(super) fn secret_sources() -> Vec<Arc<SourceCache>> {
    SECRET_SOURCES
        .lock()
        .iter()
        .filter_map(Weak::upgrade)
        .collect()
}

/// Notes the values that are secrets now, and gives those that only were before.
pub(super) fn exchange_values<'a>(
    current: impl Iterator<Item = &'a String> + Clone,
) -> Vec<String> {
    let mut values = EARLIER_VALUES.lock();
    values.retain(|earlier| current.clone().all(|value| value != earlier));
    let earlier = values.iter().cloned().collect();
    values.extend(
        current
            .filter(|value| value.len() <= MAX_EARLIER_VALUE_BYTES)
            .cloned(),
    );
    let excess = values.len().saturating_sub(MAX_EARLIER_VALUES);
    values.drain(..excess);
    earlier
}
