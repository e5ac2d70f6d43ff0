//! Works out, from one status after another, what has happened to each Generic on this pod.

use std::collections::BTreeMap;

use configurator_api::{
    Generic,
    history::{Action, HistoryEntry, MAX_USER_BYTES},
    reapply,
    report::{GenericReport, GenericState},
};
use configurator_core::{Reason, State, Status};
use configurator_util::text::head;

use super::value_changes::{ValueChanges, assignments};
use crate::inputs::deleters::Deleters;

const MAX_REASON_BYTES: usize = 200;

pub struct GenericLog {
    /// By uid.
    generics: BTreeMap<String, RecordedGeneric>,
    changes: ValueChanges,
}

/// Something to tell of a Generic. The recorder adds the entry's time and action.
pub struct Occurrence {
    pub uid: String,
    pub action: Action,
    pub entry: HistoryEntry,
    pub has_changed_values: bool,
}

/// What was last said of a Generic.
#[derive(Default)]
struct RecordedGeneric {
    name: String,
    /// The last generation and state, other than Waiting. `None` after a restart.
    verdict: Option<(i64, GenericState)>,
    /// The last generation that was said to be set, or overridden from the start.
    announced: Option<i64>,
    /// Whether it has been in effect, and its undo has not been recorded.
    in_effect: bool,
    /// The last request to reapply it whose outcome has been recorded.
    reapplied: Option<String>,
}

impl GenericLog {
    /// What the journal holds was recorded before the restart.
    pub fn new(state: &State) -> Self {
        let mut generics = BTreeMap::new();
        for (uid, version) in state.applied.confirmed_generics() {
            let desired = state.desired.generics.get(uid);
            let recorded = RecordedGeneric {
                name: state.desired.name_of(uid).to_owned(),
                verdict: None,
                announced: Some(version.generation),
                in_effect: true,
                reapplied: desired.and_then(|desired| desired.reapplied.clone()),
            };
            generics.insert(uid.clone(), recorded);
        }
        Self {
            generics,
            changes: ValueChanges::new(state.applied.settings()),
        }
    }

    /// What is new in `status`, with each cause before its effect: undos first, and what is overridden last.
    pub fn observe(
        &mut self,
        status: &Status,
        state: &State,
        deleters: &Deleters,
    ) -> Vec<Occurrence> {
        let mut unlisted = std::mem::take(&mut self.generics);
        self.changes.observe(state.applied.settings(), |uid| {
            let latest = state.desired.generics.get(uid);
            let announced = unlisted.get(uid).and_then(|recorded| recorded.announced);
            announced == latest.map(|latest| latest.generic.generation)
        });

        let mut undos = Vec::new();
        let mut verdicts = Vec::new();
        for report in &status.generics {
            let Some(desired) = state.desired.generics.get(&report.uid) else {
                continue;
            };
            let mut recorded = unlisted
                .remove(&report.uid)
                .unwrap_or_else(|| RecordedGeneric::new(report));
            let is_in_effect = status.in_effect.contains(&report.uid);
            undos.extend(self.undo_of_listed(report, &mut recorded, is_in_effect));
            verdicts.extend(self.verdict(report, &desired.generic, &mut recorded, is_in_effect));
            self.generics.insert(report.uid.clone(), recorded);
        }
        for (uid, recorded) in unlisted {
            let mut undo = self.undo(&uid, &recorded, Action::Undone);
            undo.entry.by = user(deleters.user_who_deleted(&uid));
            if recorded.in_effect {
                undos.push(undo);
            }
        }
        verdicts.sort_by_key(|verdict| verdict.action == Action::Overridden);
        undos.extend(verdicts);
        undos
    }

    /// A Generic stays listed after it has expired or reached a `maxTTL`, and on a pod in `defaults` mode.
    fn undo_of_listed(
        &mut self,
        report: &GenericReport,
        recorded: &mut RecordedGeneric,
        is_in_effect: bool,
    ) -> Option<Occurrence> {
        recorded.in_effect |= is_in_effect;
        if is_in_effect || !recorded.in_effect {
            return None;
        }
        let action = match report.state {
            GenericState::Expired => Action::Expired,
            GenericState::Rejected if report.reason == Some(Reason::OverMaxTTL.to_string()) => {
                Action::Expired
            }
            GenericState::Overridden => Action::Undone,
            _ => return None,
        };
        recorded.in_effect = false;
        let mut undo = self.undo(&report.uid, recorded, action);
        undo.entry.message.clone_from(&report.message);
        Some(undo)
    }

