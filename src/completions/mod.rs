//! `configurator completions`, and `configurator __complete`, by which its scripts ask for names from the cluster.

mod line;
mod question;
mod recipes;

use anyhow::Result;
use clap::{CommandFactory, Parser};
use clap_complete::Shell;
use configurator_ctl as operator;
use configurator_util::console::print;

use self::line::Line;
use crate::Cli;

/// Not a clap subcommand, because the generated scripts would offer it even if it were hidden.
pub const CALLBACK: &str = "__complete";

const AFTER_HELP: &str = "\
Example:
  source <(configurator completions bash)

In bash, zsh and fish, Tab also completes services, parameters, values and names from the cluster.";

/// Print the tab completion script for a shell
#[derive(clap::Args)]
#[command(
    after_help = AFTER_HELP
)]
pub struct Args {
    /// The shell
    shell: Shell,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Cli::command(), "configurator", &mut script);
        let script = String::from_utf8(script)?;
        print(&match self.shell {
            Shell::Bash => wrap_function(&script, include_str!("cluster.bash")),
            Shell::Zsh => wrap_function(&script, include_str!("cluster.zsh")),
            Shell::Fish => script + include_str!("cluster.fish"),
            _ => script,
        })?;
        Ok(())
    }
}

/// Renames the generated function, and gives its name to `wrapper`, which falls back on it.
fn wrap_function(script: &str, wrapper: &str) -> String {
    let both = format!("{wrapper}\n_configurator_flags() {{");
    script.replacen("_configurator() {", &both, 1)
}

/// Print what the cluster has for the last word of a command line, one a line
#[derive(Parser)]
pub struct Callback {
    /// The command line up to the cursor
    line: String,
    /// The part of the last word that the shell replaces [default: all of it]
    replaced: Option<String>,
}

impl Callback {
    /// Prints nothing if anything fails, since a message would land in the middle of what is being typed.
    pub async fn run(self) -> Result<()> {
        let Some(line) = Line::parse(&self.line, Cli::command()) else {
            return Ok(());
        };
        let names = match question::about(&line) {
            Some(question) => operator::complete(&question).await,
            None => recipes::names_for(&line),
        };
        // bash takes `=` and `:` for the start of a new word.
        let kept = match &self.replaced {
            Some(replaced) => line.word().strip_suffix(replaced).unwrap_or_default().len(),
            None => 0,
        };
        for name in names {
            let word = format!("{}{name}", line.prefix);
            print(&format!("{}\n", word.get(kept..).unwrap_or_default()))?;
        }
        Ok(())
    }
}
