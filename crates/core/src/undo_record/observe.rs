//! Takes in the records that a round has read, and adopts the entries that are this pod's to undo.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    sync::Arc,
};

use configurator_api::{Generic, Scalar};
use jiff::Timestamp;

use super::{
    entry::{Entry, Place, Undo},
    held::{edited_files, has_lasting_values, place_of},
};
use crate::{
    Inputs, State,
    applied::{ParameterDefinition, PendingReload},
    desired::Applicability,
    work_item::WorkItem,
};

/// It is not stored.
#[derive(Clone, Debug, Default)]
pub(crate) struct RecordTracker {
    has_read_records: bool,
    /// The uids of Generics that are older than this pod's list, so that one which the list lacks is deleted. Another pod
    /// may act on a new Generic before this pod's watch has brought it.
    known_generics: BTreeSet<String>,
    /// Each uid and target is adopted once, since a record on a read-only volume never loses an entry.
    adopted: BTreeSet<(String, Vec<String>)>,
    /// The keys that only other pods have set in a file that this pod's app reads too, each with its parameter.
    keys_of_others: BTreeMap<(PathBuf, Vec<String>), String>,
}

impl State {
    pub(crate) fn observe_records(&mut self, inputs: &Inputs) {
        self.observe_edited_files(inputs);
        if !has_lasting_values(self.service()) {
            return;
        }
        self.note_known_generics(inputs);
        let has_lists = inputs.generics.is_some() && inputs.generics_of_other_pods.is_some();
        if has_lists && self.desired.listed && !self.desired.is_paused() {
            self.adopt_entries(inputs);
            self.follow_keys_of_others(inputs);
        }
    }

    pub(super) fn observe_edited_files(&mut self, inputs: &Inputs) {
        let checks_drift = self.service().drift.is_some();
        for (path, file) in edited_files(inputs) {
            let record = inputs.records.get(&place_of(path));
            self.applied
                .files
                .observe_content(path, &file.content, record, checks_drift);
        }
    }

    fn note_known_generics(&mut self, inputs: &Inputs) {
        let tracker = &mut self.records;
        let is_first_read = !std::mem::replace(&mut tracker.has_read_records, true);

        let listed = listed_generics(inputs).map(|generic| generic.uid.clone());
        let mut known: BTreeSet<String> = listed.collect();
        let mut adopted = BTreeSet::new();
        for (place, entry) in entries(inputs) {
            let uid = &entry.generic.uid;
            // The record of what an app stores is out of reach until the app runs.
            if is_first_read || *place == Place::App || tracker.known_generics.contains(uid) {
                known.insert(uid.clone());
            }
            adopted.extend(tracker.adopted.take(&(uid.clone(), entry.target())));
        }
        tracker.known_generics = known;
        tracker.adopted = adopted;
    }

    fn adopt_entries(&mut self, inputs: &Inputs) {
        let held = self.held_keys();
        let mut has_adopted = false;
        for (place, entry) in entries(inputs) {
            let is_ours_to_take = match place {
                Place::File(path) => {
                    !held.contains(&(path.clone(), entry.target()))
                        && self.is_left_behind(entry, inputs)
                }
                // Only this entry can tell the original, also of a value that is still wanted.
                Place::App => {
                    self.applied.parameters.get(&entry.parameter).is_none()
                        && (self.wants(&entry.generic.uid, &entry.parameter)
                            || self.is_left_behind(entry, inputs))
                }
            };
            let id = (entry.generic.uid.clone(), entry.target());
            if is_ours_to_take
                && entry.service == self.service().name
                && self.records.adopted.insert(id)
            {
                self.adopt_entry(place, entry, inputs);
                has_adopted = true;
            }
        }
        if has_adopted {
            self.observe_edited_files(inputs);
        }
    }

    /// For a Generic that `check` has refused. The rollback has left the keys that another pod set for it, so they
    /// become this pod's to undo.
    pub(crate) fn adopt_refused_keys(&mut self, uid: &str, inputs: &Inputs) {
        let held = self.held_keys();
        for (place, entry) in entries(inputs) {
            let Place::File(path) = place else {
                continue;
            };
            let target = entry.target();
            let is_in_file = self.applied.files.notes.inherited(path, &target).is_some();
            if is_in_file
                && entry.generic.uid == uid
                && !held.contains(&(path.clone(), target.clone()))
                && self.records.adopted.insert((uid.to_owned(), target))
            {
                self.adopt_entry(place, entry, inputs);
                // The key may be why the files have failed, and the app must not start before they are repaired.
                self.retries.forget(&WorkItem::Files);
            }
        }
    }