    fn undo(&mut self, uid: &str, recorded: &RecordedGeneric, action: Action) -> Occurrence {
        let entry = HistoryEntry {
            generic: recorded.name.clone(),
            generation: recorded.announced.unwrap_or_default(),
            change: self.changes.take(uid).unwrap_or_default(),
            ..HistoryEntry::default()
        };
        Occurrence {
            uid: uid.to_owned(),
            action,
            has_changed_values: !entry.change.is_empty(),
            entry,
        }
    }

    fn verdict(
        &mut self,
        report: &GenericReport,
        generic: &Generic,
        recorded: &mut RecordedGeneric,
        is_in_effect: bool,
    ) -> Option<Occurrence> {
        let verdict = Some((report.generation, report.state));
        let is_reapply = recorded.reapplied != report.reapplied;
        if report.state == GenericState::Waiting || (recorded.verdict == verdict && !is_reapply) {
            return None;
        }
        let is_first_verdict = std::mem::replace(&mut recorded.verdict, verdict).is_none();
        recorded.reapplied.clone_from(&report.reapplied);

        let is_new = recorded.announced != Some(report.generation);
        let mut change = None;
        let has_passed = matches!(
            report.state,
            GenericState::Applied | GenericState::Overridden
        );
        if has_passed && is_in_effect {
            change = self.changes.take(&report.uid);
        }
        let is_extension = recorded.announced.is_some()
            && change.is_none()
            && generic.author.extended_by.is_some();
        // A pod that has missed a generation does more than the trim asked for.
        let is_trim = generic.author.trimmed_by.is_some()
            && generic.generation == report.generation
            && recorded.announced == Some(report.generation.saturating_sub(1));
        let action = match report.state {
            GenericState::Rejected => Action::Rejected,
            // Drift is recorded as it is found.
            GenericState::Failed if report.reason == Some(Reason::Drifted.to_string()) => {
                return None;
            }
            GenericState::Failed => Action::Failed,
            GenericState::Waiting | GenericState::Expired => return None,
            _ if is_trim => Action::Undone,
            _ if is_new && is_extension => Action::Extended,
            GenericState::Applied if is_new => Action::Set,
            GenericState::Overridden if is_new => Action::Overridden,
            _ if is_reapply => Action::Reapplied,
            // It was recorded before the restart.
            _ if is_first_verdict => return None,
            GenericState::Applied => Action::Resumed,
            GenericState::Overridden => Action::Overridden,
        };
        if has_passed {
            recorded.announced = Some(report.generation);
        }

        let has_changed_values = change.is_some();
        let mut entry = HistoryEntry {
            generic: report.name.clone(),
            generation: report.generation,
            change: change.unwrap_or_else(|| assignments(generic)),
            message: report.message.clone(),
            ..HistoryEntry::default()
        };
        if is_trim {
            entry.by = user(generic.author.trimmed_by.as_deref());
            // What the Generic still sets was not undone.
            if !has_changed_values {
                entry.change.clear();
            }
        } else if action == Action::Reapplied {
            let request = report.reapplied.as_deref();
            entry.by = user(request.and_then(reapply::requester));
        } else if is_new {
            credit_author(&mut entry, action, generic);
        }
        Some(Occurrence {
            uid: report.uid.clone(),
            action,
            has_changed_values,
            entry,
        })
    }
}

impl RecordedGeneric {
    /// A request to reapply that is older than our knowledge of the Generic asks nothing of this pod.
    fn new(report: &GenericReport) -> Self {
        Self {
            name: report.name.clone(),
            reapplied: report.reapplied.clone(),
            ..Self::default()
        }
    }
}

fn credit_author(entry: &mut HistoryEntry, action: Action, generic: &Generic) {
    let author = &generic.author;
    if action == Action::Extended {
        entry.by = user(author.extended_by.as_deref());
        if let Ok(Some(expiry)) = generic.expiry {
            entry.message = format!("until {expiry}");
        }
        return;
    }
    entry.by = user(author.name());
    // A later edit may have had another reason.
    if !author.is_edited {
        let reason = author.reason.as_deref().unwrap_or_default();
        head(reason, MAX_REASON_BYTES).clone_into(&mut entry.reason);
    }
}

fn user(name: Option<&str>) -> String {
    head(name.unwrap_or_default(), MAX_USER_BYTES).to_owned()
}
