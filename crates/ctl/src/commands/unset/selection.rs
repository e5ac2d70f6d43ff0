//! Finds the Generics that `unset` deletes, edits, waits for, or leaves to their owners.

use std::collections::{BTreeMap, BTreeSet};

use configurator_api::{Generic, rollout::StoredRollout, status::ReportingPod};

use super::target::UnsetTarget;
use crate::{
    notice::{Act, Notice, Viewpoint},
    subject::Known,
};

#[derive(Default)]
pub struct Selection {
    /// The parameters to take out. Empty if Generics go whole.
    pub parameters: Vec<String>,
    /// To delete, or to take the parameters out of, in this order.
    pub to_change: Vec<Generic>,
    /// By uid, the names of the Generics that are deleted and not yet undone.
    pub already_deleted: BTreeMap<String, String>,
    /// By uid, the Generics that no longer set the parameters, where that is not yet undone.
    pub already_trimmed: BTreeMap<String, Generic>,
    /// Deleted before `to_change`, which holds their Generics.
    pub rollouts: Vec<StoredRollout>,
    /// Other people's, with `--mine`, and what only an edit of a rollout can take out.
    pub spared: Vec<Generic>,
    /// The pods that need a new agent for the undo.
    pub with_dead_agent: Vec<String>,
}

impl Selection {
    /// `pods` are those whose pending undos count.
    pub fn of(target: &UnsetTarget, known: &Known, pods: &[ReportingPod]) -> Self {
        let mut selection = Self {
            parameters: target.parameters().to_vec(),
            ..Self::default()
        };
        for &generic in &known.generics {
            if target.matches(generic) {
                selection.to_change.push(generic.clone());
            }
        }
        // Remove the lowest rank first. Otherwise pods would briefly apply the value of each next Generic.
        if !selection.parameters.is_empty() {
            selection
                .to_change
                .sort_by(|left, right| left.rank().cmp(&right.rank()));
        }
        for &pod in pods {
            selection.add_pending_undos(target, pod, &known.generics);
        }
        selection
    }

    /// Whether nothing of it is to stay.
    pub fn goes_whole(&self, generic: &Generic) -> bool {
        let is_taken_out = |name| self.parameters.iter().any(|parameter| parameter == name);
        let goes_with_rollout = self.rollouts.iter().any(|rollout| rollout.owns(generic));
        goes_with_rollout
            || self.parameters.is_empty()
            || generic.parameter_names().all(is_taken_out)
    }

    /// Those that one of [`Self::to_change`] is to lose.
    pub fn removed_parameters<'a>(&self, generic: &'a Generic) -> Vec<&'a str> {
        let goes_whole = self.goes_whole(generic);
        let is_removed = |name: &&str| goes_whole || self.parameters.iter().any(|it| it == name);
        generic.parameter_names().filter(is_removed).collect()
    }

    fn add_pending_undos(
        &mut self,
        target: &UnsetTarget,
        pod: ReportingPod,
        existing: &[&Generic],
    ) {
        for entry in pod.generics() {
            if !target.matches_reported(entry, pod) {
                continue;
            }
            let uid = entry.uid.clone();
            match existing.iter().find(|generic| generic.uid == uid) {
                None => {
                    self.already_deleted.insert(uid, entry.name.clone());
                }
                Some(&generic) if !self.parameters.is_empty() && !target.matches(generic) => {
                    self.already_trimmed.insert(uid, generic.clone());
                }
                Some(_) => {}
            }
        }
    }

    /// The author of a deleted Generic is unknown, so `--mine` does not wait for its undo.
    pub fn keep_only_own(&mut self, viewpoint: &Viewpoint) {
        let others = self
            .to_change
            .extract_if(.., |generic| !viewpoint.owns(generic));
        self.spared.extend(others);
        self.already_deleted.clear();
        self.already_trimmed
            .retain(|_uid, generic| viewpoint.owns(generic));
    }

    /// A notice for each Generic that is not the user's alone.
    pub fn notices(
        &self,
        rollouts: &[&StoredRollout],
        pods: &[ReportingPod],
        viewpoint: &Viewpoint,
    ) -> Vec<Notice> {
        let parameters: Vec<&str> = self.parameters.iter().map(String::as_str).collect();
        let notice = |act, generic: &Generic| {
            let results = pods.iter().filter_map(|pod| pod.result(generic));
            let reached: Vec<&str> = results.map(|result| result.pod).collect();
            let is_rollout = rollouts.iter().any(|rollout| rollout.uid() == generic.uid);
            let kind = if is_rollout {
                "ConfigRollout"
            } else {
                "Generic"
            };
            viewpoint.notice(act, kind, generic, &parameters, &reached)
        };

        let mut notices = Vec::new();
        for generic in &self.to_change {
            if viewpoint.concerns_others(generic) {
                notices.push(notice(Act::Removes, generic));
            }
        }
        for generic in &self.spared {
            if !generic.has_expired(viewpoint.now) {
                notices.push(notice(Act::Leaves, generic));
            }
        }
        notices
    }

    pub fn is_empty(&self) -> bool {
        self.to_change.is_empty()
            && self.rollouts.is_empty()
            && self.already_deleted.is_empty()
            && self.already_trimmed.is_empty()
            && self.with_dead_agent.is_empty()
    }

    pub fn to_delete(&self) -> Vec<&Generic> {
        let generics = self.to_change.iter();
        generics
            .filter(|generic| self.goes_whole(generic))
            .collect()
    }

    pub fn uids_to_delete(&self) -> BTreeSet<String> {
        let generics = self.to_delete().into_iter();
        generics.map(|generic| generic.uid.clone()).collect()
    }

    pub fn deleted_uids(&self) -> BTreeSet<String> {
        self.already_deleted.keys().cloned().collect()
    }
}
