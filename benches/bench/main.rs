//! Measures the release binary on a real API server, beside a bare watch and a kubectl loop. Run it with `make bench`.
//!
//! It prints the tables of docs/reference/performance.md and draws its plot.

#![allow(clippy::unwrap_used)]

#[path = "../../tests/support/mod.rs"]
mod support;

mod attach;
mod contender;
mod controller;
mod cpu;
mod edits;
mod figures;
mod fleet;
mod footprint;
mod latency;
mod loads;
mod pipe;
mod plot;
mod raw_client;
mod reloader;
mod rollout;
mod sources;
mod traffic;

/// This part runs only if it is named, since it needs another cluster than the rest.
const NEEDS_NODE: &str = "attach";
const PARTS: [(&str, fn()); 12] = [
    ("latency", latency::measure),
    ("start", footprint::start),
    ("memory", footprint::memory),
    ("sources", sources::measure),
    ("edits", edits::measure),
    ("loads", loads::measure),
    ("fleet", fleet::measure),
    ("idle", fleet::idle),
    ("controller", controller::measure),
    ("rollout", rollout::measure),
    ("reloader", reloader::measure),
    (NEEDS_NODE, attach::measure),
];

fn main() {
    // Cargo passes flags of its own, such as `--bench`.
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let names = PARTS.map(|(name, _measure)| name);
    for word in &wanted {
        assert!(names.contains(&word.as_str()), "the parts are {names:?}");
    }

    for (name, measure) in PARTS {
        let is_default = wanted.is_empty() && name != NEEDS_NODE;
        if is_default || wanted.iter().any(|word| word == name) {
            println!("\n## {name}\n");
            measure();
        }
    }
}
