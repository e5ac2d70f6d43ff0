//! `configurator jvm`, which is what the recipe `jvm` runs.

use std::process::ExitCode;

use configurator_sidecar::jvm::{Jvms, Request};
use configurator_util::console::print;

use super::{Exit, variable};

#[derive(clap::Args)]
#[command(hide = true)]
pub struct Args {
    /// The JVMs, or the processes that have started them, with commas between
    #[arg(long, required = true, value_delimiter = ',')]
    pids: Vec<i32>,
    #[command(subcommand)]
    verb: Verb,
}

#[derive(clap::Subcommand)]
enum Verb {
    /// Print each logger that has a level of its own
    List,
    /// Print the level that a logger uses
    Effective {
        logger: String,
    },
    /// Print the level that `set` has given a logger, if any
    Override {
        logger: String,
    },
    Set {
        logger: String,
        level: String,
    },
    Unset {
        logger: String,
    },
}

impl Args {
    pub fn run(self) -> Exit {
        // The sidecar also reads by itself, as after an undo. That is no reason to load an agent.
        let is_set = variable("CONFIGURATOR_UNDO").is_none();
        let is_asked_for = variable("CONFIGURATOR_ASKED").is_some();
        let jvms = Jvms {
            pids: self.pids,
            command: variable("WITH_COMMAND"),
            may_load_agent: is_set || is_asked_for || matches!(self.verb, Verb::Set { .. }),
        };
        let request = match self.verb {
            Verb::List => Request::List,
            Verb::Effective { logger } => Request::Effective { logger },
            Verb::Override { logger } => Request::Override { logger },
            Verb::Set { logger, level } => Request::Set { logger, level },
            Verb::Unset { logger } => Request::Unset { logger },
        };
        print(&format!("{}\n", jvms.ask(&request)?))?;
        Ok(ExitCode::SUCCESS)
    }
}
