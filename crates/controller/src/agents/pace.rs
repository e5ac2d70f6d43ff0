//! Decides when a dead agent gets a successor. It goes by the pod's containers, so a new leader keeps the count.

use std::time::Duration;

use configurator_util::time::Backoff;

/// Each successor's container stays in the pod's spec for good.
pub const MAX_SUCCESSORS: usize = 8;
const BACKOFF: Backoff = Backoff {
    first: Duration::from_secs(10),
    max: Duration::from_secs(300),
};

/// `None` once enough have been tried.
pub fn delay_after(successors_tried: usize) -> Option<Duration> {
    match successors_tried {
        0 => Some(Duration::ZERO),
        1..MAX_SUCCESSORS => Some(BACKOFF.delay(successors_tried as u32)),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn successors_come_ever_later_and_then_stop() {
        let delays = (0..100).filter_map(delay_after);
        let seconds: Vec<u64> = delays.map(|delay| delay.as_secs()).collect();
        assert_eq!(seconds, [0, 10, 20, 40, 80, 160, 300, 300]);
    }
}
