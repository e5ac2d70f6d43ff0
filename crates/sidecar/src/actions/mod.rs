//! Runs one rendered action: a command, a signal, an HTTP request, a line on a socket, a restart, or steps of those.

mod deadline;
mod drift;
mod error;
mod http;
mod output;
mod socket;
mod task;
#[cfg(test)]
mod tests;

use configurator_config::{Call, Env, Form, Scope};
use tokio::time::Instant;

pub use self::error::ActionError;
use self::{deadline::Deadline, error::Executable};
use crate::{
    process,
    process::{Child, Exit, Followed, Output, Spawner, Trace},
};

/// What a service's actions act on.
pub struct ActionRunner {
    pub spawner: Spawner,
    pub followed: Followed,
    pub child: Option<Child>,
    pub trace: Trace,
}

impl ActionRunner {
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
                self.run_command(&words, Executable::Interpreter(name), env, deadline)
                    .await?
            }
            Form::Argv(words) => {
                self.run_command(words, Executable::Program, env, deadline)
                    .await?
            }
            Form::Signal(signal) => {
                process::send(&self.followed, *signal, deadline.at.min(signal_deadline)).await?;
                Output::default()
            }
            Form::Http(request) => http::send(request, deadline).await?,
            Form::Socket { address, send } => socket::send(address, send, deadline).await?,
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
                .map_err(|error| ActionError::Step {
                    number,
                    error: Box::new(error),
                })?;
            // The action has begun, so giving up early on a later signal would leave it half done.
            signal_deadline = deadline;
        }
        Ok(Output::from_stdout(last_value))
    }

    async fn run_command(
        &self,
        words: &[String],
        executable: Executable,
        env: &Env,
        deadline: Deadline,
    ) -> Result<Output, ActionError> {
        let Some((program, arguments)) = words.split_first() else {
            return Err(ActionError::EmptyCommand);
        };
        let mut command = std::process::Command::new(program);
        command.args(arguments).envs(env.iter().cloned());
        let (exit, output) = process::run(&self.spawner, command, deadline.at, &self.trace)
            .await
            .map_err(|error| ActionError::Spawn {
                executable,
                program: program.clone(),
                error,
            })?;
        match exit {
            Exit::Code(0) => Ok(output),
            Exit::Code(code) => Err(ActionError::Exited { code, output }),
            Exit::Signal(signal) => Err(ActionError::Killed { signal, output }),
            Exit::TimedOut => Err(ActionError::TimedOut {
                timeout: deadline.timeout,
                output,
            }),
        }
    }

    async fn restart_child(
        &self,
        scope: &Scope,
        deadline: Deadline,
    ) -> Result<Output, ActionError> {
        let Some(child) = &self.child else {
            return Err(ActionError::NoChild);
        };
        let env = scope
            .env()
            .map_err(|error| ActionError::Render(error.to_string()))?;
        deadline.for_answer(child.restart(env)).await?;
        Ok(Output::default())
    }
}
