//! Notices when the owner's own value changes under a Generic's.
//!
//! The owner's value is what an undo would leave: the key in the edited file or its base, what `get` found in the latest
//! process, or else the config's `default`.

use std::collections::BTreeMap;

use configurator_api::{
    Scalar,
    parameter::Domain,
    spelling::{Comparison, compare},
};
use serde::{Deserialize, Serialize};

use crate::{
    applied::{AppliedParameter, AppliedState, WayBack},
    desired::DesiredState,
};

/// `None` for a key that the owner's file lacks.
type OwnerValue = Option<String>;

/// By parameter, what the owner had when a Generic set it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Baselines(BTreeMap<String, Baseline>);

/// The journal stores it as it serializes.
#[derive(Clone, Debug, Serialize, Deserialize)]
struct Baseline {
    /// The Generic's uid.
    generic: String,
    value: Scalar,
    #[serde(rename = "owners")]
    owner_value: OwnerValue,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum OwnerChange {
    /// The owner has this new value, and the Generic's keeps it from taking effect.
    Hidden(OwnerValue),
    NotNeeded,
}

impl Baselines {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whoever sets another value has seen the owner's, so that starts afresh.
    pub(crate) fn observe(&mut self, applied: &AppliedState, desired: &DesiredState) {
        let parameters = applied.parameters.all();
        self.0.retain(|name, baseline| {
            parameters.get(name).is_some_and(|parameter| {
                parameter.owner == baseline.generic && parameter.value == baseline.value
            })
        });
        if self.0.len() == parameters.len() {
            return;
        }
        for (name, parameter, owner_value) in owner_values(applied) {
            self.0.entry(name.clone()).or_insert_with(|| Baseline {
                generic: parameter.owner.clone(),
                value: parameter.value.clone(),
                owner_value: before_this_pod(name, parameter, &owner_value, desired)
                    .or(owner_value),
            });
        }
    }

    /// The others need not be stored, since [`Self::observe`] finds them again.
    pub(crate) fn for_journal(&self, applied: &AppliedState) -> Self {
        let mut changed = BTreeMap::new();
        for (name, _parameter, owner_value) in owner_values(applied) {
            if let Some(baseline) = self.0.get(name)
                && baseline.owner_value != owner_value
            {
                changed.insert(name.clone(), baseline.clone());
            }
        }
        Self(changed)
    }

    /// By parameter.
    pub(crate) fn changes<'a>(
        &self,
        applied: &'a AppliedState,
        desired: &DesiredState,
    ) -> BTreeMap<&'a String, OwnerChange> {
        let mut changes = BTreeMap::new();
        for (name, parameter, owner_value) in owner_values(applied) {
            let Some(baseline) = self.0.get(name) else {
                continue;
            };
            let domain = &parameter.definition.parameter.schema.domain;
            let has_changed = !is_same(domain, &baseline.owner_value, &owner_value);
            if !is_same(domain, &Some(parameter.value.to_string()), &owner_value) {
                if has_changed {
                    changes.insert(name, OwnerChange::Hidden(owner_value));
                }
                continue;
            }
            // A pod that was started with the value has seen no change.
            let generic = desired.generics.get(&parameter.owner);
            let is_newer_pod = generic.is_some_and(|generic| generic.predates_journal);
            if (has_changed || is_newer_pod) && !overrides_another(name, parameter, applied) {
                changes.insert(name, OwnerChange::NotNeeded);
            }
        }
        changes
    }
}

/// Each parameter that is set, and whose owner's value is known.
fn owner_values(applied: &AppliedState) -> Vec<(&String, &AppliedParameter, OwnerValue)> {
    let keys = applied.files.edited_keys().iter();
    let ways_back: BTreeMap<_, _> = keys
        .map(|key| ((&key.edit.path, &key.edit.key), &key.way_back))
        .collect();

    let mut values = Vec::new();
    for (name, parameter) in applied.parameters.all() {
        let definition = &parameter.definition.parameter;
        let found = parameter.original.as_ref();
        let owner_value = match (definition.key_edit(name), found) {
            (Some(edit), _) => match ways_back.get(&(&edit.path, &edit.key)) {
                Some(WayBack::Original(original)) => original.value().map(str::to_owned),
                _ => continue,
            },
            (None, Some(found)) if found.may_be_ours => continue,
            (None, Some(found)) if !found.text.is_empty() => Some(found.text.clone()),
            (None, _) => match &definition.schema.default {
                Some(default) => Some(default.to_string()),
                None => continue,
            },
        };
        values.push((name, parameter, owner_value));
    }
    values
}

/// What `set` has noted of the owner's value, if this pod has come since and is known to have another.
fn before_this_pod(
    name: &str,
    parameter: &AppliedParameter,
    owner_value: &OwnerValue,
    desired: &DesiredState,
) -> OwnerValue {
    let definition = &parameter.definition.parameter;
    // `set` notes a reading, and what `effective` prints need not be what an undo restores.
    let is_comparable = definition.effective.is_none() || definition.edit.is_some();
    let generic = desired.generics.get(&parameter.owner)?;
    let noted = generic.generic.notes.replaced.get(name)?;
    let differs =
        compare(&definition.schema.domain, noted, owner_value.as_ref()?) == Comparison::Different;
    (generic.predates_journal && is_comparable && differs).then(|| noted.clone())
}

/// Without the Generic, the other one's value would take effect, and not the owner's.
fn overrides_another(name: &str, parameter: &AppliedParameter, applied: &AppliedState) -> bool {
    let mut values = applied
        .confirmed_generics()
        .filter_map(|(_uid, version)| version.values.get(name));
    values.any(|value| *value != parameter.value)
}

/// Free text must be equal, since letter case may matter, as in a path.
fn is_same(domain: &Domain, one: &OwnerValue, other: &OwnerValue) -> bool {
    let (Some(one), Some(other)) = (one, other) else {
        return one == other;
    };
    let is_free_text = matches!(domain, Domain::String { .. })
        && !one.starts_with(|first: char| first.is_ascii_digit());
    one == other || (!is_free_text && compare(domain, one, other) == Comparison::Same)
}
