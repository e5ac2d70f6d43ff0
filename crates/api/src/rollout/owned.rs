//! How the Generics that a ConfigRollout owns are marked and named. Each also has the rollout as its controlling owner.

use configurator_util::{digest::Digest, text::head};

/// Holds the rollout's name.
pub const ROLLOUT_LABEL: &str = "rtcfg.dvext.io/rollout";
/// Holds the revision whose parameters the Generic sets.
pub const REVISION_LABEL: &str = "rtcfg.dvext.io/revision";

pub(super) const REVISION_DIGITS: usize = 8;
const SUFFIX_DIGITS: usize = 6;

/// Such as `checkout-tuning-5c1f09ab-03be71`. A revision on many pods has several Generics, told apart by `shard`.
///
/// The suffix keeps what is left of an earlier attempt, or of a deleted namesake, from being taken for this one's.
pub fn generic_name(
    rollout: &str,
    uid: &str,
    revision: &str,
    attempt: u32,
    shard: usize,
) -> String {
    let digest = Digest::of_all([uid, &attempt.to_string(), &shard.to_string()]).short();
    format!("{rollout}-{revision}-{}", head(&digest, SUFFIX_DIGITS))
}

/// The revision in the name of a Generic, if it is one of this rollout's. A report has only the name of a deleted one.
pub fn revision_in_name<'a>(generic: &'a str, rollout: &str) -> Option<&'a str> {
    let rest = generic.strip_prefix(rollout)?.strip_prefix('-')?;
    let (revision, suffix) = rest.split_once('-')?;
    let is_hex = |text: &str, digits: usize| {
        text.len() == digits && text.bytes().all(|byte| byte.is_ascii_hexdigit())
    };
    if is_hex(revision, REVISION_DIGITS) && is_hex(suffix, SUFFIX_DIGITS) {
        Some(revision)
    } else {
        None
    }
}
