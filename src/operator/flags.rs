//! The flags that several of the operator's commands share.

use std::{path::PathBuf, time::Duration};

use anyhow::{Result, bail};
use configurator_ctl::{ClusterOptions, ViewOptions, Width};
use configurator_util::time::{DurationError, parse_duration};

use crate::common::namespace;

/// kubectl's flags for finding a cluster.
#[derive(clap::Args)]
#[command(next_help_heading = "Cluster")]
pub struct ClusterFlags {
    /// The namespace [default: the context's namespace]
    #[arg(short, long, value_parser = namespace)]
    namespace: Option<String>,
    /// The kubeconfig context to use [default: the current one]
    #[arg(long, value_name = "NAME")]
    context: Option<String>,
    /// The kubeconfig file [default: KUBECONFIG, or ~/.kube/config]
    #[arg(long, value_name = "FILE")]
    kubeconfig: Option<PathBuf>,
}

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

/// The flags of a command that only reads.
#[derive(clap::Args)]
pub struct ViewFlags {
    /// Print JSON instead of tables
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<OutputFormat>,
    #[command(flatten)]
    scope: ScopeFlags,
}

/// Where a command that only reads looks.
#[derive(clap::Args)]
pub struct ScopeFlags {
    /// Look in every namespace
    #[arg(short = 'A', long, help_heading = "Cluster")]
    all_namespaces: bool,
    #[command(flatten)]
    cluster: ClusterFlags,
}

impl ScopeFlags {
    pub fn into_view(self, json: bool) -> ViewOptions {
        ViewOptions {
            cluster: self.cluster.into(),
            all_namespaces: self.all_namespaces,
            json,
        }
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum OutputFormat {
    Json,
}

impl From<ClusterFlags> for ClusterOptions {
    fn from(flags: ClusterFlags) -> Self {
        Self {
            namespace: flags.namespace,
            context: flags.context,
            kubeconfig: flags.kubeconfig,
        }
    }
}

impl From<ViewFlags> for ViewOptions {
    fn from(flags: ViewFlags) -> Self {
        flags
            .scope
            .into_view(flags.output == Some(OutputFormat::Json))
    }
}

/// Parses how long a change is to last: a Go duration, before which may stand a number of days.
pub fn lifetime(text: &str) -> Result<Duration> {
    let in_hours = match text.trim().split_once('d') {
        Some((days, rest)) => match days.parse::<f64>() {
            Ok(days) => format!("{}h{rest}", days * 24.0),
            Err(_) => text.to_owned(),
        },
        None => text.to_owned(),
    };
    match parse_duration(&in_hours) {
        Ok(lifetime) if lifetime >= Duration::from_secs(1) => Ok(lifetime),
        Ok(_) => bail!("it would expire at once; give 1s or more"),
        Err(DurationError::TooLong(_)) => bail!("it is over 100 years"),
        Err(DurationError::Invalid(_)) => {
            bail!("write a number with s, m, h or d, such as 30s, 1h30m or 2d")
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lifetime_may_have_days() {
        for (text, minutes) in [("15m", 15), ("1d", 1440), ("1d12h", 2160), ("0.5d", 720)] {
            assert_eq!(lifetime(text).unwrap().as_secs(), minutes * 60, "{text}");
        }
        for text in ["d", "0d", "-1d", "1d1d", "1h1d", "1day", "infd", "99999d"] {
            assert!(lifetime(text).is_err(), "{text}");
        }
    }
}
