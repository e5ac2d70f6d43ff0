//! Decides which work items are tried next, and remembers what has failed.
//!
//! 1. New items are tried at once, together.
//! 2. A batch that fails is halved until the items that fail alone are found (`search`).
//! 3. Such an item is retried with a backoff, as the stage of its failure allows (`entry`).
//! 4. Failed items are tried together, and again after each change that passes (`combinations`).
//! 5. That never repeats a change which disturbed the app and failed (`known_failures`), and
//!    brings an item that did back less and less often (`Rejoins`).
//! 6. An app that has restarted and stayed up is given what it refused once more (`restart`).

mod batch;
mod combinations;
mod entry;
mod known_failures;
mod queue;
mod record;
mod restart;
mod search;
mod select;

pub use batch::{Batch, BatchKind};
pub(super) use entry::BACKOFF;
pub use entry::{Rejoins, RetryEntry, Schedule};
pub use known_failures::{KnownFailure, KnownFailures, Repeat};
pub use queue::{RetryMemory, RetryQueue};
pub(super) use restart::CRASH_WINDOW;
pub use restart::{RestartRetry, RestartTracker};
