//! `configurator exec`

use std::{
    ffi::OsString,
    os::unix::process::ExitStatusExt,
    process::{ExitCode, ExitStatus},
    time::Duration,
};

use anyhow::{Context, Result, bail};
use configurator_api::Selector;
use configurator_cluster::runtime::{Runtime, StopSignals};
use configurator_sidecar::{
    namespaces::NamespaceVariable,
    process::{Child, Part, Spawner, Supervisor, Timing},
};
use configurator_util::time::{DurationError, parse_duration};
use rustix::process::Signal;
use tokio::sync::Notify;
use tracing::warn;

use super::{Exit, run::Sidecar, variable};

const DEFAULT_VARIABLE_NAME: &str = "WATCH_NAMESPACES";
/// For the debounce period, the grace period and the SIGKILL timeout.
const DEFAULT_PERIOD: Duration = Duration::from_secs(5);
/// Shells and the JVM exit with this plus the number of the signal that ended them.
const SIGNAL_EXIT_BASE: i32 = 128;

const AFTER_HELP: &str = "\
Examples:
  configurator exec --config app.yaml -- my-server --port 8080
  configurator exec --namespace-selector team=shop -- my-operator

With --config, it is the sidecar and the program's parent in one container.
With --namespace-selector, or without --config, it passes the program a list of Namespaces in a variable,
and restarts the program when that list changes.";

/// Run a program as the sidecar's child process
#[derive(clap::Args)]
#[command(
    args_override_self = true,
    after_help = AFTER_HELP
)]
pub struct Args {
    #[command(flatten)]
    sidecar: Sidecar,
    /// Pass the program the names of the Namespaces with these labels [default without --config: all]
    #[arg(long, value_name = "SELECTOR")]
    #[arg(env = "RELOADER_NAMESPACE_SELECTOR", hide_env_values = true)]
    namespace_selector: Option<Selector>,
    // The next four read their variables themselves, since to ns-reloader an empty or bad one means the default.
    /// The environment variable for the Namespace names [env: RELOADER_TARGET_ENV_KEY] [default: WATCH_NAMESPACES]
    #[arg(long, visible_alias = "target-env-var", value_name = "NAME")]
    target_envvar: Option<String>,
    /// The minimum time between two restarts when Namespaces change [env: RELOADER_DEBOUNCE_PERIOD] [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = parse_period)]
    debounce_period: Option<Duration>,
    /// How long the program has to stop after SIGTERM, before it gets SIGKILL [env: RELOADER_TERMINATION_GRACE_PERIOD] [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = parse_period)]
    termination_grace_period: Option<Duration>,
    /// How long to wait after SIGKILL, before exiting with an error [env: RELOADER_SIGKILL_TIMEOUT] [default: 5s]
    #[arg(long, value_name = "DURATION", value_parser = parse_period)]
    sigkill_timeout: Option<Duration>,
    /// Run the program even if no Namespace matches
    #[arg(long)]
    allow_empty: bool,
    /// The program and its arguments
    #[arg(trailing_var_arg = true, required = true)]
    command: Vec<OsString>,
}

/// What `exec` exits with once it has stopped its child. A child that died of the SIGTERM always gives 0.
#[derive(Clone, Copy)]
enum ExitPolicy {
    /// With `--config`: the child's code.
    ChildCode,
    /// Without `--config`: the same, but 0 also for the code by which a child says that it obeyed the SIGTERM.
    ChildCodeUnlessTerminated,
    /// Without `--config` and without `--`, which is how ns-reloader is run: 0, as there.
    Success,
}

