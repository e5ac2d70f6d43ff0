//! Says what an undo cannot promise: that it restores the original, or that it lasts.

use configurator_config::Control;

use super::view::StatusView;
use crate::{
    desired::GenericVersion,
    reason::{Explanation, Reason, came_back},
};

impl StatusView<'_> {
    /// For a Generic with a boolean that the app may have had turned on.
    pub(super) fn unknown_switches(&self, version: &GenericVersion) -> Option<Explanation> {
        let names = version.values.keys().map(String::as_str);
        let unknown: Vec<&str> = names.filter(|name| self.is_unknown_switch(name)).collect();
        let names = match unknown[..] {
            [] => return None,
            [name] => name.to_owned(),
            [first, ref others @ ..] => format!("{first} and {} more", others.len()),
        };
        Some(Reason::OriginalUnknown.because(format_args!(
            "the original value of {names} is not known, and an undo takes it to be off"
        )))
    }

    fn is_unknown_switch(&self, name: &str) -> bool {
        let Ok(parameter) = self.state.service().parameter(name) else {
            return false;
        };
        let was_not_found = match self.state.applied.parameters.get(name) {
            Some(applied) => applied.original.is_none() || applied.has_unknown_original(),
            None => parameter.get().is_none(),
        };
        matches!(parameter.control, Control::Switch { .. })
            && parameter.schema.default.is_none()
            && was_not_found
    }

    pub(super) fn values_that_came_back(&self) -> impl Iterator<Item = String> {
        let parameters = &self.state.applied.parameters;
        let names = parameters.undone.names_that_came_back();
        names
            .filter(|name| {
                parameters.get(name).is_none() && self.state.service().parameter(name).is_ok()
            })
            .map(|name| came_back(name).message)
    }

    pub(super) fn saved_values(&self) -> impl Iterator<Item = String> {
        let names = self.state.applied.parameters.remembered_undos().keys();
        names.map(|name| {
            format!(
                "{name} is undone, but the program has saved the value in its own files; \
                 until it is taken out there, the sidecar undoes it again after each restart"
            )
        })
    }
}
