//! Decides which work items are tried next, and remembers what has failed.
//!
//! 1. New items are tried at once, together (`select`).
//! 2. A batch that fails is halved until the items that fail alone are found (`search`).
//! 3. Such an item is retried with a backoff (`entry`).
//! 4. Failed items are tried together, and again after each change that passes (`combinations`).
//! 5. Each of these tries that disturbs the app and fails is paid from the item's `budget`.
//! 6. What was refused stays out of the files while the app may be reading them (`starting`).

mod batch;
mod budget;
mod combinations;
mod entry;
mod queue;
mod record;
mod search;
mod select;
mod starting;

pub use batch::{Batch, BatchKind};
pub(crate) use budget::Budget;
pub(crate) use entry::{BACKOFF, RetryEntry, Schedule};
pub(crate) use queue::RetryQueue;
