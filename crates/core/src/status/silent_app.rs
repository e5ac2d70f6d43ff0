//! Corrects a status for an app that is down, where no process is followed that would show it.

use configurator_api::report::{GenericState, ServiceState};
use configurator_config::Reapply;

use super::Status;
use crate::{Reason, State};

const MESSAGE: &str = "the app does not answer; a value that it has lost is set again when it does";

impl Status {
    /// A value that lives in the process may have gone with it.
    pub fn mark_app_silent(&mut self, state: &State) {
        let reason = Some(Reason::WaitingForApp.to_string());
        let lives_in_process = |name: &String| {
            let parameter = state.service().parameter(name);
            parameter.is_ok_and(|parameter| parameter.reapply != Reapply::Never)
        };
        for report in &mut self.generics {
            let version = state.applied.version_of(&report.uid);
            let mut names = version.iter().flat_map(|version| version.values.keys());
            if report.state != GenericState::Applied || !names.any(lives_in_process) {
                continue;
            }
            report.state = GenericState::Waiting;
            report.reason.clone_from(&reason);
            MESSAGE.clone_into(&mut report.message);
            if self.service.state == ServiceState::Ready {
                self.service.state = ServiceState::Waiting;
                self.service.reason.clone_from(&reason);
                self.service.note(MESSAGE);
            }
        }
    }
}
