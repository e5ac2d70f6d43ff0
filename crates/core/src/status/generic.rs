//! Says how one Generic stands on this pod.

use configurator_api::report::{GenericReport, GenericState, Leftover};
use configurator_config::{Reapply, Service};
use configurator_util::text::head;

use super::view::StatusView;
use crate::{
    applied::WayBack,
    change::{has_reload_command, is_read_only_by_env},
    desired::{Applicability, DesiredGeneric, GenericVersion},
    diff::blocker,
    inputs::Mode,
    reason::{Explanation, Reason, no_source},
    work_item::WorkItem,
};

const MAX_LEFTOVER_VALUES: usize = 10;
const MAX_LEFTOVER_BYTES: usize = 80;

type Verdict = (GenericState, Option<Explanation>);

impl StatusView<'_> {
    pub fn generic_report(&self, desired: &DesiredGeneric) -> GenericReport {
        let generic = &desired.generic;
        let (state, explanation) = self.verdict(desired);
        GenericReport {
            name: generic.name.clone(),
            uid: generic.uid.clone(),
            generation: generic.generation,
            state,
            reason: explanation.as_ref().map(|why| why.reason.to_string()),
            message: explanation.map(|why| why.message).unwrap_or_default(),
            reapplied: desired.reapplied.clone(),
            leftover: self.leftover(desired).map(Box::new),
        }
    }

    /// A value whose undo has failed is not among those in effect, since nobody knows what the process now has.
    fn leftover(&self, desired: &DesiredGeneric) -> Option<Leftover> {
        if self.state.desired.applicability(desired) != Applicability::Gone {
            return None;
        }
        let generic = &desired.generic;
        let parameters = self.state.applied.parameters.all().iter();
        let mut values: Vec<_> = parameters
            .filter(|(_, applied)| applied.owner == generic.uid)
            .map(|(name, applied)| (name, &applied.value))
            .collect();
        // What is left in a file, or awaits a reload, is no longer kept by parameter.
        if values.is_empty() {
            let asked = generic.parameters.as_deref().unwrap_or_default();
            values.extend(asked.iter().map(|(name, value)| (name, value)));
        }
        let cut = |text: &str| head(text, MAX_LEFTOVER_BYTES).to_owned();
        Some(Leftover {
            service: self.state.service().name.clone(),
            values: values
                .into_iter()
                .take(MAX_LEFTOVER_VALUES)
                .map(|(name, value)| (cut(name), cut(&value.to_string())))
                .collect(),
        })
    }

    fn verdict(&self, desired: &DesiredGeneric) -> Verdict {
        let uid = &desired.generic.uid;
        let is_undone = !self.state.applied.has_effect_of(uid);
        match (
            self.state.desired.applicability(desired),
            desired.validate(self.target_config()),
        ) {
            (Applicability::Applies, Ok(version)) if self.is_confirmed(uid, &version) => {
                self.confirmed(uid, &version)
            }
            (Applicability::Applies, Ok(version)) => self.unconfirmed(uid, &version),
            (Applicability::Applies, Err(why)) if why.reason == Reason::WaitingForSettings => {
                waiting(why)
            }
            (Applicability::Applies | Applicability::InvalidSelector, Err(why)) => {
                self.rejected(desired, why)
            }
            (Applicability::Expired, version) if is_undone => {
                let caveat = version
                    .ok()
                    .and_then(|version| self.unknown_switches(&version));
                (GenericState::Expired, caveat)
            }
            (Applicability::Ignored, _) if is_undone => {
                let message = format!(
                    "the pod's annotation {} is set to defaults",
                    Mode::ANNOTATION
                );
                (
                    GenericState::Overridden,
                    Some(Reason::DefaultsMode.because(message)),
                )
            }
            _ => self.leaving(uid),
        }
    }

    fn rejected(&self, desired: &DesiredGeneric, mut why: Explanation) -> Verdict {
        let uid = &desired.generic.uid;
        let applied = &self.state.applied;
        let is_cut_off = why.reason == Reason::OverMaxTTL && applied.version_of(uid).is_none();
        if is_cut_off && applied.has_effect_of(uid) {
            return self.leaving(uid);
        }
        if let Some(cutoff) = desired.cutoff
            && desired.end() == Some(cutoff)
        {
            why.message += &format!("; the maxTTL ends its earlier values at {cutoff}");
        }
        (GenericState::Rejected, Some(why))
    }

    /// The config that Generics are judged by: an edit that is about to be tried, or else the applied one.
    fn target_config(&self) -> &Service {
        let is_untried_edit =
            |item: &WorkItem| item.is_config() && self.state.retries.entry(item).is_none();
        if self.diff.items.iter().any(is_untried_edit) {
            &self.inputs.service
        } else {
            self.state.service()
        }
    }

    fn is_confirmed(&self, uid: &str, version: &GenericVersion) -> bool {
        let applied = self.state.applied.generics.get(uid);
        applied.is_some_and(|applied| {
            applied.staged.is_none() && applied.confirmed.as_ref() == Some(version)
        })
    }

    /// Its latest generation has yet to pass.
    fn unconfirmed(&self, uid: &str, version: &GenericVersion) -> Verdict {
        let item = WorkItem::Generic {
            uid: uid.to_owned(),
            generation: version.generation,
        };
        let mut failure = self.hold_of(&item).or_else(|| self.failure_of(&item));
        if let (Some(why), Some(exposure)) = (&mut failure, self.exposure_to(uid)) {
            why.message += &format!("; {}", exposure.message);
        }
        let missing_source = self.diff.current.missing_source(version);
        match (failure, missing_source) {
            (Some(why), Some(source)) if why.reason == Reason::RenderFailed => {
                waiting(no_source(source))
            }
            (Some(why), None) if why.reason == Reason::RenderFailed => {
                (GenericState::Rejected, Some(why))
            }
            (Some(why), _) => failed(why),
            (None, _) => waiting(self.why_untried(uid, version)),
        }
    }

    fn why_untried(&self, uid: &str, version: &GenericVersion) -> Explanation {
        let is_staged = self.state.applied.version_of(uid) == Some(version);
        if is_staged
            && self.inputs.can_act()
            && let Some(why) = self.failure_of(&WorkItem::Reload)
        {
            return why;
        }
        let context = self.state.context(self.inputs);
        blocker(version, self.target_config(), context).unwrap_or_else(|| self.delay())
    }

    /// Its latest generation has passed, though the process may have lost some of it since.
    fn confirmed(&self, uid: &str, version: &GenericVersion) -> Verdict {
        let current = &self.diff.current;
        let mut won = Vec::new();
        let mut lost = Vec::new();
        for (name, value) in &version.values {
            if current.value(name) == Some(value) {
                won.push(name);
            } else {
                lost.push(name);
            }
        }

        let mut unfinished = Vec::new();
        for name in won
            .iter()
            .copied()
            .chain(self.state.applied.parameters.set_by(uid))
        {
            if !self.is_in_process(name) {
                unfinished.push(WorkItem::Parameter(name.clone()));
            }
        }
        unfinished.extend(self.unfinished_files_and_reloads(uid));

        if let Some(why) = self.why_left_out_of_copy(&won) {
            failed(why)
        } else if let Some(why) = unfinished.iter().find_map(|item| self.failure_of(item)) {
            failed(why)
        } else if !unfinished.is_empty() {
            waiting(self.delay())
        } else if let Some(drift) = self
            .state
            .drift
            .found
            .iter()
            .find(|drift| drift.generic.as_deref() == Some(uid))
        {
            failed(self.explain_drift(drift))
        } else if let Some(name) = lost.first() {
            let winner = current.winners.get(*name).map_or("", |winner| &winner.uid);
            let message = format!("{name} is set by {}", self.state.desired.name_of(winner));
            (
                GenericState::Overridden,
                Some(Reason::Overridden.because(message)),
            )
        } else if let Some(name) = won.iter().find(|name| self.has_no_effect(name)) {
            let message = format!(
                "{name} has no effect: only env reads it, and no command runs with that env"
            );
            waiting(Reason::NoEffect.because(message))
        } else {
            (GenericState::Applied, self.caveats(version))
        }
    }

    /// What an operator should know of a Generic that is Applied.
    fn caveats(&self, version: &GenericVersion) -> Option<Explanation> {
        match (
            self.unknown_switches(version),
            self.assumed_spellings(version),
        ) {
            (Some(first), Some(second)) => Some(
                first
                    .reason
                    .because(format_args!("{}; {}", first.message, second.message)),
            ),
            (first, second) => first.or(second),
        }
    }

    fn is_in_process(&self, name: &str) -> bool {
        let applied = self.state.applied.parameters.get(name);
        let lives_in_process =
            applied.is_some_and(|applied| applied.definition.parameter.reapply != Reapply::Never);
        let went_with_process = lives_in_process && !self.inputs.can_act();
        !went_with_process
            && self
                .diff
                .current
                .is_in_sync(name, self.state.context(self.inputs))
    }

    fn has_no_effect(&self, name: &str) -> bool {
        let service = self.state.service();
        let Ok(parameter) = service.parameter(name) else {
            return false;
        };
        let mut in_effect = self.state.applied.parameters.all().values();
        is_read_only_by_env(parameter, service)
            && !has_reload_command(parameter, service)
            && !in_effect.any(|applied| applied.is_set_by_command())
    }

    /// It no longer applies, and is not yet undone.
    fn leaving(&self, uid: &str) -> Verdict {
        let parameters = self.state.applied.parameters.set_by(uid).cloned();
        let mut unfinished: Vec<_> = parameters.map(WorkItem::Parameter).collect();
        unfinished.push(WorkItem::Removal(uid.to_owned()));
        unfinished.extend(self.unfinished_files_and_reloads(uid));
        let failure = unfinished.iter().find_map(|item| self.failure_of(item));
        let failure = failure.or_else(|| self.exposure_to(uid));
        match failure.or_else(|| self.key_without_way_back(uid)) {
            Some(why) if why.reason == Reason::WaitingForApp => {
                waiting(why.prefixed("to be undone"))
            }
            Some(why) => failed(why.prefixed("not undone")),
            None => waiting(self.delay().prefixed("to be undone")),
        }
    }

    fn key_without_way_back(&self, uid: &str) -> Option<Explanation> {
        let applied = &self.state.applied;
        if applied.version_of(uid).is_some() {
            return None;
        }
        let key = applied
            .files
            .edited_keys()
            .iter()
            .find(|key| key.owner == uid && key.way_back == WayBack::Unknown)?;
        Some(Reason::OriginalUnknown.because(format_args!(
            "the original value of {} is unknown, since an earlier pod may have changed it; change it by hand",
            key.edit
        )))
    }

    fn unfinished_files_and_reloads(&self, uid: &str) -> Vec<WorkItem> {
        let applied = &self.state.applied;
        let mut items = Vec::new();
        if applied.files.left_behind().contains(uid) || self.has_key_to_put_back(uid) {
            items.push(WorkItem::Files);
        }
        if applied.reloads.has_one_for(uid) {
            items.push(WorkItem::Reload);
        }
        items
    }
}

fn waiting(why: Explanation) -> Verdict {
    (GenericState::Waiting, Some(why))
}

/// A reload that did not reach the app is no failure.
fn failed(why: Explanation) -> Verdict {
    if why.reason == Reason::WaitingForApp {
        waiting(why)
    } else {
        (GenericState::Failed, Some(why))
    }
}
