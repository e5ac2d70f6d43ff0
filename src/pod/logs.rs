//! The flags that say how a program logs.

use configurator_cluster::runtime::logs::{LogConfig, LogFormat, level_for_verbosity};

/// The flags of a program that logs.
#[derive(clap::Args)]
pub struct LogFlags {
    /// The log format
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    pub log_format: LogFormat,
    /// Log verbosity: 2 also logs each action, and 4 also logs command output that may contain a Secret
    #[arg(short = 'v', long = "v", value_name = "N", default_value_t = 0)]
    pub verbosity: u8,
}

impl LogFlags {
    pub fn config(&self) -> LogConfig {
        LogConfig {
            format: self.log_format,
            level: level_for_verbosity(self.verbosity),
            file: None,
        }
    }
}
