//! What `unset` makes of ConfigRollouts.
//!
//! While the selection is made, a rollout stands among the Generics as the one that it amounts to. So it is named,
//! matched, spared and asked about by the same rules.

use configurator_api::{Generic, rollout::StoredRollout};

use super::{selection::Selection, target::UnsetTarget};
use crate::subject::Known;

/// Puts the rollouts among the Generics. If a Generic and a rollout share a name, that name means only the Generic.
pub fn add_to_generics<'a>(known: &mut Known<'a>, target: &UnsetTarget) -> Vec<&'a StoredRollout> {
    let mut added = std::mem::take(&mut known.rollouts);
    if let UnsetTarget::Names(_) = target {
        added.retain(|rollout| !known.has_generic(rollout.name()));
    }
    known
        .generics
        .extend(added.iter().map(|rollout| &rollout.as_generic));
    added
}

impl Selection {
    /// A rollout's Generics go with it or stay with it, unless they are named. A rollout is never trimmed, since that
    /// would be a new revision, which takes its steps and may fail.
    pub fn defer_to_rollouts(&mut self, rollouts: &[&StoredRollout], target: &UnsetTarget) {
        if let UnsetTarget::Names(_) = target {
            return;
        }
        for rollout in rollouts {
            let owned = self
                .to_change
                .extract_if(.., |generic| rollout.owns(generic));
            let owned: Vec<Generic> = owned.collect();
            self.already_trimmed
                .retain(|_uid, generic| !rollout.owns(generic));

            if !target.matches(&rollout.as_generic) {
                // The stable revision may still set what the next one drops.
                self.spared.extend(owned);
            } else if !self.goes_whole(&rollout.as_generic) {
                self.to_change
                    .retain(|generic| generic.uid != rollout.uid());
                self.spared.push(rollout.as_generic.clone());
            }
        }
    }

    /// Puts each rollout's own Generics in its place. The garbage collector would delete them too, but in its own time.
    pub fn expand_rollouts(&mut self, rollouts: &[&StoredRollout], known: &Known) {
        for &rollout in rollouts {
            let mut selected = self.to_change.iter();
            let Some(place) = selected.position(|generic| generic.uid == rollout.uid()) else {
                continue;
            };
            let mut owned = known.generics.clone();
            owned.retain(|generic| rollout.owns(generic) && !self.has(generic));
            self.to_change
                .splice(place..=place, owned.into_iter().cloned());
            self.add_undos_of(rollout, known);
            self.rollouts.push(rollout.clone());
        }
    }

    /// A rollback has deleted its Generics already, but a pod may have failed to undo them.
    fn add_undos_of(&mut self, rollout: &StoredRollout, known: &Known) {
        for entry in known.pods.iter().flat_map(|pod| pod.generics()) {
            let exists = || {
                known
                    .generics
                    .iter()
                    .any(|generic| generic.uid == entry.uid)
            };
            if rollout.owns_name(&entry.name) && !exists() {
                self.already_deleted
                    .insert(entry.uid.clone(), entry.name.clone());
            }
        }
    }

    fn has(&self, generic: &Generic) -> bool {
        self.to_change
            .iter()
            .any(|selected| selected.uid == generic.uid)
    }
}
