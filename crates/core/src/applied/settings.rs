//! The values that Generics have set, and what each replaced.

use std::collections::BTreeMap;

use configurator_util::secret::is_secret_name;

use super::{AppliedParameter, AppliedState, SyncState, WayBack};

#[derive(Clone, Debug, PartialEq)]
pub struct Setting {
    pub value: String,
    /// The uid of the Generic that set it.
    pub owner: String,
    /// Its value while no Generic sets it, if that is known and may be shown.
    pub original: Option<String>,
    /// False while an action on it is unfinished, so that the process may have another value.
    pub is_certain: bool,
}

impl AppliedState {
    /// By the parameter's name.
    pub fn settings(&self) -> BTreeMap<String, Setting> {
        let mut settings = BTreeMap::new();
        for (name, applied) in self.parameters.all() {
            let setting = Setting {
                value: applied.value.to_string(),
                owner: applied.owner.clone(),
                original: self.shown_original(name, applied),
                is_certain: applied.sync != SyncState::Unknown,
            };
            settings.insert(name.clone(), setting);
        }
        settings
    }

    fn shown_original(&self, name: &str, applied: &AppliedParameter) -> Option<String> {
        if let Some(found) = self.found_original(name, applied) {
            // It is a command's output or a file's content, and so may have come from the Secret.
            let retired = applied.definition.retired.as_ref();
            let may_be_secret = is_secret_name(name)
                || self.base.service.has_secret_source()
                || retired.is_some_and(|retired| retired.service.has_secret_source());
            return (!may_be_secret).then(|| found.to_owned());
        }
        let default = applied.definition.parameter.schema.default.as_ref();
        default.map(ToString::to_string)
    }

    /// What `get` printed or the edited key held, before the first change.
    fn found_original<'a>(&'a self, name: &str, applied: &'a AppliedParameter) -> Option<&'a str> {
        if let Some(original) = &applied.original {
            let is_known = !original.text.is_empty() && !original.may_be_ours;
            return is_known.then_some(&original.text);
        }
        let edit = applied.definition.parameter.key_edit(name)?;
        match &self.files.key(&edit)?.way_back {
            WayBack::Original(original) => original.value(),
            WayBack::Default(_) | WayBack::Unknown => None,
        }
    }
}
