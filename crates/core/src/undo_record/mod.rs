//! What undoes a value that outlives the pod, kept on the volume that holds the value.
//!
//! The journal ends with its pod, and knows nothing of other pods that share a file. A record is what they all go by.
//! Whoever sets a value adds an entry, and whoever undoes it removes the entry. If the entry's Generic has gone and
//! its pod has too, any pod that finds the entry adopts it, and then undoes it as its own.

mod adopt;
mod entry;
mod held;
mod key_changes;
mod keys;
mod observe;
mod reported;

pub use entry::{Place, Record, Records};
pub use held::{edited_files, has_lasting_values, has_values_stored_by_app};
pub use key_changes::KeyChanges;
pub(crate) use keys::KeyNotes;
pub(crate) use observe::{RecordTracker, next_expiry_on_other_pods, recorded_values};
pub use reported::ReportedValue;
