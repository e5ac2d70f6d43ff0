//! Puts a value that an earlier sidecar set into the state, as if the journal had held it.

use std::{collections::BTreeMap, path::Path, sync::Arc};

use configurator_api::{Author, Generic, Scalar, generic::PodSelector};
use configurator_config::{Control, KeyEdit, Parameter, Service};
use jiff::Timestamp;

use super::entry::{Entry, GenericId, Place, Undo};
use crate::{
    Inputs, State,
    applied::{
        AppliedParameter, EditedKey, Footprint, Original, ParameterDefinition, SyncState, WayBack,
    },
    desired::{DesiredGeneric, GenericVersion},
};

/// A parameter that is set, though this sidecar has not set it.
pub(super) struct Adopted<'a> {
    pub generic: &'a GenericId,
    pub name: &'a str,
    pub parameter: &'a Arc<Parameter>,
    pub value: Scalar,
    pub since: Timestamp,
    pub original: Option<Original>,
    pub read_back: Option<String>,
}

impl State {
    /// For the journal of an earlier pod. This one may be deployed with values of its own, which no undo may overwrite.
    pub fn move_to_new_pod(&mut self, is_new_file: impl Fn(&Path) -> bool) {
        self.applied.files.forget_keys(is_new_file);
        for (name, mut applied) in self.applied.parameters.all().clone() {
            if let Some(original) = &mut applied.original {
                original.from_earlier_process = true;
            }
            self.applied
                .parameters
                .set_original(&name, applied.original);
        }
    }

    pub(super) fn adopt_entry(&mut self, place: &Place, entry: &Entry, inputs: &Inputs) {
        let service = Arc::clone(self.service());
        let name = &entry.parameter;
        let parameter = parameter_to_undo(&service, name, &entry.value, entry.is_offered);
        let adopted = parameter.as_ref().map(|parameter| Adopted {
            generic: &entry.generic,
            name,
            parameter,
            value: entry.value.clone(),
            since: inputs.now.wall,
            original: None,
            read_back: None,
        });
        match (place, &entry.undo) {
            (Place::File(path), Undo::Key { edit, original }) => {
                let edit = KeyEdit {
                    path: path.clone(),
                    ..edit.clone()
                };
                let edits_key = |adopted: &Adopted| {
                    let own = adopted.parameter.key_edit(name);
                    own.is_some_and(|own| own.is_same_key(&edit))
                };
                match adopted.filter(edits_key) {
                    Some(adopted) => self.adopt(adopted),
                    // The config has lost the parameter, and all that is left of it is in the file.
                    None => {
                        self.remember_generic(&entry.generic, name, &entry.value);
                        self.applied
                            .files
                            .leave_behind([&entry.generic.uid].into_iter());
                    }
                }
                self.applied.files.adopt(EditedKey {
                    edit,
                    value: entry.value.clone(),
                    owner: entry.generic.uid.clone(),
                    way_back: WayBack::Original(original.clone()),
                });
            }
            (
                Place::App,
                Undo::Set {
                    original,
                    read_back,
                },
            ) => {
                if let Some(adopted) = adopted.filter(|adopted| adopted.parameter.get().is_some()) {
                    self.adopt(Adopted {
                        original: Some(Original::found_earlier(original)),
                        read_back: read_back.clone(),
                        ..adopted
                    });
                }
            }
            _ => {}
        }
    }

    pub(super) fn adopt(&mut self, adopted: Adopted) {
        let Adopted {
            generic,
            name,
            parameter,
            value,
            ..
        } = adopted;
        self.remember_generic(generic, name, &value);
        let mut definition = ParameterDefinition::current(parameter);
        // A value that is still wanted passes `check` and `verify` as any new one does.
        if self.service().parameter(name).is_err() {
            definition = definition.retired_from(&self.applied.base);
        } else if !self.wants(&generic.uid, name) {
            let applied = self
                .applied
                .generics
                .entry(generic.uid.clone())
                .or_default();
            let version = applied.confirmed.get_or_insert_with(|| GenericVersion {
                generation: generic.generation,
                priority: 0,
                values: BTreeMap::new(),
            });
            version.values.insert(name.to_owned(), value.clone());
        }
        let applied = AppliedParameter {
            definition,
            value,
            owner: generic.uid.clone(),
            since: adopted.since,
            original: adopted.original,
            sync: match parameter.control {
                Control::Templates => SyncState::InSync,
                Control::Switch { .. } | Control::Setter { .. } => SyncState::Unknown,
            },
            read_back: adopted.read_back,
        };
        self.applied.parameters.set(name, Some(applied));
    }

    /// Makes up a Generic that the list lacks, so that the report lists it until it is undone.
    fn remember_generic(&mut self, id: &GenericId, parameter: &str, value: &Scalar) {
        let service = self.service().name.clone();
        self.desired
            .generics
            .entry(id.uid.clone())
            .or_insert_with(|| {
                let generic = Generic {
                    name: id.name.clone(),
                    uid: id.uid.clone(),
                    generation: id.generation,
                    created: Timestamp::UNIX_EPOCH,
                    service: Ok(service),
                    selector: Ok(PodSelector::default()),
                    expiry: Ok(None),
                    priority: Ok(0),
                    parameters: Ok([(parameter.to_owned(), value.clone())].into()),
                    author: Author::default(),
                    reapply: None,
                    notes: Default::default(),
                };
                let mut desired = DesiredGeneric::new(&Arc::new(generic), true);
                desired.deleted = true;
                desired
            });
    }
}

/// The config's parameter, or else one that can only take this value back from a setting that `was_offered`.
pub(super) fn parameter_to_undo(
    service: &Service,
    name: &str,
    value: &Scalar,
    was_offered: bool,
) -> Option<Arc<Parameter>> {
    match service.parameter(name) {
        Ok(parameter) => Some(Arc::clone(parameter)),
        Err(_) if was_offered => service.setting_with_values(name, &[value]),
        Err(_) => None,
    }
}

impl Original {
    /// It is restored only if `get` still finds our value.
    pub(super) fn found_earlier(text: &str) -> Self {
        Self {
            from_earlier_process: true,
            footprint: Footprint {
                may_be_same_process: true,
                ..Footprint::default()
            },
            ..Self::new(text.to_owned())
        }
    }
}
