//! The flags that several commands share.

use std::time::Duration;

use clap::{
    Arg, ArgAction,
    builder::{PossibleValuesParser, TypedValueParser},
    error::ErrorKind,
};
use configurator_util::time::parse_duration;

use crate::output::{data::DataFormat, escape::escape_for_terminal, format::Width};

/// The flag of a command that waits for the pods.
#[derive(clap::Args)]
pub struct WaitFlags {
    /// How long to wait for the pods
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = parse_duration)]
    pub timeout: Duration,
}

/// The flag of a command that shows something.
#[derive(Clone, clap::Args)]
pub struct OutputFlag {
    /// Print JSON or YAML instead of text, or text in which nothing is shortened
    #[arg(short, long, value_name = "FORMAT", value_parser = ["json", "yaml", "wide"])]
    output: Option<String>,
}

/// The flags of a command that may touch other people's Generics.
#[derive(clap::Args)]
pub struct ChangeFlags {
    /// Do not ask before changing or overriding someone else's Generic (it only asks on a terminal)
    #[arg(short, long)]
    pub yes: bool,
    /// Do not shorten values and lists of pods
    #[arg(short, long, value_name = "FORMAT", value_parser = ["wide"])]
    output: Option<String>,
}

impl OutputFlag {
    pub fn data_format(&self) -> Option<DataFormat> {
        DataFormat::named(self.output.as_deref()?)
    }

    pub fn width(&self) -> Width {
        width_of(self.output.as_deref())
    }
}

impl ChangeFlags {
    /// Only `set` takes one.
    pub fn data_format(&self) -> Option<DataFormat> {
        DataFormat::named(self.output.as_deref()?)
    }

    pub fn width(&self) -> Width {
        width_of(self.output.as_deref())
    }
}

fn width_of(output: Option<&str>) -> Width {
    match output {
        Some("wide") => Width::Wide,
        _ => Width::Normal,
    }
}

/// Lets the switch `--dry-run` take kubectl's values too. Every dry run needs the cluster, so two of them mean the same.
pub fn with_kubectl_modes(dry_run: Arg) -> Arg {
    let modes = PossibleValuesParser::new(["client", "server", "none"]);
    dry_run
        .action(ArgAction::Set)
        .num_args(0..=1)
        .require_equals(true)
        .value_name("MODE")
        .value_parser(modes.map(|mode| mode != "none"))
        .default_missing_value("server")
        .default_value("none")
        .hide_default_value(true)
}

/// Exits as clap does for a wrong command line, if `parsed` is an error.
pub fn or_usage_error<T>(parsed: anyhow::Result<T>) -> T {
    parsed.unwrap_or_else(|error| {
        let message = escape_for_terminal(&format!("{error}\n"));
        clap::Error::raw(ErrorKind::InvalidValue, message).exit()
    })
}
