//! Measures the release binary on a real API server, beside the last release, a bare watch and a kubectl loop.
//!
//! Run it with `make bench`. It prints the tables of docs/reference/performance.md and draws its plot.

#![allow(clippy::unwrap_used)]

#[path = "../../tests/support/mod.rs"]
mod support;

mod attach;
mod commands;
mod contender;
mod controller;
mod copies;
mod cpu;
mod features;
mod figures;
mod fleet;
mod growth;
mod inject;
mod latency;
mod memory;
mod offer;
mod pipe;
mod plot;
mod raw_client;
mod reloader;
mod rollout;
mod simulated;
mod sources;
mod start;
mod traffic;

/// These parts run only if they are named. One needs another cluster than the rest, and one only waits for minutes.
const ONLY_BY_NAME: [&str; 2] = ["attach", "idle"];
/// Each prints a table of its own.
const PARTS: &[(&str, fn())] = &[
    ("latency", latency::measure),
    ("start", start::measure),
    ("memory", memory::measure),
    ("offer", offer::measure),
    ("sources", sources::measure),
    ("fleet", fleet::measure),
    ("idle", fleet::idle),
    ("watch", commands::idle_watch),
    ("rollback", rollout::time_rollbacks),
    ("reloader", reloader::measure),
    ("attach", attach::measure),
];

/// The part that is all rows of [`GROWTH`], in one table.
const ALL_ROWS: &str = "growth";
const GROWTH: &[&[growth::Row]] = &[
    // What one pod or one command does.
    copies::ROWS,
    features::ROWS,
    inject::ROWS,
    // What a fleet costs.
    controller::ROWS,
    rollout::ROWS,
    commands::ROWS,
    reloader::ROWS,
];

fn main() {
    // Cargo passes flags of its own, such as `--bench`.
    let wanted: Vec<String> = std::env::args()
        .skip(1)
        .filter(|word| !word.starts_with('-'))
        .collect();
    let mut rows: Vec<&growth::Row> = GROWTH.iter().copied().flatten().collect();

    let mut names = vec![ALL_ROWS];
    names.extend(PARTS.iter().map(|(name, _measure)| name));
    names.extend(rows.iter().map(|row| row.name));
    for word in &wanted {
        assert!(
            names.contains(&word.as_str()),
            "the parts and rows are {names:?}"
        );
    }
    let is_wanted = |name: &str| {
        let is_default = wanted.is_empty() && !ONLY_BY_NAME.contains(&name);
        is_default || wanted.iter().any(|word| word == name)
    };

    for (name, measure) in PARTS {
        if is_wanted(name) {
            println!("\n## {name}\n");
            measure();
        }
    }
    rows.retain(|row| is_wanted(ALL_ROWS) || is_wanted(row.name));
    if !rows.is_empty() {
        println!("\n## {ALL_ROWS}\n");
        growth::print_table(&rows);
    }
}
