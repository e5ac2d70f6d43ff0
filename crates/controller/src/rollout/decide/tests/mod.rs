//! The decision, in a simulated namespace. `situations` are told by hand, and `random` ones are drawn from seeds.

mod random;
mod situations;
mod verdicts;
mod world;

const SEEDS: u64 = 100;

/// `ROLLOUT_SEEDS` asks for another number.
fn seeds() -> std::ops::Range<u64> {
    0..std::env::var("ROLLOUT_SEEDS").map_or(SEEDS, |text| text.parse().unwrap())
}
