//! Decides when an expired Generic is deleted.

use std::time::Duration;

use configurator_api::{Generic, report::GenericState, status::Tally};
use configurator_util::time::after;
use jiff::Timestamp;

/// When the Generic is to go, if it is one that `set` made, and no pod has anything of it left to undo by then.
pub fn deletion_time(
    generic: &Generic,
    tally: &Tally,
    keep_for: Duration,
    now: Timestamp,
) -> Option<Timestamp> {
    let Ok(Some(expiry)) = generic.expiry else {
        return None;
    };
    if !generic.author.is_ad_hoc {
        return None;
    }
    let due = after(expiry, keep_for);
    // While an undo is stuck, the Generic is the best record of what is wrong.
    let is_undone = tally.count(GenericState::Expired) == tally.total();
    (due > now || is_undone).then_some(due)
}