    /// Whether no Generic asks for the entry's value any more.
    fn is_left_behind(&self, entry: &Entry, inputs: &Inputs) -> bool {
        let uid = &entry.generic.uid;
        let Some(generic) = listed_generics(inputs).find(|generic| generic.uid == *uid) else {
            return self.records.known_generics.contains(uid);
        };
        if generic.generation < entry.generic.generation {
            return false;
        }
        let is_cut_off = cutoff(generic, entry, inputs).is_some_and(|end| end <= inputs.now.wall);
        if generic.has_expired(inputs.now.wall) || is_cut_off {
            return true;
        }
        if self.applies(uid) {
            return generic.parameters.is_ok() && !generic.sets(&entry.parameter);
        }
        // It is for other pods. That is no reason to undo it, unless it was set on this pod's predecessor.
        entry.pod == self.desired.pod.name
    }

    pub(super) fn applies(&self, uid: &str) -> bool {
        let desired = self.desired.generics.get(uid);
        desired.is_some_and(|desired| self.desired.applicability(desired) == Applicability::Applies)
    }

    pub(super) fn wants(&self, uid: &str, parameter: &str) -> bool {
        self.applies(uid) && self.desired.generics[uid].generic.sets(parameter)
    }

    /// The app may have read another pod's value, at its start or at a reload. So it is reloaded once that is undone.
    fn follow_keys_of_others(&mut self, inputs: &Inputs) {
        let held = self.held_keys();
        let mut of_others = BTreeMap::new();
        for (place, entry) in entries(inputs) {
            if let (Place::File(path), Undo::Key { edit, .. }) = (place, &entry.undo)
                && entry.service == self.service().name
                && self
                    .applied
                    .files
                    .notes
                    .inherited(path, &edit.key)
                    .is_some()
            {
                of_others.insert((path.clone(), edit.key.clone()), entry.parameter.clone());
            }
        }
        of_others.retain(|key, _| !held.contains(key));

        for (key, name) in std::mem::take(&mut self.records.keys_of_others) {
            if !held.contains(&key)
                && !of_others.contains_key(&key)
                && let Ok(parameter) = self.service().parameter(&name)
                && inputs.can_act()
            {
                let definition = ParameterDefinition::current(parameter);
                let reload = PendingReload::for_any_process(Some((name, definition)));
                self.applied.reloads.add(reload);
            }
        }
        self.records.keys_of_others = of_others;
    }

    fn held_keys(&self) -> BTreeSet<(PathBuf, Vec<String>)> {
        let keys = self.applied.files.edited_keys().iter();
        keys.map(|key| (key.edit.path.clone(), key.edit.key.clone()))
            .collect()
    }
}

/// If the pod that set such a Generic's value is gone by then, it is left to this one.
pub(crate) fn next_expiry_on_other_pods(inputs: &Inputs) -> Option<Timestamp> {
    let generics = inputs.generics_of_other_pods.iter().flatten();
    let expiries = generics.filter_map(|generic| generic.expiry.clone().ok()?);
    let cutoffs = entries(inputs).filter_map(|(_place, entry)| {
        let generic = listed_generics(inputs).find(|generic| generic.uid == entry.generic.uid)?;
        cutoff(generic, entry, inputs)
    });
    let ends = expiries.chain(cutoffs);
    ends.filter(|end| *end > inputs.now.wall).min()
}

/// When a `maxTTL` ends the entry's value, even if this pod rejects its Generic.
fn cutoff(generic: &Generic, entry: &Entry, inputs: &Inputs) -> Option<Timestamp> {
    let limit = inputs.service.limit_of([entry.parameter.as_str()])?;
    let is_ours = entry.service == inputs.service.name;
    is_ours.then(|| limit.max_ttl.after(generic.start(inputs.now.wall)))
}

/// Each parameter of this service that a record has a value for, and that value.
pub(crate) fn recorded_values(inputs: &Inputs) -> impl Iterator<Item = (&str, &Scalar)> {
    entries(inputs)
        .filter(|(_, entry)| entry.service == inputs.service.name)
        .map(|(_, entry)| (entry.parameter.as_str(), &entry.value))
}

fn entries(inputs: &Inputs) -> impl Iterator<Item = (&Place, &Entry)> {
    let records = inputs.records.iter();
    records.flat_map(|(place, record)| record.entries().map(move |entry| (place, entry)))
}

fn listed_generics(inputs: &Inputs) -> impl Iterator<Item = &Arc<Generic>> {
    let own = inputs.generics.iter().flat_map(|generics| generics.iter());
    own.chain(inputs.generics_of_other_pods.iter().flatten())
}
