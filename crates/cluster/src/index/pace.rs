//! Keeps the work on a fleet in line with its size.
//!
//! Each pod's report is an update, and a status is worked out from all pods. Doing that for each update would cost the
//! square of the fleet. So each look at the fleet is followed by a rest, in which the next updates gather.

use std::time::Duration;

/// So that looks take a twentieth of the time at most. A small fleet's rest is too short to notice.
const REST_PER_WORK: u32 = 19;
/// A look can also take long because the program did not get the CPU.
const MAX_REST: Duration = Duration::from_millis(500);

pub fn rest_after(work: Duration) -> Duration {
    work.saturating_mul(REST_PER_WORK).min(MAX_REST)
}
