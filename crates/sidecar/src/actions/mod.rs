//! Runs one rendered action: a command, a signal, an HTTP request, a line on a socket, a read, a restart, or steps of those.

mod command;
mod deadline;
mod drift;
mod error;
mod http;
mod latecomers;
mod output;
mod read;
mod request;
mod signal;
mod socket;
mod survey;
mod task;
#[cfg(test)]
mod tests;

use configurator_config::{Call, Env, Form, Scope};
use configurator_core::Delivery;
use tokio::time::Instant;

use self::deadline::Deadline;
pub use self::{
    error::ActionError,
    request::{NOT_REACHED_EXIT_CODE, Request, RequestError},
};
use crate::process::{Child, Followed, Output, Spawner, Trace};

/// How much is read of an HTTP body or a socket's answer.
const MAX_ANSWER_BYTES: usize = 1024 * 1024;

/// What a service's actions act on.
pub struct ActionRunner {
    pub spawner: Spawner,
    pub followed: Followed,
    pub child: Option<Child>,
    pub trace: Trace,
}

impl ActionRunner {
    /// A runner for actions that change nothing, so that one which outlives the sidecar need not be found again.
    pub fn for_reading(&self) -> Self {
        Self {
            spawner: self.spawner.clone(),
            followed: self.followed.clone(),
            child: None,
            trace: Trace::default(),
        }
    }

    /// Gives what the action printed, or the first capture of its `match`.
    ///
    /// The action ends at its own timeout or at `deadline`, whichever is first. A signal that is the whole action, or
    /// its first step, waits no longer than `signal_deadline` for the process to handle it.
    pub async fn run(
        &self,
        call: &Call,
        env: &Env,
        scope: &Scope,
        deadline: Instant,
        signal_deadline: Instant,
    ) -> Result<String, ActionError> {
        let deadline = Deadline {
            at: deadline.min(Instant::now() + call.timeout),
            timeout: call.timeout,
        };
        let output = match &call.form {
            Form::Shell { interpreter, text } => {
                let name = interpreter.first().cloned().unwrap_or_default();
                let mut words = interpreter.clone();
                words.push(text.clone());
                self.run_command(&words, &format!("its interpreter {name}"), env, deadline)
                    .await?
            }
            Form::Argv(words) => {
                // Its name comes from a template and may hold a Secret, so a summary leaves it out.
                self.run_command(words, "its program", env, deadline)
                    .await?
            }
            Form::Signal(signal) => {
                signal::send(&self.followed, *signal, deadline.at.min(signal_deadline)).await?;
                Output::default()
            }
            Form::Http(request) => http::send(request, MAX_ANSWER_BYTES, deadline).await?,
            Form::Socket { address, send } => {
                socket::send(address, send, MAX_ANSWER_BYTES, deadline).await?
            }
            Form::Read(path) => return read::read(path, call.expect.as_ref()),
            Form::Restart => self.restart_child(scope, deadline).await?,
            Form::Steps(steps) => {
                self.run_steps(steps, env, scope, deadline.at, signal_deadline)
                    .await?
            }
        };
        match &call.expect {
            Some(pattern) => output::capture(pattern, &output),
            None => Ok(output::value(&output)),
        }
    }

    /// Gives the output of the last step.
    async fn run_steps(
        &self,
        steps: &[Call],
        env: &Env,
        scope: &Scope,
        deadline: Instant,
        mut signal_deadline: Instant,
    ) -> Result<Output, ActionError> {
        let mut last_value = String::new();
        for (number, step) in (1..).zip(steps) {
            last_value = Box::pin(self.run(step, env, scope, deadline, signal_deadline))
                .await
                .map_err(|error| error.at_step(number))?;
            // The action has begun, so giving up early on a later signal would leave it half done.
            signal_deadline = deadline;
        }
        Ok(Output::from_stdout(last_value))
    }

    async fn restart_child(
        &self,
        scope: &Scope,
        deadline: Deadline,
    ) -> Result<Output, ActionError> {
        let Some(child) = &self.child else {
            let summary = "has no child to restart; `restart` works only under `configurator exec`";
            return Err(ActionError::new(Delivery::NotStarted, summary));
        };
        let env = scope.env().map_err(|error| {
            ActionError::new(Delivery::NotStarted, "cannot be rendered").with_detail(error)
        })?;
        deadline
            .limit(Delivery::Started, child.restart(env))
            .await?;
        Ok(Output::default())
    }
}
