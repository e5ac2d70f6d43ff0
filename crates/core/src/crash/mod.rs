//! Takes a change out when the app cannot stay up with it, and gives it back if it was not the cause.
//!
//! 1. Each Generic in effect, and the latest change of the base inputs, is on `probation` until the
//!    app has started with it and stayed up (`generic`, `base`).
//! 2. Each exit of the app (`uptime`) counts against those that the app had at the time.
//! 3. At the second or third exit the applied state goes back (`blame`). Ordinary repairs then restore
//!    the files and the parameters, while a `hold` keeps the change out of the diff.
//! 4. What the app does without the change decides whether it gets it again.
//!
//! All times are since boot, which is the clock of a process's start, and outlives the sidecar.

mod base;
mod blame;
mod generic;
mod guard;
mod hold;
mod probation;
mod record;
mod uptime;

use std::time::Duration;

pub(crate) use guard::CrashGuard;
pub use uptime::ChildCrash;

/// An app that has been up for this long has started, and has survived what it was given.
pub(crate) const STABLE_UPTIME: Duration = Duration::from_secs(10);
/// The same for a slow app, such as a JVM or one that a liveness probe ends.
const PROVEN_UPTIME: Duration = Duration::from_secs(120);

/// Linux counts 100 clock ticks a second for all programs.
pub(crate) const TICKS_PER_SECOND: u64 = 100;

fn since_boot(ticks: u64) -> Duration {
    Duration::from_millis(ticks.saturating_mul(1000 / TICKS_PER_SECOND))
}
