//! The commands that an operator runs, such as `set`, `status`, `inject` and `doctor`. Each has a module in `commands`,
//! and the other modules are what they share.
//!
//! They read the pods' reports and not a Generic's status, so they work without the controller.

mod cluster;
mod commands;
mod consent;
mod edit;
mod live_cluster;
mod live_index;
mod not_found;
mod notice;
mod output;
mod rights;
mod view;
mod workload;

pub use cluster::ClusterOptions;
pub use commands::{
    complete::{Question, Wanted, complete},
    doctor::{DoctorOptions, Target as DoctorTarget, doctor},
    history::history,
    inject,
    knobs::knobs,
    reapply::reapply,
    rollout::{RolloutOptions, StepOptions, request_of_rollout, rollout_status},
    set::{ExtendOptions, SetOptions, extend, set, set_in_steps},
    status::{StatusOptions, status},
    unset::{UnsetOptions, UnsetTarget, unset},
};
pub use output::{escape::escape_for_terminal, format::Width};
pub use view::ViewOptions;
pub use workload::{Workload, is_pod_kind};
