//! The clock that processes' start times are given in, and what tells one run of that clock from the next.

use std::time::Duration;

use rustix::time::{ClockId, clock_gettime};

use super::proc::stat;

const NANOS_PER_SECOND: u64 = 1_000_000_000;

/// Clock ticks since boot.
pub fn ticks() -> u64 {
    let now = clock_gettime(ClockId::Boottime);
    let rate = procfs::ticks_per_second();
    now.tv_sec as u64 * rate + now.tv_nsec as u64 * rate / NANOS_PER_SECOND
}

/// Waits until `tick` is over, so that a process which starts next is seen to have started after it.
pub async fn outlast(tick: u64) {
    while let Some(ticks_left) = tick.checked_sub(ticks()) {
        let millis = ticks_left * 1000 / procfs::ticks_per_second();
        tokio::time::sleep(Duration::from_millis(millis.max(1))).await;
    }
}

/// Whether this program is PID 1.
pub fn is_init() -> bool {
    std::process::id() == 1
}

/// Names this boot, and in it this run of PID 1, unless that is this program or cannot be seen.
pub fn init_identity() -> String {
    let boot_id = procfs::sys::kernel::random::boot_id().unwrap_or_default();
    let started = match stat(1) {
        Some(init) if !is_init() => init.starttime,
        _ => 0,
    };
    format!("{}/{started}", boot_id.trim())
}
