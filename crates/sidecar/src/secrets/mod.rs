//! Keeps passwords out of messages, whether they came in a variable, a mounted Secret or a local path.
//!
//! The sidecar cannot read its pod's spec, so `gather` looks for secrets where Kubernetes puts them, `judge` tells which
//! texts to treat as such, and `redact` takes them out. Nothing is gathered until there is a message to check.

mod gather;
mod judge;
mod memory;
mod redact;
mod remembered;
#[cfg(test)]
mod tests;

pub use gather::LazySecrets;
pub use memory::{note_copy, share_sources};
pub use redact::Secrets;
pub use remembered::forget_remembered;
