//! Corrects a status for a file that is written, and that the app's container does not have.

use std::path::Path;

use configurator_api::report::{GenericState, ServiceState};
use configurator_config::{Control, Service};

use super::Status;
use crate::{Reason, State};

impl Status {
    /// `path` is an entry under `files`, or an edited file. No value in it is in effect.
    pub fn mark_unseen(&mut self, path: &Path, message: &str, state: &State) {
        let reason = Some(Reason::FileNotMounted.to_string());
        let service = state.service();
        if matches!(
            self.service.state,
            ServiceState::Ready | ServiceState::Waiting
        ) {
            self.service.state = ServiceState::Failed;
            self.service.reason.clone_from(&reason);
        }
        self.service.note(message);
        let in_effect = &mut self.service.in_effect;
        in_effect.retain(|value| !is_only_in(path, &value.name, service));

        for report in &mut self.generics {
            let version = state.applied.version_of(&report.uid);
            let mut names = version.iter().flat_map(|version| version.values.keys());
            if report.state == GenericState::Applied
                && names.any(|name| is_only_in(path, name, service))
            {
                report.state = GenericState::Failed;
                report.reason.clone_from(&reason);
                message.clone_into(&mut report.message);
            }
        }
    }
}

/// Whether the value reaches the app through that file, and not by an action of its own.
fn is_only_in(path: &Path, name: &str, service: &Service) -> bool {
    let Ok(parameter) = service.parameter(name) else {
        return false;
    };
    if let Some(edit) = &parameter.edit {
        return edit.path == path;
    }
    let mut entries = service.files.iter().filter(|file| file.path == path);
    parameter.control == Control::Templates
        && entries.any(|file| file.dependencies().reads_parameter(name))
}
