//! All that a service remembers between two changes, and how each event changes it.

mod commit;
mod drift;
mod observe;
mod reapply;
mod record;
mod types;

pub use types::State;
