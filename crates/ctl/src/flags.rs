//! The flags that several commands which write share.

use std::time::Duration;

use configurator_util::time::parse_duration;

use crate::output::format::Width;

/// The flag of a command that waits for the pods.
#[derive(clap::Args)]
pub struct WaitFlags {
    /// How long to wait for the pods
    #[arg(long, value_name = "DURATION", default_value = "1m", value_parser = parse_duration)]
    pub timeout: Duration,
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

impl ChangeFlags {
    pub fn width(&self) -> Width {
        match self.output {
            Some(_) => Width::Wide,
            None => Width::Normal,
        }
    }
}
