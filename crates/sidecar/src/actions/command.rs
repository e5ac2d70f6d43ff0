//! The action that runs a program or a shell's text.

use std::io::ErrorKind;

use configurator_api::agent::{SETUP_VARIABLE, TOKEN_VARIABLE};
use configurator_config::Env;
use configurator_core::Delivery;

use super::{ActionError, ActionRunner, deadline::Deadline};
use crate::{
    attached, busybox,
    process::{self, Exit, Output},
};

impl ActionRunner {
    /// `executable` is what a summary calls the first word.
    pub(super) async fn run_command(
        &self,
        words: &[String],
        executable: &str,
        env: &Env,
        deadline: Deadline,
    ) -> Result<Output, ActionError> {
        let Some((program, arguments)) = words.split_first() else {
            return Err(ActionError::new(Delivery::NotStarted, "is empty"));
        };
        let mut command = attached::command(program, &own_program()).map_err(|error| {
            ActionError::new(Delivery::Unreachable, "cannot start").with_detail(error)
        })?;
        command.args(arguments).envs(env.iter().cloned());
        if let Some(path) = busybox::search_path(env) {
            command.env("PATH", path);
        }
        command
            .env_remove(TOKEN_VARIABLE)
            .env_remove(SETUP_VARIABLE);
        command.env("CONFIGURATOR_PROGRAM", own_program());
        let (exit, output) = process::run(&self.spawner, command, deadline.at, &self.trace)
            .await
            .map_err(|error| {
                cannot_start(executable, error.kind()).with_detail(format!("{program}: {error}"))
            })?;
        let error = match exit {
            Exit::Code(0) => return Ok(output),
            Exit::Code(code) => ActionError {
                exit_code: Some(code),
                ..ActionError::new(Delivery::Started, format!("exited {code}"))
            },
            Exit::Signal(signal) => {
                ActionError::new(Delivery::Started, format!("was killed by signal {signal}"))
            }
            Exit::TimedOut => deadline.missed(Delivery::Started),
        };
        Err(error.with_output(&output))
    }
}

/// This path holds even after the program's file has been replaced.
fn own_program() -> String {
    format!("/proc/{}/exe", std::process::id())
}

fn cannot_start(executable: &str, cause: ErrorKind) -> ActionError {
    let summary = match cause {
        ErrorKind::NotFound => format!(
            "cannot start, since {executable} is not in the sidecar's image; add it, or run from the app's image"
        ),
        _ => format!("cannot start {executable}"),
    };
    ActionError::new(Delivery::NotStarted, summary)
}
