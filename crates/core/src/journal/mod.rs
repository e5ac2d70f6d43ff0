//! The format in which a service's state outlives the sidecar.
//!
//! The stored format (`v1`, `extras`) has types of its own, except for a few that say so. `encode` and
//! `decode` convert at this edge, so that the rest of the core is free to change.

mod decode;
mod document;
mod encode;
mod encoded;
mod extras;
mod v1;

pub use document::{Document, VERSION, version_of};
pub(crate) use encoded::Encoded;
