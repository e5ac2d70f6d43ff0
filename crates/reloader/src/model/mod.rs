//! What the reloader keeps of the cluster's objects, and how it is parsed from their JSON. No I/O.

mod csi_mount;
mod hash;
mod name_patterns;
mod pod_template;
mod record;
mod rollout;
mod rule;
mod source;
mod workload;

pub use csi_mount::CsiMount;
pub use hash::{fingerprint, reloader_hash};
pub use record::{
    FORMAT_VERSION, RECORD_ANNOTATION, REPLACES_ANNOTATION, Seen, SeenByType, SeenRecord,
    SeenSources, StoredFormatError, parse_stored,
};
pub use rollout::RolloutLimit;
pub use rule::ReloadRule;
pub use source::{KeySelection, SourceDigests, SourceMetadata};
pub use workload::{Handling, PauseState, Workload};
