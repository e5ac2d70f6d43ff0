//! What a Generic on probation is suspected of, and the version that it goes back to.

use std::{collections::BTreeMap, time::Duration};

use configurator_api::Scalar;
use configurator_config::{Control, Hook, Parameter, Reapply, Service};
use serde::{Deserialize, Serialize};

use super::{
    probation::{IMMEDIATE_EXIT, Probation},
    uptime::{Exit, Run, Sign},
};
use crate::{
    applied::{AppliedGeneric, AppliedState},
    change::is_in_a_file,
    desired::GenericVersion,
    resolved::ResolvedState,
};

/// Where a change takes effect, from the least lasting to the most.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(super) enum Reach {
    /// An action sets it, and a restart wipes it.
    Process,
    /// In a file or the child's environment, which the app loads at a start and at a reload.
    Files,
    /// In a file, with no reload.
    FilesAtStart,
    /// An action sets it, and the app keeps it across a restart.
    Storage,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(super) struct GenericProbation {
    pub probation: Probation,
    /// The version that is on probation.
    version: Option<GenericVersion>,
    /// The last other version with which the app stayed up.
    ran_with: Option<GenericVersion>,
    /// The values with which it also started.
    started_with: Option<GenericVersion>,
    /// The generation whose action failed at the last try. It may have killed the app.
    failed_action: Option<i64>,
    /// The generation that was staged for the present start, and has yet to pass. The process has it even
    /// while it is not applied.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub staged: Option<i64>,
}

impl Reach {
    fn of(name: &str, parameter: &Parameter, service: &Service) -> Self {
        let has_reload = parameter.reload.resolve(service.reload.as_ref()).is_some();
        if is_in_a_file(name, parameter, service) {
            if has_reload {
                Self::Files
            } else {
                Self::FilesAtStart
            }
        } else if parameter.control == Control::Templates {
            Self::Files
        } else if parameter.reapply == Reapply::Never {
            Self::Storage
        } else {
            Self::Process
        }
    }
}

impl GenericProbation {
    /// Notes that the version is in effect, or in the files.
    pub fn record_applied(&mut self, version: &GenericVersion, run: Option<&Run>, now: Duration) {
        let earlier = self.version.replace(version.clone());
        let has_new_values = values_of(&earlier) != Some(&version.values);
        if has_new_values {
            if self.probation.has_run {
                self.ran_with = earlier;
            }
            self.probation = Probation::new(run, now);
        }
        self.failed_action = None;
    }

    /// Notes that one of its values, which was overridden and so never tried, is now in effect.
    pub fn record_takeover(&mut self, run: Option<&Run>, now: Duration) {
        self.ran_with.clone_from(&self.started_with);
        self.probation = Probation::new(run, now);
    }

    pub fn record_failed_action(&mut self, generation: i64, now: Duration) {
        if self.failed_action.replace(generation) != Some(generation) {
            self.probation.forget_exits();
        }
        self.probation.given = now;
        self.probation.is_proven = false;
    }

    /// Notes the values that the app has started with. Those that an action sets after the start stay unproven.
    pub fn record_proof(&mut self, uid: &str, current: &ResolvedState) {
        let mut proven = current.generics.get(uid).cloned();
        if let Some(version) = &mut proven {
            version.values.retain(|name, _| {
                reach_of_winner(uid, name, current).is_some_and(|reach| reach != Reach::Process)
            });
        }
        self.ran_with.clone_from(&proven);
        self.started_with = proven;
    }

    /// The most lasting of its values that are in effect and not proven, if there are any.
    pub fn reach(&self, uid: &str, current: &ResolvedState) -> Option<Reach> {
        let proven = values_of(&self.started_with);
        let values = current.generics.get(uid)?.values.iter();
        values
            .filter(|(name, value)| proven.and_then(|proven| proven.get(*name)) != Some(value))
            .filter_map(|(name, _)| reach_of_winner(uid, name, current))
            .max()
    }

    /// Counts the exit if the app had this Generic's values, and then gives the generation and its reach.
    pub fn record_exit(
        &mut self,
        uid: &str,
        exit: &Exit,
        current: &ResolvedState,
    ) -> Option<(i64, Reach)> {
        let given = self.probation.given;
        let was_given_to_it = exit.sign == Sign::Exited && given >= exit.up_since;
        if let Some(generation) = self.failed_action
            && was_given_to_it
            && exit.at <= given + IMMEDIATE_EXIT
        {
            self.probation.record_exit(exit);
            return Some((generation, Reach::Process));
        }

        let reach = self.reach(uid, current)?;
        let mut exit = exit.clone();
        if self.staged.is_some() && exit.after_reload != Some(given) {
            // The reload that was to take the staged value away has come too late.
            exit.after_reload = None;
        }
        let counts = match (reach, exit.sign) {
            (Reach::Process, _) => was_given_to_it,
            // Nothing else tells of an app that dies at once of a value in its own storage.
            (Reach::Storage, Sign::StayedDown) => self.probation.has_exits(),
            (_, Sign::StayedDown) => false,
            (_, Sign::Exited | Sign::FailedStart) => true,
        };
        if !counts {
            return None;
        }
        // The app starts without such a value, so one more exit does not keep it down.
        self.probation.is_clear_cut &= reach != Reach::Process;
        self.probation.record_exit(&exit);
        Some((current.generics.get(uid)?.generation, reach))
    }

    /// Makes the last version with which the app ran the applied one, in place of `generation`.
    pub fn go_back(
        &mut self,
        uid: &str,
        generation: i64,
        current: &ResolvedState,
        applied: &mut AppliedState,
        now: Duration,
    ) {
        self.probation = Probation::new(None, now);
        self.failed_action = None;
        let version = current.generics.get(uid);
        let Some(version) = version.filter(|version| version.generation == generation) else {
            // Its action failed, so it has been rolled back.
            return;
        };

        let ran_with = std::mem::replace(&mut self.ran_with, self.started_with.clone());
        self.version = if values_of(&ran_with) == Some(&version.values) {
            self.started_with.clone()
        } else {
            ran_with
        };
        if let Some(earlier) = &mut self.version {
            earlier.keep_values_accepted_by(&current.base.service);
        }
        let earlier = AppliedGeneric {
            confirmed: self.version.clone(),
            staged: None,
        };
        applied.generics.insert(uid.to_owned(), earlier);

        let kept = values_of(&self.version);
        for (name, value) in &version.values {
            let is_kept = kept.and_then(|kept| kept.get(name)) == Some(value);
            if !is_kept && reach_of_winner(uid, name, current).is_some() {
                take_back_value(uid, name, current, applied);
            }
        }
    }
}

fn take_back_value(uid: &str, name: &str, current: &ResolvedState, applied: &mut AppliedState) {
    // A value that was overridden has yet to be tried, so its Generic becomes work again.
    for other in current.generics.keys().filter(|other| *other != uid) {
        applied.withdraw_value(other, name);
    }
    // A repair of the files runs only the service's reload.
    if let Ok(parameter) = current.base.service.parameter(name)
        && matches!(parameter.reload, Hook::Own(_))
    {
        applied.set_again(name, [].into());
    }
}

/// `None` unless the value of the Generic with this uid is the one in effect.
fn reach_of_winner(uid: &str, name: &str, current: &ResolvedState) -> Option<Reach> {
    if current.winners.get(name)?.uid != uid {
        return None;
    }
    let service = &current.base.service;
    Some(Reach::of(name, service.parameter(name).ok()?, service))
}

fn values_of(version: &Option<GenericVersion>) -> Option<&BTreeMap<String, Scalar>> {
    version.as_ref().map(|version| &version.values)
}
