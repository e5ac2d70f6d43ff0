//! Several pods, as an operator sees them: through the controller, and through `set`, `unset`, `status` and `knobs`.

mod authors;
mod changed_by_hand;
mod collisions;
mod commands;
mod controller;
mod export;
mod first_reading;
pub mod get;
mod gitops;
mod helpers;
mod history;
mod incident;
mod originals;
mod read_back;
mod ready;
mod reapply;
mod redis_pod;
mod refusals;
mod rollout_commands;
mod rollout_trouble;
mod scripts;
mod sidecar_down;
mod targets;
mod temporary;
mod terminal;
mod web;
mod whole_truth;