impl Args {
    pub async fn run(self) -> Exit {
        let runtime = Runtime::start(self.sidecar.runtime_config(StopSignals::Standard))?;
        let spawner = Spawner::start(true)?;
        let _descendants = spawner.adopt_descendants()?;

        let exit_policy = self.exit_policy();
        let (program, arguments) = self.command.split_first().context("there is no command")?;

        let child = Child::default();
        let supervisor = Supervisor {
            spawner: &spawner,
            program,
            arguments,
            timing: self.timing(),
            child: &child,
        };
        match self.namespace_variable()? {
            Some(variable) => {
                tokio::spawn(variable.keep_up_to_date(runtime.client().await?, child.clone()));
            }
            None => child.want(Part::Namespaces, Some(Vec::new())),
        }

        let status = if self.has_config() {
            // The sidecar and the supervisor each stop at the signal, or when the other has ended.
            let sidecar_ended = Notify::new();
            let supervisor_ended = Notify::new();
            let sidecar = async {
                let stop = shutdown_or(&runtime, &supervisor_ended);
                let result = self
                    .sidecar
                    .run(&runtime, spawner.clone(), Some(child.clone()), stop)
                    .await;
                sidecar_ended.notify_one();
                result
            };
            let supervisor = async {
                let stop = shutdown_or(&runtime, &sidecar_ended);
                let result = supervisor.run(stop).await;
                supervisor_ended.notify_one();
                result
            };
            let (sidecar_result, supervisor_result) = tokio::join!(sidecar, supervisor);
            sidecar_result?;
            supervisor_result?
        } else {
            child.want(Part::Service, Some(Vec::new()));
            supervisor.run(runtime.shutdown()).await?
        };
        Ok(status.map_or(ExitCode::SUCCESS, |status| exit_policy.exit_code(status)))
    }

    fn has_config(&self) -> bool {
        !self.sidecar.config.is_empty()
    }

    /// Returns `None` if the child is not to be told of Namespaces.
    fn namespace_variable(&self) -> Result<Option<NamespaceVariable>> {
        if self.namespace_selector.is_none() && self.has_config() {
            return Ok(None);
        }
        let name = self
            .target_envvar
            .clone()
            .or_else(|| variable("RELOADER_TARGET_ENV_KEY"))
            .unwrap_or_else(|| DEFAULT_VARIABLE_NAME.to_owned());
        if name.contains('=') {
            bail!(
                "--target-envvar or RELOADER_TARGET_ENV_KEY: the name of a variable cannot hold `=`"
            );
        }
        Ok(Some(NamespaceVariable {
            name,
            selector: self.namespace_selector.clone().unwrap_or_default(),
            allow_empty: self.allow_empty,
        }))
    }

    fn timing(&self) -> Timing {
        Timing {
            debounce: period(self.debounce_period, "RELOADER_DEBOUNCE_PERIOD"),
            grace: period(
                self.termination_grace_period,
                "RELOADER_TERMINATION_GRACE_PERIOD",
            ),
            kill: period(self.sigkill_timeout, "RELOADER_SIGKILL_TIMEOUT"),
        }
    }

    fn exit_policy(&self) -> ExitPolicy {
        // clap does not tell whether there was a `--`. The command is the end of the command line.
        let before_command = std::env::args_os().nth_back(self.command.len());
        if self.has_config() {
            ExitPolicy::ChildCode
        } else if before_command.is_some_and(|argument| argument == "--") {
            ExitPolicy::ChildCodeUnlessTerminated
        } else {
            ExitPolicy::Success
        }
    }
}

impl ExitPolicy {
    fn exit_code(self, status: ExitStatus) -> ExitCode {
        let sigterm = Signal::TERM.as_raw();
        let child_code = match status.signal() {
            Some(signal) if signal == sigterm => 0,
            Some(signal) => SIGNAL_EXIT_BASE + signal,
            None => status.code().unwrap_or_default(),
        };
        match self {
            Self::Success => ExitCode::SUCCESS,
            Self::ChildCodeUnlessTerminated if child_code == SIGNAL_EXIT_BASE + sigterm => {
                ExitCode::SUCCESS
            }
            Self::ChildCode | Self::ChildCodeUnlessTerminated => ExitCode::from(child_code as u8),
        }
    }
}

async fn shutdown_or(runtime: &Runtime, notification: &Notify) {
    tokio::select! {
        () = runtime.shutdown() => {}
        () = notification.notified() => {}
    }
}

/// The flag's value, or else the variable's, or else the default.
fn period(flag: Option<Duration>, variable_name: &str) -> Duration {
    if let Some(period) = flag {
        return period;
    }
    let Some(text) = variable(variable_name) else {
        return DEFAULT_PERIOD;
    };
    parse_period(&text).unwrap_or_else(|error| {
        warn!("{variable_name} is taken as {DEFAULT_PERIOD:?}: {error}");
        DEFAULT_PERIOD
    })
}

/// Go accepts a negative duration, and waits for it as for none.
fn parse_period(text: &str) -> Result<Duration, DurationError> {
    match text.strip_prefix('-').map(parse_duration) {
        Some(Ok(_)) => Ok(Duration::ZERO),
        _ => parse_duration(text),
    }
}
