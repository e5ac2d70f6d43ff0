//! Finds the value to go back to, and tells it from a value of ours that the program has kept.

use configurator_api::spelling::{Comparison, as_switch, resembles};
use configurator_config::{Control, Reapply, Service};
use configurator_util::secret::is_secret_name;

use super::{ParameterChange, ProcessValue};
use crate::{
    applied::{EditedKey, Original, SyncState, WayBack},
    change::Task,
    failure::{Failure, Stage},
};

impl ParameterChange {
    /// Its `get`, if this process has yet to be asked for its own value.
    pub(crate) fn get(&self) -> Option<Task> {
        let must_ask = match (&self.applied, &self.original) {
            (None, _) => !self.is_undo(),
            (Some(_), _) if self.only_confirms() && !self.is_undo() => false,
            (Some(_), Some(original)) => original.from_earlier_process || self.has_no_way_back(),
            (Some(applied), None) => applied.sync == SyncState::Restarted,
        };
        if must_ask { self.read_stored() } else { None }
    }

    /// Takes the output of [`Self::get`]. Fails if there would be nothing to go back to.
    pub(crate) fn set_original(&mut self, found: String) -> Result<(), Failure> {
        if self.is_switch() && !found.is_empty() && as_switch(&found).is_none() {
            let summary = format!(
                "get of {} must print true or false, on or off, yes or no, or 1 or 0",
                self.name
            );
            return Err(Failure::new(Stage::Action, summary).with_detail(self.what_it_has(&found)));
        }
        let is_ours = self.is_left_by_us(&found);
        if is_ours && self.has_no_way_back() {
            let summary = format!(
                "the original value of {} is unknown, since an earlier pod may have changed it; \
                 change it by hand, or give it a `default`",
                self.name
            );
            return Err(Failure::new(Stage::Action, summary));
        }
        if is_ours && self.original.is_some() {
            self.keep_first_original(found);
        } else {
            self.replace_original(found, is_ours);
        }
        Ok(())
    }

    /// Its `effective`, if `get` has just found no override. Other parameters are read before anyone sets them, but
    /// a family's member is not known until then.
    pub(crate) fn read_used_before(&self, service: &Service) -> Option<Task> {
        let parameter = self.parameter();
        let is_member = parameter.schema.family().is_some();
        let has_no_override = self.original.as_ref()?.text.is_empty();
        let may_be_secret = is_secret_name(&self.name) || service.has_secret_source();
        if is_member && has_no_override && parameter.effective.is_some() && !may_be_secret {
            self.read()
        } else {
            None
        }
    }

    /// Takes the output of [`Self::read_used_before`].
    pub(crate) fn set_used_before(&mut self, printed: String) {
        if let Some(original) = &mut self.original {
            original.used_before = Some(printed).filter(|printed| !printed.is_empty());
        }
    }

    /// For a dry run: takes it that `get` has printed `found`, or for a boolean that it is off.
    pub(crate) fn assume_original(&mut self, found: &str) -> Result<(), Failure> {
        let is_usable = !self.is_switch() || as_switch(found).is_some();
        self.set_original(if is_usable { found } else { "false" }.to_owned())
    }

    /// An edited key has no `get`. What it held, or else what the program used, is what `effective` is held against.
    pub(in crate::change) fn take_original_of_key<'a>(
        &mut self,
        mut keys: impl Iterator<Item = &'a EditedKey>,
    ) {
        let parameter = self.parameter();
        if self.original.is_some()
            || parameter.control != Control::Templates
            || parameter.effective.is_none()
        {
            return;
        }
        if let Some(edit) = parameter.key_edit(&self.name)
            && let Some(key) = keys.find(|key| key.edit.is_same_key(&edit))
            && let WayBack::Original(original) = &key.way_back
        {
            let text = original.value().or(self.own_reading.as_deref());
            self.original = text.map(|text| Original::new(text.to_owned()));
        }
    }

    /// Whether this output of `get` is a value that we have set, now or earlier.
    fn is_left_by_us(&self, found: &str) -> bool {
        let Some(applied) = &self.applied else {
            return false;
        };
        let original = self.original.as_ref();
        if let Some(original) = original.filter(|original| original.text == found) {
            return original.may_be_ours || applied.is_spelt(found);
        }
        let is_applied = match applied.compare(found) {
            Comparison::Same => true,
            Comparison::Different => false,
            Comparison::CannotTell if found.is_empty() => false,
            // An earlier release has not learnt the spelling. A value that lasts is then taken to have lasted.
            Comparison::CannotTell => {
                self.parameter().reapply == Reapply::Never
                    || resembles(&applied.value.to_string(), found)
            }
        };
        let mut earlier = original
            .iter()
            .flat_map(|original| original.footprint.values());
        is_applied || earlier.any(|value| self.is_same(value, found))
    }

    /// The new process has come up with our value, so what was first found is still the way back.
    fn keep_first_original(&mut self, found: String) {
        let is_own_too = self.is_original(&found);
        // Where a value is expected to last, so does its undo.
        let has_lasting_undo = self.parameter().may_outlive_process();
        if let Some(original) = &mut self.original {
            original.from_earlier_process = false;
            let is_saved = !has_lasting_undo && !is_own_too && !original.may_be_ours;
            if !std::mem::take(&mut original.footprint.may_be_same_process) {
                original.footprint.saved = is_saved.then_some(found);
            }
        }
        self.in_process = ProcessValue::Unknown;
    }

    fn replace_original(&mut self, found: String, is_ours: bool) {
        let was_set_by_earlier_pod = self.winner.as_ref().is_some_and(|winner| {
            winner.predates_journal && self.may_be_same(&winner.value.to_string(), &found)
        });
        let may_be_ours = is_ours || (self.applied.is_none() && was_set_by_earlier_pod);
        let mut footprint = self.earlier_footprint.clone().unwrap_or_default();
        footprint.saved.take_if(|saved| self.is_same(saved, &found));

        // A value that is meant to last may still be in the program's files, though this process lacks it.
        let is_after_restart = self
            .original
            .as_ref()
            .is_some_and(|original| original.from_earlier_process);
        let may_be_stored = is_after_restart && self.parameter().reapply == Reapply::Never;
        self.in_process = if is_ours || may_be_stored {
            ProcessValue::Unknown
        } else {
            ProcessValue::Untouched
        };
        self.original = Some(Original {
            may_be_ours,
            footprint,
            ..Original::new(found)
        });
    }

    /// Whether this output of `get` is the original, and that is known not to be ours.
    pub(super) fn is_original(&self, found: &str) -> bool {
        let original = self.original.as_ref();
        original
            .is_some_and(|original| !original.may_be_ours && self.is_same(&original.text, found))
    }

    /// Whether this is an undo to an original that is unknown. A boolean can always be turned off.
    fn has_no_way_back(&self) -> bool {
        let is_unknown = self
            .original
            .as_ref()
            .is_some_and(|original| original.may_be_ours);
        self.is_undo() && is_unknown && !self.parameter().has_fixed_way_back() && !self.is_switch()
    }
}
