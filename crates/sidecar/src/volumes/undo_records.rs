//! Reads a service's undo records in each round, and keeps them in step with what it has set.

use std::{collections::BTreeMap, path::Path, time::Instant};

use configurator_core::{
    Inputs, State,
    undo_record::{Place, Record, Records, edited_files, has_values_stored_by_app},
};

use super::{
    app_volumes::AppVolumes,
    mounts::{ends_with_pod, resolve},
    record_store::RecordStore,
};

pub struct UndoRecords {
    /// Whether the journal is known to last as long as an emptyDir, so that a file on one needs no record.
    has_journal_on_volume: bool,
    places: BTreeMap<Place, Kept>,
    app_volumes: AppVolumes,
    /// What this pod had set when the round began.
    held: Records,
}

struct Kept {
    store: RecordStore,
    /// What it held when the round began. A change that is rolled back leaves that again.
    found: Record,
    written: Record,
    problem: Option<String>,
}

impl UndoRecords {
    pub fn new(state_dir: Option<&Path>) -> Self {
        Self {
            has_journal_on_volume: state_dir.is_some_and(ends_with_pod),
            places: BTreeMap::new(),
            app_volumes: AppVolumes::default(),
            held: Records::new(),
        }
    }

    /// To be called with the edited files locked.
    pub fn read(&mut self, inputs: &Inputs) -> Records {
        let mut stores = BTreeMap::new();
        for (path, _) in edited_files(inputs) {
            if !(self.has_journal_on_volume && ends_with_pod(path)) {
                stores.insert(
                    Place::File(path.clone()),
                    RecordStore::beside(&resolve(path)),
                );
            }
        }
        let has_app_values =
            self.held.contains_key(&Place::App) || has_values_stored_by_app(&inputs.service);
        if has_app_values {
            stores.insert(Place::App, self.app_volumes.store(inputs));
        }

        self.places.clear();
        let mut records = Records::new();
        for (place, store) in stores {
            let read = store.read();
            let found = read.clone().unwrap_or_default();
            records.insert(place.clone(), found.clone());
            let kept = Kept {
                store,
                written: found.clone(),
                found,
                problem: read.err(),
            };
            self.places.insert(place, kept);
        }
        records
    }

    /// For the state that the round plans from.
    pub fn begin(&mut self, state: &State) {
        self.held = state.held_records();
    }

    /// A record that cannot be written holds up no change, since this pod has its journal.
    pub fn write(&mut self, state: &State) {
        if self.places.is_empty() {
            return;
        }
        let held = state.held_records();
        let none = Record::default();
        for (place, kept) in &mut self.places {
            let before = self.held.get(place).unwrap_or(&none);
            let record = kept.found.updated(before, held.get(place).unwrap_or(&none));
            if record == kept.written {
                continue;
            }
            kept.problem = kept.store.write(&record).err().map(|error| {
                format!("another pod could not undo what is set, since the undo record cannot be written: {error}")
            });
            kept.written = record;
        }
    }

    pub fn next_look(&self, now: Instant) -> Option<Instant> {
        self.app_volumes.next_look(now)
    }

    pub fn problems(&self) -> impl Iterator<Item = &String> {
        self.places
            .values()
            .filter_map(|kept| kept.problem.as_ref())
    }
}
