//! Judges what the program prints for a parameter after a change, an undo or a rollback.

use configurator_api::{
    Scalar,
    spelling::{Comparison, compare, resembles},
};
use configurator_config::Service;
use configurator_util::{secret::is_secret_name, text::quoted};

use super::{ParameterChange, ProcessValue};
use crate::{
    applied::SyncState,
    failure::{Failure, Stage},
};

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Direction {
    Forward,
    Rollback,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Verdict {
    /// The program has what it should.
    Confirmed,
    /// It has what it had, or may. It is slow, or has ignored us.
    Unchanged,
    /// It has moved to another value, as a program does that clamps ours.
    Other,
    /// After an undo it has our value, and nothing tells whether that is also its own.
    MayBeOwn,
    /// It prints what it did before, which may be our value as an earlier pod left it.
    MayBeInherited,
}

impl ParameterChange {
    /// `printed` is the output of [`Self::read`].
    pub(crate) fn judge(&self, direction: Direction, printed: &str, service: &Service) -> Verdict {
        let Some(value) = self.goal(direction) else {
            return self.judge_own(direction, printed);
        };
        let is_unchanged = match direction {
            Direction::Forward => self.had_before(printed),
            Direction::Rollback => None,
        };
        match (self.compare_with(value, printed), is_unchanged) {
            (Comparison::Same, _) => Verdict::Confirmed,
            (Comparison::Different, Some(false)) => Verdict::Other,
            (Comparison::Different, _) => Verdict::Unchanged,
            // It has moved to something that may be our value, so this is how the program spells that.
            (Comparison::CannotTell, Some(false)) => Verdict::Confirmed,
            _ if resembles(&value.to_string(), printed) => Verdict::Confirmed,
            _ if self.may_be_inherited(service) => Verdict::MayBeInherited,
            (Comparison::CannotTell, None) if self.is_applied(value) => Verdict::Confirmed,
            (Comparison::CannotTell, _) => Verdict::Unchanged,
        }
    }

    /// For when no Generic's value should be left.
    fn judge_own(&self, direction: Direction, printed: &str) -> Verdict {
        let own = self.own_text();
        if own
            .as_ref()
            .is_some_and(|own| self.may_be_same(own, printed))
        {
            return Verdict::Confirmed;
        }
        let last_set = match direction {
            Direction::Forward => self.applied.as_ref().map(|applied| &applied.value),
            Direction::Rollback => self.value(),
        };
        let is_ours =
            last_set.is_some_and(|value| self.compare_with(value, printed) == Comparison::Same);
        let Some(own) = own else {
            return if is_ours {
                Verdict::MayBeOwn
            } else {
                Verdict::Confirmed
            };
        };
        let own_was_set = last_set.is_some_and(|value| self.may_be_same(&value.to_string(), &own));
        // Only `get` has printed the original itself. A program may well differ from a default or from its file.
        let is_own_certain = self.parameter().effective.is_none() && self.is_original(&own);
        let was_left_alone = own_was_set
            && direction == Direction::Forward
            && self.sync() != Some(SyncState::Unknown);
        match is_ours {
            true if own_was_set => Verdict::Confirmed,
            true => Verdict::Unchanged,
            false if is_own_certain => Verdict::Other,
            false if was_left_alone && self.compare(&own, printed) == Comparison::Different => {
                Verdict::Other
            }
            false => Verdict::Confirmed,
        }
    }

    /// Whether the program is where an undo or a rollback would take it. `stored` is the output of `get`, or without
    /// that of `effective`.
    pub(crate) fn is_restored(&self, direction: Direction, stored: &str) -> bool {
        match self.goal(direction) {
            Some(_) if direction == Direction::Forward => false,
            Some(value) => self.compare_with(value, stored) == Comparison::Same,
            None if self.is_original(stored) || self.has_failed_without_effect(stored) => true,
            None => self
                .own_text()
                .is_some_and(|own| self.is_same(&own, stored)),
        }
    }

    /// Without `get`, only `effective` can show that a `set` which failed has changed nothing. After one that passed
    /// it cannot, since the program may have stored a value that it does not use yet.
    fn has_failed_without_effect(&self, printed: &str) -> bool {
        let Some(value) = self.value() else {
            return false;
        };
        if !self.has_failed || self.applied.is_some() || self.parameter().get().is_some() {
            return false;
        }
        match &self.own_reading {
            Some(own) => self.is_same(own, printed),
            None => self.compare_with(value, printed) == Comparison::Different,
        }
    }

    /// For a program that prints something else than it should.
    pub(crate) fn mismatch(&self, direction: Direction, printed: &str, stage: Stage) -> Failure {
        let name = &self.name;
        let mut detail = self.what_it_has(printed);
        let summary = match self.goal(direction) {
            Some(value) => format!(
                "the program did not take {} for {name}",
                quoted(&value.to_string())
            ),
            None => {
                if let Some(own) = self.own_text().filter(|_| !is_secret_name(name)) {
                    detail += &format!(", and had {}", quoted(&own));
                }
                format!("the program does not have its own {name} again")
            }
        };
        Failure::new(stage, summary).with_detail(detail)
    }

    /// For the detail of a failure, which is withheld if the service has a Secret source.
    pub(super) fn what_it_has(&self, printed: &str) -> String {
        if is_secret_name(&self.name) {
            return "it has another value".to_owned();
        }
        format!("it has {}", quoted(printed))
    }

    /// The value that the program should have afterwards, or `None` for its own.
    pub(super) fn goal(&self, direction: Direction) -> Option<&Scalar> {
        match direction {
            Direction::Forward => self.value(),
            Direction::Rollback => self.value_before.as_ref(),
        }
    }

    /// What the program should print while no Generic sets it, if that is known.
    fn own_text(&self) -> Option<String> {
        let resting = self.resting_value().map(|value| value.to_string());
        if self.parameter().effective.is_some() {
            // A `get` that prints nothing says only that there is no override.
            return resting.filter(|text| !text.is_empty());
        }
        let original = self
            .original
            .as_ref()
            .filter(|original| !original.may_be_ours);
        resting.or_else(|| original.map(|original| original.text.clone()))
    }

    /// Whether the program printed the same before the change, if that is known.
    fn had_before(&self, printed: &str) -> Option<bool> {
        if let Some(applied) = &self.applied
            && self.differs_from_applied()
            && self.in_process != ProcessValue::Untouched
        {
            let may_have_had_original =
                applied.sync == SyncState::Unknown && self.is_original(printed);
            return Some(may_have_had_original || applied.is_spelt(printed));
        }
        let before = match (&self.parameter().effective, &self.original) {
            (None, Some(original)) => original.text.clone(),
            _ => self.own_reading.clone().or_else(|| self.own_text())?,
        };
        Some(self.is_same(&before, printed))
    }

    /// Whether an earlier pod may have left this value, and no journal of it.
    fn may_be_inherited(&self, service: &Service) -> bool {
        let predates_journal = self
            .winner
            .as_ref()
            .is_some_and(|winner| winner.predates_journal);
        predates_journal
            && self.applied.is_none()
            && self.parameter().may_outlive_process()
            && service.journal.is_none()
    }

    fn is_applied(&self, value: &Scalar) -> bool {
        self.applied
            .as_ref()
            .is_some_and(|applied| applied.value == *value)
    }

    /// Goes by how the program has spelt the value, if that is known.
    fn compare_with(&self, value: &Scalar, printed: &str) -> Comparison {
        match &self.applied {
            Some(applied) if applied.value == *value => applied.compare(printed),
            _ => self.compare(&value.to_string(), printed),
        }
    }

    fn compare(&self, value: &str, printed: &str) -> Comparison {
        compare(&self.parameter().schema.domain, value, printed)
    }

    pub(super) fn is_same(&self, value: &str, printed: &str) -> bool {
        self.compare(value, printed) == Comparison::Same
    }

    pub(super) fn may_be_same(&self, value: &str, printed: &str) -> bool {
        match self.compare(value, printed) {
            Comparison::Same => true,
            Comparison::Different => false,
            // No output usually means that nothing is set, which is not the same as `0` or `none`.
            Comparison::CannotTell => {
                !value.is_empty() && !printed.is_empty() && resembles(value, printed)
            }
        }
    }
}
