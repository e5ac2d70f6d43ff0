//! What is applied of a parameter after its change, by how that ended and what the program said.

use configurator_util::time::Now;
use jiff::Timestamp;

use super::{Direction, ParameterChange, Verdict};
use crate::applied::{AppliedParameter, IfLost, Original, RememberedUndo, SyncState};

/// Why the program has not confirmed a change that is not refused for it.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Finding {
    /// It gave no answer, or is yet to get the change. It is asked again, and nothing else is repeated.
    Unanswered(Direction),
    /// Nothing was done, since it should have been right already, and it printed this other value.
    Lost(String),
}

impl ParameterChange {
    /// Takes the program's last word on the change.
    pub(crate) fn record_answer(&mut self, verdict: Verdict, printed: &str) {
        self.last_answer = Some(printed.to_owned());
        if self.is_undo() {
            return;
        }
        if matches!(verdict, Verdict::Confirmed | Verdict::MayBeInherited) {
            self.read_back = Some(printed.to_owned());
        }
        let only_confirms = self.only_confirms();
        let Some(original) = &mut self.original else {
            return;
        };
        match verdict {
            Verdict::Confirmed if only_confirms => original.from_earlier_process = false,
            Verdict::MayBeInherited => original.may_be_ours = true,
            // What the program has made of our value is not its own either.
            Verdict::Other if !only_confirms => original.footprint.add(printed.to_owned()),
            _ => {}
        }
    }

    /// Whether an action or a reload has yet to be tried on a program that is not as it should be.
    pub(crate) fn may_be_lost(&self) -> bool {
        self.apply().is_none() && self.sync().is_some_and(|sync| sync != SyncState::Unknown)
    }

    /// What the program printed in place of the value, if that is only to be reported.
    pub(crate) fn drifted_to(&self) -> Option<&str> {
        match &self.finding {
            Some(Finding::Lost(printed)) if self.if_lost() == IfLost::Report => Some(printed),
            _ => None,
        }
    }

    fn if_lost(&self) -> IfLost {
        match self.sync() {
            Some(SyncState::ToConfirm(if_lost)) if self.only_confirms() => if_lost,
            _ => IfLost::SetAgain,
        }
    }

    /// What is applied once this has passed: nothing, if it is an undo that the program has confirmed.
    pub(crate) fn when_done(&self, now: Now) -> Option<AppliedParameter> {
        let mut done = self.when_cut_short(now.wall)?;
        done.sync = match (&self.finding, self.is_undo()) {
            (None, true) => return None,
            (None, false) => SyncState::InSync,
            (Some(Finding::Unanswered(_)), true) => SyncState::UndoToConfirm,
            (Some(Finding::Unanswered(_)), false) => SyncState::ToConfirm(self.if_lost()),
            (Some(Finding::Lost(_)), _) => match self.if_lost() {
                IfLost::SetAgain => SyncState::Unknown,
                IfLost::Report => SyncState::InSync,
            },
        };
        if self
            .applied
            .as_ref()
            .is_some_and(|before| before.value != done.value)
        {
            done.since = now.wall;
        }
        Some(done)
    }

    /// What is applied if its step has failed, and is left to do.
    pub(crate) fn when_unfinished(&self, now: Now) -> Option<AppliedParameter> {
        let mut unfinished = self.when_cut_short(now.wall)?;
        match (&self.finding, &self.value_before, &self.applied) {
            (Some(Finding::Unanswered(Direction::Forward)), ..) => return self.when_done(now),
            (Some(Finding::Unanswered(Direction::Rollback)), None, _) => {
                unfinished.sync = SyncState::UndoToConfirm;
            }
            (Some(Finding::Unanswered(Direction::Rollback)), Some(value), Some(before))
                if before.value == *value && before.sync.is_set() =>
            {
                unfinished = AppliedParameter {
                    original: unfinished.original,
                    sync: SyncState::ToConfirm(IfLost::SetAgain),
                    ..before.clone()
                };
            }
            _ => {}
        }
        Some(unfinished)
    }

    /// What is applied if its action may or may not have taken effect.
    pub(crate) fn when_cut_short(&self, now: Timestamp) -> Option<AppliedParameter> {
        let (value, owner) = match (&self.winner, &self.applied) {
            (Some(winner), _) => (&winner.value, &winner.uid),
            (None, Some(applied)) => (&applied.value, &applied.owner),
            (None, None) => return None,
        };
        Some(AppliedParameter {
            definition: self.definition.clone(),
            value: value.clone(),
            owner: owner.clone(),
            since: self.applied.as_ref().map_or(now, |applied| applied.since),
            original: self.kept_original(),
            sync: SyncState::Unknown,
            read_back: self.kept_read_back(),
        })
    }

    /// For an undo that has passed, if the program has been seen to come up with our value.
    pub(crate) fn undo_to_remember(&self) -> Option<RememberedUndo> {
        let is_undone = self.is_undo() && self.finding.is_none();
        let applied = self.applied.as_ref().filter(|_| is_undone)?;
        let original = self.original.as_ref()?;
        Some(RememberedUndo {
            value: applied.value.clone(),
            owner: applied.owner.clone(),
            since: applied.since,
            original: original.text.clone(),
            saved: original.footprint.saved.clone()?,
        })
    }

    /// For an undo that has taken our value out of the process: all that we had set, and what the program has now.
    pub(crate) fn undone_values(&self) -> Option<(Vec<String>, &str)> {
        let has_run = self.apply().is_some() || self.sync() == Some(SyncState::UndoToConfirm);
        if !self.is_undo() || !has_run || self.finding.is_some() {
            return None;
        }
        let applied = self.applied.as_ref()?;
        let mut ours = Vec::new();
        if let Some(original) = &self.original {
            ours.extend(original.footprint.values().cloned());
        }
        ours.push(applied.value.to_string());
        ours.extend(applied.read_back.clone());
        Some((ours, self.last_answer.as_deref()?))
    }

    /// With the value that this change replaces among our earlier ones.
    fn kept_original(&self) -> Option<Original> {
        let mut original = self.original.clone()?;
        if let Some(replaced) = &self.applied
            && !self.is_undo()
            && self.differs_from_applied()
            && self.parameter().get().is_some()
        {
            original.footprint.add(replaced.value.to_string());
            if let Some(spelling) = &replaced.read_back {
                original.footprint.add(spelling.clone());
            }
        }
        Some(original)
    }

    /// How the program spells the value that it has afterwards, or had if this is an undo.
    fn kept_read_back(&self) -> Option<String> {
        match &self.applied {
            // The first reading stands. During a repair, the cause of the drift may be quicker than `get`.
            Some(applied) if self.is_undo() || !self.differs_from_applied() => {
                applied.read_back.clone().or_else(|| self.read_back.clone())
            }
            _ => self.read_back.clone(),
        }
    }
}
