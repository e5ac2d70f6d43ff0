//! Says how a service and its Generics stand.

mod copies;
mod crashes;
mod generic;
mod left_out;
mod offer;
mod originals;
mod service;
mod silent_app;
mod spellings;
mod unseen_files;
mod view;

use std::{collections::BTreeSet, sync::Arc};

use configurator_api::report::{GenericReport, ServiceReport};
pub use left_out::LeftOutObject;
use view::StatusView;

use crate::{diff::Diff, inputs::Inputs, readings::ReadingStatus, state::State};

#[derive(Clone, Debug, PartialEq)]
pub struct Status {
    pub service: ServiceReport,
    pub generics: Vec<GenericReport>,
    /// The uids of the Generics that have a version in effect.
    pub in_effect: BTreeSet<String>,
    /// What the first sync still lacks. While there is anything, the app should not start.
    pub not_ready: Vec<String>,
    pub left_out: Vec<LeftOutObject>,
    /// How many things the last drift check found changed.
    pub drifted: usize,
    /// Empty until the sidecar fills it in, since readings run beside the loop.
    pub readings: ReadingStatus,
    /// The JSON of the catalog that the service's report names.
    pub catalog: Option<Arc<str>>,
}

impl Status {
    pub fn new(inputs: &Inputs, state: &State, diff: &Diff) -> Self {
        let view = StatusView {
            inputs,
            state,
            diff,
        };
        let desired = state.desired.generics.values();
        let mut generics: Vec<_> = desired
            .map(|generic| view.generic_report(generic))
            .collect();
        generics.sort_by(|a, b| a.name.cmp(&b.name));
        Self {
            service: view.service_report(),
            generics,
            in_effect: state
                .applied
                .confirmed_generics()
                .map(|(uid, _)| uid.clone())
                .collect(),
            not_ready: view.not_ready(),
            left_out: view.left_out_objects(),
            drifted: state.drift.found.len(),
            readings: ReadingStatus::default(),
            catalog: view.catalog(),
        }
    }
}
