//! What an expiry does to a rollout. Pods undo the values by themselves, since each Generic carries its own expiry.

use configurator_api::rollout::{Reason, RolloutStatus};
use jiff::Timestamp;

use super::{
    Inputs,
    fleet::Fleet,
    lifecycle::{failure, forget_stable, is_stable, roll_back, start},
};

/// A value that has expired comes back only through the steps, however it is given more time.
pub fn notice(status: &mut RolloutStatus, inputs: Inputs) {
    let has_expired = inputs.rollout.has_expired(inputs.now);
    if has_expired && is_stable(status) {
        return;
    }
    let is_expired = |name: &String| {
        let owned = inputs.own_generic(name);
        owned.is_some_and(|owned| owned.generic.has_expired(inputs.now))
    };
    if has_expired || status.generics.iter().any(is_expired) {
        let message = "it expired before it was complete";
        roll_back(status, failure(Reason::Expired, message, inputs.now));
    }
    let mut has_lapsed = was_cut_short(status);
    if status.stable_generic.iter().any(is_expired) {
        has_lapsed |= is_stable(status);
        forget_stable(status);
    }
    if has_lapsed && !has_expired {
        start(status, inputs);
    }
}

fn was_cut_short(status: &RolloutStatus) -> bool {
    let failure = status.failure.as_ref();
    failure.is_some_and(|failure| failure.reason == Reason::Expired.to_string())
}

/// When the spec expires, and when the stable revision does.
pub fn times(fleet: &Fleet) -> impl Iterator<Item = Timestamp> {
    let of_stable = fleet
        .stable
        .and_then(|stable| stable.generic.expiry.clone().ok()?);
    [fleet.inputs.rollout.expires_at(), of_stable]
        .into_iter()
        .flatten()
}
