//! Refused inputs that a process may have read, and that no reload can take from it.

use std::{collections::BTreeSet, ops::RangeInclusive};

use configurator_config::Process;
use serde::{Deserialize, Serialize};

use crate::{Inputs, work_item::WorkItem};

/// The journal stores it as it serializes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Exposure {
    items: BTreeSet<WorkItem>,
    /// Only a process that started within these clock ticks since boot can have read them.
    start_ticks: RangeInclusive<u64>,
    /// Whether such a process is running.
    is_live: bool,
}

impl Exposure {
    pub fn add(known: &mut Option<Self>, items: Vec<WorkItem>, start_ticks: RangeInclusive<u64>) {
        let exposure = known.get_or_insert_with(|| Self {
            items: BTreeSet::new(),
            start_ticks: start_ticks.clone(),
            is_live: false,
        });
        exposure.items.extend(items);
        let first_tick = *start_ticks.start().min(exposure.start_ticks.start());
        let last_tick = *start_ticks.end().max(exposure.start_ticks.end());
        exposure.start_ticks = first_tick..=last_tick;
    }

    /// Tells whether it is over, since the app has started with the good files.
    pub fn observe(&mut self, inputs: &Inputs) -> bool {
        // By now the files of a change that was cut short are back.
        let last_tick = inputs.ticks.min(*self.start_ticks.end());
        self.start_ticks = *self.start_ticks.start()..=last_tick;
        let process = inputs.process.as_ref();
        let mut starts = process.into_iter().flat_map(Process::start_ticks);
        self.is_live = starts.any(|tick| self.start_ticks.contains(&tick));
        process.is_some() && !self.is_live
    }

    /// Forgets the items that have now passed. Tells whether none is left.
    pub fn accept(&mut self, passed: &[WorkItem]) -> bool {
        for item in passed {
            self.items.remove(item);
            // A sidecar that has just started takes each source whole.
            if let WorkItem::Source {
                name, object: None, ..
            } = item
            {
                self.items.retain(|item| item.source_name() != Some(name));
            }
        }
        self.items.is_empty()
    }

    /// What the running process may have read.
    pub fn live_items(&self) -> impl Iterator<Item = &WorkItem> {
        self.items.iter().filter(|_| self.is_live)
    }
}
