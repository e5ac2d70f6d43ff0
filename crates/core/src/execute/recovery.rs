//! Rolls back the files of a change that the sidecar's death cut short.

use tracing::warn;

use super::effects::Effects;
use crate::State;

/// Runs before the first plan. What that change wrote has never passed, and could make the `check` of another change
/// pass or fail. Only the backup can replace it, since the journal holds no copy of most sources.
pub fn restore_backups(effects: &mut impl Effects, state: &State) {
    for (entry, path) in state.applied.files_with_backups() {
        // The file stays unknown, so the next change that writes it tries the backup again.
        if let Err(failure) = effects.restore_backup(entry, path) {
            warn!("{failure}");
        }
    }
}
